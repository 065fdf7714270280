"""Simulation-based calibration: the structured method must pass, and mean-field must fail.

    python -m scripts.ranks [--replicates 2000] [-o FOLDER]

It exits with 1 if either does not. A calibrated method fails one cell in a hundred by chance.
"""

import argparse
import sys
from pathlib import Path

import fastvb

DESIGNS = {
    "default": {},
    "correct_known": {"correct": 0, "missed": 0.1},
    "paper": {"model": {"preset": "paper"}},
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=2000)
    parser.add_argument("--trials", type=int, nargs="+", default=[30, 200])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int)
    parser.add_argument("-o", "--output", type=Path, help="keep each design's report here")
    arguments = parser.parse_args()
    as_expected = True
    for name, design in DESIGNS.items():
        study = {
            "seed": arguments.seed,
            "replicates": arguments.replicates,
            "methods": ["structured", "meanfield"],
            "grid": {"trials": arguments.trials},
            **design,
        }
        folder = arguments.output and arguments.output / name
        checks = fastvb.recover(
            study, folder, threads=arguments.threads, progress=False
        ).calibration
        for (trials, method), rows in checks.groupby(["trials", "method"], sort=False):
            failed = rows.loc[rows["verdict"] == "fail", "quantity"].tolist()
            verdict = f"fails on {', '.join(failed)}" if failed else "passes"
            gap = rows["largest_gap"].max()
            print(
                f"{name}, {trials} trials, {method}: largest gap {gap:.3f}, {verdict}", flush=True
            )
            as_expected &= bool(failed) == (method == "meanfield")
    return 0 if as_expected else 1


if __name__ == "__main__":
    sys.exit(main())
