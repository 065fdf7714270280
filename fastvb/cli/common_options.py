"""Options that several commands share."""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

from fastvb.batch.cluster import dask_executor
from fastvb.errors import ModelError
from fastvb.io.model_file import ModelLike
from fastvb.methods import METHODS
from fastvb.model.specification import PRESETS
from fastvb.settings import INTERVALS, KEEPS, STARTS, Settings

_SETTINGS: dict[str, dict[str, Any]] = {
    "method": {"choices": METHODS, "help": "calibrated, the paper's, or Smith and Brown's"},
    "seed": {"help": "the same seed gives the same output"},
    "level": {"help": "the probability that an interval holds"},
    "interval": {"choices": INTERVALS, "help": "equal tails, or highest density"},
    "keep": {"choices": KEEPS, "help": "parameters: no per-trial arrays"},
    "effort": {"help": "scales the structured method's draws, trading time for precision"},
    "moment_draws": {"help": "mean-field's Monte Carlo draws a trial"},
    "draws": {"help": "joint posterior draws to keep for each sequence"},
    "chance": {"type": float, "help": "the probability of a correct guess (default: 1 / choices)"},
    "start": {"choices": STARTS, "help": "where the EM's curve starts"},
    "share": {
        "type": str,
        "metavar": "COL,COL",
        "help": "alike in these labels: one parameter set",
    },
    "pool": {"type": str, "metavar": "COL", "help": "pool these subjects partially"},
}


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="M.toml", help="priors and fixed values")
    parser.add_argument("--preset", choices=list(PRESETS), help="a ready-made model")


def chosen_model(arguments: argparse.Namespace) -> ModelLike:
    if arguments.preset and arguments.model:
        raise ModelError(
            f'To combine them, put preset = "{arguments.preset}" in {arguments.model} and leave '
            "out --preset."
        )
    return {"preset": arguments.preset} if arguments.preset else arguments.model


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str] = _SETTINGS) -> None:
    group = parser.add_argument_group("how to fit")
    for name in names:
        default = getattr(Settings, name)
        option = {"type": type(default), **_SETTINGS[name]}
        if default is not None:
            option["help"] += f" (default: {default})"
        group.add_argument(f"--{name.replace('_', '-')}", **option)


def given(arguments: argparse.Namespace, kind: Any) -> dict[str, Any]:
    """The fields of a dataclass that the command line gave."""
    values = {field.name: getattr(arguments, field.name, None) for field in fields(kind)}
    return {name: value for name, value in values.items() if value is not None}


def add_running(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("how to run (the output is the same)")
    group.add_argument("--threads", type=int, metavar="N", help="cores to use (default: all)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    group.add_argument("--restart", action="store_true", help="discard an unfinished run")


@contextmanager
def running(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The fields of a Runner, connected to the cluster if one was named."""
    with dask_executor(arguments.scheduler) if arguments.scheduler else nullcontext() as executor:
        yield {
            "threads": arguments.threads,
            "executor": executor,
            "progress": not arguments.quiet,
            "restart": arguments.restart,
        }


def add_where(parser: Any, purpose: str) -> None:
    parser.add_argument("--where", type=_labels, metavar="COL=VALUE,COL=VALUE", help=purpose)


def _labels(text: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in text.split(",")]
    if not all(equals for _, equals, _ in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is not labels such as subject=3,block=1")
    return {name.strip(): value.strip() for name, _, value in pairs}
