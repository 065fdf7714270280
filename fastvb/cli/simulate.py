"""fastvb simulate"""

import argparse
from pathlib import Path

from fastvb.batch.simulation_job import simulate
from fastvb.cli import common_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="DATA.h5")
    parser.add_argument("--sessions", required=True, type=int, metavar="N")
    parser.add_argument("--trials", required=True, type=int, metavar="K", help="in each session")
    common_options.add_model(parser)
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--missed", type=float, default=0.0, help="the share of missed trials")
    parser.add_argument("--correct", type=int, help="the correct choice, counted from 0")
    common_options.add_running(parser)


def run(arguments: argparse.Namespace) -> None:
    names = "sessions", "trials", "seed", "missed", "correct"
    design = {name: getattr(arguments, name) for name in names}
    with common_options.running(arguments) as how:
        simulate(common_options.chosen_model(arguments), output=arguments.output, **design, **how)
    print(
        f"Wrote {arguments.output}: {arguments.sessions:,} sessions x {arguments.trials:,} trials"
    )
