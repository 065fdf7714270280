"""Recreate the example of Yousefi et al. (2017) on simulated data, since theirs are not public.

    python -m scripts.paper_figure [-o docs/figure1.png]

Three stimuli, three choices and 90 trials. For stimulus A the subject stays torn between two
responses, B is learned by giving up A and then C, and C is not learned.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import fastvb

TRIALS = 30  # of each stimulus
# The probabilities of responses A, B and C at evenly spaced moments.
STRATEGIES = {
    "A": [(0.35, 0.35, 0.30), (0.50, 0.48, 0.02), (0.50, 0.49, 0.01), (0.50, 0.49, 0.01)],
    "B": [(0.65, 0.20, 0.15), (0.05, 0.45, 0.50), (0.01, 0.94, 0.05), (0.00, 0.99, 0.01)],
    "C": [(0.35, 0.35, 0.30), (0.30, 0.30, 0.40), (0.30, 0.30, 0.40), (0.40, 0.40, 0.20)],
}


def simulated_session(seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    names = list(STRATEGIES)
    session = pd.DataFrame({"stimulus": [*names, *random.permutation(names * (TRIALS - 1))]})
    for name, moments in STRATEGIES.items():
        times = np.linspace(0, len(moments) - 1, TRIALS)
        curves = [np.interp(times, range(len(moments)), each) for each in np.transpose(moments)]
        made = [random.choice(names, p=each) for each in np.transpose(curves)]
        session.loc[session["stimulus"] == name, "choice"] = made
    return session.assign(correct=session["stimulus"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = Path(__file__).parents[1] / "docs" / "figure1.png"
    parser.add_argument("-o", "--output", type=Path, default=default)
    parser.add_argument("--seed", type=int, default=20, help="the default resembles the paper")
    arguments = parser.parse_args()
    session = simulated_session(arguments.seed)
    fits = fastvb.fit(session, stimulus="stimulus", correct="correct", interval="hpd", effort=16)
    fastvb.plot(fits, output=arguments.output, dpi=90)
    print(fits.summary()[["stimulus", "outcome", "learning_trial"]].to_string(index=False))
    print(fits.given_up(fits.where(stimulus="B")).to_string(index=False))


if __name__ == "__main__":
    main()
