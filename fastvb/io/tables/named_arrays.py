"""Named arrays, as MATLAB, HDF5 and NumPy files hold them, gathered into a table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from posixpath import basename, dirname, join
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastvb.errors import DataError, suggest
from fastvb.io.tables.cells import spelling
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.ordering import Integers, spread
from fastvb.io.tables.table import Table, matches, plain, some, stacked
from fastvb.io.tables.wide import by_trial, unpadded

GROUP = "input_group"


class Stored(NamedTuple):
    """An array that is read only if it is needed. An array of arrays has a session in each.

    attribute: it describes the arrays near it, and never holds the choices.
    padded: if it is a matrix, blanks at the end of a row are not trials.
    """

    shape: tuple[int, ...]
    read: Callable[[], NDArray[Any]]
    fields: tuple[str, ...] = ()
    text: bool = False
    attribute: bool = False
    padded: bool = True

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Stored":
        text = array.size > 0 and isinstance(array.flat[0], str | bytes)
        return cls(array.shape, lambda: array, array.dtype.names or (), text)

    @property
    def axes(self) -> tuple[int, ...]:
        """The shape without its 1s: MATLAB has no vectors, only thin matrices."""
        return tuple(size for size in self.shape if size != 1)


Tree = dict[str, Stored]  # by path, with "/" between the parts


def from_arrays(name: str, tree: Tree, options: TableOptions, first: int) -> Table:
    """The arrays beside the choices become columns. Messages count rows from `first`."""
    tree = tree | dict(_matrix_columns(name, tree, options))
    paths = _choice_paths(name, tree, options)
    children = defaultdict(list)
    for path in sorted(tree.keys() - paths):
        children[dirname(path)].append(path)
    parts = [_part(name, path, tree, children, options, first) for path in paths]
    if len(parts) == 1:
        return parts[0]
    groups = [dirname(path) for path in paths]
    groups = groups if len(set(groups)) == len(groups) else paths
    table = stacked(parts, name)
    lengths = np.array([len(part) for part in parts])
    owner, within = spread(lengths)
    rows = table.rows
    sessions = groups
    if lengths.max() == 1:  # a struct or a group for each trial, not for each session
        sessions = [dirname(group) for group in groups]
        rows = pd.Series(sessions).groupby(sessions).cumcount().to_numpy()
    keys = table.keys
    if len(set(sessions)) > 1:
        table.columns[GROUP] = pd.Categorical(sessions)[owner]
        keys = (GROUP, *keys)

    def place(row: int) -> tuple[str, str, str]:
        if table.keys:
            return f"{name}: {groups[owner[row]]}", *table.place(row)[1:]
        return name, "group", f"{groups[owner[row]]} (trial {within[row] + 1})"

    return replace(table, rows=rows, place=place, keys=keys, notes=table.notes[:1])


def _inside(name: str, tree: Tree, options: TableOptions) -> list[str]:
    """The arrays at or below --variable."""
    arrays = [path for path in tree if not tree[path].attribute]
    if not options.variable:
        return arrays
    for variable in (options.variable.strip("/"), options.variable.replace(".", "/")):
        if paths := [path for path in arrays if f"{path}/".startswith(f"{variable}/")]:
            return paths
    raise DataError(f"{name} has no {options.variable!r}. {suggest(variable, arrays[:100])}")


def _find(wanted: str, paths: list[str]) -> list[str]:
    """The paths that end in `wanted`, which may hold wildcards, or else its numbered cells."""
    wanted = wanted.rstrip("/")
    dotted = wanted.replace(".", "/")
    for fold, text in ((str, wanted), (plain, wanted), (plain, dotted)):
        pattern = fold(text if text.startswith("/") else f"*/{text}").replace("[", "[[]")
        if found := [path for path in paths if fnmatchcase(fold(f"/{path}"), pattern)]:
            return found
    cells = re.compile(rf"(.*/)?{re.escape(plain(dotted))}(/\d+)+")
    return [path for path in paths if cells.fullmatch(plain(path))]


def _choice_paths(name: str, tree: Tree, options: TableOptions) -> list[str]:
    arrays = [path for path in _inside(name, tree, options) if not tree[path].fields]
    paths = _find(options.choice_column, arrays)
    if not options.choice:
        paths = paths or _find("choices", arrays) or arrays * (len(arrays) == 1)
    if not paths:
        known = list(dict.fromkeys(basename(path) for path in arrays))[:100]
        remedy = suggest(options.choice_column, known) + " Name the responses with --choice"
        if any(len(tree[path].axes) == 2 for path in arrays):
            remedy += ", and the columns of a matrix with --names"
        raise DataError(f"{name} has nothing called {options.choice_column!r}. {remedy}.")
    # Session 2 comes before session 10.
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path))


def _matrix_columns(name: str, tree: Tree, options: TableOptions) -> Iterator[tuple[str, Stored]]:
    """The columns of compound arrays, and of matrices whose names are given or stored nearby."""
    arrays = _inside(name, tree, options)
    choice = basename(options.choice_column)
    for path in arrays:
        if (fields := tree[path].fields) and (matches(choice, fields) or len(arrays) == 1):
            records = tree[path].read()
            yield from ((join(path, field), Stored.of(records[field])) for field in fields)
    if not options.names and _find(options.choice_column, arrays):
        return
    matrices = [path for path in arrays if len(tree[path].axes) == 2]
    lists = [list(options.names)]
    if len(options.names) < 2:
        widths = {min(tree[path].axes) for path in matrices}
        holders = [p for p, each in tree.items() if each.text and each.axes[1:] == ()]
        holders = _find(options.names[0], holders) if options.names else holders
        holders = [path for path in holders if options.names or set(tree[path].axes) & widths]
        lists = [[spelling(cell) for cell in tree[path].read().flat] for path in holders]
    names = max(lists, key=lambda each: len(matches(choice, each)), default=[])
    if not options.names and not matches(choice, names) and not options.choice:
        return  # more likely the names of sessions
    fitting = [path for path in matrices if len(names) in tree[path].axes]
    if options.names and (not fitting or len(set(names)) < len(names)):
        shapes = some([f"{path} is {' × '.join(map(str, tree[path].axes))}" for path in matrices])
        raise DataError(
            f"{name}: --names gives {len(set(names))} different names, and no matrix has that many "
            f"columns ({shapes or 'there is none'}). List them all, or name the variable that does."
        )
    for path in fitting:
        matrix = tree[path].read().squeeze()
        square = matrix.shape[0] == matrix.shape[1]
        by_row = options.transpose if square else matrix.shape[0] == len(names)
        columns = matrix if by_row else matrix.T
        if [spelling(cell) for cell in columns[:, 0]] == names:  # a cell array with its header
            columns = columns[:, 1:]
        for heading, column in zip(names, columns, strict=True):
            if names.count(heading) == 1:
                yield join(path, heading.replace("/", "_")), Stored.of(column)


def _neighbours(
    path: str, tree: Tree, children: dict[str, list[str]], options: TableOptions
) -> dict[str, str]:
    """Paths by column name: single values above `path`, all beside and on it, and those named."""
    groups = [dirname(path)]
    while groups[-1]:
        groups.append(dirname(groups[-1]))
    above = [each for group in groups[:0:-1] for each in children[group] if not tree[each].axes]
    found = {basename(each): each for each in above + children[groups[0]] + children[path]}
    for name in options.named:
        if not matches(name, found):
            spellings = (name.strip("/"), name.replace(".", "/"))
            tried = (join(group, each) for group in groups for each in spellings)
            if there := next((each for each in tried if each in tree), None):
                found[name] = there
    return found


def _part(
    name: str, path: str, tree: Tree, children: Any, options: TableOptions, first: int
) -> Table:
    """A row a trial for one array of choices."""
    axes = tree[path].axes
    if len(axes) > 2:
        raise DataError(f"{name}: {path} has {len(axes)} axes; choices are sessions × trials.")
    values, lengths = _flat(tree[path], options)
    rows = np.arange(len(values if lengths is None else lengths))
    table = Table(name, {}, rows, lambda row: (name, "row", str(row + first)))
    cells: Any = slice(None)
    if lengths is not None:
        kept = lengths
        if len(axes) == 2 and len(values):
            if tree[path].padded:
                kept = unpadded(values.reshape(len(lengths), -1), options)
            table.notes.append(
                f"Read {path} as {len(lengths):,} sessions × {lengths[0]:,} trials. If it is the "
                f"other way round, {'leave out' if options.transpose else 'give'} --transpose."
            )
        table = by_trial(table, kept)
        cells = (np.cumsum(lengths) - lengths)[table.rows] + spread(kept)[1]
    for heading, other in _neighbours(path, tree, children, options).items():
        stored = tree[other]
        try:
            fits = stored.axes in ((), axes, (len(rows),)) and not stored.fields
            there, lengths_there = _flat(stored, options) if fits else (values, None)
            if fits and lengths_there is None:
                table.columns[heading] = there[table.rows * bool(stored.axes)]
            elif fits and lengths is not None and np.all(lengths == lengths_there):
                table.columns[heading] = there[cells]
            else:
                raise DataError(
                    f"{name}: {other}, of shape {stored.shape}, does not line up with {path}, of "
                    f"shape {tree[path].shape}. It needs one value a trial, or one a session."
                )
        except DataError:
            if matches(heading, options.named):
                raise
    table.columns[options.choice_column] = values[cells]
    return table


def _flat(stored: Stored, options: TableOptions) -> tuple[NDArray[Any], Integers | None]:
    """The cells in one line, and each session's length if there are several sessions."""
    array = np.asarray(stored.read()).squeeze()
    if array.dtype.kind in "iuf":
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.ndim == 2:
        array = array.T if options.transpose else array
        return array.ravel(), np.full(len(array), array.shape[1])
    array = array.ravel()
    if array.dtype == object and len(array) and isinstance(array[0], np.ndarray):
        return np.concatenate(list(array)), np.array([len(each) for each in array])
    return array, None
