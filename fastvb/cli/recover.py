"""fastvb recover"""

import argparse
import time
from pathlib import Path

from fastvb.cli import common_options
from fastvb.studies.recovery import recover


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY.toml")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FOLDER")
    parser.add_argument("--no-report", action="store_true", help="write only the tables")
    common_options.add_running(parser)


def run(arguments: argparse.Namespace) -> None:
    began = time.perf_counter()
    with common_options.running(arguments) as how:
        result = recover(arguments.study, arguments.output, report=not arguments.no_report, **how)
    first = arguments.output / ("recovery.csv" if arguments.no_report else "report.html")
    print(f"{result}\n\nFinished in {time.perf_counter() - began:.1f} s. Open {first}.")
