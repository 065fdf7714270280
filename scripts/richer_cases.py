"""The richer models on which coverage and agreement with NUTS are checked."""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import fastvb
from fastvb import Coupling, Covariate, Days, Gamma, Model, Normal, Signal, Stimuli

PRECISION = Gamma(3.0, 0.2)
_PUSH = Normal(0.0, 0.05)
_ON_STATE = [Covariate(name, on="state", weight=_PUSH) for name in ("dose", "previous_reward")]
_DEADLINE = 2.0


class Case(NamedTuple):
    model: Model
    trials: int
    missed: float = 0.1

    def simulate(self, sessions: int, seed: int, threads: int | None) -> fastvb.Dataset:
        design = {"sessions": sessions, "trials": self.trials, "missed": self.missed, "correct": 0}
        return fastvb.simulate(self.model, seed=seed, threads=threads, progress=False, **design)


def _per_choice(choices: int, **changes: object) -> Model:
    return Model(choices=choices, states="per_choice", **{"precision": PRECISION} | changes)


def _coupled(states: int) -> Model:
    return Model(
        choices=2,
        states="per_stimulus",
        stimuli=Stimuli("stimulus", list(range(states))),
        coupling=Coupling(),
        precision=Gamma(3.0, 0.4),
    )


def _signal(kind: str) -> Model:
    deadline = None if kind == "poisson" else _DEADLINE
    signal = Signal("signal", kind, intercept=Normal(0.0, 1.0), deadline=deadline)
    return Model(choices=2, precision=PRECISION, signals=[signal])


CASES = {
    "per_choice": Case(_per_choice(4), 150, missed=0.0),
    "per_choice_wide": Case(_per_choice(4, precision=Gamma(1.0, 0.2)), 150),
    "coupled_3": Case(_coupled(3), 200),
    "coupled_8": Case(_coupled(8), 200),
    "covariates": Case(
        Model(
            choices=3,
            precision=PRECISION,
            covariates=[Covariate("cue"), Covariate("previous_choice"), *_ON_STATE],
        ),
        200,
    ),
    "drifting": Case(
        _per_choice(
            2,
            reference=1,
            days=Days("day"),
            covariates=[
                *(Covariate(name, drifts=True) for name in ("cue", "previous_choice")),
                Covariate("previous_reward"),
                *_ON_STATE,
            ],
        ),
        200,
    ),
    "days": Case(Model(choices=3, precision=PRECISION, days=Days("day")), 200),
    "lognormal": Case(_signal("lognormal"), 150),
    "gamma": Case(_signal("gamma"), 150),
    "poisson": Case(_signal("poisson"), 150),
}


def parser_for(description: str) -> argparse.ArgumentParser:
    def case(name: str) -> str:
        if name not in CASES:
            raise ValueError(name)
        return name

    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("cases", nargs="*", type=case, help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def chosen_cases(arguments: argparse.Namespace) -> Iterator[tuple[str, Case, int]]:
    """Each has a seed of its own, whichever others are run."""
    for index, (name, case) in enumerate(CASES.items()):
        if name in (arguments.cases or CASES):
            yield name, case, 1000 * arguments.seed + index
