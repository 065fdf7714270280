"""Named arrays, as MATLAB and HDF5 files hold them, gathered into a table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from posixpath import basename, dirname, join
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastvb.errors import DataError, suggest
from fastvb.io.tables.cells import Integers, encode, spelling
from fastvb.io.tables.options import TableOptions
from fastvb.io.tables.table import Table, matches, plain, some
from fastvb.io.tables.wide import ROW, spread, unpadded

GROUP, WITHIN = "input_group", "\0within"


class Stored(NamedTuple):
    """An array that is read only if it is needed. An array of arrays has a session in each."""

    shape: tuple[int, ...]
    read: Callable[[], NDArray[Any]]
    fields: tuple[str, ...] = ()
    text: bool = False
    attribute: bool = False

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Stored":
        text = array.size > 0 and isinstance(array.flat[0], str | bytes)
        return cls(array.shape, lambda: array, text=text)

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
    for path in tree:
        children[dirname(path)].append(path)
    frames = [_frame(name, path, tree, children, options) for path in paths]
    frame = pd.concat(frames) if len(frames) > 1 else frames[0]
    rows = frame.index.to_numpy()
    within = frame.pop(WITHIN).to_numpy() if WITHIN in frame else None
    if within is not None and frame[ROW].isna().any():
        raise DataError(f"{name}: {some(paths)} are laid out differently. Pick with --variable.")
    keys = (ROW,) * (within is not None)
    if len(paths) == 1:
        frame.index = pd.Index(rows + first)
        return Table(name, frame, "row", keys=keys, rows=rows, within=within)
    groups = [dirname(path) for path in paths]
    groups = groups if len(set(groups)) == len(groups) else paths
    codes = np.repeat(np.arange(len(paths)), [len(each) for each in frames])
    frame[GROUP] = pd.Categorical.from_codes(codes, pd.Index(groups))
    frame.index = pd.CategoricalIndex(frame[GROUP].array)
    within = rows + 1 if within is None else within
    return Table(name, frame, "group", keys=(GROUP, *keys), rows=rows, within=within)


def _inside(name: str, tree: Tree, options: TableOptions) -> list[str]:
    """The paths at or below --variable."""
    if not options.variable:
        return list(tree)
    for variable in (options.variable.strip("/"), options.variable.replace(".", "/")):
        if paths := [path for path in tree if f"{path}/".startswith(f"{variable}/")]:
            return paths
    raise DataError(f"{name} has no {options.variable!r}. {suggest(variable, list(tree)[:100])}")


def _find(wanted: str, paths: list[str]) -> list[str]:
    """The paths that end in `wanted`, which may hold wildcards."""
    wanted = wanted.rstrip("/")
    for fold, text in ((str, wanted), (plain, wanted), (plain, wanted.replace(".", "/"))):
        pattern = fold(text if text.startswith("/") else f"*/{text}").replace("[", "[[]")
        if found := [path for path in paths if fnmatchcase(fold(f"/{path}"), pattern)]:
            return found
    return []


def _choice_paths(name: str, tree: Tree, options: TableOptions) -> list[str]:
    inside = _inside(name, tree, options)
    arrays = [path for path in inside if not tree[path].fields and not tree[path].attribute]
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
    inside, choice = _inside(name, tree, options), basename(options.choice_column)
    arrays = [path for path in inside if not tree[path].attribute]
    for path in arrays:
        fields = tree[path].fields
        if fields and (matches(choice, fields) or len(arrays) == 1):
            records = tree[path].read()
            yield from ((join(path, field), Stored.of(records[field])) for field in fields)
    if not options.names and _find(options.choice_column, arrays):
        return
    matrices = [path for path in arrays if len(tree[path].axes) == 2 and not tree[path].text]
    if len(options.names) > 1:
        lists = [list(options.names)]
    else:
        widths = {min(tree[path].axes) for path in matrices}
        texts = [p for p, each in tree.items() if each.text and set(each.axes) & widths]
        holders = _find(options.names[0], list(tree)) if options.names else texts
        lists = [[spelling(cell) for cell in tree[path].read().flat] for path in holders]
    names = max(lists, key=lambda each: len(matches(choice, each)), default=[])
    if not options.names and not matches(choice, names) and not options.choice:
        return  # more likely the names of sessions
    fitting = [path for path in matrices if len(names) in tree[path].axes]
    if options.names and not fitting:
        shapes = some([f"{path} is {' × '.join(map(str, tree[path].axes))}" for path in matrices])
        raise DataError(
            f"{name}: --names gives {len(names)} names, and no matrix has that many columns "
            f"({shapes or 'there is none'}). List them all, or name the variable that does."
        )
    if len(set(names)) < len(names) and fitting and options.names:
        raise DataError(f"{name}: the column names repeat. List different ones with --names.")
    for path in fitting:
        matrix = tree[path].read().squeeze()
        square = matrix.shape[0] == matrix.shape[1]
        by_row = options.transpose if square else matrix.shape[0] == len(names)
        for heading, column in zip(names, matrix if by_row else matrix.T, strict=True):
            if names.count(heading) == 1:
                yield join(path, heading.replace("/", "_")), Stored.of(column)


def _neighbours(
    path: str, tree: Tree, children: dict[str, list[str]], options: TableOptions
) -> dict[str, str]:
    """Paths by column name: the arrays beside `path`, single values above it, and those named."""
    groups = [dirname(path)]
    while groups[-1]:
        groups.append(dirname(groups[-1]))
    above = [each for group in groups[:0:-1] for each in children[group] if not tree[each].axes]
    found = {basename(each): each for each in above + children[groups[0]] if each != path}
    for name in options.named:
        if not matches(name, found):
            spellings = (name.strip("/"), name.replace(".", "/"))
            tried = (join(group, each) for group in groups for each in spellings)
            if there := next((each for each in tried if each in tree), None):
                found[name] = there
    found.pop(options.choice_column, None)
    return found


def _frame(
    name: str, path: str, tree: Tree, children: dict[str, list[str]], options: TableOptions
) -> pd.DataFrame:
    """A row a trial for one array of choices, indexed by its row in that array."""
    axes = tree[path].axes
    if len(axes) > 2:
        raise DataError(f"{name}: {path} has {len(axes)} axes; choices are sessions × trials.")
    values, lengths = _flat(tree[path], options)
    columns: dict[str, Any] = {}
    rows: Integers = np.arange(len(values))
    cells: Any = slice(None)
    if lengths is not None:
        kept = lengths
        if len(axes) == 2 and len(values):
            kept = unpadded(encode(pd.Series(values)).codes.reshape(len(lengths), -1) >= 0)
        rows, within = spread(kept)
        cells = (np.cumsum(lengths) - lengths)[rows] + within
        columns = {ROW: rows, WITHIN: within + 1}
    columns[options.choice_column] = values[cells]

    sizes = (axes, (len(values) if lengths is None else len(lengths),))
    for heading, other in _neighbours(path, tree, children, options).items():
        stored = tree[other]
        try:
            fits = stored.axes in ((), *sizes) and not stored.fields
            there, lengths_there = _flat(stored, options) if fits else (values, None)
            if fits and lengths_there is None:
                columns[heading] = there[rows if stored.axes else np.zeros_like(rows)]
            elif fits and lengths is not None and np.all(lengths == lengths_there):
                columns[heading] = there[cells]
            else:
                raise DataError(
                    f"{name}: {other}, of shape {stored.shape}, does not line up with {path}, of "
                    f"shape {tree[path].shape}. It needs one value a trial, or one a session."
                )
        except DataError:
            if matches(heading, options.named):
                raise
    return pd.DataFrame(columns, index=rows)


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
    return (array.astype(object) if array.dtype.kind == "S" else array), None
