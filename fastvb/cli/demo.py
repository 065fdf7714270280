"""fastvb demo"""

import argparse
import time

import numpy as np

from fastvb.batch.fit_job import fit
from fastvb.batch.simulation_job import DEFAULT_CHOICES, simulate
from fastvb.cli import common_options
from fastvb.model.specification import Model
from fastvb.notes import say
from fastvb.results.overview import overview
from fastvb.settings import Settings

SESSIONS = 500
TRIALS = 200
SHOWN_TRIALS = 11
MASTERY = 0.95  # where the session that is shown should end
WIDTH = 41  # characters, from a probability of 0 to 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common_options.add_settings(parser, ("method", "seed"))


def run(arguments: argparse.Namespace) -> None:
    chosen = common_options.given(arguments, Settings)
    settings = Settings(**chosen)
    model = Model(choices=settings.fitter.choices or DEFAULT_CHOICES)
    say(f"Simulating {SESSIONS} sessions.")
    data = simulate(model, sessions=SESSIONS, trials=TRIALS, seed=settings.seed, correct=0)
    fit(data.choices[:TRIALS], model, correct=0, **chosen)  # so the time leaves out compiling
    began = time.perf_counter()
    fits = fit(data, model, **chosen)
    print(f"Fitted in {time.perf_counter() - began:.2f} s: {overview(fits.contents)}")

    truth = data.truth["probability"]
    fitted = fits.probability
    error = np.sqrt(np.nanmean((fitted.mean - truth) ** 2))
    covered = np.mean((fitted.lower <= truth) & (truth <= fitted.upper))
    print(f"Choice probabilities are off by {error:.3f} (RMS), and {covered:.0%} of the true ones")
    print(f"lie inside their {settings.level:.0%} intervals.\n")

    correct = truth[:, 0].reshape(SESSIONS, TRIALS)
    steady = np.linspace(fits.chance, MASTERY, TRIALS)
    best = int(np.argmin(((correct - steady) ** 2).sum(axis=1)))
    curve = fits[best].probability
    print(f"P(correct) in session {best}, a steady learner: o fitted, - interval, x truth")
    print(f"trial  0{'1':>{WIDTH - 1}}")
    for trial in np.linspace(0, TRIALS - 1, SHOWN_TRIALS).astype(int):
        values = curve.lower[trial, 0], curve.upper[trial, 0], curve.mean[trial, 0]
        print(f"{trial + 1:5d}  {_drawn(*values, correct[best, trial])}")
    print("\nFor your own data: fastvb fit --help, then fastvb plot and fastvb report.")


def _drawn(*probabilities: float) -> str:
    lower, upper, mean, truth = (round(each * (WIDTH - 1)) for each in probabilities)
    line = ["-" if lower <= place <= upper else " " for place in range(WIDTH)]
    line[truth] = "x"
    line[mean] = "o"
    return "".join(line).rstrip()
