"""What sharing and partial pooling cost, beside separate fits of the same data.

    [FASTVB_SHARED=FOLDER] python -m bench.cohorts [--threads 1] [--scale 0.2]

The targets are 1 and 3 times. Run it on an idle machine. With FASTVB_SHARED it also times the
association data of Collins & Frank (2012).
"""

import argparse
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import fastvb
from bench.measuring import best
from fastvb.io.tables import TableOptions, read_tables

# Subjects, sequences a subject and trials a sequence.
DESIGNS = (200, 20, 12), (400, 4, 30), (200, 5, 200), (400, 1, 200), (4, 1000, 12)


def datasets(scale: float) -> Iterator[tuple[str, fastvb.Dataset, str]]:
    folder = os.environ.get("FASTVB_SHARED")
    if folder:
        options = TableOptions("subject,block", "stimulus", correct="correct_choice", missing="-1")
        table = read_tables(Path(folder, "data", "association_3choice.csv"), options)
        yield "association data", table, "subject,set_size"
    for subjects, sequences, trials in DESIGNS:
        subjects = max(2, int(subjects * scale))
        learners = fastvb.Model(
            slope=0.0, correct_slope=1.0, intercept=0.0, precision=trials / 4,
            drift=3 / trials, retention=1 - 1 / trials,
        )  # fmt: skip
        data = fastvb.simulate(learners, sessions=subjects * sequences, trials=trials, correct=0)
        labels = {"subject": np.arange(len(data)) // sequences}
        name = f"{subjects} subjects x {sequences} sequences x {trials} trials"
        yield name, replace(data, labels=labels, truth={}), "subject"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the subjects")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    for name, data, share in datasets(arguments.scale):
        fit = partial(fastvb.fit, data, threads=arguments.threads, progress=False)
        fit()  # compiles
        separate = best(fit)
        print(f"{name}: separate {separate:.2f} s")
        for how, pool in (("shared", None), ("pooled", "subject")):
            fits = fit(share=share, pool=pool)
            seconds = best(partial(fit, share=share, pool=pool))
            print(
                f"  {how}: {seconds:.2f} s, {seconds / separate:.2f} times; at most "
                f"{fits.diagnostics.iterations.max():,} evaluations a group, "
                f"{np.count_nonzero(fits.status):,} flagged"
            )


if __name__ == "__main__":
    main()
