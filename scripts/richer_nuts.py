"""Set the richer models beside NumPyro's NUTS, on one core; exit with 1 on a miss.

    python -m scripts.richer_nuts [CASE...] [--timing] [--sessions N] [--seed S]

NUTS is timed at 500 + 500 draws, without its compiling. The reference is several such chains, and
errors are in its posterior sd. A session whose chains disagree is left out of the errors.
"""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

import fastvb
from bench.measuring import best, pinned
from bench.peers import numpyro_richer
from bench.peers.estimates import median_seconds
from scripts.calibration import judged, print_table
from scripts.richer_cases import Case, chosen_cases, parser_for
from tests.support import accuracy

CHAINS = 4
MOST_R_HAT = 1.05
SPEED_UP = {"scalar": 50, "vector": 20}
# One parameter's error is noisier than a whole session's, so they are judged by their mean.
LIMITS = {
    "probability": accuracy.NUTS_LIMITS["probability"],
    "worst session": accuracy.NUTS_LIMITS["worst session"],
    "interval ends": accuracy.NUTS_LIMITS["interval ends"],
    "state": accuracy.NUTS_LIMITS["precision"],
    "parameters": accuracy.NUTS_LIMITS["precision"],
}


def run_nuts(case: Case, data: fastvb.Dataset, chains: int) -> tuple[float, list[dict[str, Any]]]:
    """The seconds a chain, and each session's draws as (chains, draws, ...)."""
    sessions = [
        numpyro_richer.inputs(
            case.model,
            data.choices[start:stop],
            correct,
            {name: values[start:stop] for name, values in data.trial_labels.items()},
        )
        for start, stop, correct in zip(data.offsets, data.offsets[1:], data.correct, strict=False)
    ]
    sample = numpyro_richer.sampler(case.model, sessions[0])
    runs = [(chain, each) for each in sessions for chain in range(chains)]
    seconds, answers = median_seconds(lambda run: sample(*run), runs)
    return seconds, [
        {name: np.array([each[name] for each in answers[i : i + chains]]) for name in answers[i]}
        for i in range(0, len(answers), chains)
    ]


def has_converged(draws: dict[str, Any]) -> bool:
    return all(
        np.max(draws[name].var((0, 1)) / draws[name].var(1).mean(0)) < MOST_R_HAT**2
        for name in ("precision", "state")
    )


def errors(fits: fastvb.Fits, index: int, draws: dict[str, Any]) -> dict[str, float]:
    """One session's mean absolute errors, each over the reference's mean sd."""
    pooled = {name: np.concatenate(values, dtype=float) for name, values in draws.items()}
    pooled["probability"] = softmax(pooled["logits"], axis=-1)
    trials = slice(*fits.offsets[index : index + 2])

    def error(name: str, rows: Any, statistic: str = "mean") -> float:
        share = {"lower": 0.025, "upper": 0.975}.get(statistic)
        theirs = np.quantile(pooled[name], share, axis=0) if share else pooled[name].mean(axis=0)
        ours = np.reshape(fits.arrays[f"{name}/{statistic}"][rows], theirs.shape)
        return np.abs(ours - theirs).mean() / pooled[name].std(axis=0).mean()

    names = [name for name in draws if name != "state" and f"{name}/mean" in fits.arrays]
    return {
        "probability": error("probability", trials),
        "interval ends": np.mean([error("probability", trials, x) for x in ("lower", "upper")]),
        "state": error("state", trials),
        "parameters": np.mean([error(name, index) for name in names]),
    }


def agreement(fits: fastvb.Fits, sessions: list[dict[str, Any]]) -> dict[str, str]:
    each = [errors(fits, i, draws) for i, draws in enumerate(sessions) if has_converged(draws)]
    found = {
        name: [one[name] for one in each] or [np.nan] for name in LIMITS if name != "worst session"
    }
    found["worst session"] = [np.max(found["probability"])]
    means = {name: np.mean(found[name]) for name in LIMITS}
    return {"converged": f"{len(each)} of {len(sessions)}"} | {
        f"{name} (≤ {limit:.2f})": judged(f"{means[name]:.3f}", means[name] <= limit)
        for name, limit in LIMITS.items()
    }


def rows(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    for name, case, seed in chosen_cases(arguments):
        data = case.simulate(arguments.sessions, seed, 1)
        fit = partial(fastvb.fit, data, case.model, seed=seed, threads=1, progress=False)
        fits = fit()
        ours = best(fit) / len(data)
        theirs, draws = run_nuts(case, data, 1 if arguments.timing else CHAINS)
        target = SPEED_UP["scalar" if case.model.states == "scalar" else "vector"]
        yield {
            "case": name,
            **({} if arguments.timing else agreement(fits, draws)),
            "fastvb": f"{1000 * ours:.1f} ms",
            "NUTS": f"{1000 * theirs:.0f} ms",
            "ratio": judged(f"{theirs / ours:.0f} (≥ {target})", theirs / ours >= target),
        }


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--timing", action="store_true", help="one chain a session, and no errors")
    parser.add_argument("--sessions", type=int, default=3)
    with pinned(1):
        return int(print_table(rows(parser.parse_args())) > 0)


if __name__ == "__main__":
    sys.exit(main())
