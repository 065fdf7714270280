"""What every filter does. The class of the data decides which one is compiled.

A filter is a named tuple whose `data` and `locals` fields others may read; the rest is its room to
work. A belief is whatever it carries from one trial to the next. A path is Lanes
((trials + 1) × states), the initial state first.
"""

from typing import Any

from fastvb.kernels.buffers import Sequences
from fastvb.kernels.simd.arrays import Floats, LaneArray, Lanes, Stream
from fastvb.kernels.simd.compiling import generic, kernel
from fastvb.kernels.simd.elementary import LOG_2, add_exactly, log, split_power_of_two
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.terms import Track, at_trial, begin

Filter = Any
Belief = Any


@generic
def new_filter(data: Sequences, longest: int) -> Filter:
    """Room for sequences of up to `longest` trials."""


@generic
def start(work: Filter, track: Track) -> Belief:
    """The belief about the initial state."""


@generic
def step(work: Filter, track: Track, k: int, belief: Belief, keep: bool) -> Any:
    """After `at_trial`, take in trial k. Returns (belief, mass, log_scale).

    The probability of what it observed is mass exp(log_scale). If `keep`, the belief is kept for
    the functions below.
    """


@generic
def smooth(
    work: Filter, track: Track, care: int, even: bool, stream: Stream, paths: LaneArray
) -> None:
    """Overwrite `paths` with antithetic pairs of posterior paths.

    More `care` leaves less bias. `even` paths give steadier intervals for each trial, but are a
    little too rough as whole draws.
    """


@generic
def care_needed(work: Filter, track: Track) -> Any:
    """The least `care` for these beliefs; above 0, their tails are long."""


@generic
def add_gradient(work: Filter, track: Track, gradient: LaneArray) -> None:
    """Add the log-likelihood's derivatives by the parameters; the precision's is by its log."""


@generic
def add_filtered(work: Filter, track: Track, sums: Floats) -> None:
    """Add the first and second moments of each trial's reported states to `sums`."""


@generic
def predict_choices(work: Filter, track: Track, k: int, belief: Belief, out: LaneArray) -> None:
    """After `at_trial` and before its `step`, overwrite `out` with trial k's probabilities."""


@kernel
def run_filter(work: Filter, track: Track, keep: bool) -> Lanes:
    """log P(the track's trials | its parameters); NaN if the state overflowed."""
    begin(track.theta, track.local)
    belief = start(work, track)
    mantissa, exponent = spread(1), spread(0)  # of the masses' product; a log a trial would be slow
    log_scales = lost = spread(0)
    for k in range(track.stop - track.start):
        at_trial(track, k)
        belief, mass, log_scale = step(work, track, k, belief, keep)
        mantissa, power = split_power_of_two(mantissa * mass)
        exponent += power + (mass - mass)  # splitting loses a NaN
        if len(track.data.signals):
            log_scales, lost = add_exactly(log_scales, lost, log_scale)
    return log(mantissa) + exponent * LOG_2 + log_scales
