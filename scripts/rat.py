"""Fit a rat's drifting weights with fastvb and with PsyTrack, on one core; exit with 1 on a miss.

    FASTVB_SHARED=FOLDER python -m scripts.rat [--timing] [-o rat.png]

The table is FOLDER/data/rat_20000_trials.csv (Roy et al. 2021; nicholas-roy/psytrack; MIT, © 2019
Nicholas A. Roy). Both fit the bias and a weight for each tone, with a learned step size for each.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psytrack
from matplotlib.figure import Figure
from scipy.special import expit

import fastvb
from bench.measuring import best, pinned
from fastvb import Covariate, Gamma, Model, Normal
from scripts.calibration import judged, print_table
from scripts.outside_data import data_file

CREDIT = "Data of Roy et al. (2021)."
WEIGHTS = "bias", "tone_a", "tone_b"
HELD_OUT = 0.1
SPEED_UP = 20
LEAST_CORRELATION = 0.95
MODEL = Model(
    choices=2,
    reference=0,
    states="per_choice",
    intercept=0.0,  # the state is the whole bias
    initial=Normal(0.0, 1.0),
    precision=Gamma(0.5, 1e-4),  # vague: over so many trials a step is a few hundredths at most
    covariates=[Covariate(name, drifts=True) for name in WEIGHTS[1:]],
)


class Answer(NamedTuple):
    mean: np.ndarray  # (trials, weights)
    sd: np.ndarray
    step: np.ndarray  # each weight's step sd
    right: np.ndarray  # P(right) on each trial


def by_fastvb(table: pd.DataFrame, hidden: np.ndarray) -> Answer:
    choices = np.where(hidden, -1, table["choice"] == "right").astype(np.int8)
    tones = {name: table[name].to_numpy() for name in WEIGHTS[1:]}
    data = fastvb.Dataset(choices, np.array([0, len(table)]), ("left", "right"), trial_labels=tones)
    fits = fastvb.fit(data, MODEL, threads=1, progress=False)
    if fits.status[0] != fastvb.Status.OK:
        raise SystemExit("The fit was flagged.")
    found = fits.arrays
    steps = [np.exp(found[f"log_step_{name}/mean"][0]) for name in tones]
    step = np.array([found["precision/mean"][0] ** -0.5, *steps])
    return Answer(found["state/mean"], found["state/sd"], step, found["probability/mean"][:, 1])


def by_psytrack(table: pd.DataFrame, hidden: np.ndarray) -> Answer:
    """A trial whose inputs are all 0 says nothing, as if missed."""
    inputs = table.assign(bias=1.0)[list(WEIGHTS)].to_numpy()
    data = {
        "y": 1 + (table["choice"] == "right").to_numpy(int),
        "inputs": {"all": inputs * ~hidden[:, None]},
        "dayLength": np.array([], int),
    }
    start = {"sigma": [2.0**-4] * len(WEIGHTS), "sigInit": 2.0**4, "sigDay": None}
    found, _, mode, spread = psytrack.hyperOpt(data, start, {"all": len(WEIGHTS)}, ["sigma"])
    right = expit(np.sum(mode.T * inputs, axis=1))
    return Answer(mode.T, spread["W_std"].T, np.array(found["sigma"]), right)


def path_rows(ours: Answer, theirs: Answer) -> Any:
    for i, name in enumerate(WEIGHTS):
        correlation = np.corrcoef(ours.mean[:, i], theirs.mean[:, i])[0, 1]
        gap = np.abs(ours.mean - theirs.mean)[:, i].mean() / theirs.sd[:, i].mean()
        yield {
            "weight": name,
            "correlation": judged(f"{correlation:.4f}", correlation >= LEAST_CORRELATION),
            "mean gap, in PsyTrack's sd": f"{gap:.3f}",
            "sd over PsyTrack's": f"{ours.sd[:, i].mean() / theirs.sd[:, i].mean():.2f}",
            "step sd": f"{ours.step[i]:.4f}",
            "PsyTrack's": f"{theirs.step[i]:.4f}",
        }


def held_out_row(table: pd.DataFrame, seed: int) -> dict[str, Any]:
    hidden = np.random.default_rng(seed).random(len(table)) < HELD_OUT
    ours, theirs = (
        np.log(np.where(table["choice"] == "right", right, 1 - right))[hidden]
        for right in (fit(table, hidden).right for fit in (by_fastvb, by_psytrack))
    )
    gain = np.sum(ours - theirs)
    error = np.std(ours - theirs) * np.sqrt(len(ours))
    return {
        "held-out trials": len(ours),
        "log-likelihood": f"{ours.sum():.2f}",
        "PsyTrack's": f"{theirs.sum():.2f}",
        "gain ± standard error": judged(f"{gain:+.2f} ± {error:.2f}", gain >= -2 * error),
    }


def draw(ours: Answer, theirs: Answer, path: Path) -> None:
    figure = Figure((9, 6), layout="constrained")
    trials = np.arange(len(ours.mean)) + 1
    for i, axes in enumerate(figure.subplots(len(WEIGHTS), sharex=True)):
        mean = ours.mean[:, i]
        reach = 1.96 * ours.sd[:, i]
        axes.fill_between(trials, mean - reach, mean + reach, alpha=0.25, linewidth=0)
        axes.plot(trials, mean, label="fastvb, ± 1.96 sd")
        axes.plot(trials, theirs.mean[:, i], "k", linewidth=0.7, label="PsyTrack")
        axes.set_ylabel(WEIGHTS[i])
    axes.set_xlabel("trial")
    axes.legend()
    figure.suptitle(f"Weights on the log-odds of choosing right. {CREDIT}")
    figure.savefig(path, dpi=110)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", type=Path, help="draw both sets of paths here")
    parser.add_argument("--timing", action="store_true", help="leave out the held-out fits")
    parser.add_argument("--seed", type=int, default=0, help="picks the held-out trials")
    arguments = parser.parse_args()
    table = pd.read_csv(data_file("rat_20000_trials.csv"))
    whole = np.zeros(len(table), bool)
    with pinned(1):
        ours = by_fastvb(table, whole)
        seconds = best(lambda: by_fastvb(table, whole))
        began = time.perf_counter()
        theirs = by_psytrack(table, whole)
        peer = time.perf_counter() - began
    ratio = judged(f"{peer / seconds:.0f} (≥ {SPEED_UP})", peer / seconds >= SPEED_UP)
    tables = [
        path_rows(ours, theirs),
        [{"fastvb": f"{seconds:.2f} s", "PsyTrack": f"{peer:.1f} s", "ratio": ratio}],
    ]
    if not arguments.timing:
        tables.append([held_out_row(table, arguments.seed)])
    if arguments.output:
        draw(ours, theirs, arguments.output)
    print(CREDIT)
    misses = 0
    for rows in tables:
        print()
        misses += print_table(iter(rows))
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
