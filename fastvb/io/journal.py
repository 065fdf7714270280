"""The record of an unfinished output, and the lock on it."""

import json
import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastvb.errors import OutputError

Ranges = list[tuple[int, int]]
Record = dict[str, Any]


def merged(ranges: Ranges) -> Ranges:
    """The same items as sorted ranges that neither touch nor overlap."""
    result: Ranges = []
    for start, stop in sorted(ranges):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(stop, result[-1][1])
        else:
            result.append((start, stop))
    return result


class Journal:
    """One JSON record in SQLite, held exclusively while open.

    SQLite gives an atomic update, and a lock that holds between threads as well as processes, ends
    with its process and is not inherited by forked workers.
    """

    def __init__(self, folder: Path, output: Path) -> None:
        self._path = folder / "journal.sqlite"
        folder.mkdir(exist_ok=True)
        try:
            self._database = sqlite3.connect(
                self._path, timeout=0.2, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise OSError(f"{self._path}: {error}") from None
        try:
            self._run("BEGIN EXCLUSIVE")
            self._run("PRAGMA locking_mode = EXCLUSIVE")
            self._run("CREATE TABLE IF NOT EXISTS run (id INTEGER PRIMARY KEY, record TEXT)")
            self._run("COMMIT")
        except BlockingIOError:
            self.close()
            raise OutputError(
                f"Another run is writing {output}. Wait for it, or choose another output."
            ) from None
        except BaseException:
            self.close()
            raise

    def read(self) -> Record:
        rows = self._run("SELECT record FROM run")
        return json.loads(rows[0][0]) if rows else {}

    def write(self, record: Record) -> None:
        self._run("REPLACE INTO run VALUES (0, ?)", json.dumps(record))

    def close(self) -> None:
        self._database.close()

    def remove(self) -> None:
        """Delete the journal and its folder, still holding the lock where the system allows."""
        if os.name == "nt":
            self.close()
        for path in self._path.parent.glob(f"{self._path.name}*"):  # SQLite's own files too
            path.unlink(missing_ok=True)
        self.close()
        with suppress(OSError):  # the next run may have moved in already
            self._path.parent.rmdir()

    def _run(self, statement: str, *values: str) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:
            code = error.sqlite_errorcode & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise OutputError(
                    f"{self._path} is damaged. Delete {self._path.parent} to start again."
                ) from None
            kind = BlockingIOError if code == sqlite3.SQLITE_BUSY else OSError
            raise kind(f"{self._path}: {error}") from None
