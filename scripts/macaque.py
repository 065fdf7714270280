"""Fit a macaque's learning from its choices and reaction times, beside the authors' figures.

    FASTVB_SHARED=FOLDER python -m scripts.macaque [-o macaque.png]

The file is FOLDER/data/macaque_binary_rt.mat (Yousefi et al. 2019; Eden-Kramer-Lab/COMPASS; MIT,
© 2018 Eden-Kramer Lab). Trials are counted among the valid ones, as the authors' figures are.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.io import loadmat

import fastvb
from fastvb import Model, Normal, Signal
from scripts.calibration import print_table
from scripts.outside_data import data_file

CREDIT = "Data of Yousefi et al. (2019)."
AUTHORS = 0.27, 23, 0.93  # their curve's start, first trial above one half, and end
TIME = Signal("time", "lognormal", intercept=Normal(np.log(200.0), 1.0))  # in ms
MODELS = {
    "choices alone": Model(choices=2),
    "both, log-normal times": Model(choices=2, signals=[TIME]),
    "both, gamma times": Model(choices=2, signals=[replace(TIME, kind="gamma")]),
}


def read() -> fastvb.Dataset:
    file = loadmat(data_file("macaque_binary_rt.mat"))
    valid = ~np.isnan(file["Yb"].ravel())
    outcomes = file["Yb"].ravel()[valid].astype(np.int8)
    times = file["Yn"].ravel()[valid]
    offsets = np.array([0, len(times)])
    correct = np.ones(1, np.int8)
    return fastvb.Dataset(
        outcomes, offsets, ("error", "correct"), correct, trial_labels={"time": times}
    )


def curve_row(name: str, fits: fastvb.Fits) -> dict[str, object]:
    curve = fits.probability

    def at(k: int) -> str:
        return f"{curve.mean[k, 1]:.2f} ({curve.lower[k, 1]:.2f} to {curve.upper[k, 1]:.2f})"

    passes = np.argmax(curve.mean[:, 1] > 0.5) + 1
    return {"curve": name, "start": at(0), "passes 0.5 at trial": passes, "end": at(-1)}


def draw(data: fastvb.Dataset, fitted: dict[str, fastvb.Fits], path: Path) -> None:
    figure = Figure((7, 6), layout="constrained")
    trials = np.arange(len(data.choices)) + 1
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    for name, fits in fitted.items():
        top.plot(trials, fits.probability.mean[:, 1], label=name)
    band = list(fitted.values())[1].probability
    top.fill_between(trials, band.lower[:, 1], band.upper[:, 1], color="C1", alpha=0.2, linewidth=0)
    top.plot(trials, data.choices, "k|", label="outcomes")
    start, passes, end = AUTHORS
    top.plot([1, passes, len(trials)], [start, 0.5, end], "kD", label="the authors' figures")
    top.set(ylabel="P(correct), with a 95% band", title=CREDIT)
    top.legend(loc="lower right", bbox_to_anchor=(1, 0.07), fontsize="small")
    bottom.plot(trials, data.trial_labels["time"], "k.")
    bottom.set(xlabel="valid trial", ylabel="reaction time (ms)")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", type=Path, help="draw the curves here")
    arguments = parser.parse_args()
    data = read()
    fitted = {name: fastvb.fit(data, model, progress=False) for name, model in MODELS.items()}
    rows = [curve_row(name, fits) for name, fits in fitted.items()]
    print(f"{CREDIT}\n")
    print_table(iter([*rows, dict(zip(rows[0], ("the authors', both", *AUTHORS), strict=True))]))
    if arguments.output:
        draw(data, fitted, arguments.output)


if __name__ == "__main__":
    main()
