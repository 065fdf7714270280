"""Differences between conditions, with the subject as the unit.

Each subject gets an estimate in each of its conditions, from its own data alone. Those are taken as
normal about the condition's mean, so that the posterior of a difference is a Student t: paired for
subjects in both conditions and Welch's for subjects in one. An estimate leans on the prior the more
the fewer trials it has, so those of all the conditions are made from equally many.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.cohorts.groups import Groups, Indices, label_name, label_values, take, trial_totals
from fastvb.cohorts.models import check_covered
from fastvb.data import MISSED, Dataset
from fastvb.errors import DataError, ModelError
from fastvb.fields import Arrays, state_labels
from fastvb.results.averages import TrialBins
from fastvb.results.contents import FitContents, equal_to
from fastvb.results.learning import UNINFORMED
from fastvb.results.selection import runs
from fastvb.settings import label_names

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
MOST_LEVELS = 12
MOST_POOLED = 5000  # subjects, summed over the levels, to pool for a fit that did not
_BLOCK_TRIALS = 50_000
_READ = ("status", "probability/mean", "crossing_trial/mean")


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


def contrast(
    contents: FitContents, by: str | Sequence[str], subject: str | None, baseline: Any
) -> Contrast:
    import pandas as pd

    from fastvb.results.parameter_contrasts import parameter_estimates  # numba is slow to import

    contents.settings.need_structured("A contrast")
    if state_labels(contents.model, contents.choice_labels):
        raise DataError(f"A contrast needs one state, and these are {contents.model.states!r}.")
    try:
        check_covered(contents.model)
    except ModelError:
        raise ModelError(
            "A contrast covers only the plain model. Fit that, or take each subject's estimates "
            "from the summary."
        ) from None
    contents.correct_choices(np.zeros(1, np.int64))
    data = contents.source.labelled()
    labels = [label_name(data, each) for each in _label_list(by)]
    by = ",".join(labels)
    subject = label_name(data, subject or contents.settings.pool or "subject")
    by_values = [label_values(data, each) for each in labels]
    names, level = _levels(by_values)
    subjects = Groups.by(label_values(data, subject)).of
    if not 2 <= len(names) <= MOST_LEVELS:
        raise DataError(f"{by} takes {len(names):,} values; a contrast needs 2 to {MOST_LEVELS}.")
    base = 0 if baseline is None else _level_of(baseline, by_values, level)
    if base is None:
        raise DataError(
            f"The baseline is {baseline!r}, but {by} takes {', '.join(map(str, names))}."
        )
    data = take(data, np.arange(len(data)), cut_lengths(data.lengths, level))
    found = subject_estimates(contents, data, level, subjects)
    present = np.isfinite(found.scalars["crossing_trial"])
    if (few := present.sum(axis=1) < 2).any():
        raise DataError(
            f"{by} {names[few.argmax()]} has data from fewer than two of {subject}, so the "
            "variation between them is unknown. Name the unit with --subject, or add subjects."
        )
    scalars, tables, curves = np.stack(list(found.scalars.values()), axis=-1), [], []
    parameters, mass = None, contents.settings.level
    if contents.settings.pool or present.sum() <= MOST_POOLED:
        parameters = parameter_estimates(data, contents.model, contents.settings, level, subjects)
    for other in (each for each in range(len(names)) if each != base):
        both, either = present[other] & present[base], present[other] | present[base]
        design = "between" if not both.any() else "within" if (both == either).all() else "mixed"
        place = {"level": names[other], "baseline": names[base]}
        parts = [(list(found.scalars), difference(scalars[other], scalars[base], mass))]
        if parameters is not None:
            values, leaning = parameters.values, parameters.leaning(other, base)
            parts.append((parameters.names, difference(values[other], values[base], mass, leaning)))
        for quantities, columns in parts:
            rows = {"quantity": quantities, **place, **columns, "design": design}
            tables.append(pd.DataFrame(rows))
        columns = difference(found.curve[other], found.curve[base], mass)
        curves.append(pd.DataFrame({"trial": found.trial, **place, **columns}))
    table, curve = (pd.concat(each, ignore_index=True) for each in (tables, curves))
    return Contrast(by, subject, table, curve)


def _label_list(by: str | Sequence[str]) -> list[str]:
    """Text is one label, even if it holds a comma."""
    return [by] if isinstance(by, str) else label_names("by", by)


def _levels(values: Sequence[NDArray[Any]]) -> tuple[list[Any], Indices]:
    """The labels' combinations in order, and each sequence's. Several values join as "a,b"."""
    combinations, level = np.unique(np.rec.fromarrays(list(values)), return_inverse=True)
    rows = combinations.tolist()
    return [row[0] if len(row) == 1 else ",".join(map(str, row)) for row in rows], level


def _level_of(wanted: Any, values: Sequence[NDArray[Any]], level: Indices) -> int | None:
    """The level that has this value of each label."""
    if not isinstance(wanted, list | tuple):
        wanted = str(wanted).split(",", len(values) - 1)
    if len(wanted) != len(values):
        return None
    matching = level[np.all(list(map(equal_to, wanted, values)), axis=0)]
    return int(matching[0]) if len(matching) else None


def difference(
    one: Floats, other: Floats, level: float, extra: Floats | float = 0.0
) -> dict[str, Any]:
    """mean(one) - mean(other) for each column of (subjects, columns), where NaN is no data.

    The variance is `extra` plus each subject's squared influence on the difference. Its degrees of
    freedom run from Welch's to the paired test's with the share of values that are paired.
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
        gap, sd = (means[0] - means[1])[0], np.sqrt(variance + extra)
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
    contents: FitContents, data: Dataset, level: Indices, subjects: Indices
) -> Estimates:
    """Posterior means, averaged over a subject's sequences in each level."""
    shape, longest = (int(level.max()) + 1, int(subjects.max()) + 1), int(data.lengths.max())
    cell, middles = level * shape[1] + subjects, TrialBins(longest).middles
    observed = trial_totals(data, data.choices != MISSED) > 0
    crossing = np.zeros((2, shape[0] * shape[1]))
    curve = np.zeros((2, crossing.shape[1] * len(middles)))
    for run, part, arrays in _independent_fits(contents, data, level, cell):
        usable = observed[run] & ~np.isin(arrays["status"], UNINFORMED)
        right = np.arange(len(data.choice_labels)) == np.asarray(part.correct)[:, None]
        _add(crossing, cell[run], arrays["crossing_trial/mean"], usable)
        place = np.repeat(cell[run], part.lengths) * len(middles)
        place += TrialBins(longest).of(part.lengths)
        correct = arrays["probability/mean"][np.repeat(right, part.lengths, axis=0)]
        _add(curve, place, correct, np.repeat(usable, part.lengths))
    with np.errstate(invalid="ignore"):
        curves = (curve[1] / curve[0]).reshape(*shape, -1)
        crossings = (crossing[1] / crossing[0]).reshape(shape)
    # Over the trials that everyone reached, or longer sessions would pass for better learning.
    common = np.isfinite(curves[np.isfinite(curves[..., 0])]).all(axis=0)
    scalars = {"accuracy": curves[..., common].mean(axis=-1), "crossing_trial": crossings}
    return Estimates(middles, curves, scalars)


def cut_lengths(lengths: Indices, level: Indices) -> Indices:
    """Cut so that about the same share of every level's sequences reaches each trial.

    Chance picks the ones to cut. Where a task runs to a criterion, sparing the longest would leave
    only the slowest learners on the later trials.
    """
    levels, steps, cut = Groups(level), np.unique(lengths), lengths.copy()
    members = [levels.members(number) for number in range(len(levels))]
    reached = [1 - np.searchsorted(np.sort(lengths[own]), steps) / len(own) for own in members]
    least, luck = np.min(reached, axis=0), np.random.default_rng(0).random(len(lengths))
    for own, share in zip(members, reached, strict=True):
        spared = np.minimum.accumulate(least / share.clip(1e-300))
        cut[own] = np.minimum(cut[own], steps[np.searchsorted(-spared, -luck[own]) - 1])
    return cut


def matched(amounts: NDArray[Any], level: Indices) -> NDArray[Any]:
    """Each amount, lowered to the least that any level has at the same quantile of its own."""
    levels, least = Groups(level), amounts.copy()
    members = [levels.members(number) for number in range(len(levels))]
    ranked = [own[np.argsort(amounts[own], kind="stable")] for own in members]
    for own in ranked:
        for other in ranked:
            place = (2 * np.arange(len(own)) + 1) * len(other) // (2 * len(own))
            least[own] = np.minimum(least[own], amounts[other[place]])
    return least


def _add(sums: Floats, place: NDArray[Any], values: Floats, usable: NDArray[np.bool_]) -> None:
    np.add.at(sums[0], place[usable], 1.0)
    np.add.at(sums[1], place[usable], values[usable])


def _independent_fits(
    contents: FitContents, data: Dataset, level: Indices, cell: Indices
) -> Iterator[tuple[slice, Dataset, Arrays]]:
    """Results for `data` in which no cell has borrowed from another, and every level's groups have
    about as many trials: the stored ones, if they are such.

    Shrunken estimates vary less than the subjects do, which would make any difference look certain.
    """
    settings, cohort = replace(contents.settings, keep="all", draws=0), None
    stored = contents.settings.keep == "all" and data.offsets[-1] == contents.source.offsets[-1]
    if settings.group_labels:
        from fastvb.cohorts.sharing import Cohort  # numba is slow to import

        whole = Cohort.of(data, contents.model, settings)
        groups = Groups.by(whole.groups.of, cell)
        trials = groups.total(trial_totals(data, data.choices != MISSED)).clip(1)
        groups = groups.dealt(np.rint(trials / matched(trials, level[groups.first])).astype(int))
        if len(groups) > len(whole.groups) or settings.pool or not stored:
            cohort = replace(whole, groups=groups)
    for run in runs(contents.chosen(), data.offsets, _BLOCK_TRIALS):
        part = take(data, index := contents.chosen(run))
        if cohort is not None:
            yield run, part, cohort.refit(part, run.start, settings)
        elif stored:
            yield run, part, {path: contents.read(path, index) for path in _READ}
        else:
            yield run, part, contents.refit(part, run.start, settings)
