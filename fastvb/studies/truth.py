"""A replicate's data and true values, and which of those a fit can be scored on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.fields import Field, quantities_of, truth_fields
from fastvb.inference.simulation import simulate_arrays
from fastvb.model.columns import needed_columns
from fastvb.model.parameters import parameters_of
from fastvb.model.specification import Model, choices_of, is_vector
from fastvb.model.structure import structure_of
from fastvb.settings import Settings
from fastvb.studies.design import Models, Schedule

_OTHER_SEED = 0x5DEECE66D << 24  # so that the parameters and the trials share no random numbers


class Quantity(NamedTuple):
    """What a row of the recovery table scores: a result's array, or some entries of its rows."""

    name: str
    source: str
    field: Field
    entries: tuple[int, ...] = (0,)  # choices, states or pairs of states, counted flat

    @property
    def per_trial(self) -> bool:
        return self.field.per == "trial"

    def of(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The columns that are scored, from rows of the source."""
        flat = values.reshape(len(values), -1)
        return flat if len(self.entries) == flat.shape[1] else flat[:, self.entries]

    def probed(self, choice: NDArray[np.int64], first: int) -> NDArray[np.int64]:
        """One entry for each replicate from `first` on: its `choice`, or else each in turn."""
        if self.field.axes == ("choice",):
            return choice
        return np.take(self.entries, first + np.arange(len(choice)), mode="wrap")


def scored_quantities(models: Models, correct: int | None) -> list[Quantity]:
    """All that the model learns and the truth has. What it fixes is covered trivially, or never."""
    model, count = models.fitted, choices_of(models.fitted)
    known = None if correct is None else np.array([correct])
    free = {name: each.moments(known, 1)[1, 0] > 0 for name, each in parameters_of(model).items()}
    if "slope" in free:
        free["logit_step"] = np.full(count, free["slope"].any() or free["precision"])
    if "noise_matrix" in free:
        free["noise_correlation"] = free["noise_matrix"]
    fields, true = truth_fields(model), truth_fields(models.truth)
    if _state_names(model) != _state_names(models.truth):
        del true["state"]
    found = []
    for name in ("probability", "state", *quantities_of(model)):
        mask = free.get(name, np.ones(fields[name].shape(1, 1, count), bool))
        if mask.any() and true.get(name) == fields[name]:
            found.append(Quantity(name, name, fields[name], tuple(np.flatnonzero(mask).tolist())))
    if correct is None:
        return found
    found += [
        each._replace(name=f"correct_{each.name}", entries=(correct,))
        for each in found
        if each.field.axes == ("choice",) and correct in each.entries
    ]
    return [*found, Quantity("crossing_trial", "crossing_trial", Field("sequence"))]


def _state_names(model: Model) -> list[str]:
    return [state.name for state in structure_of(model).states]


def _generating(models: Models) -> Model:
    """The model to run the trials under: the fitted one as far as that leaves them the same."""
    truth, fitted = models
    if is_vector(truth) or is_vector(fitted):
        return truth  # a vector has no direction to choose

    def terms(model: Model) -> tuple[object, ...]:
        built, signals = structure_of(model), [(s.kind, s.deadline) for s in model.signals]
        return list(parameters_of(model)), built.effects, needed_columns(model), signals

    if terms(truth) == terms(fitted):
        return fitted
    return replace(fitted, days=truth.days, covariates=truth.covariates, signals=truth.signals)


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
    data = simulate_arrays(
        _generating(models),
        lengths,
        seed,
        first,
        missed=missed,
        correct=correct,
        parameters=drawn.truth,
        threads=1,
    )
    if correct is None:
        return data
    above = data.truth["probability"][:, correct] > settings.chance_level(len(data.choice_labels))
    return replace(data, truth={**data.truth, "crossing_trial": crossings(above, data.offsets)})


def crossings(above: NDArray[np.bool_], offsets: NDArray[np.int64]) -> NDArray[np.float64]:
    """Each sequence's first trial, from 1, from which `above` stays true; K + 1 if none."""
    below = np.append(-1, np.flatnonzero(~above))
    last = below[np.searchsorted(below, offsets[1:]) - 1]
    return np.maximum(last - offsets[:-1] + 2.0, 1.0)
