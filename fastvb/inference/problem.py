"""What a method is handed: a chunk of sequences, ready for the kernels, and room for results."""

from dataclasses import dataclass

import numpy as np

from fastvb.data import Dataset
from fastvb.inference.kernel_options import pack_options
from fastvb.inference.packed_sequences import pack_sequences
from fastvb.inference.packing import layout_of, pack_priors
from fastvb.inference.threads import run_parallel
from fastvb.kernels.buffers import SD, Options, Outputs, Sequences
from fastvb.kernels.prior_families import Priors
from fastvb.model.specification import Model, choices_of
from fastvb.settings import Settings
from fastvb.status import Status


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    model: Model
    settings: Settings
    threads: int | None
    sequences: Sequences
    priors: Priors
    options: Options
    out: Outputs

    @classmethod
    def of(
        cls, data: Dataset, model: Model, settings: Settings, first: int, threads: int | None
    ) -> "Problem":
        """`first` is the chunk's place in the whole dataset."""
        sequences = pack_sequences(data, model, first, settings.seed)
        options = pack_options(settings, choices_of(model))
        out = _allocate(sequences, model, settings)
        return cls(data, model, settings, threads, sequences, pack_priors(model), options, out)

    def run(self, job: object) -> None:
        """Call a job that fits a whole sequence, for each. One that raises is marked as not run."""
        plain = Sequences(*self.sequences)  # it has no filter to select
        arguments = plain, self.priors, self.options, self.out
        failed = np.zeros(len(self.data), bool)
        run_parallel(job, self.threads, self.data.lengths, *arguments, failed=failed)
        self.out.status[failed] = Status.NOT_RUN


def _allocate(data: Sequences, model: Model, settings: Settings) -> Outputs:
    count = len(data.correct)
    trials = len(data.choices)
    choices = choices_of(model)
    parameters = layout_of(model).size
    states = trials * len(data.states)
    drawn_states = states if settings.keep == "all" else 0
    return Outputs(
        status=np.full(count, Status.NOT_RUN, np.int8),
        log_evidence=np.zeros(count),
        iterations=np.zeros(count),
        learning_trial=np.zeros(count),
        is_close_call=np.zeros(count, bool),
        parameters=np.zeros((SD + 1, count, parameters)),
        logit_step=np.zeros((SD + 1, count, choices)),
        crossing_trial=np.zeros((SD + 1, count)),
        probability=np.empty((SD, trials, choices)),
        state=np.empty((SD + 1, states), np.float32),
        filtered_mean=np.empty(states, np.float32),
        filtered_sd=np.empty(states, np.float32),
        above_chance=np.empty(trials, np.float32),
        drawn_parameters=np.empty((count, settings.draws, parameters)),
        drawn_log_likelihood=np.empty((count, settings.draws)),
        drawn_state=np.empty((drawn_states, settings.draws), np.float32),
    )
