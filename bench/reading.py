"""Time reading and splitting a long CSV against pandas' own read of it.

python -m bench.reading [--rows 10000000] [--repeats 3] [--layout full|narrow|words|shuffled]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from bench.measuring import best
from fastvb.io.tables import TableOptions, read_tables

LAYOUTS = {
    "full": "the nine columns of an association task",
    "narrow": "only the five columns that are needed",
    "words": "subjects, stimuli and choices as words",
    "shuffled": "rows in random order",
}
OPTIONS = TableOptions(
    session="subject,block", stimulus="stimulus", correct="correct_choice", missing=-1
)
TRIALS = 50
BLOCKS = 20
STIMULI = 4


def table(rows: int, layout: str) -> pd.DataFrame:
    """Blocks of interleaved stimuli, with 1% of the trials missed."""
    random = np.random.default_rng(0)
    session, trial = np.divmod(np.arange(rows), TRIALS)
    stimulus = random.integers(STIMULI, size=rows)
    correct = (session + stimulus) % 3 + 1
    choice = np.where(random.random(rows) < 0.01, -1, random.integers(1, 4, rows))
    frame = pd.DataFrame(
        {
            "subject": session // BLOCKS + 1,
            "block": session % BLOCKS + 1,
            "set_size": session % 5 + 2,
            "trial": trial + 1,
            "stimulus": stimulus + 1,
            "correct_choice": correct,
            "choice": choice,
            "reward": (choice == correct).astype(int),
            "rt": random.integers(200, 1500, rows) / 1000,
        }
    )
    if layout == "narrow":
        return frame.drop(columns=["set_size", "trial", "reward", "rt"])
    if layout == "words":
        keys = {-1: "-1", 1: "left", 2: "up", 3: "right"}
        return frame.assign(
            subject=frame.subject.astype("category").map("rat{}".format),
            stimulus=frame.stimulus.astype("category").map("image{}".format),
            correct_choice=frame.correct_choice.map(keys),
            choice=frame.choice.map(keys),
        )
    return frame.sample(frac=1, random_state=0) if layout == "shuffled" else frame


def compare(path: Path, repeats: int) -> tuple[float, float]:
    """The best time of pandas and of fastvb, taken in turn so that both meet the same load."""
    times = [
        (
            best(lambda: pd.read_csv(path), repeats=1),
            best(lambda: read_tables(path, OPTIONS), repeats=1),
        )
        for _ in range(repeats)
    ]
    pandas, fastvb = np.min(times, axis=0)
    return pandas, fastvb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--layout", choices=LAYOUTS, nargs="+", default=list(LAYOUTS))
    arguments = parser.parse_args()
    print(f"{arguments.rows:,} rows, pandas {pd.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trials.csv")
        for layout in arguments.layout:
            table(arguments.rows, layout).to_csv(path, index=False)
            pandas, fastvb = compare(path, arguments.repeats)
            print(
                f"{layout:9} pandas {pandas:5.2f} s   fastvb {fastvb:5.2f} s   "
                f"{fastvb / pandas:.2f} times   ({LAYOUTS[layout]})"
            )


if __name__ == "__main__":
    main()
