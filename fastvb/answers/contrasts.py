"""Differences between conditions, with the subject as the unit.

Each subject gets an estimate in each of its conditions, from its own data alone. Those are taken as
normal about the condition's mean, so that the posterior of a difference is a Student t: paired for
subjects in both conditions and Welch's for subjects in one.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.answers.averages import bins_of
from fastvb.answers.draws import refit
from fastvb.answers.learning import UNINFORMED, correct_choices
from fastvb.answers.selection import Fitted, chosen, positions, read, runs
from fastvb.cohorts.groups import Groups, label_name, label_values, trial_totals
from fastvb.cohorts.models import slope_gap
from fastvb.data import MISSED, Dataset
from fastvb.errors import DataError, ModelError
from fastvb.priors import Gamma, mean_and_sd
from fastvb.results import Arrays

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
MOST_LEVELS = 12
_DRAWS, _BLOCK_TRIALS = 64, 50_000
_PARAMETERS = ("slope", "drift", "retention")
_READ = ("status", "probability/mean", "crossing_trial/mean", "logit_step/mean")


@dataclass(frozen=True, eq=False)
class Contrast:
    """Each level less the baseline: `table` has a row a quantity, and `curve` a row a trial."""

    by: str
    subject: str
    table: "pd.DataFrame"
    curve: "pd.DataFrame"

    def __repr__(self) -> str:
        return self.table.to_string(index=False, float_format="{:.3g}".format)


class Estimates(NamedTuple):
    """By level and subject; NaN where a subject has no data."""

    trial: Floats  # (bins)
    curve: Floats  # (levels, subjects, bins)
    scalars: dict[str, Floats]  # each (levels, subjects)


def contrast(fits: Fitted, by: str, subject: str | None, baseline: Any) -> Contrast:
    import pandas as pd

    fits.settings.need_structured("A contrast")
    if fits.model.states != "scalar":
        raise DataError(f"A contrast needs one state, and these are {fits.model.states!r}.")
    if not fits.model.is_plain:
        raise ModelError(
            "A contrast covers only the plain model. Fit that, or take each subject's estimates "
            "from the summary."
        )
    correct_choices(fits, np.zeros(1, np.int64))
    data = fits._source.labelled()
    by, subject = label_name(data, by), label_name(data, subject or fits.settings.pool or "subject")
    levels, level = np.unique(label_values(data, by), return_inverse=True)
    names, subjects = levels.tolist(), Groups.by(label_values(data, subject)).of
    if not 2 <= len(names) <= MOST_LEVELS:
        raise DataError(f"{by} takes {len(names):,} values; a contrast needs 2 to {MOST_LEVELS}.")
    spelt = [str(name) for name in names]
    if baseline is not None and str(baseline) not in spelt:
        raise DataError(f"The baseline is {baseline!r}, but {by} takes {', '.join(spelt)}.")
    base = 0 if baseline is None else spelt.index(str(baseline))
    found = subject_estimates(fits, data, level, subjects)
    present = np.isfinite(found.scalars["crossing_trial"])
    if (few := present.sum(axis=1) < 2).any():
        raise DataError(
            f"{by} {names[few.argmax()]} has data from fewer than two of {subject}, so the "
            "variation between them is unknown. Name the unit with --subject, or add subjects."
        )
    scalars, tables, curves = np.stack(list(found.scalars.values()), axis=-1), [], []
    for other in (each for each in range(len(names)) if each != base):
        both, either = present[other] & present[base], present[other] | present[base]
        design = "between" if not both.any() else "within" if (both == either).all() else "mixed"
        place = {"level": names[other], "baseline": names[base]}
        columns = difference(scalars[other], scalars[base], fits.settings.level)
        rows = {"quantity": list(found.scalars), **place, **columns, "design": design}
        tables.append(pd.DataFrame(rows))
        columns = difference(found.curve[other], found.curve[base], fits.settings.level)
        curves.append(pd.DataFrame({"trial": found.trial, **place, **columns}))
    table, curve = (pd.concat(each, ignore_index=True) for each in (tables, curves))
    return Contrast(by, subject, table, curve)


def difference(one: Floats, other: Floats, level: float) -> dict[str, Any]:
    """mean(one) - mean(other) for each column of (subjects, columns), where NaN is no data.

    The variance is the sum of each subject's squared influence on the difference, and its degrees
    of freedom run from Welch's to the paired test's with the share of values that are paired.
    """
    from scipy.special import stdtr, stdtrit  # slow to import

    values = np.stack([one, other])
    has = np.isfinite(values)
    counts = has.sum(axis=1, keepdims=True)
    with np.errstate(all="ignore"):  # a column with too few subjects is left NaN
        means = np.where(has, values, 0).sum(axis=1, keepdims=True) / counts
        influence = np.where(has, values - means, 0) / np.sqrt(counts * (counts - 1))
        variance, own = ((influence[0] - influence[1]) ** 2).sum(axis=0), (influence**2).sum(axis=1)
        welch = own.sum(axis=0) ** 2 / (own**2 / (counts[:, 0] - 1)).sum(axis=0)
        pairs = has.all(axis=0).sum(axis=0)
        paired = 2 * pairs / has.sum(axis=(0, 1))
        freedom = paired * (pairs - 1) + (1 - paired) * welch
        gap, sd = (means[0] - means[1])[0], np.sqrt(variance)
        reach = sd * stdtrit(freedom, (1 + level) / 2)
        return {
            "level_mean": means[0, 0],
            "baseline_mean": means[1, 0],
            "difference": gap,
            "lower": gap - reach,
            "upper": gap + reach,
            "probability_positive": stdtr(freedom, gap / sd),
            "subjects": has.any(axis=0).sum(axis=0),
        }


def subject_estimates(
    fits: Fitted, data: Dataset, level: NDArray[Any], subjects: NDArray[Any]
) -> Estimates:
    """Posterior means, averaged over a subject's sequences in each level."""
    shape, longest = (int(level.max()) + 1, int(subjects.max()) + 1), int(data.lengths.max())
    cell, middles = level * shape[1] + subjects, bins_of(data.offsets[:0], longest)[1]
    observed = trial_totals(data, data.choices != MISSED) > 0
    curve = np.zeros((2, shape[0] * shape[1] * len(middles)))
    sums: dict[str, Floats] = {}
    for run, arrays in _independent_fits(fits, data, cell):
        part = fits._source.piece(run.start, run.stop)
        usable = observed[run] & ~np.isin(arrays["status"], UNINFORMED)
        right = np.arange(len(data.choice_labels)) == np.asarray(part.correct)[:, None]
        for name, values in _quantities(fits, arrays, right).items():
            sums.setdefault(name, np.zeros((2, shape[0] * shape[1])))
            _add(sums[name], cell[run], values, usable)
        place = np.repeat(cell[run], part.lengths) * len(middles)
        place += bins_of(positions(part.offsets), longest)[0]
        correct = arrays["probability/mean"][np.repeat(right, part.lengths, axis=0)]
        _add(curve, place, correct, np.repeat(usable, part.lengths))
    with np.errstate(invalid="ignore"):
        curves = (curve[1] / curve[0]).reshape(*shape, -1)
        scalars = {name: (each[1] / each[0]).reshape(shape) for name, each in sums.items()}
    # Over the trials that everyone reached, or longer sessions would pass for better learning.
    common = np.isfinite(curves[np.isfinite(curves[..., 0])]).all(axis=0)
    return Estimates(middles, curves, {"accuracy": curves[..., common].mean(axis=-1), **scalars})


def _add(sums: Floats, place: NDArray[Any], values: Floats, usable: NDArray[np.bool_]) -> None:
    np.add.at(sums[0], place[usable], 1.0)
    np.add.at(sums[1], place[usable], values[usable])


def _independent_fits(
    fits: Fitted, data: Dataset, cell: NDArray[Any]
) -> Iterator[tuple[slice, Arrays]]:
    """Results in which no cell has borrowed from another: the stored ones, if they are such.

    Shrunken estimates vary less than the subjects do, which would make any difference look certain.
    """
    drawn = slope_gap(fits.model) is None and _learns(fits, "drift")
    settings, cohort = replace(fits.settings, keep="all", draws=_DRAWS * drawn), None
    if settings.group_labels:
        from fastvb.cohorts.sharing import Cohort  # numba is slow to import

        whole = Cohort.of(data, fits.model, settings)
        if len(groups := Groups.by(whole.groups.of, cell)) > len(whole.groups) or settings.pool:
            cohort = replace(whole, groups=groups)
    for run in runs(chosen(fits, None), data.offsets, _BLOCK_TRIALS):
        if cohort is not None:
            yield run, cohort.refit(fits._source.piece(run.start, run.stop), run.start, settings)
        elif drawn or fits.settings.keep != "all":
            yield run, refit(fits, run, settings)
        else:
            paths = (*_READ, *(f"{name}/mean" for name in _PARAMETERS))
            yield run, {path: read(fits, path, chosen(fits, run)) for path in paths}


def _learns(fits: Fitted, name: str) -> bool:
    return bool(mean_and_sd(getattr(fits.model, name))[1])


def _quantities(fits: Fitted, arrays: Arrays, right: NDArray[np.bool_]) -> Mapping[str, Floats]:
    """Each sequence's crossing trial, and those identified parameters that are learned."""
    found = {"crossing_trial": arrays["crossing_trial/mean"]}
    if _learns(fits, "drift"):
        slope, drift, retention = (
            arrays.get(f"draws/{name}", arrays[f"{name}/mean"][:, None]) for name in _PARAMETERS
        )
        gap = (slope * np.where(right, 1, -1 / (right.shape[1] - 1))[:, None]).sum(axis=-1)
        first_step = drift + (retention - 1) * mean_and_sd(fits.model.initial)[0]
        found["logit_drift"] = (gap * first_step).mean(axis=1)
    if _learns(fits, "retention"):
        found["retention"] = arrays["retention/mean"]
    if isinstance(fits.model.precision, Gamma) or slope_gap(fits.model) is None:
        found["logit_step"] = arrays["logit_step/mean"][right]
    return found
