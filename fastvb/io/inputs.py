"""Sends whatever a user gives `fit` to the reader for its kind."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fastvb.data import Dataset
from fastvb.errors import DataError
from fastvb.inference.columns import needed_columns
from fastvb.io import tables
from fastvb.io.arrays import checked_dataset, read_arrays, read_columns
from fastvb.io.checks import checked_correct, numbered, offsets_of
from fastvb.io.data_file import has_own_layout, open_data
from fastvb.io.source import Source
from fastvb.model import MAX_CHOICES, Model


def input_paths(data: Any) -> tuple[Path, ...]:
    """The files among the inputs."""
    return tuple(Path(each) for each in _items(data) if isinstance(each, str | os.PathLike))


@contextmanager
def open_input(
    data: Any,
    options: Mapping[str, Any],
    scratch: Path | None,
    say: Callable[[str], None],
    model: Model | None = None,
) -> Iterator[Source]:
    """The data, checked. `options` are TableOptions' fields; `say` is told what a table held.

    A table keeps the columns that `model` reads; other data take `columns` as a mapping.
    With a `scratch` folder, a single file in our own layout is streamed instead of loaded.
    """
    paths, correct = input_paths(data), options.get("correct")
    for path in paths:
        if not path.exists():
            raise DataError(f"{path} does not exist.")
    # `chance` is a setting as well, and `correct` means something for any data.
    general = ("chance", "correct") + ("columns",) * isinstance(options.get("columns"), Mapping)
    for_tables = [name for name in options if name not in general]
    own = len(paths) == len(_items(data)) > 0 and not for_tables and all(map(has_own_layout, paths))
    if own and len(paths) == 1 and not _is_name(correct):
        with open_data(paths[0], scratch) as source:
            yield _completed(source, options)
    elif own and not _is_name(correct):
        yield _completed(Source.of(_joined(paths), paths), options)
    elif paths or any(map(_is_frame, _items(data))):
        if "columns" in general:
            raise DataError("A table brings its own columns; add these to it, and give no values.")
        table = tables.read_tables(data, _table_options(options, model or Model()))
        say(tables.describe(table))
        yield Source.of(table, paths)
    elif for_tables and for_tables != ["columns"]:
        raise DataError(f"{for_tables[0]} describes a table, but the data are arrays.")
    elif isinstance(data, Dataset):
        yield _completed(Source.of(checked_dataset(data)), options)
    else:
        yield _completed(Source.of(read_arrays(data)), options)


def _table_options(given: Mapping[str, Any], model: Model) -> tables.TableOptions:
    options = tables.TableOptions(**given)
    for kind, part in (("days", model.days), ("stimuli", model.stimuli)):
        if part and part.column in options.keys:
            raise DataError(
                f"The model follows one sequence across its {kind}, but {part.column!r} also "
                "splits the table. Leave it out of --session and --stimulus."
            )
    columns = list(dict.fromkeys((*options.columns, *needed_columns(model))))
    return replace(options, columns=columns, day=model.days.column if model.days else options.day)


def _completed(source: Source, options: Mapping[str, Any]) -> Source:
    """Data that are not a table, with what the options add to them."""
    added = read_columns(options.get("columns", {}), source.offsets)
    columns = {**source.columns, **{f"trial_labels/{name}": each for name, each in added.items()}}
    return _with_correct(replace(source, columns=columns), options)


def _items(data: Any) -> Sequence[Any]:
    """The inputs, one by one; a list of numbers or of arrays is a single input."""
    several = isinstance(data, list | tuple) and len(data)
    if several and (isinstance(data[0], str | os.PathLike) or _is_frame(data[0])):
        return list(data)
    return [data]


def _is_frame(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def _is_name(correct: Any) -> bool:
    return isinstance(correct, str) and not correct.isdecimal()


def _with_correct(source: Source, options: Mapping[str, Any]) -> Source:
    """The source with the option `correct`, counted from 0, in place of its own.

    As in a table, 0s and 1s that come with `chance` and no correct choice are scores.
    """
    scored = "chance" in options and "correct" not in source.columns
    correct = options.get("correct")
    if correct is None and scored and source.choice_labels in (numbered(1), numbered(2)):
        correct = 1
    if correct is None:
        return source
    if isinstance(correct, str) and correct.isdecimal():
        correct = int(correct)
    labels = source.choice_labels
    named = labels != numbered(len(labels))
    values = checked_correct(correct, len(source), "correct", len(labels) if named else MAX_CHOICES)
    return replace(
        source,
        columns={"choices": source.columns["choices"], "correct": values}
        | {name: each for name, each in source.columns.items() if name != "correct"},
        choice_labels=labels if named else numbered(max(len(labels), int(values.max()) + 1)),
    )


def _joined(paths: Sequence[Path]) -> Dataset:
    """Several files as one dataset, each sequence labelled with its file."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise DataError("One of the inputs is given twice; its sequences would count double.")
    parts = []
    for path in paths:
        with open_data(path) as source:
            parts.append(source.dataset())
    widest = max((part.choice_labels for part in parts), key=len)
    for path, part in zip(paths, parts, strict=True):
        if part.choice_labels != widest[: len(part.choice_labels)]:
            raise DataError(f"{path} names the choices {part.choice_labels}, and another {widest}.")
        if odd := set(Source.of(part).columns) ^ set(Source.of(parts[0]).columns):
            raise DataError(f"Only one of {paths[0]} and {path} has /{min(odd)}; fit them apart.")
    files = np.repeat(np.array(list(map(str, paths)), object), [len(part) for part in parts])

    def joined(columns: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        return {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}

    correct = [part.correct for part in parts if part.correct is not None]
    return Dataset(
        np.concatenate([part.choices for part in parts]),
        offsets_of(np.concatenate([part.lengths for part in parts]), "The files together"),
        widest,
        np.concatenate(correct) if correct else None,
        {"file": files, **joined([part.labels for part in parts])},
        joined([part.trial_labels for part in parts]),
    )
