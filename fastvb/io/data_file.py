"""Choice data in fastvb's own HDF5 layout."""

import math
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import h5py
import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import DataError
from fastvb.fields import Field
from fastvb.io import checks
from fastvb.io.arrays import checked_dataset
from fastvb.io.checked_hdf5 import StoredArray, member, open_hdf5, reading, stored_array
from fastvb.io.layout import Layout
from fastvb.io.outputs import PathLike, writing
from fastvb.io.source import BLOCK_VALUES, Column, Source
from fastvb.io.store import save
from fastvb.model.specification import MAX_CHOICES

MAX_BAND_BYTES = 32 << 20
MAX_LOADED_TRIALS = 2_000_000_000


class Spool:
    """Checked choices in a nameless file, so the input is unpacked once and may then change."""

    dtype = np.dtype(np.int8)

    def __init__(self, file: IO[bytes], trials: int) -> None:
        self._file = file
        self.shape = (trials,)

    def __getitem__(self, index: slice) -> NDArray[np.int8]:
        start, stop, _ = index.indices(self.shape[0])
        self._file.seek(start)
        return np.frombuffer(bytearray(self._file.read(stop - start)), np.int8)

    def __setitem__(self, index: slice, values: NDArray[np.int8]) -> None:
        self._file.seek(index.start)
        self._file.write(values.data)
        self._file.flush()


def has_own_layout(path: Path) -> bool:
    """Whether `path` is HDF5 with /choices. A MATLAB variable of that name is transposed."""
    if path.suffix.lower() not in (".h5", ".hdf5") and not h5py.is_hdf5(path):
        return False
    with open_hdf5(path) as file, reading(path):
        node = member(file, "choices")
        return isinstance(node, h5py.Dataset) and "MATLAB_class" not in node.attrs


def names_its_choices(path: Path) -> bool:
    with open_hdf5(path) as file, reading(path):
        return member(file, "choice_labels") is not None


@contextmanager
def open_data(path: Path, scratch: Path | None = None) -> Iterator[Source]:
    """The file's data, checked from end to end; kept in the folder `scratch`, or in memory."""
    with ExitStack() as stack:
        source = describe_file(stack.enter_context(open_hdf5(path)), path)
        trials = int(source.offsets[-1])
        count = len(source.choice_labels) or MAX_CHOICES
        highest = 1  # there are at least two choices
        choices: Spool | NDArray[np.int8]
        with writing(scratch or path):
            if scratch:
                spool = stack.enter_context(tempfile.TemporaryFile(dir=scratch))
                choices = Spool(spool, trials)
            elif trials <= MAX_LOADED_TRIALS:
                choices = np.empty(trials, np.int8)
            else:
                raise DataError(
                    f"{path} has {trials:,} trials, and at most {MAX_LOADED_TRIALS:,} are held in "
                    "memory. Fit it alone, with an output file."
                )
            for first, values in _flat_blocks(source.columns["choices"]):
                block = checks.checked_choices(
                    values, f"{path}: /choices", source.offsets, first, count
                )
                choices[first : first + len(block)] = block
                highest = max(highest, int(block.max()))
        if "correct" in source.columns:
            highest = max(highest, int(source.columns["correct"][:].max()))
        yield replace(
            source,
            choice_labels=source.choice_labels or checks.numbered(highest + 1),
            columns={**source.columns, "choices": choices},
            unnamed=not source.choice_labels,
        )


def describe_file(file: h5py.File, path: Path) -> Source:
    """The file's data with all but the choices' values checked; no labels if it names none."""
    with reading(path):
        choices = stored_array(file, "choices")
        if choices is None:
            raise DataError(f"{path} has no dataset /choices.")
        offsets = _offsets(choices, stored_array(file, "offsets"))
        labels = _choice_labels(stored_array(file, "choice_labels"))
        columns: dict[str, Column] = {"choices": choices}
        sequences = len(offsets) - 1
        correct = stored_array(file, "correct")
        if correct is not None:
            _check_size(correct, sequences, "sequence")
            count = len(labels) or MAX_CHOICES
            columns["correct"] = checks.checked_correct(
                correct[()], sequences, correct.where, count
            )
        columns |= _labels(file, "labels", sequences, "sequence")
        columns |= _labels(file, "trial_labels", int(offsets[-1]), "trial")
    return Source(offsets, labels, columns, (path,))


def load_data(path: PathLike) -> Dataset:
    """Read a whole HDF5 dataset into memory, with the true values if it was simulated."""
    path = Path(path)
    with open_data(path) as source, open_hdf5(path) as file, reading(path):
        group = member(file, "truth")
        names = group if isinstance(group, h5py.Group) else ()
        truth = {name: member(file, f"truth/{name}") for name in names}
        known = {
            n: StoredArray(each)[()] for n, each in truth.items() if isinstance(each, h5py.Dataset)
        }
        return replace(source.dataset(), truth=known)


def save_data(data: Dataset, path: PathLike) -> None:
    """Write a dataset in the layout that `fit` reads."""
    fields = {f"truth/{n}": _true_field(n, np.shape(each)) for n, each in data.truth.items()}
    layout = Layout("dataset", Source.of(checked_dataset(data)), fields)
    save(path, layout, {f"truth/{name}": data.truth[name] for name in data.truth})


def _true_field(name: str, shape: tuple[int, ...]) -> Field:
    """A Dataset does not keep its model, but names and shapes are enough to tell the axes."""
    axes = {1: (), 2: ("component" if name == "state" else "choice",), 3: ("to", "from")}
    by_trial = name in ("state", "probability")
    return Field("trial" if by_trial else "sequence", axes[len(shape)], states=shape[-1])


def _offsets(choices: StoredArray, offsets: StoredArray | None) -> NDArray[np.int64]:
    shape = choices.shape
    if len(shape) not in (1, 2) or (len(shape) == 1 and offsets is None):
        raise DataError(
            f"{choices.where} has shape {shape}. It must be sessions x trials, or flat with "
            "/offsets beside it."
        )
    if offsets is None:
        checks.check_count(shape[0], choices.where)
        return checks.offsets_of(np.broadcast_to(shape[1], shape[0]), choices.where)
    checks.check_count(math.prod(offsets.shape) - 1, offsets.where)
    bounds = checks.checked_offsets(np.asarray(offsets), math.prod(shape), offsets.where)
    if len(shape) == 2 and (np.diff(bounds) != shape[1]).any():
        raise DataError(f"{offsets.where} disagrees with the rows of /choices; remove one.")
    return bounds


def _choice_labels(stored: StoredArray | None) -> tuple[str, ...]:
    if stored is None:
        return ()
    if len(stored.shape) == 1 and 1 <= len(stored) <= MAX_CHOICES:
        labels = tuple(map(str, stored[()]))
        if len(set(labels)) == len(labels):
            return labels
    raise DataError(f"{stored.where} must list up to {MAX_CHOICES} different names.")


def _check_size(stored: StoredArray, size: int, per: str) -> None:
    if math.prod(stored.shape) != size:
        raise DataError(f"{stored.where} has shape {stored.shape}; it needs {size:,}, one a {per}.")


def _labels(file: h5py.File, name: str, size: int, per: str) -> Mapping[str, Column]:
    group = member(file, name)
    columns = {}
    for key in group if isinstance(group, h5py.Group) else ():
        stored = stored_array(file, f"{name}/{key}")
        if stored is None or stored.shape != (size,):
            raise DataError(f"{file.filename}: /{name}/{key} needs {size:,} values, one a {per}.")
        columns[f"{name}/{'' if key == '%' else unquote(key)}"] = stored
    return columns


def _flat_blocks(stored: Any) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each block's first trial and its values, read in whole chunks so each is unpacked once."""
    width = math.prod(stored.shape[1:])
    chunks = stored.dataset.chunks or (1,)
    band = chunks[0] * max(1, BLOCK_VALUES // (chunks[0] * width))
    # Chunks that run down the columns are unpacked more than once, to keep memory bounded.
    most_values = max(MAX_BAND_BYTES // stored.dataset.dtype.itemsize, math.prod(chunks))
    rows = min(band, max(1, most_values // width))
    for row in range(0, len(stored), rows):
        values = stored[row : row + rows].ravel()
        for start in range(0, len(values), BLOCK_VALUES):
            yield row * width + start, values[start : start + BLOCK_VALUES]
