"""What a sampler sees: a log density, and any special moves that come with it.

A target is a named tuple with a `geometry`, for whose class these functions are registered. A
point is Lanes (D + 2): its D coordinates, then its FEATURE and its SIDE.

A density with two mirror modes is folded. Every point is kept near one mode, and a SIDE of -1 says
that it stands for its mirror image.
"""

from typing import Any, NamedTuple

from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes, Stream
from fastvb.kernels.simd.compiling import generic

FEATURE, SIDE = -2, -1
IMPOSSIBLE = -1e30  # the log density of a point that does not count

Target = Any


class Geometry(NamedTuple):
    centre: Floats  # (D): roughly the prior's mean
    covariance: Floats  # (D, D): roughly the prior's
    leading: int  # how many of the first coordinates decide the feature
    images: int  # see `preimage`
    moves: int  # see `propose`
    previews: int  # see `log_likelihood`


class Estimate(NamedTuple):
    """What a sampler returns, besides its particles."""

    log_evidence: float
    log_evidence_error: float
    effective_draws: float
    evaluations: float  # of the whole likelihood, at one point each


@generic
def log_prior(target: Target, point: LaneArray, gradient: LaneArray) -> Lanes:
    """Also overwrites `gradient` (D)."""


@generic
def draw_prior(target: Target, stream: Stream, point: LaneArray) -> None:
    """Overwrite a point's coordinates and side with exact draws."""


@generic
def log_likelihood(target: Target, point: LaneArray, preview: int) -> Lanes:
    """Of all the data at preview 0, and of a quarter as much at each further one."""


@generic
def log_likelihood_and_gradient(target: Target, point: LaneArray, gradient: LaneArray) -> Lanes:
    """Of all the data. Overwrites `gradient` (D)."""


@generic
def feature(target: Target, point: LaneArray) -> Lanes:
    """A function of the leading coordinates, in which the others are more nearly linear."""


@generic
def scatter(target: Target, stream: Stream, point: LaneArray) -> None:
    """Move a fresh draw to one of its images at random, and give it a feature and a side."""


@generic
def preimage(target: Target, image: int, point: LaneArray, out: LaneArray) -> Any:
    """out = the draw whose `image` is this point. Returns the log of its chance × its Jacobian."""


@generic
def log_prior_over_side(target: Target, point: LaneArray) -> Lanes:
    """The log prior, less the log chance that `scatter` gives the point its side."""


@generic
def fold(target: Target, points: LaneArray, weights: LaneArray) -> None:
    """Bring points (blocks, D + 2) near one mode. What each stands for does not change."""


@generic
def propose(target: Target, move: int, stream: Stream, point: LaneArray, out: LaneArray) -> Any:
    """out = a reversible special move from `point`.

    Returns its log Jacobian, and whether the likelihood and its gradient are exactly as they were.
    """
