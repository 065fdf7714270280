"""Fit a chunk of sequences: allocate, run the method's kernel and name the outputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.errors import DataError
from fastvb.fields import Arrays, result_fields
from fastvb.inference import marginals, smith_brown, structured
from fastvb.inference.coupling import correlation_statistics
from fastvb.inference.limits import check_method
from fastvb.inference.options import pack_options
from fastvb.inference.packing import (
    choices_of,
    pack_priors,
    pack_sequences,
    unpack_parameters,
)
from fastvb.inference.threads import run_parallel
from fastvb.kernels import layout
from fastvb.kernels.lanes import WIDTH
from fastvb.kernels.meanfield.fit import fit_meanfield
from fastvb.kernels.smith_brown import fit_smith_brown
from fastvb.model.specification import Model
from fastvb.model.structure import structure_of
from fastvb.settings import Settings
from fastvb.status import Status

_JOBS = {"meanfield": fit_meanfield, "em": fit_smith_brown}
_STATISTICS = {"mean": layout.MEAN, "lower": layout.LOWER, "upper": layout.UPPER, "sd": layout.SD}
_SCORES = {
    "log_evidence": layout.LOG_EVIDENCE,
    "log_evidence_error": layout.LOG_EVIDENCE_ERROR,
    "diagnostics/effective_draws": layout.EFFECTIVE_DRAWS,
    "diagnostics/iterations": layout.ITERATIONS,
    "learning_trial": layout.LEARNING_TRIAL,
}


def fit_arrays(
    data: Dataset,
    model: Model,
    settings: Settings,
    first: int = 0,
    threads: int | None = None,
    *,
    groups: NDArray[Any] | None = None,
    priors: layout.Priors | None = None,
    given: structured.Given | None = None,
) -> Arrays:
    """The arrays of `result_fields`. `first` is the chunk's place in the whole dataset.

    Under the structured method, `groups` gives the bounds of the runs of sequences that share their
    parameters, and `priors` replaces the model's, with a table for each group. `given` holds
    parameter draws that are already made.
    """
    check_method(model, settings)
    if settings.method == "em":
        model = smith_brown.own_model(model, settings)
    choices, priors = choices_of(model), priors or pack_priors(model)
    sequences, options = (
        pack_sequences(data, model, first, settings.seed, groups),
        pack_options(settings, choices),
    )
    _check_bounds(sequences, choices)
    parameters = priors.table.shape[1]
    out = _allocate(data, choices, parameters, len(sequences.wiring), settings)
    if settings.method == "structured":
        given = given or structured.draw_groups(sequences, priors, options, threads)
        structured.complete_sequences(sequences, priors, given, options, out, threads)
    else:
        run_parallel(_JOBS[settings.method], threads, data.lengths, sequences, priors, options, out)

    prior = marginals.prior_moments(priors, sequences)
    _finish(out, sequences, prior, options, closed_form=settings.method == "meanfield")
    named = _name(out, model, marginals.movement(out.quantities, prior), settings.draws > 0)
    if given and model.coupling:
        named |= _coupling(given, model, options, np.isnan(named["precision/mean"]))
    if settings.method == "em" and options.per_trial:
        named |= smith_brown.curves(out, sequences, options)
    fields = result_fields(settings, data.correct is not None, model)
    return {name: np.ascontiguousarray(named[name], field.dtype) for name, field in fields.items()}


def _check_bounds(sequences: layout.Sequences, choices: int) -> None:
    """The kernels do not check indices, so a Dataset built by hand must not get past this."""
    offsets = sequences.offsets
    if offsets[0] != 0 or offsets[-1] != len(sequences.choices) or (np.diff(offsets) < 0).any():
        raise DataError("offsets must rise from 0 to the number of trials.")
    if len(sequences.correct) != len(offsets) - 1:
        raise DataError("correct must hold one choice a sequence.")
    for values in (sequences.choices, sequences.correct):
        if len(values) and not layout.UNKNOWN <= values.min() <= values.max() < choices:
            raise DataError(
                f"The model has {choices} choices; the data must be 0 to {choices - 1}."
            )


def _allocate(
    data: Dataset, choices: int, parameters: int, states: int, settings: Settings
) -> layout.Outputs:
    count, trials = len(data), len(data.choices)
    return layout.Outputs(
        status=np.full(count, Status.NOT_RUN, np.int8),
        scores=np.zeros((len(_SCORES), count)),
        quantities=np.zeros((len(_STATISTICS), count, parameters + choices + 1)),
        probability=np.empty((3, trials, choices)),
        state=np.empty((layout.ABOVE_CHANCE + 1, trials * states), np.float32),
        drawn=np.empty((count, settings.draws, parameters + 1)),
        drawn_state=np.empty(
            (trials * states * (settings.keep == "all"), settings.draws), np.float32
        ),
    )


def _finish(
    out: layout.Outputs,
    data: layout.Sequences,
    prior: Any,
    options: layout.Options,
    closed_form: bool,
) -> None:
    """Put in what is known exactly (fixed values, the prior) and blank what failed."""
    parameters, unobserved = prior.shape[-1], out.status == Status.NO_DATA
    known = (prior[1] == 0) | unobserved[:, None]
    for row, values in zip(
        _STATISTICS.values(), (prior[0], prior[0], prior[0], prior[1]), strict=True
    ):
        np.copyto(out.quantities[row, :, :parameters], values, where=known)
    out.scores[layout.LOG_EVIDENCE : layout.LOG_EVIDENCE_ERROR + 1, unobserved] = 0
    if (failed := np.isin(out.status, (Status.FAILED, Status.NOT_RUN))).any():
        trials = np.repeat(failed, np.diff(data.offsets))
        states = np.repeat(trials, len(data.wiring))
        out.probability[:, trials] = out.state[: layout.ABOVE_CHANCE, states] = np.nan
        out.state[layout.ABOVE_CHANCE, np.flatnonzero(trials)] = np.nan
        out.quantities[:, failed] = out.scores[: layout.ITERATIONS, failed] = np.nan
        out.drawn[failed] = out.drawn_state[states[: len(out.drawn_state)]] = np.nan
        out.scores[layout.LEARNING_TRIAL, failed] = -1
    ends = out.quantities[layout.LOWER : layout.UPPER + 1, :, -1]
    np.rint(ends, out=ends)  # the crossing trial's, which the search leaves between whole numbers
    if closed_form:
        marginals.complete_marginals(out.quantities, parameters, options.tails)
    elif unobserved.any():
        exact = out.quantities[:, unobserved]
        marginals.complete_marginals(exact, parameters, options.tails, data.extras)
        out.quantities[:, unobserved, :parameters] = exact[..., :parameters]


def _coupling(
    given: structured.Given, model: Model, options: layout.Options, failed: NDArray[np.bool_]
) -> Arrays:
    thetas = given.sample.thetas
    vectors = thetas.reshape(*thetas.shape[:2], -1, WIDTH).swapaxes(2, 3)
    noise = vectors.take(structure_of(model).rows["noise_matrix"], axis=-1)
    noise = noise.reshape(len(noise), -1, *noise.shape[-2:])[given.group]
    noise[failed] = np.nan
    statistics = correlation_statistics(noise, options.tails[:, 2:4])
    return {f"noise_correlation/{name}": each for name, each in statistics.items()}


def _name(out: layout.Outputs, model: Model, movement: Arrays, drawn: bool) -> Arrays:
    named = {"status": out.status} | {name: out.scores[row] for name, row in _SCORES.items()}
    built, trials = structure_of(model), out.probability.shape[1]
    by_trial = (-1, len(built.states)) if built.loadings else (-1,)
    derived: dict[str, Any] = {"logit_step": slice(-1 - built.choices, -1), "crossing_trial": -1}
    for statistic, row in _STATISTICS.items():
        named[f"state/{statistic}"] = out.state[row].reshape(by_trial)
        if row < len(out.probability):
            named[f"probability/{statistic}"] = out.probability[row]
        for name, column in (built.rows | derived).items():
            named[f"{name}/{statistic}"] = out.quantities[row][:, column]
    for statistic, values in movement.items():
        named |= {f"{name}/{statistic}": values[:, column] for name, column in built.rows.items()}
    named["filtered_state/mean"] = out.state[layout.FILTERED_MEAN].reshape(by_trial)
    named["filtered_state/sd"] = out.state[layout.FILTERED_SD].reshape(by_trial)
    named["above_chance"] = out.state[layout.ABOVE_CHANCE, :trials]
    if drawn:
        named |= {f"draws/{n}": values for n, values in unpack_parameters(out.drawn, model).items()}
        paths = out.drawn_state.reshape(*by_trial, out.drawn.shape[1])
        named |= {
            "draws/log_likelihood": out.drawn[..., -1],
            "draws/state": np.moveaxis(paths, -1, 1),
        }
    return named
