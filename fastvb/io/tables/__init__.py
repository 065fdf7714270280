"""A lab's own files and DataFrames: `formats` makes each a plain table, `assembly` a dataset."""

from typing import Any

from fastvb.data import Dataset
from fastvb.io.tables.description import describe
from fastvb.io.tables.options import TableOptions

__all__ = ["TableOptions", "describe", "read_tables"]


def read_tables(inputs: Any, options: TableOptions) -> Dataset:
    """Read a path or a DataFrame, or a list of them, and split the trials into sequences."""
    from fastvb.io.tables.assembly import read  # pandas is slow to import

    return read(inputs, options).dataset
