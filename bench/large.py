"""Runs the separate benchmarks of large inputs, and keeps what they print."""

import subprocess
import sys
from pathlib import Path

from contest import Suite
from records import Record


def measure(suite: Suite) -> list[Record]:
    """The memory checks run at a tenth of their own scale, which would write 21 GB."""
    scale, streamed = suite.scale, ("threads", "overhead", "balance", "compressed")
    for script, *options in (
        ("reading.py", "--rows", suite.sized(10_000_000, 1000)),
        ("streaming.py", *streamed, "--scale", scale),
        ("streaming.py", *streamed, "--scale", scale, "--method", "structured"),
        ("streaming.py", "memory", "--scale", scale / 10),
        ("study.py", "--scale", scale / 10),
        ("cohorts.py", "--scale", scale / 5),
    ):
        words = list(map(str, options))
        said = subprocess.check_output([sys.executable, Path(__file__).with_name(script), *words])
        name = " ".join([script, *words])
        suite.results.printed[name] = said.decode()
        print(f"{name}\n{said.decode()}", flush=True)
    return []
