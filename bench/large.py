"""Runs the separate benchmarks of large inputs, and keeps what they print."""

import subprocess
import sys

from bench.contest import Suite
from bench.records import Record


def measure(suite: Suite) -> list[Record]:
    """The memory checks run at a tenth of their own scale, which would write 21 GB."""
    scale = suite.scale
    streamed = ("threads", "overhead", "balance", "compressed")
    for module, *options in (
        ("reading", "--rows", suite.sized(10_000_000, 1000)),
        ("streaming", *streamed, "--scale", scale),
        ("streaming", *streamed, "--scale", scale, "--method", "structured"),
        ("streaming", "memory", "--scale", scale / 10),
        ("study", "--scale", scale / 10),
        ("cohorts", "--scale", scale / 5),
    ):
        words = list(map(str, options))
        said = subprocess.check_output([sys.executable, "-m", f"bench.{module}", *words])
        name = " ".join([module, *words])
        suite.results.printed[name] = said.decode()
        print(f"{name}\n{said.decode()}", flush=True)
    return []
