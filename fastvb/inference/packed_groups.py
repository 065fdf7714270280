"""Groups of sequences that share their parameters, as the cohorts' models need them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.data import Dataset
from fastvb.inference.kernel_options import pack_options
from fastvb.inference.packed_sequences import pack_sequences
from fastvb.inference.packing import layout_of, pack_priors
from fastvb.inference.sampling import Sample, draw_blocks, sample_parameters
from fastvb.inference.threads import run_parallel
from fastvb.kernels.buffers import Sequences
from fastvb.kernels.samplers.density import IMPOSSIBLE
from fastvb.kernels.simd.lanes import WIDTH
from fastvb.kernels.structured.sampler_jobs import Evaluation, evaluate_group
from fastvb.model.specification import Model, choices_of
from fastvb.settings import Settings

BLOCK = WIDTH  # parameter sets are evaluated in whole blocks of this many


def draws_a_group(model: Model, settings: Settings) -> int:
    return draw_blocks(choices_of(model), settings.effort) * BLOCK


def thetas_shape(model: Model, settings: Settings) -> tuple[int, int]:
    """Of one group's `Sample.thetas`."""
    return draw_blocks(choices_of(model), settings.effort), layout_of(model).size * BLOCK


def some_groups(sample: Sample, groups: Any) -> Sample:
    return Sample(*(each[groups] for each in sample))


def joined_samples(samples: Sequence[Sample]) -> Sample:
    return Sample(*map(np.concatenate, zip(*samples, strict=True)))


@dataclass(frozen=True, eq=False)
class PackedGroups:
    model: Model
    sequences: Sequences

    @classmethod
    def of(
        cls, data: Dataset, model: Model, bounds: NDArray[np.int64], first: int, seed: int
    ) -> "PackedGroups":
        """`bounds` are of each group's run of sequences; `first` is the first group's number."""
        return cls(model, pack_sequences(data, model, first, seed, bounds))

    def draw(self, settings: Settings, threads: int | None) -> Sample:
        options = pack_options(settings, choices_of(self.model))
        return sample_parameters(self.sequences, pack_priors(self.model), options, threads)

    def log_likelihoods(
        self, thetas: NDArray[np.float32], threads: int | None, groups: Any = None
    ) -> NDArray[np.float64]:
        """(groups, draws), for `thetas` laid out like a Sample's. They are all if left out."""
        data = self.sequences
        groups = np.arange(len(thetas)) if groups is None else groups
        work = Evaluation(np.ascontiguousarray(thetas), groups)
        out = np.empty((len(thetas), thetas.shape[1] * BLOCK), np.float32)
        trials = np.diff(data.offsets[data.groups])[groups]
        run_parallel(evaluate_group, threads, trials, data, pack_priors(self.model), work, out)
        return np.where(np.isfinite(out), out, IMPOSSIBLE).astype(float)
