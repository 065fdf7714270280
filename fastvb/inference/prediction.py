"""One-step-ahead probabilities, in which no trial has any say in its own or earlier predictions."""

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.inference.options import pack_options
from fastvb.inference.packing import pack_priors
from fastvb.inference.sampling import sample_parameters
from fastvb.inference.sequences import pack_sequences
from fastvb.inference.threads import run_parallel
from fastvb.kernels.buffers import Drawn, Sequences
from fastvb.kernels.structured.prediction import predict_sequence
from fastvb.model.specification import Model, choices_of
from fastvb.settings import Settings

_FIRST_REFIT = 8  # trials; the parameters are drawn afresh each time that the trials grow by half


def one_step_ahead(
    data: Dataset, model: Model, settings: Settings, first: int = 0, threads: int | None = None
) -> NDArray[np.float64]:
    """P(choice at trial k | the sequence's earlier trials), as trials × choices."""
    choices, priors = choices_of(model), pack_priors(model)
    whole = pack_sequences(data, model, first, settings.seed)
    options = pack_options(settings, choices)
    place = np.arange(len(data.choices)) - np.repeat(data.offsets[:-1], data.lengths)

    def first_trials(count: int) -> Sequences:
        kept = place < count
        offsets = np.append(0, np.cumsum(np.minimum(data.lengths, count)))
        return whole._replace(
            choices=whole.choices[kept], columns=whole.columns[kept], offsets=offsets
        )

    probability = np.empty((len(place), choices))
    known, until = 0, _FIRST_REFIT
    while (longer := data.lengths > known).any():
        sample = sample_parameters(first_trials(known), priors, options, threads, only=longer)
        drawn = Drawn(sample.thetas, np.arange(len(data)))
        part = first_trials(until)
        out = np.empty((len(part.choices), choices))
        run_parallel(predict_sequence, threads, data.lengths, part, drawn, known, out, only=longer)
        probability[(known <= place) & (place < until)] = out[place[place < until] >= known]
        known, until = until, until + until // 2
    return probability
