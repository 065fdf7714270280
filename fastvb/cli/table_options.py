"""The options that say how to read a lab's own files."""

import argparse

from fastvb.io.tables.options import EMPTY_ROWS

COLUMNS = {
    "session": ("COL,COL", "the columns that together name a session (default: session)"),
    "stimulus": ("COL", "split each session into a sequence a stimulus"),
    "choice": ("COL", "the responses, or 0/1 scores with --chance (default: choice)"),
    "correct": ("COL", "the column that holds the correct choice, or that choice itself"),
    "trial": ("COL", "order the rows by this (default: trial; '' keeps the file's order)"),
    "day": ("COL", "order the rows by this first, where the trial count restarts each day"),
    "missing": ("VALUE,VALUE", "codes for a missed trial or signal, as in --missing=-1,rt=999"),
    "choices": ("LABEL,LABEL", "every valid choice, including rare ones and those never made"),
    "labels": ("COL,COL", "keep these columns, which must have one value a sequence"),
    "columns": ("COL,COL", "keep these columns by trial"),
}
FORMATS = {
    "sheet": ("NAME", "a workbook's sheet"),
    "encoding": ("NAME", "a text file's encoding (default: UTF-8)"),
    "variable": ("NAME", "the MATLAB variable or HDF5 path that holds the trials"),
    "names": ("NAME,NAME", "a matrix's column names, or the variable that holds them"),
}
SWITCHES = {
    "wide": "the table has a row a session and a column a trial",
    "transpose": "a MATLAB or HDF5 matrix is stored the other way round",
    "match-case": "labels that differ in case are different",
}


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add every option of TableOptions but --chance, which is also a setting of the fit."""
    group = parser.add_argument_group("reading tables")
    for name, (metavar, text) in (COLUMNS | FORMATS).items():
        group.add_argument(f"--{name}", metavar=metavar, help=text)
    for name, text in SWITCHES.items():
        group.add_argument(f"--{name}", action="store_true", default=None, help=text)
    group.add_argument(
        "--empty-rows", choices=EMPTY_ROWS, help="what an empty row is, where that is ambiguous"
    )
