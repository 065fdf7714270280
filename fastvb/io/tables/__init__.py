"""A lab's own files and DataFrames, read as sequences of choices."""

from collections.abc import Sequence
from typing import Any

from fastvb.data import Dataset
from fastvb.io.tables.description import describe
from fastvb.io.tables.options import TableOptions
from fastvb.model.extensions import Signal

__all__ = ["TableOptions", "describe", "read_tables"]


def read_tables(
    inputs: Any, options: TableOptions | None = None, signals: Sequence[Signal] = ()
) -> Dataset:
    """Read a path or a DataFrame, or a list of them, and split the trials into sequences.

    `signals` are the kept columns to which the codes for a missed trial apply too.
    """
    from fastvb.io.tables.assembly import read  # pandas is slow to import

    return read(inputs, options or TableOptions(), signals)
