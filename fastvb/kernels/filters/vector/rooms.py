"""Scratch space for the vector filter's backward passes. A pair is two antithetic paths."""

from typing import NamedTuple

import numpy as np

from fastvb.kernels.observations.vector_choice import SECTION_SIZE
from fastvb.kernels.simd.aliases import Integers, LaneArray, Singles
from fastvb.kernels.simd.compiling import routine
from fastvb.kernels.simd.scratch import new_lanes, new_matrices


class ScoreRoom(NamedTuple):
    """Each `on_` is the log-likelihood's derivative by something; see `score`."""

    on_belief: LaneArray  # (states + 2, states + 1): see `pass_choice_back`
    on_prediction: LaneArray  # (states): by its mean
    on_forward: LaneArray  # (states, states)
    on_noise: LaneArray  # likewise; twice the derivative
    on_mixing: LaneArray  # likewise
    product: LaneArray  # (states + 1, states): T A
    scratch: LaneArray  # (states + 1)


class SweepPlan(NamedTuple):
    """What each trial brings, read once for all the moves. Row 0 is the initial state's."""

    precision: LaneArray  # (trials + 1)
    chosen: Integers  # (trials + 1)
    loaded: Integers  # (states, trials + 1): the choice that a state moves; UNKNOWN if unseen
    loading: Singles  # likewise: how far


class Conditional(NamedTuple):
    """One state's path given the other states', as a function of its shift from where it stood."""

    diagonal: LaneArray  # (trials + 1): of the prior's precision matrix
    subdiagonal: LaneArray  # (trials + 2): each row's entry with the one before
    gradient: LaneArray  # (trials + 1, 2): of the log prior at no shift, for each of a pair
    sections: LaneArray  # (trials + 1, 2, SECTION_SIZE)
    shift: LaneArray  # (trials + 1, 2)
    inverse: LaneArray  # likewise: `inverse_likelihood` at that shift
    proposed: LaneArray  # likewise, at a proposed shift


class DrawingRoom(NamedTuple):
    roots: LaneArray  # (2, states, states): Cholesky factors
    vectors: LaneArray  # (5, states), scratch
    schedule: SweepPlan
    logits: LaneArray  # (trials + 1, 2, choices): a pair's
    innovations: LaneArray  # (trials + 1, 2, states): a pair's steps, less their means
    conditional: Conditional


@routine
def new_score_room(states: int) -> ScoreRoom:
    return ScoreRoom(
        on_belief=new_lanes(states + 2, states + 1),
        on_prediction=new_lanes(1, states)[0],
        on_forward=new_lanes(states, states),
        on_noise=new_lanes(states, states),
        on_mixing=new_lanes(states, states),
        product=new_lanes(states + 1, states),
        scratch=new_lanes(1, states + 1)[0],
    )


@routine
def new_drawing_room(trials: int, choices: int, states: int) -> DrawingRoom:
    rows = trials + 1
    schedule = SweepPlan(
        precision=new_lanes(1, rows)[0],
        chosen=np.empty(rows, np.int64),
        loaded=np.empty((states, rows), np.int64),
        loading=np.empty((states, rows), np.float32),
    )
    conditional = Conditional(
        diagonal=new_lanes(1, rows)[0],
        subdiagonal=new_lanes(1, rows + 1)[0],
        gradient=new_lanes(rows, 2),
        sections=new_matrices(rows, 2, SECTION_SIZE),
        shift=new_lanes(rows, 2),
        inverse=new_lanes(rows, 2),
        proposed=new_lanes(rows, 2),
    )
    return DrawingRoom(
        roots=new_matrices(2, states, states),
        vectors=new_lanes(5, states),
        schedule=schedule,
        logits=new_matrices(rows, 2, choices),
        innovations=new_matrices(rows, 2, states),
        conditional=conditional,
    )
