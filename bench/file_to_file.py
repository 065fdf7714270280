"""fastvb as a contestant. Unlike the peers, it is charged for its files and all default outputs."""

import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import fastvb
from bench.measuring import best
from bench.peers.estimates import Estimates
from tests.support.accuracy import walk


def run(
    choices: np.ndarray, count: int, scored: int, threads: int = 1, **options: Any
) -> tuple[float, Estimates]:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.h5")
        output = Path(folder, "fits.h5")
        with h5py.File(data, "w") as file:
            file["choices"] = choices
        options |= {"output": output, "threads": threads, "progress": False}
        with fastvb.fit(data, walk(count), **options) as fits:  # which also compiles
            estimates = {
                name: np.array(
                    [
                        [fit[name][each] for fit in fits[:scored]]
                        for each in ("mean", "lower", "upper")
                    ]
                )
                for name in ("probability", "precision")
            }
        output.unlink()
        seconds = best(lambda: fastvb.fit(data, walk(count), **options).close(), output)
    return seconds / len(choices), estimates
