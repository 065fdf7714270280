"""The structured method's stages: draw each group's parameters, then each sequence's paths."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastvb.inference.threads import run_parallel
from fastvb.kernels import layout
from fastvb.kernels.lanes import WIDTH
from fastvb.kernels.signals import COLUMN
from fastvb.kernels.structured.fit import complete_sequence
from fastvb.kernels.structured.hamiltonian import sample_by_chains
from fastvb.kernels.structured.importance import sample_by_importance
from fastvb.kernels.structured.pool import QUARTERS, Sample
from fastvb.status import Status

VAGUEST_LOGITS = 50.0  # prior sd
MOST_FOR_IMPORTANCE = 21  # learned parameters; with more, the chains are quicker and safer


class Given(NamedTuple):
    """The draws of some sequences' groups, which may have other members elsewhere."""

    sample: Sample
    group: NDArray[np.int64]  # each sequence's
    sizes: NDArray[np.int64]  # each group's sequences in all
    empty: NDArray[np.bool_]  # whether a group has no observed trial


def draw_blocks(parameters: int, options: layout.Options) -> int:
    """Of draws to hand on. More choices have smaller probabilities, with longer upper tails."""
    choices = (parameters - layout.SLOPES) // 2
    return QUARTERS * max(1, round(min(max(2 * choices - 3, 3), 8) * options.effort))


def sample_parameters(
    data: layout.Sequences,
    priors: layout.Priors,
    options: layout.Options,
    threads: int | None,
    only: NDArray[np.bool_] | None = None,
) -> Sample:
    """Draws for each group: by importance sampling where that suffices, otherwise by chains."""
    trials, parameters = np.diff(data.offsets[data.groups]), priors.table.shape[1]
    sample = Sample(
        np.empty(
            (len(trials), draw_blocks(parameters - data.extras, options), parameters * WIDTH),
            np.float32,
        ),
        np.zeros((layout.ITERATIONS + 1, len(trials))),
    )
    learned = np.count_nonzero(np.delete(priors.table[0, :, layout.PRIOR_SD], layout.INITIAL))
    only = np.ones(len(trials), bool) if only is None else only
    if learned <= MOST_FOR_IMPORTANCE:
        run_parallel(
            sample_by_importance, threads, trials, data, priors, options, sample, only=only
        )
    hard = only & ~(sample.scores[layout.EFFECTIVE_DRAWS] >= options.effective_draws)
    if learned and hard.any():
        run_parallel(sample_by_chains, threads, trials, data, priors, options, sample, only=hard)
    return sample


def draw_groups(
    data: layout.Sequences, priors: layout.Priors, options: layout.Options, threads: int | None
) -> Given:
    """For groups that lie wholly within `data`."""
    sizes = np.diff(data.groups)
    signals = data.columns[:, data.signals[:, COLUMN].astype(int)]
    observed = np.concatenate(
        [[0], np.cumsum((data.choices != layout.UNKNOWN) | (signals >= 0).any(axis=1))]
    )
    return Given(
        sample_parameters(data, priors, options, threads),
        np.repeat(np.arange(len(sizes)), sizes),
        sizes,
        np.diff(observed[data.offsets[data.groups]]) == 0,
    )


def _too_vague(priors: layout.Priors, extras: int) -> bool:
    """Whether the logits' prior is so wide that the samplers can miss the main mode unawares."""
    means, sds = priors.table[0, : priors.table.shape[1] - extras, :2].T
    state_sd = math.sqrt(sds[layout.INITIAL] ** 2 + math.exp(-means[layout.PRECISION]))
    pairs = sds[layout.SLOPES :].reshape(-1, 2)
    return bool((pairs * [state_sd, 1]).max() > VAGUEST_LOGITS)


def complete_sequences(
    data: layout.Sequences,
    priors: layout.Priors,
    given: Given,
    options: layout.Options,
    out: layout.Outputs,
    threads: int | None,
) -> None:
    """Fill `out` from the groups' draws. A group's evidence is divided among its sequences."""
    sample, group, sizes, empty = given
    drawn = layout.Drawn(sample.thetas, group, priors.table[0])
    run_parallel(complete_sequence, threads, np.diff(data.offsets), data, drawn, options, out)
    out.scores[: len(sample.scores)] = sample.scores[:, group]
    out.scores[layout.LOG_EVIDENCE] /= sizes[group]
    out.scores[layout.LOG_EVIDENCE_ERROR] /= np.sqrt(sizes[group])
    effective, sound = out.scores[layout.EFFECTIVE_DRAWS], out.status == Status.OK
    doubtful = ~(effective >= options.effective_draws / 2) | _too_vague(priors, data.extras)
    out.status[sound & doubtful] = Status.UNRELIABLE
    out.status[sound & empty[group]] = Status.NO_DATA
