"""One-step-ahead probabilities, in which no trial has any say in its own or earlier predictions."""

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.inference.kernel_options import pack_options
from fastvb.inference.packed_sequences import pack_sequences
from fastvb.inference.packing import pack_priors
from fastvb.inference.sampling import sample_parameters
from fastvb.inference.threads import run_parallel
from fastvb.kernels.buffers import Drawn, Sequences
from fastvb.kernels.structured.prediction_job import predict_sequence
from fastvb.model.specification import Model, choices_of
from fastvb.settings import Settings

_FIRST_HORIZON = 16  # trials that draws may predict; later ones, as many again as they rest on
_EFFORT = 2  # times a fit's, since the errors of many sets of draws add up


def one_step_ahead(
    data: Dataset, model: Model, settings: Settings, first: int = 0, threads: int | None = None
) -> NDArray[np.float64]:
    """P(choice at trial k | the sequence's earlier trials), as trials × choices."""
    choices = choices_of(model)
    priors = pack_priors(model)
    whole = pack_sequences(data, model, first, settings.seed)
    options = pack_options(settings.with_more_effort(_EFFORT), choices)
    place = np.arange(len(data.choices)) - np.repeat(data.offsets[:-1], data.lengths)

    def among_first(counts: NDArray[np.int64]) -> NDArray[np.bool_]:
        return place < np.repeat(counts, data.lengths)

    def first_trials(counts: NDArray[np.int64]) -> Sequences:
        kept = among_first(counts)
        offsets = np.append(0, np.cumsum(counts))
        return whole._replace(
            choices=whole.choices[kept], columns=whole.columns[kept], offsets=offsets
        )

    probability = np.empty((len(place), choices))
    known = np.zeros(len(data), np.int64)
    own = np.arange(len(data))
    while (unfinished := known < data.lengths).any():
        sample = sample_parameters(first_trials(known), priors, options, threads, only=unfinished)
        horizon = np.minimum(known + np.maximum(known, _FIRST_HORIZON), data.lengths)
        rows = among_first(horizon)
        out = probability[rows]
        arguments = first_trials(horizon), Drawn(sample.thetas, own, first + own), known, out
        run_parallel(predict_sequence, threads, horizon, *arguments, only=unfinished)
        probability[rows] = out
    return probability
