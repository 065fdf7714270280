"""Fit the association data of Collins & Frank (2012) by both methods, and count flat curves.

    FASTVB_SHARED=FOLDER python -m scripts.association [-o association.h5]

The table is FOLDER/data/association_3choice.csv (AnneCollins/WMH; MIT, © 2024 Anne Collins).
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import fastvb
from fastvb.io.tables import TableOptions, describe, read_tables
from scripts.outside_data import data_file

FLAT = 0.01, 0.05  # a curve is flat if no choice's probability moves by this much
OPTIONS = TableOptions(
    session="subject,block", stimulus="stimulus", correct="correct_choice", missing="-1"
)


def movement(fits: fastvb.Fits) -> np.ndarray:
    """For each sequence, the widest range of any choice's fitted probability."""
    curves = fits.probability.mean
    starts = fits.offsets[:-1]
    return (np.maximum.reduceat(curves, starts) - np.minimum.reduceat(curves, starts)).max(axis=1)


def counts(source: Path | fastvb.Dataset, method: str, threads: int | None) -> dict[str, object]:
    fits = fastvb.fit(source, method=method, threads=threads)
    moved = movement(fits)
    made = np.split(fits.choices, fits.offsets[1:-1])
    varied = np.array([len(set(each[each >= 0])) > 1 for each in made])
    return {
        "method": method,
        "correct choice": "given" if "correct" in fits.arrays else "not given",
        **{f"flat ({x})": f"{np.sum(moved < x):,} ({np.mean(moved < x):.1%})" for x in FLAT},
        "of which varied": np.sum(varied & (moved < FLAT[-1])),
        "median range": f"{np.nanmedian(moved):.3f}",
        "flagged": np.count_nonzero(fits.status),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", type=Path, help="keep the HDF5 input here")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    data = read_tables(data_file("association_3choice.csv"), OPTIONS)
    print(f"Data of Collins & Frank (2012).\n{describe(data)}\n")
    with tempfile.TemporaryDirectory() as scratch:
        path = arguments.output or Path(scratch) / "association.h5"
        fastvb.save_data(data, path)
        rows = [
            counts(source, method, arguments.threads)
            for method in ("structured", "meanfield")
            for source in (path, replace(data, correct=None))
        ]
    print(pd.DataFrame(rows).to_string(index=False))
    print("\nFlat (x): no choice's probability moves by x or more.")
    print("Varied: the sequence holds more than one choice.")


if __name__ == "__main__":
    try:
        main()
    except fastvb.FastvbError as error:
        raise SystemExit(str(error)) from None
