"""Check the richer models' coverage on sessions drawn from the prior; exit with 1 on a miss.

    python -m scripts.richer_coverage [CASE...] [--seed S] [--threads N]

The full run takes about five minutes of one core's time.
"""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

import fastvb
from scripts.calibration import judged, print_table
from scripts.richer_cases import chosen_cases, parser_for
from tests.support import accuracy


def rows(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    for name, case, seed in chosen_cases(arguments):
        sessions = accuracy.FEWEST_SESSIONS
        data = case.simulate(sessions, seed, arguments.threads)
        fits = fastvb.fit(data, case.model, seed=seed, threads=arguments.threads, progress=False)
        names = [each for each in data.truth if f"{each}/lower" in fits.arrays]
        cells = {
            quantity: judged(
                f"{100 * found['coverage']:.1f} ± {100 * found['coverage_mcse']:.1f}",
                accuracy.is_calibrated(quantity, found),
            )
            for quantity, found in accuracy.recovery(data, fits, names).items()
        }
        yield {
            "case": name,
            "sessions": sessions,
            "flagged": np.count_nonzero(fits.status),
            **{each: cells.pop(each) for each in ("probability", "state", "precision")},
            "others": ", ".join(f"{quantity} {cell}" for quantity, cell in cells.items()),
        }


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    print("Percent of true values in the 95% intervals ± Monte Carlo error, flagged fits included.")
    print()
    return int(print_table(rows(arguments)) > 0)


if __name__ == "__main__":
    sys.exit(main())
