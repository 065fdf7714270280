"""fastvb prior"""

import argparse
from pathlib import Path

from fastvb.cli import common_options
from fastvb.errors import ModelError
from fastvb.results.fits import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fits", type=Path, metavar="FITS.h5", help="fitted with --pool")
    parser.add_argument("-o", "--output", type=Path, metavar="M.toml", help="the model to write")
    common_options.add_where(parser, "write the population with these labels")


def run(arguments: argparse.Namespace) -> None:
    if arguments.where and not arguments.output:
        raise ModelError("--where chooses the population to write; give -o M.toml too.")
    with load(arguments.fits) as fits:
        if arguments.output:
            fits.save_prior(arguments.output, **arguments.where or {})
            print(f"Wrote {arguments.output}.")
            return
        print(fits.population().to_string(index=False, float_format="{:.3g}".format))
        print("\n-o M.toml writes a population as the model of a new subject.")
