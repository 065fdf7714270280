"""Each group's parameter draws, by the quickest sampler that suffices."""

import numpy as np
from numpy.typing import NDArray

from fastvb.inference.threads import run_parallel
from fastvb.kernels.buffers import Options, Sequences
from fastvb.kernels.buffers import Sample as Sample
from fastvb.kernels.prior_families import Priors
from fastvb.kernels.samplers.particles import PARTS
from fastvb.kernels.simd.lanes import WIDTH
from fastvb.kernels.structured.sampler_jobs import (
    draw_by_chains,
    draw_by_importance,
    draw_by_tempering,
)
from fastvb.kernels.vector_layout import INITIAL, choice_count

MOST_FOR_IMPORTANCE = 21  # learned parameters; with more, the chains are quicker and safer
MOST_EVIDENCE_ERROR = 0.5  # nats; with more, the next sampler is tried, or else the fit is flagged
_FEWEST_BLOCKS, _MOST_BLOCKS = 3, 8  # in each part of the draws, at effort 1


def draw_blocks(choices: int, effort: float) -> int:
    """Of draws to hand on. More choices have smaller probabilities, with longer upper tails."""
    blocks = min(max(2 * choices - 3, _FEWEST_BLOCKS), _MOST_BLOCKS)
    return PARTS * max(1, round(blocks * effort))


def sample_parameters(
    data: Sequences,
    priors: Priors,
    options: Options,
    threads: int | None,
    only: NDArray[np.bool_] | None = None,
    failed: NDArray[np.bool_] | None = None,
) -> Sample:
    """`only` marks the groups to draw, if not all. `failed` is as for `run_parallel`."""
    trials = np.diff(data.offsets[data.groups])
    blocks = draw_blocks(choice_count.py_func(priors.table[: data.core]), options.effort)
    thetas = np.empty((len(trials), blocks, len(priors.table) * WIDTH), np.float32)
    sample = Sample(thetas, *np.zeros((len(Sample._fields) - 1, len(trials))))
    arguments = data, priors, options, sample
    learned = np.count_nonzero(np.delete(priors.table["sd"], INITIAL))
    only = np.ones(len(trials), bool) if only is None else only
    if learned <= MOST_FOR_IMPORTANCE:
        run_parallel(draw_by_importance, threads, trials, *arguments, only=only, failed=failed)
    suffices = sample.effective_draws >= options.effective_draws
    suffices &= sample.log_evidence_error <= MOST_EVIDENCE_ERROR
    if learned and (chained := only & ~suffices & (sample.rival_modes == 0)).any():
        run_parallel(draw_by_chains, threads, trials, *arguments, only=chained, failed=failed)
    if (tempered := sample.rival_modes > 0).any():
        run_parallel(draw_by_tempering, threads, trials, *arguments, only=tempered, failed=failed)
    return sample
