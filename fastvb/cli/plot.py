"""fastvb plot"""

import argparse
from pathlib import Path

from fastvb.cli import common_options
from fastvb.reports.session_figure import DOTS_PER_INCH, plot
from fastvb.results.fits import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fits", type=Path, metavar="FITS.h5")
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="FIGURE.png", help="or .pdf, .svg"
    )
    parser.add_argument("--dpi", type=int, default=DOTS_PER_INCH, help="(default: %(default)s)")
    which = parser.add_argument_group("what to draw").add_mutually_exclusive_group()
    which.add_argument("--session", type=int, metavar="N", help="counted from 0 (default: 0)")
    which.add_argument("--sequences", type=_numbers, metavar="N,N", help="counted from 0")
    common_options.add_where(which, "those with these labels")


def run(arguments: argparse.Namespace) -> None:
    with load(arguments.fits) as fits:
        sequences = fits.where(**arguments.where) if arguments.where else arguments.sequences
        plot(
            fits, arguments.session, sequences=sequences, output=arguments.output, dpi=arguments.dpi
        )
    print(f"Wrote {arguments.output}.")


def _numbers(text: str) -> list[int]:
    try:
        return [int(each) for each in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not numbers such as 0,4,5") from None
