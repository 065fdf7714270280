"""Where finished pieces go: into memory, or into a file that survives a kill at any moment.

An unfinished OUT lives in the folder OUT.partial: the file itself at its full size, and a journal
of the ranges that have reached the disk. Finishing is one rename.
"""

import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from fastvb.errors import OutputError
from fastvb.fields import Arrays
from fastvb.io.journal import Journal, Ranges, Record, merged
from fastvb.io.layout import Layout, is_finished, root_attribute, write_skeleton
from fastvb.io.open_results import replace_open_file
from fastvb.io.outputs import PathLike, checked_output, writing
from fastvb.io.source import Column

MAX_MEMORY_BYTES = 16 * 10**9
COMMIT_SECONDS = 0.1  # about what a kill loses of the pieces already written
MAX_UNCOMMITTED_BYTES = 128 << 20  # on a slow disk, this bounds what a kill loses
SAVE_BYTES = 16 << 20
_CONTINUE = "Finished work is kept: put that right, and the same command continues."
_NAMES = {"fastvb_version": "fastvb version", "data_digest": "data", "labels_digest": "labels"}


def check_fits_memory(size: int, remedy: str) -> None:
    """Refuse, before it is computed, a result of too many bytes."""
    if size > MAX_MEMORY_BYTES:
        raise OutputError(
            f"The result takes {size / 1e9:,.0f} GB, and at most "
            f"{MAX_MEMORY_BYTES / 1e9:.0f} are held in memory. {remedy}"
        )


class MemoryStore:
    def __init__(self, layout: Layout) -> None:
        check_fits_memory(layout.bytes, "Give output= a file to write.")
        self._layout = layout
        self.finished: Ranges = []
        self.arrays: Arrays = {
            name: np.empty(layout.shape(name), each.dtype) for name, each in layout.fields.items()
        }

    def write(self, start: int, stop: int, arrays: Arrays) -> None:
        for name, whole in self.arrays.items():
            whole[self._layout.rows(name, start, stop)] = arrays[name]


class FileStore:
    """Writes pieces in place; a thread syncs them, and only then enters them in the journal."""

    def __init__(self, draft: Path, layout: Layout, journal: Journal, record: Record) -> None:
        self._layout = layout
        self._journal = journal
        self._record = record
        self.finished: Ranges = [(start, stop) for start, stop in self._record["finished"]]
        self._written: Ranges = []
        self._uncommitted = 0
        self._failure: Exception | None = None
        self._file = draft.open("r+b")
        self._committing = threading.Lock()
        self._closing = threading.Event()
        self._committer = threading.Thread(target=self._commit_often, daemon=True)
        self._committer.start()

    def write(self, start: int, stop: int, arrays: Arrays) -> None:
        layout = self._layout
        for name, position in self._record["positions"].items():
            rows = layout.rows(name, start, stop)
            values = np.ascontiguousarray(arrays[name], np.dtype(layout.fields[name].dtype))
            if values.shape != (rows.stop - rows.start, *layout.shape(name)[1:]):
                raise ValueError(f"{name} has shape {values.shape} for rows {rows}.")
            self._file.seek(position + rows.start * layout.row_bytes[name])
            self._file.write(values.data)
            self._uncommitted += values.nbytes
        self._file.flush()
        self._written.append((start, stop))
        if self._failure or self._uncommitted > MAX_UNCOMMITTED_BYTES:
            self._commit()

    def close(self) -> None:
        self._closing.set()
        self._committer.join()
        with self._file:
            self._commit()

    def _commit_often(self) -> None:
        with suppress(Exception):  # kept in _failure, and raised by the next write
            while not self._closing.wait(COMMIT_SECONDS):
                self._commit()

    def _commit(self) -> None:
        with self._committing:
            # After a failed sync the next may succeed without the lost pages, so none is trusted.
            if self._failure:
                raise self._failure
            count = len(self._written)
            if not count:
                return
            self._uncommitted = 0
            try:
                os.fsync(self._file.fileno())
                finished = merged(self.finished + self._written[:count])
                self._journal.write({**self._record, "finished": finished})
            except Exception as error:
                self._failure = error
                raise
            self.finished = finished
            del self._written[:count]


def checked_hdf5_output(path: PathLike, kind: str, inputs: Iterable[Path]) -> Path:
    return checked_output(path, inputs, lambda existing: root_attribute(existing, "kind") == kind)


@contextmanager
def file_store(path: PathLike, layout: Layout, restart: bool = False) -> Iterator[FileStore | None]:
    """The store of a new or interrupted output, which appears at `path` when the block succeeds.

    It is None if the interrupted run had already put its output in place.
    """
    target = checked_hdf5_output(path, layout.kind, layout.source.paths)
    folder = target.with_name(f"{target.name}.partial")
    draft = folder / "draft"
    with writing(folder):
        journal = Journal(folder, Path(path))
    worth_keeping = True
    try:
        with writing(path, _CONTINUE):
            record = {} if restart else journal.read()
            if record and not draft.exists() and is_finished(target, layout):
                worth_keeping = False
                yield None
                return
            if record.get("finished") and draft.exists() and draft.stat().st_size == record["size"]:
                check_same_run(record["identity"], layout.identity, folder)
            else:
                worth_keeping = False
                record = _start(draft, layout, journal)
            store = FileStore(draft, layout, journal, record)
            try:
                worth_keeping = True
                yield store
            finally:
                store.close()
                worth_keeping = bool(store.finished)
            if store.finished != [(0, len(layout.source))]:
                raise ValueError(f"Only the ranges {store.finished} were written.")
            # Hours may have passed since the first check.
            replace_open_file(draft, checked_hdf5_output(target, layout.kind, layout.source.paths))
            worth_keeping = False
    finally:
        if not worth_keeping:
            draft.unlink(missing_ok=True)
            journal.remove()
        journal.close()


def save(path: PathLike, layout: Layout, arrays: Mapping[str, Column]) -> None:
    """Write arrays that are already computed, a few megabytes at a time."""
    count = len(layout.source)
    step = max(1, count * SAVE_BYTES // max(1, layout.bytes))
    with file_store(path, layout) as store:
        if store is None:
            return
        for start in range(0, count, step):
            stop = min(start + step, count)
            piece = {name: arrays[name][layout.rows(name, start, stop)] for name in layout.fields}
            store.write(start, stop, piece)


def check_same_run(before: Mapping[str, Any], now: Mapping[str, Any], folder: Path) -> None:
    changed = [key for key in {**now, **before} if before.get(key) != now.get(key)]
    if changed:
        names = [_NAMES.get(key, key) for key in changed if key != "arrays"] or changed
        raise OutputError(
            f"{folder} holds an unfinished run, and this has changed since: {', '.join(names)}. "
            "Repeat the earlier command to finish it, or discard it with --restart (restart=True)."
        )


def _start(draft: Path, layout: Layout, journal: Journal) -> Record:
    """Make an empty draft. Its record reaches the journal with the first finished range."""
    if journal.read():
        journal.write({})
    draft.unlink(missing_ok=True)
    free = shutil.disk_usage(draft.parent).free
    if layout.bytes > free:
        raise OutputError(
            f"The output needs {layout.bytes / 1e6:,.0f} MB, but {draft.parent.parent} has "
            f"{free / 1e6:,.0f} MB free. Make room or write elsewhere; a fit needs far less with "
            "--keep parameters."
        )
    try:
        positions = write_skeleton(draft, layout)
    except RuntimeError as error:  # how h5py reports a failure to flush
        raise OSError(str(error)) from None
    size = draft.stat().st_size
    return {"identity": layout.identity, "positions": positions, "size": size, "finished": []}
