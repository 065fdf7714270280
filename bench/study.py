"""What a study costs beside its fits alone, and its memory as the replicates grow.

    python -m bench.study [--method structured] [--scale 0.1] [--threads 2]

Run it on an idle machine.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import fastvb
from bench.measuring import best, peak_megabytes

LENGTHS = 30, 100, 300
REPLICATES = {"structured": 2000, "meanfield": 20_000}
MEMORY_REPLICATES = (100_000, 1_000_000)
MEMORY_TRIALS = 30


def speed(folder: Path, method: str, replicates: int, threads: int | None) -> None:
    how = {"threads": threads, "progress": False}
    study = {"replicates": replicates, "methods": [method], "grid": {"trials": LENGTHS}}
    fastvb.recover(study | {"replicates": 10}, folder, **how)  # compiles and imports
    datasets = [fastvb.simulate(sessions=replicates, trials=each, **how) for each in LENGTHS]
    fits = sum(best(partial(fastvb.fit, data, method=method, **how)) for data in datasets)
    print(f"{method}, {replicates:,} replicates of {LENGTHS} trials: fits alone {fits:.2f} s")
    for name, keys, report in (
        ("no rank checks, no report", study | {"settings": {"draws": 0}}, False),
        ("no report", study, False),
        ("whole", study, True),
    ):
        seconds = best(partial(fastvb.recover, keys, folder, report=report, restart=True, **how))
        print(f"  study, {name}: {seconds:.2f} s, {seconds / fits:.2f} times the fits")


def memory(folder: Path, replicates: int) -> None:
    study = folder / "study.toml"
    study.write_text(f"replicates = {replicates}\ntrials = {MEMORY_TRIALS}\nmethods = 'meanfield'")
    peak = peak_megabytes("recover", study, "-o", folder / "memory")
    print(f"{replicates:,} replicates of {MEMORY_TRIALS} trials, meanfield: {peak:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", choices=REPLICATES, help="default: both")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the replicates")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for method in [arguments.method] if arguments.method else REPLICATES:
            replicates = max(10, int(REPLICATES[method] * arguments.scale))
            speed(Path(folder, "speed"), method, replicates, arguments.threads)
        for replicates in MEMORY_REPLICATES:
            memory(Path(folder), int(replicates * arguments.scale))


if __name__ == "__main__":
    main()
