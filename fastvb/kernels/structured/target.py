"""A group's parameters as a target for the samplers, with the states filtered out."""

import math
from typing import NamedTuple

import numpy as np

from fastvb.kernels.buffers import UNKNOWN, Sequences, as_index
from fastvb.kernels.direction import target_choice
from fastvb.kernels.prior_families import Priors, constrain, prior_for
from fastvb.kernels.samplers import density
from fastvb.kernels.samplers.density import FEATURE, SIDE, Geometry
from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes, Stream
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.simd.elementary import log_sum, logistic
from fastvb.kernels.simd.lanes import spread, where
from fastvb.kernels.simd.scratch import new_lanes
from fastvb.kernels.simd.streams import normal_lanes, uniform, uniform_lanes
from fastvb.kernels.structured.group import (
    Group,
    group_log_likelihood,
    group_log_likelihood_and_gradient,
    open_group,
    trials_in,
)
from fastvb.kernels.structured.space import (
    Space,
    draw_point_from_prior,
    log_prior_on_side,
    new_space,
    rough_prior,
    to_coordinates,
    to_theta,
)
from fastvb.kernels.structured.symmetries import (
    exchange_choices,
    fold_about,
    log_slope_size,
    reflect,
    rescale,
    scale_step,
    scaled_dimensions,
)
from fastvb.kernels.vector_layout import choice_count, slope_of

_SHORTEST_PREVIEW = 40  # trials
_MOST_EXCHANGES = 6  # in one round of special moves
_SLID_SHARE = 0.15  # of a proposal's draws, which are slid down the ridge towards its funnel


class ParameterPosterior(NamedTuple):
    geometry: Geometry
    space: Space
    group: Group
    orienting_choice: int  # see `direction.target_choice`
    axis: Floats  # (parameters): the direction of the mode that points are kept near
    counts: Floats  # (L): how often each choice was made, plus a half
    preview_place: Floats  # (1): where the previews lie in the data, from 0 to 1
    values: Floats  # (parameters), scratch
    theta: LaneArray  # (parameters), scratch
    on_theta: LaneArray  # likewise


@routine
def open_posterior(
    data: Sequences, priors: Priors, index: int, exchanges: bool
) -> ParameterPosterior:
    """`exchanges` adds the moves between orders of the slopes."""
    group = open_group(data, index)
    correct = as_index(data.correct[group.first])
    prior = prior_for(priors, correct)
    space = new_space(prior, data.core)
    choices = data.choices[group.offsets[0] : group.offsets[-1]]
    orienting_choice = target_choice(choices, correct, choice_count(prior[: data.core]))
    axis = np.zeros(len(prior))
    axis[slope_of(max(orienting_choice, 0))] = 1

    size = len(space.rows)
    centre, covariance = np.empty(size), np.empty((size, size))
    rough_prior(space, centre, covariance)
    previews = 0
    while trials_in(group) >> (2 * previews + 2) >= _SHORTEST_PREVIEW:
        previews += 1
    moves = int(space.mirror.exists) + int(scale_step(space) > 0)  # each doubles the images
    images = 1 << moves
    counts = np.zeros(choice_count(prior[: data.core]))
    counts.fill(0.5)
    for choice in choices:
        if choice != UNKNOWN:
            counts[choice] += 1
    if exchanges and space.slopes > 1:
        moves += min(space.slopes, _MOST_EXCHANGES)
    geometry = Geometry(centre, covariance, space.slopes, images, moves, previews)
    vectors = new_lanes(2, len(prior))
    return ParameterPosterior(
        geometry,
        space,
        group,
        orienting_choice,
        axis,
        counts,
        np.zeros(1),
        np.empty(len(prior)),
        vectors[0],
        vectors[1],
    )


@density.log_prior.register(ParameterPosterior)
@equation
def _log_prior(target: ParameterPosterior, point: LaneArray, gradient: LaneArray) -> Lanes:
    found = log_prior_on_side(target.space, point, point[SIDE])
    to_coordinates(target.space, point[SIDE], target.space.vectors[1], gradient)
    return found


@density.draw_prior.register(ParameterPosterior)
@equation
def _draw_prior(target: ParameterPosterior, stream: Stream, point: LaneArray) -> None:
    draw_point_from_prior(target.space, stream, target.values, point)


@density.log_likelihood.register(ParameterPosterior)
@equation
def _log_likelihood(target: ParameterPosterior, point: LaneArray, preview: int) -> Lanes:
    to_theta(target.space, point, target.theta)
    trials = trials_in(target.group) >> 2 * preview
    skipped = int(target.preview_place[0] * (trials_in(target.group) - trials))
    return group_log_likelihood(target.group, target.theta, skipped, trials)


@density.log_likelihood_and_gradient.register(ParameterPosterior)
@equation
def _log_likelihood_and_gradient(
    target: ParameterPosterior, point: LaneArray, gradient: LaneArray
) -> Lanes:
    space = target.space
    on_theta = target.on_theta
    to_theta(space, point, target.theta)
    found = group_log_likelihood_and_gradient(target.group, target.theta, on_theta)
    for i in range(len(space.rows)):
        on_theta[space.rows[i]] *= constrain(space.prior[space.rows[i]], point[i])[1]
    to_coordinates(space, point[SIDE], on_theta, gradient)
    return found


@density.feature.register(ParameterPosterior)
@equation
def _feature(target: ParameterPosterior, point: LaneArray) -> Lanes:
    """The data fix the product of the slopes and the step, so the precision follows their log."""
    return log_slope_size(target.space, point)


@kernel
def _log_odds_of_mirror(space: Space, point: LaneArray) -> tuple[Lanes, Lanes, Lanes]:
    """The log priors on both sides, and the log odds with which the mirror's is drawn.

    Where reflecting keeps the likelihood, those are the prior's odds, which leave weights alike.
    """
    own = log_prior_on_side(space, point, spread(1))
    other = log_prior_on_side(space, point, spread(-1))
    return own, other, other - own if space.mirror.is_exact else spread(0)


@density.scatter.register(ParameterPosterior)
@equation
def _scatter(target: ParameterPosterior, stream: Stream, point: LaneArray) -> None:
    space = target.space
    point[SIDE] = spread(1)
    if scale_step(space):
        is_slid = uniform_lanes(stream) < _SLID_SHARE
        rescale(space, point, where(is_slid, -scale_step(space), 0), point)
        point[FEATURE] = log_slope_size(space, point)
    if space.mirror.exists:
        chance_of_mirror = logistic(_log_odds_of_mirror(space, point)[2])
        point[SIDE] = where(uniform_lanes(stream) < chance_of_mirror, -1, 1)


@density.log_prior_over_side.register(ParameterPosterior)
@equation
def _log_prior_over_side(target: ParameterPosterior, point: LaneArray) -> Lanes:
    if not target.space.mirror.exists:
        return log_prior_on_side(target.space, point, spread(1))
    own, other, log_odds = _log_odds_of_mirror(target.space, point)
    return where(point[SIDE] < 0, other - log_odds, own) + log_sum(spread(0), log_odds)


@density.preimage.register(ParameterPosterior)
@equation
def _preimage(target: ParameterPosterior, image: int, point: LaneArray, out: LaneArray) -> float:
    """Odd images are reflected, and the last two of four are slid."""
    space = target.space
    slide = scale_step(target.space)
    reflect(space.mirror, point, spread(-1 if image % 2 else 1), out)
    out[FEATURE] = point[FEATURE]
    if image < 2:
        return math.log(1 - _SLID_SHARE) if slide else 0.0
    rescale(space, out, spread(slide), out)
    out[FEATURE] = log_slope_size(space, out)
    return math.log(_SLID_SHARE) + slide * scaled_dimensions(space)


@density.fold.register(ParameterPosterior)
@equation
def _fold(target: ParameterPosterior, points: LaneArray, weights: LaneArray) -> None:
    if target.space.mirror.exists:
        fold_about(target.space, target.axis, points, weights)


@density.propose.register(ParameterPosterior)
@equation
def _propose(
    target: ParameterPosterior, move: int, stream: Stream, point: LaneArray, out: LaneArray
) -> tuple[Lanes, bool]:
    """The mirror mode; a slide along the ridge, in whose funnel trajectories stick; exchanges."""
    space = target.space
    if 1 << move >= target.geometry.images:
        exchange_choices(space, target.counts, stream, point, out)
        return spread(0), False
    if move:
        log_scale = scale_step(space) * normal_lanes(stream)
        rescale(space, point, log_scale, out)
        return scaled_dimensions(space) * log_scale, False
    # Beside a fixed choice that is seldom made, the learned slopes can also reflect about their
    # own prior mean, to a mode that no trajectory reaches.
    shift = 2 * space.mirror.pivot_gap if uniform(stream) < 0.5 else 0.0
    for i in range(space.slopes):
        out[i] = point[i] - shift * point[SIDE]
    out[SIDE] = -point[SIDE]
    return spread(0), space.mirror.is_exact and shift == 0
