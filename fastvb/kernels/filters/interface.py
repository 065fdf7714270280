"""What every filter does. The class of the data decides which one is compiled.

A filter is a named tuple whose `data` and `locals` fields others may read; the rest is its room to
work. A belief is whatever it carries from one trial to the next. A path is Lanes
((trials + 1) × states), the initial state first.
"""

from typing import Any

from fastvb.kernels.buffers import Outputs, Sequences
from fastvb.kernels.paths import crossing_trial
from fastvb.kernels.simd.aliases import Floats, LaneArray, Lanes, Stream
from fastvb.kernels.simd.compiling import generic, kernel, routine
from fastvb.kernels.simd.elementary import LOG_2, add_exactly, log, split_power_of_two
from fastvb.kernels.simd.lanes import spread
from fastvb.kernels.terms import Track, at_trial, begin

Filter = Any
Belief = Any
PATHS_PER_SET = 4  # the most that `smooth` is asked for at once


@generic
def new_filter(data: Sequences, longest: int) -> Filter:
    """Room for sequences of up to `longest` trials."""


@generic
def new_smoother(data: Sequences, longest: int, chance_logit: float) -> Filter:
    """Likewise, for a filter that will `smooth`."""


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

    More `care` leaves less bias. `even` paths give steadier intervals for each trial, but are not
    joint draws. The filter must be run again before it smooths again.
    """


@generic
def care_needed(work: Filter, track: Track) -> Any:
    """The least `care` for these beliefs; above 0, their tails are long."""


@generic
def add_gradient(work: Filter, track: Track, gradient: LaneArray) -> None:
    """Add the log-likelihood's derivatives by the parameters; the precision's is by its log."""


@generic
def add_filtered(work: Filter, track: Track, sums: Floats) -> None:
    """After `smooth`, add the first and second moments of each filtered state to `sums`."""


@generic
def find_crossings(
    work: Filter, track: Track, paths: LaneArray, logit: float, out: LaneArray, above: Floats
) -> None:
    """After `smooth`, overwrite `out` with a crossing trial for each of its even `paths`.

    Unless `refine_averages` will know better, add the lanes above the chance `logit` to `above`.
    """


@generic
def refine_averages(work: Filter, track: Track, out: Outputs) -> None:
    """Replace the paths' mean probabilities and `above_chance`, if smoothing found exact ones."""


@generic
def predict_choices(work: Filter, track: Track, k: int, belief: Belief, out: LaneArray) -> None:
    """After `at_trial` and before its `step`, overwrite `out` with trial k's probabilities."""


@routine
def filter_as_smoother(data: Sequences, longest: int, chance_logit: float) -> Filter:
    """`new_smoother`, where any filter can smooth."""
    return new_filter(data, longest)


@kernel
def crossings_of_paths(
    work: Filter, track: Track, paths: LaneArray, logit: float, out: LaneArray, above: Floats
) -> None:
    """`find_crossings`, where even paths are also joint draws."""
    for i in range(len(paths)):
        out[i] = crossing_trial(track, paths[i], logit, above)


@kernel
def keep_averages(work: Filter, track: Track, out: Outputs) -> None:
    """`refine_averages`, where the paths are all there is."""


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
