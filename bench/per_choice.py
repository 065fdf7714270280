"""What a state for each choice costs beside one state: 1,000 sessions of 4 choices and 150 trials.

    python -m bench.per_choice [--threads 2]

Run it on an idle machine. The aim is under 15 s on two cores.
"""

import argparse
from functools import partial

import fastvb
from bench.measuring import best

SESSIONS = 1000
CHOICES = 4
TRIALS = 150


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=2)
    how = {"threads": parser.parse_args().threads, "progress": False}
    for states in "scalar", "per_choice":
        model = fastvb.Model(choices=CHOICES, states=states)
        data = fastvb.simulate(model, sessions=SESSIONS, trials=TRIALS, **how)
        seconds = best(partial(fastvb.fit, data, model, **how))  # the best run does not compile
        print(f"states = {states}, threads = {how['threads']}: {seconds:.1f} s")


if __name__ == "__main__":
    main()
