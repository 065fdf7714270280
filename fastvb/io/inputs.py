"""Sends whatever a user gives `fit` to the reader for its kind."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastvb.data import Dataset
from fastvb.errors import DataError
from fastvb.io.additions import completed
from fastvb.io.arrays import checked_dataset, read_arrays
from fastvb.io.checked_hdf5 import member, open_hdf5, reading
from fastvb.io.data_file import has_own_layout, names_its_choices, open_data
from fastvb.io.input_files import check_file, expanded
from fastvb.io.joining import joined
from fastvb.io.source import Source
from fastvb.io.tables import TableOptions, describe
from fastvb.model.columns import needed_columns
from fastvb.model.specification import Model


def input_paths(data: Any) -> tuple[Path, ...]:
    """The files among the inputs, each of which can be opened."""
    return tuple(each for each in _items(data) if isinstance(each, Path))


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
    items = _items(data)
    paths = tuple(each for each in items if isinstance(each, Path))
    # `chance` is a setting as well, and `correct` means something for any data.
    general = ("chance", "correct") + ("columns",) * isinstance(options.get("columns"), Mapping)
    for_tables = [name for name in options if name not in general]
    own = len(paths) == len(items) and not for_tables and all(map(has_own_layout, paths))
    own = own and not _names_a_column(options.get("correct"), paths)
    if own:
        single = len(paths) == 1
        with open_data(paths[0], scratch) if single else nullcontext(joined(paths, say)) as source:
            _say_shape(paths[0], say)
            yield completed(source, options)
    elif paths or _is_frame(items[0]):
        if "columns" in general:
            raise DataError("A table brings its own columns; add these to it, and give no values.")
        yield replace(_read_tables(items, options, model or Model(), say), paths=paths)
    elif for_tables and for_tables != ["columns"]:
        raise DataError(f"{for_tables[0]} describes a table, but the data are arrays.")
    elif isinstance(data, Dataset):
        yield completed(Source.of(checked_dataset(data)), options)
    else:
        yield completed(replace(Source.of(read_arrays(data)), unnamed=True), options)


def _read_tables(
    items: Sequence[Any], given: Mapping[str, Any], model: Model, say: Callable[[str], None]
) -> Source:
    from fastvb.io.tables.assembly import read  # pandas is slow to import

    options = TableOptions(**given)
    for kind, part in (("days", model.days), ("stimuli", model.stimuli)):
        if part and part.column in options.keys:
            raise DataError(
                f"The model follows one sequence across its {kind}, but {part.column!r} also "
                "splits the table. Leave it out of --session and --stimulus."
            )
    columns = list(dict.fromkeys((*options.columns, *needed_columns(model))))
    options = replace(
        options, columns=columns, day=model.days.column if model.days else options.day
    )
    if model.stimuli and isinstance(model.stimuli.labels[0], str):
        options = replace(options, as_text=(*options.as_text, model.stimuli.column))
    found = read(items, options, model, say)
    say(describe(found.dataset, found.notes))
    return replace(Source.of(found.dataset), chance=found.chance)


def _say_shape(path: Path, say: Callable[[str], None]) -> None:
    """R and MATLAB write a matrix with its axes reversed, and nothing in the file shows it."""
    with open_hdf5(path) as file, reading(path):
        shape = list(getattr(member(file, "choices"), "shape", None) or ())
        named = member(file, "choice_labels") is not None
        if len(shape) != 2 or member(file, "offsets") is not None:
            return
    remedy = "save its transpose" if named else "give --transpose --missing=-1"
    say(
        f"Read /choices as {shape[0]:,} sequences of {shape[1]:,} trials. If R or MATLAB wrote it "
        f"with a row a session, {remedy}"
    )


def _items(data: Any) -> Sequence[Any]:
    """The inputs one by one, with patterns expanded; a list of numbers or arrays is one input."""
    several = isinstance(data, list | tuple) and len(data)
    several = several and (isinstance(data[0], str | os.PathLike) or _is_frame(data[0]))
    items: list[Any] = []
    for each in data if several else [data]:
        if isinstance(each, str | os.PathLike):
            for path in expanded(each):
                check_file(path)
                items.append(path)
        elif several and not _is_frame(each):
            raise DataError(f"A table is a path or a DataFrame, not a {type(each).__name__}.")
        else:
            items.append(each)
    return items


def _is_frame(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def _names_a_column(correct: Any, paths: Sequence[Path]) -> bool:
    """Words are a choice's label in files that have /choice_labels, and otherwise a column."""
    words = isinstance(correct, str) and not correct.isdecimal()
    return words and not all(map(names_its_choices, paths))
