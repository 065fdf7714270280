"""fastvb summary"""

import argparse
from pathlib import Path

from fastvb.results.fits import load
from fastvb.results.overview import first_rows, overview


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fits", type=Path, metavar="FITS.h5")
    parser.add_argument("-o", "--output", type=Path, metavar="TABLE.csv")
    parser.add_argument(
        "--by", choices=("sequence", "trial"), default="sequence", help="what a row stands for"
    )


def run(arguments: argparse.Namespace) -> None:
    by_trial = arguments.by == "trial"
    with load(arguments.fits) as fits:
        if arguments.output:
            (fits.save_trials if by_trial else fits.save_summary)(arguments.output)
            print(f"Wrote {arguments.output}.\n{overview(fits.contents)}")
            return
        table = first_rows(fits.contents, by_trial)
        print(f"{overview(fits.contents)}\n")
        print(table.to_string(index=False, float_format="{:.4g}".format))
        print(f"\n-o TABLE.csv writes every {arguments.by} and every column.")
