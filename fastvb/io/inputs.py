"""Sends whatever a user gives `fit` to the reader for its kind."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastvb.data import Dataset
from fastvb.errors import DataError
from fastvb.io import tables
from fastvb.io.additions import completed
from fastvb.io.arrays import checked_dataset, read_arrays
from fastvb.io.data_file import has_own_layout, names_its_choices, open_data
from fastvb.io.joining import joined
from fastvb.io.source import Source
from fastvb.model.columns import needed_columns
from fastvb.model.specification import Model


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
    # `chance` is a setting as well, and `correct` means something for any data.
    general = ("chance", "correct") + ("columns",) * isinstance(options.get("columns"), Mapping)
    for_tables = [name for name in options if name not in general]
    own = len(paths) == len(_items(data)) > 0 and not for_tables and all(map(has_own_layout, paths))
    own = own and not _names_a_column(correct, paths)
    if own and len(paths) == 1:
        with open_data(paths[0], scratch) as source:
            yield completed(source, options)
    elif own:
        yield completed(joined(paths), options)
    elif paths or any(map(_is_frame, _items(data))):
        if "columns" in general:
            raise DataError("A table brings its own columns; add these to it, and give no values.")
        model = model or Model()
        table = tables.read_tables(data, _table_options(options, model), model.signals)
        say(tables.describe(table))
        yield Source.of(table, paths)
    elif for_tables and for_tables != ["columns"]:
        raise DataError(f"{for_tables[0]} describes a table, but the data are arrays.")
    elif isinstance(data, Dataset):
        yield completed(Source.of(checked_dataset(data)), options)
    else:
        yield completed(replace(Source.of(read_arrays(data)), unnamed=True), options)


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


def _items(data: Any) -> Sequence[Any]:
    """The inputs, one by one; a list of numbers or of arrays is a single input."""
    several = isinstance(data, list | tuple) and len(data)
    if several and (isinstance(data[0], str | os.PathLike) or _is_frame(data[0])):
        return list(data)
    return [data]


def _is_frame(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def _names_a_column(correct: Any, paths: Sequence[Path]) -> bool:
    """Words are a choice's label in files that have /choice_labels, and otherwise a column."""
    words = isinstance(correct, str) and not correct.isdecimal()
    return words and not all(map(names_its_choices, paths))
