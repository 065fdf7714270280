"""Bias, error, correlation, coverage and width, from sums that stream."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# What is added up over a replicate's values. `judged` counts the intervals that coverage is over.
TERMS = ("count", "truth", "error", "truth2", "error2", "product", "width", "judged", "covered")
SATURATED = 1e-6  # nearer to 0 or 1 than this, rounding decides whether a probability is covered
JACKKNIFE_GROUPS = 200  # leaves the Monte Carlo errors themselves about 5% uncertain
_CONSTANT = 1e-10  # a variance under this share of the mean square is rounding


def summed_terms(
    truth: Floats, mean: Floats, lower: Floats, upper: Floats, starts: NDArray, bounded: bool
) -> Floats:
    """(runs, TERMS) for the runs of flat values that begin at `starts`.

    `bounded` says that they are probabilities. A run without finite estimates has no error to add,
    so its count is 0, but its intervals are judged, as misses.
    """
    counts = np.diff(starts, append=len(truth))
    covered = (lower <= truth) & (truth <= upper)
    judged = counts
    if bounded:
        inside = ~((mean < SATURATED) | (mean > 1 - SATURATED))
        covered &= inside
        judged = np.add.reduceat(inside, starts, dtype=np.int32)
    with np.errstate(all="ignore"):
        error = mean - truth
        work = np.empty(len(truth))  # reused, since allocating costs as much as the sums
        sums = [counts, np.add.reduceat(truth, starts), np.add.reduceat(error, starts)]
        for one, other in (truth, truth), (error, error), (truth, error):
            sums.append(np.add.reduceat(np.multiply(one, other, out=work), starts))
        sums.append(np.add.reduceat(np.subtract(upper, lower, out=work), starts))
    terms = np.column_stack([*sums, judged, np.add.reduceat(covered, starts, dtype=np.int32)])
    failed = ~np.isfinite(terms).all(axis=1)
    terms[failed] = 0
    terms[failed, TERMS.index("judged")] = judged[failed]
    return terms


def pooled_scores(blocks: Iterable[Floats], replicates: int) -> dict[str, float]:
    """Each score and its Monte Carlo error, from blocks of (replicates, components, TERMS).

    The errors are a jackknife's over groups of whole replicates, since the trials and choices
    within one are not independent.
    """
    count = min(replicates, JACKKNIFE_GROUPS)
    groups = np.zeros(())
    first = 0
    failed = 0
    for block in blocks:
        part = np.zeros((count, *block.shape[1:]))
        np.add.at(part, np.arange(first, first + len(block)) % count, block)
        groups = groups + part
        first += len(block)
        lacks_estimate = (block[..., TERMS.index("count")] == 0).any(axis=1)
        failed += int(np.count_nonzero(lacks_estimate))
    total = groups.sum(axis=0)
    row = {}
    with np.errstate(all="ignore"):
        leaving_out = _scores(total - groups)
        for name, value in _scores(total).items():
            row[name] = float(value)
            row[f"{name}_mcse"] = float(np.sqrt((count - 1) * leaving_out[name].var()))
    return row | {"failed": failed}


def _scores(sums: Floats) -> dict[str, Floats]:
    """From (..., components, TERMS). The correlation centres each component by itself, or a known
    difference between the choices would pass for recovery."""
    each = dict(zip(TERMS, np.moveaxis(sums, -1, 0), strict=True))
    total = {name: values.sum(axis=-1) for name, values in each.items()}

    def spread(product: str, one: str, other: str) -> Floats:
        return total[product] - (each[one] * each[other] / each["count"]).sum(axis=-1)

    truth = spread("truth2", "truth", "truth")
    error = spread("error2", "error", "error")
    joint = spread("product", "truth", "error")
    estimate = truth + 2 * joint + error
    varies = np.minimum(truth, estimate) > _CONSTANT * (total["truth2"] + total["error2"])
    correlation = (truth + joint) / np.sqrt(truth) / np.sqrt(estimate)
    return {
        "bias": total["error"] / total["count"],
        "rmse": np.sqrt(total["error2"] / total["count"]),
        "correlation": np.where(varies, np.clip(correlation, -1, 1), np.nan),
        "coverage": total["covered"] / total["judged"],
        "width": total["width"] / total["count"],
    }
