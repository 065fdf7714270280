"""Cross-validation: the probability of each unit's choices, given only the units of other folds."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastvb.cohorts import recoding
from fastvb.cohorts.gaussians import Floats, log_mean_exp
from fastvb.cohorts.groups import Groups, Indices, grouped
from fastvb.cohorts.pooling import pool, population_labels
from fastvb.cohorts.sharing import Cohort
from fastvb.settings import Settings


def folds_of(units: Groups, folds: int) -> Indices:
    """Each unit's fold: at random, but the same for every fit of the data."""
    return np.random.default_rng(0).permutation(len(units)) % folds


def held_out_scores(
    cohort: Cohort, settings: Settings, units: Groups, folds: int, threads: int | None
) -> Floats:
    """log P(a unit's choices | the other folds), for each unit. `cohort` must not be pooled yet."""
    scores, fold = np.zeros(len(units)), folds_of(units, folds)[units.of]
    if cohort.recoded:
        scores += units.total(recoding.log_chance_of_errors(cohort.data))
    for number in range(folds):
        _add_fold(scores, cohort, settings, units, fold == number, threads)
    return scores


def _add_fold(
    scores: Floats,
    cohort: Cohort,
    settings: Settings,
    units: Groups,
    tested: NDArray[np.bool_],
    threads: int | None,
) -> None:
    """A unit's part of a group is scored under that group's posterior, or else its prior."""
    train = np.flatnonzero(~tested)
    trained = cohort.part(train)
    pooling = pool(trained, settings, threads) if settings.pool else None
    place = _places(cohort.groups, train[trained.groups.first])
    for seen in (True, False):
        if not len(index := np.flatnonzero(tested & ((place >= 0) == seen))):
            continue
        cells = cohort.part(index, units.of[index])
        first = index[cells.groups.first]
        if seen:
            drawn = (pooling.cohort if pooling else trained).batch(settings.seed)
            thetas = drawn.draw(settings, threads).thetas[place[first]]
            found = log_mean_exp(cells.batch(0).groups.log_likelihoods(thetas, threads))
        else:
            if pooling:
                populations = grouped(cohort.data, population_labels(cohort, settings))
                known = _places(populations, train[pooling.first_sequences])
                cells = replace(cells, pooled=pooling.newcomers(known[first]))
            found = cells.batch(settings.seed).draw(settings, threads).log_evidence
        np.add.at(scores, units.of[first], found)


def _places(groups: Groups, examples: Indices) -> Indices:
    """For each sequence, which of `examples` is in its group; -1 if none is."""
    places = np.full(len(groups), -1)
    places[groups.of[examples]] = np.arange(len(examples))
    return places[groups.of]
