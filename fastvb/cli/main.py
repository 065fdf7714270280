"""The entry point: picks the command, and turns refusals and Ctrl-C into exit statuses."""

import argparse
import importlib
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import NoReturn

from fastvb.errors import FastvbError
from fastvb.notes import showing
from fastvb.version import __version__

# Each is a module here with `add_arguments(parser)` and `run(arguments)`, imported only if chosen.
COMMANDS = {
    "demo": "simulate some sessions, fit them and compare with the truth",
    "simulate": "draw sessions from a model",
    "fit": "fit every sequence in the inputs",
    "summary": "show a result, or write it as a table with a row a sequence or a trial",
    "prior": "show the populations of a pooled fit, or write one as a model file",
    "plot": "draw one session's responses, states and choice probabilities",
    "report": "write one HTML page about a fitted dataset",
    "compare": "rank fits of the same data by their evidence",
    "recover": "run a simulation study: can this design recover these parameters?",
    "compile": "compile every method now instead of at its first use, as for an image or a cluster",
}
REFUSED = 1
INTERRUPTED = 128 + signal.SIGINT  # as shells report it
TIDY_SECONDS = 1.2  # so that Ctrl-C ends a command within two seconds


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="fastvb", description="Learning curves from trial-by-trial choices."
    )
    parser.add_argument("--version", action="version", version=f"fastvb {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if name in words[:1]:
            module = importlib.import_module(f"fastvb.cli.{name}")
            module.add_arguments(command)
            command.add_argument("-q", "--quiet", action="store_true", help="show no progress")
            command.set_defaults(run=module.run)
    return parser.parse_args(words or ["--help"])


def run(words: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    arguments = parse(words)
    try:
        with showing(False if arguments.quiet else None):
            arguments.run(arguments)
    except FastvbError as error:
        print(f"fastvb: {error}", file=sys.stderr)
        return REFUSED
    except MemoryError:
        print("fastvb: There is not enough memory; try fewer --threads.", file=sys.stderr)
        return REFUSED
    return 0


def main() -> NoReturn:
    signal.signal(signal.SIGINT, _interrupt)
    printed = io.StringIO()  # held back, so that a failure to print is not blamed on a file
    try:
        try:
            with redirect_stdout(printed):
                status = run(sys.argv[1:])
        finally:
            _print(printed.getvalue())
    except KeyboardInterrupt:
        _leave()
    sys.exit(status)


def _print(text: str) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        print(text, end="", flush=True)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # the reader, such as `head`, has seen enough
            print(f"fastvb: Standard output cannot be written: {error.strerror}.", file=sys.stderr)
        os._exit(REFUSED)  # or Python tries again, and complains


def _interrupt(*_: object) -> NoReturn:
    """Tidy up, but not for long: outputs survive a kill, and a slow disk must not hold Ctrl-C."""
    timer = threading.Timer(TIDY_SECONDS, _leave)
    timer.daemon = True
    timer.start()
    raise KeyboardInterrupt


def _leave() -> NoReturn:
    """Exit without waiting for threads that are inside a kernel."""
    try:
        os.write(2, b"\nInterrupted. Any finished work is kept: the same command continues.\n")
    finally:
        os._exit(INTERRUPTED)
