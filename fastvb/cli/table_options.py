"""The options that say how to read a lab's own files."""

import argparse

from fastvb.io.tables.options import EMPTY_ROWS

VALUES = {
    "from-name": ("PATTERN", "take columns from each file's name, as in '{subject}_day{day}.csv'"),
    "session": ("COL,COL", "the columns that together name a session (default: session)"),
    "stimulus": ("COL", "split each session into a sequence a stimulus"),
    "choice": ("COL", "the responses, or scores with --chance (default: choice)"),
    "correct": ("COL", "the column that holds the correct choice, or the correct choices"),
    "map": ("KEY=ANSWER,...", "the answer that each key gives, as in f=left,j=right"),
    "trial": ("COL", "order the rows by this (default: trial; '' keeps the file's order)"),
    "day": ("COL", "order the rows by this first, where the trial count restarts each day"),
    "choices": ("LABEL,LABEL", "every valid choice, including rare ones and those never made"),
    "labels": ("COL,COL", "keep these columns, which must have one value a sequence"),
    "columns": ("COL,COL", "keep these columns by trial"),
    "as-text": ("COL,COL", "every cell of these columns is a name, even NA"),
    "sheet": ("NAME", "a workbook's sheet"),
    "encoding": ("NAME", "a text file's encoding (default: UTF-8, or as its byte-order mark says)"),
    "variable": ("NAME", "the MATLAB variable, HDF5 path or JSON key that holds the trials"),
    "names": ("NAME,NAME", "the columns of a matrix, or of a file without a header"),
}
SWITCHES = {
    "fill-gaps": "a trial number that is absent was a missed trial",
    "wide": "the table has a row a session and a column a trial",
    "transpose": "a matrix is stored the other way round",
    "match-case": "names that differ only in case are different",
}


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add every option of TableOptions but --chance, which is also a setting of the fit."""
    group = parser.add_argument_group("reading tables")
    group.add_argument(
        "--where",
        action="append",
        metavar="COL=VALUE",
        help="keep only these rows; also COL!=VALUE, or COL if it is filled; may be repeated",
    )
    group.add_argument(
        "--missing",
        action="extend",
        type=lambda codes: codes.split(","),
        metavar="VALUE,VALUE",
        help="codes for a missed trial or signal, as in --missing=-1,key=none,rt=999",
    )
    for name, (metavar, text) in VALUES.items():
        group.add_argument(f"--{name}", metavar=metavar, help=text)
    for name, text in SWITCHES.items():
        group.add_argument(f"--{name}", action="store_true", default=None, help=text)
    group.add_argument(
        "--ignore-case",
        dest="match_case",
        action="store_false",
        default=None,
        help="names that differ only in case are one",
    )
    group.add_argument(
        "--empty-rows", choices=EMPTY_ROWS, help="what an empty row is, where that is ambiguous"
    )
