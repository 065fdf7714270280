"""fastvb compare"""

import argparse
from pathlib import Path

from fastvb.results.overview import SHOWN_ROWS
from fastvb.studies.comparison import compare
from fastvb.studies.cross_validation import FOLDS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fits", nargs="+", type=Path, metavar="FITS.h5", help="two or more")
    parser.add_argument("-o", "--output", type=Path, metavar="TABLE.csv", help="a row a sequence")
    parser.add_argument("--hold-out", metavar="COL,COL", help="cross-validate over these units")
    parser.add_argument("--folds", type=int, metavar="N", help=f"of --hold-out (default: {FOLDS})")
    parser.add_argument("--threads", type=int, metavar="N", help="cores to use (default: all)")


def run(arguments: argparse.Namespace) -> None:
    comparison = compare(
        arguments.fits,
        hold_out=arguments.hold_out,
        folds=arguments.folds,
        threads=arguments.threads,
    )
    if arguments.output:
        comparison.save(arguments.output)
        print(f"{comparison}\n\nWrote {arguments.output}.")
        return
    table = comparison.sequences.head(SHOWN_ROWS).loc[:, :"flagged"]
    print(f"{comparison}\n\n{table.to_string(index=False, float_format='{:.2f}'.format)}")
    print("\n-o TABLE.csv writes every sequence, with each fit's evidence.")
