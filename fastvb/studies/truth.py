"""A replicate's data and true values, and which of those a fit can be scored on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.inference.marginals import prior_moments
from fastvb.inference.options import chance_level
from fastvb.inference.packing import choices_of, pack_parameters, pack_priors, pack_sequences
from fastvb.inference.simulation import simulate_arrays
from fastvb.model import Model
from fastvb.results import QUANTITIES, TRUTH_FIELDS, Field
from fastvb.settings import Settings
from fastvb.structure import structure_of
from fastvb.studies.design import Models, Schedule

TRUE_FIELDS = {**TRUTH_FIELDS, "crossing_trial": Field("sequence")}
_OTHER_SEED = 0x5DEECE66D << 24  # so that the parameters and the trials share no random numbers


class Quantity(NamedTuple):
    """What a row of the recovery table scores: a result's array, or some of its choices."""

    name: str
    source: str
    choices: tuple[int, ...] = ()

    @property
    def per_trial(self) -> bool:
        return TRUE_FIELDS[self.source].per == "trial"

    def of(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The columns that are scored, from rows of the source."""
        if not self.choices or len(self.choices) == values.shape[1]:
            return values.reshape(len(values), -1)
        return values[:, self.choices]


def quantities_of(model: Model, correct: int | None) -> list[Quantity]:
    """Everything that the model learns. What it fixes would be covered trivially, or never."""
    count = choices_of(model)
    known = None if correct is None else np.array([correct], np.int8)
    one = pack_sequences(Dataset(np.zeros(1, np.int8), np.arange(2), (), known), model, 0, 0)
    learned = prior_moments(pack_priors(model), one)[1][0] > 0
    free = {name: learned[column] for name, column in structure_of(model).rows.items()}
    free["logit_step"] = np.full(count, free["slope"].any() or free["precision"])
    found = []
    for name in ("probability", "state", *QUANTITIES):
        mask = free.get(name, np.ones(count, bool))
        if mask.any():
            choices = tuple(np.flatnonzero(mask).tolist()) if TRUE_FIELDS[name].axes else ()
            found.append(Quantity(name, name, choices))
    if correct is None:
        return found
    own = [each.name for each in found if correct in each.choices]
    found += [Quantity(f"correct_{name}", name, (correct,)) for name in own]
    return [*found, Quantity("crossing_trial", "crossing_trial")]


def simulate_replicates(
    models: Models, correct: int | None, settings: Settings, schedule: Schedule
) -> Dataset:
    """Data from the true model, with the truth in the direction that the fitted one reports.

    The parameters are drawn first, and the fitted model then only orients them: it cannot change
    the data, so cells that differ in the prior alone are fitted to the same sessions.
    """
    first, lengths, missed = schedule
    seed = settings.seed
    drawn = simulate_arrays(
        models.truth, np.ones_like(lengths), seed ^ _OTHER_SEED, first, correct=correct, threads=1
    )
    vectors = pack_parameters(dict(drawn.truth), models.truth)
    data = simulate_arrays(
        models.fitted,
        lengths,
        seed,
        first,
        missed=missed,
        correct=correct,
        parameters=vectors,
        threads=1,
    )
    if correct is None:
        return data
    above = data.truth["probability"][:, correct] > chance_level(settings, len(data.choice_labels))
    return replace(data, truth={**data.truth, "crossing_trial": crossings(above, data.offsets)})


def crossings(above: NDArray[np.bool_], offsets: NDArray[np.int64]) -> NDArray[np.float64]:
    """Each sequence's first trial, from 1, from which `above` stays true; K + 1 if none."""
    below = np.append(-1, np.flatnonzero(~above))
    last = below[np.searchsorted(below, offsets[1:]) - 1]
    return np.maximum(last - offsets[:-1] + 2.0, 1.0)
