"""fastvb fit"""

import argparse
import time
from pathlib import Path

from fastvb.batch.fit_job import fit
from fastvb.cli import common_options
from fastvb.cli.table_options import add_table_options
from fastvb.io.tables import TableOptions
from fastvb.results.overview import overview
from fastvb.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="HDF5 or tables")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FITS.h5")
    common_options.add_model(parser)
    common_options.add_settings(parser)
    add_table_options(parser)
    common_options.add_running(parser)


def run(arguments: argparse.Namespace) -> None:
    began = time.perf_counter()
    model = common_options.chosen_model(arguments)
    chosen = common_options.given(arguments, Settings) | common_options.given(
        arguments, TableOptions
    )
    with (
        common_options.running(arguments) as how,
        fit(arguments.inputs, model, output=arguments.output, **how, **chosen) as fits,
    ):
        print(f"Wrote {arguments.output} in {time.perf_counter() - began:.1f} s.")
        print(overview(fits.contents))
