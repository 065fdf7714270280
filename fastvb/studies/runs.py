"""The jobs of a study. Each simulates one cell's replicates, fits them and fills one HDF5 file."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastvb.batch.running import Job
from fastvb.data import Dataset
from fastvb.fields import STATISTICS, Arrays, Field, result_fields, state_labels
from fastvb.inference.fitting import fit_arrays
from fastvb.io.checks import numbered, offsets_of
from fastvb.io.layout import Layout
from fastvb.io.source import Source
from fastvb.model.specification import choices_of
from fastvb.settings import Settings
from fastvb.studies.design import Cell, Models, Schedule, Study
from fastvb.studies.folder import KIND
from fastvb.studies.ranks import Probes, choose_probes, rankable, ranks_of
from fastvb.studies.scores import TERMS, summed_terms
from fastvb.studies.truth import Quantity, scored_quantities, simulate_replicates

CHUNK_BYTES = 12 << 20  # of per-trial arrays, which are scored and dropped
# In a trial: a choice's probabilities, a state's summaries, and one draw of a state.
_CHOICE_BYTES = 40
_STATE_BYTES = 48
_DRAW_BYTES = 4
ESTIMATES = ("mean", "lower", "upper")


@dataclass(frozen=True)
class Run:
    """What a worker needs besides a Schedule. A subclass says what becomes of a chunk of data."""

    cell: Cell
    settings: Settings

    @property
    def models(self) -> Models:
        return self.cell.models

    @property
    def name(self) -> str:
        return f"cell-{self.cell.number}-{self.settings.method}"

    @property
    def replicate_size(self) -> int:
        """In sequences."""
        return 1

    @property
    def fields(self) -> dict[str, Field]:
        raise NotImplementedError

    def attributes(self) -> dict[str, Any]:
        """What decides the values, besides the design and the settings."""
        raise NotImplementedError

    def analyse(self, data: Dataset, first: int) -> Arrays:
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{self.cell}, {self.settings.method}"

    def simulate(self, schedule: Schedule) -> Dataset:
        return simulate_replicates(self.models, self.cell.correct, self.settings, schedule)

    @property
    def _choice_labels(self) -> tuple[str, ...]:
        return numbered(choices_of(self.models.fitted))

    @property
    def _state_labels(self) -> tuple[str, ...]:
        return state_labels(self.models.fitted, self._choice_labels)

    @property
    def _trial_bytes(self) -> int:
        """About what a trial's truth, estimates and draws take in memory."""
        state_bytes = _STATE_BYTES + _DRAW_BYTES * self.settings.draws
        states = max(1, len(self._state_labels))
        return _CHOICE_BYTES * len(self._choice_labels) + state_bytes * states

    def compute(self, schedule: Schedule) -> Arrays:
        chunks = schedule.split(CHUNK_BYTES // self._trial_bytes)
        parts = [self.analyse(self.simulate(chunk), chunk.first) for chunk in chunks]
        return {name: np.concatenate([part[name] for part in parts]) for name in self.fields}

    def job(self, study: Study) -> Job:
        cell = self.cell

        def task(start: int, stop: int) -> Callable[[], Arrays]:
            return partial(self.compute, study.schedule(cell, start, stop))

        offsets = (
            offsets_of(study.lengths(cell, 0, study.replicates), "trials") * self.replicate_size
        )
        source = Source(offsets, self._choice_labels, {}, study.paths)
        attributes = {
            "truth_model": json.dumps(self.models.truth.to_dict()),
            **self.attributes(),
            **self.settings.in_use(),
            "missed": study.template_digest or cell.missed,
            "correct": cell.correct,
        }
        known = {name: value for name, value in attributes.items() if value is not None}
        return Job(Layout(KIND, source, self.fields, known, states=self._state_labels), task)


@dataclass(frozen=True)
class RecoveryRun(Run):
    """Keeps each replicate's estimates, true values and ranks, and its curves' summed errors."""

    @cached_property
    def quantities(self) -> list[Quantity]:
        return scored_quantities(self.models, self.cell.correct)

    @property
    def ranked(self) -> list[str]:
        """Ranks are uniform only if the truth is drawn from the fitted prior."""
        if not self.settings.draws or self.models.truth != self.models.fitted:
            return []
        learned = {each.name for each in self.quantities} | {"log_likelihood"}
        return [name for name in rankable(self.models.fitted) if name in learned]

    @property
    def fit_settings(self) -> Settings:
        return replace(self.settings, keep="all", draws=self.settings.draws if self.ranked else 0)

    @cached_property
    def fields(self) -> dict[str, Field]:
        scalar = Field("sequence")
        keep_all = self.settings.keep == "all"
        results = result_fields(
            self.fit_settings, self.cell.correct is not None, self.models.fitted
        )
        fields: dict[str, Field] = {
            n: results[n] for n in ("status", "log_evidence", "learning_trial") if n in results
        }
        fields["probe/trial"] = Field("sequence", dtype=np.int32)
        fields["probe/choice"] = Field("sequence", dtype=np.int8)
        for each in self.quantities:
            if keep_all or not each.per_trial:
                paths = (f"{each.source}/{statistic}" for statistic in STATISTICS)
                fields |= {path: results[path] for path in paths if path in results}
                fields[f"truth/{each.source}"] = each.field
            if each.per_trial:
                fields |= {f"sums/{each.name}/{term}": scalar for term in TERMS}
                fields |= {f"probe/{each.source}/{what}": scalar for what in ("truth", "mean")}
        fields |= {f"ranks/{name}": Field("sequence", dtype=np.int16) for name in self.ranked}
        if keep_all:
            fields["choices"] = Field("trial", dtype=np.int8)
        return fields

    def attributes(self) -> dict[str, Any]:
        return {"model": json.dumps(self.models.fitted.to_dict())}

    def fit(self, data: Dataset, first: int) -> Arrays:
        return fit_arrays(data, self.models.fitted, self.fit_settings, first, 1)

    def analyse(self, data: Dataset, first: int) -> Arrays:
        model = self.models.fitted
        fit = self.fit(data, first)
        probes = choose_probes(data, model, self.settings.seed, first)
        entries = {each.name: each.probed(probes.choice, first) for each in self.quantities}
        found = {
            **fit,
            **{f"truth/{name}": values for name, values in data.truth.items()},
            "choices": data.choices,
            "probe/choice": probes.choice,
            "probe/trial": probes.trial - data.offsets[:-1] + 1,
        }
        for quantity in self.quantities:
            if quantity.per_trial:
                found |= _curve_errors(quantity, data, fit)
                found |= _probed_values(quantity, data, fit, probes, entries[quantity.name])
        if self.ranked:
            ranks = ranks_of(data, model, fit, probes, {n: entries.get(n) for n in self.ranked})
            found |= {f"ranks/{name}": values for name, values in ranks.items()}
        return {name: found[name] for name in self.fields}


def _curve_errors(quantity: Quantity, data: Dataset, fit: Arrays) -> Arrays:
    """Each replicate's TERMS, summed over its trials."""
    source = quantity.source
    truth = quantity.of(data.truth[source]).ravel()
    mean, lower, upper = (quantity.of(fit[f"{source}/{name}"]).ravel() for name in ESTIMATES)
    starts = data.offsets[:-1] * len(quantity.entries)
    sums = summed_terms(truth, mean, lower, upper, starts, bounded=source == "probability")
    return {f"sums/{quantity.name}/{term}": each for term, each in zip(TERMS, sums.T, strict=True)}


def _probed_values(
    quantity: Quantity, data: Dataset, fit: Arrays, probes: Probes, entries: Any
) -> Arrays:
    """A curve's truth and estimate on each replicate's probed trial."""
    source = quantity.source
    at = (probes.trial, entries) if quantity.field.axes else probes.trial
    return {
        f"probe/{source}/truth": data.truth[source][at],
        f"probe/{source}/mean": fit[f"{source}/mean"][at],
    }


@dataclass(frozen=True)
class CandidateRun(Run):
    """Keeps every candidate's evidence for data that one of them generates."""

    generating: str

    @property
    def models(self) -> Models:
        return self.cell.candidates[self.generating]

    @property
    def name(self) -> str:
        return f"{super().name}-from-{list(self.cell.candidates).index(self.generating)}"

    def __str__(self) -> str:
        return f"{super().__str__()}, data from {self.generating}"

    @property
    def fields(self) -> dict[str, Field]:
        results = result_fields(self.settings, False, self.models.fitted)
        return {
            f"candidate_{number}/{name}": results[name]
            for number in range(len(self.cell.candidates))
            for name in ("log_evidence", "status")
        }

    def attributes(self) -> dict[str, Any]:
        fitted = {name: each.fitted.to_dict() for name, each in self.cell.candidates.items()}
        return {"candidates": json.dumps(fitted)}

    def analyse(self, data: Dataset, first: int) -> Arrays:
        found: Arrays = {}
        for number, candidate in enumerate(self.cell.candidates.values()):
            fit = fit_arrays(data, candidate.fitted, self.settings, first, 1)
            found |= {f"candidate_{number}/{name}": values for name, values in fit.items()}
        return {name: found[name] for name in self.fields}


def runs_of(study: Study) -> Iterator[Run]:
    for cell in study.cells:
        for settings in study.methods.values():
            yield RecoveryRun(cell, settings)
            for name in cell.candidates:
                yield CandidateRun(cell, replace(settings, keep="parameters", draws=0), name)
