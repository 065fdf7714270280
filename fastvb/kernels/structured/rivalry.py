"""Whether a posterior may have several modes, which differ in the order of the slopes.

One state can favour two choices, at its two ends. A third that is favoured in turn must lie between
them, and if the state moves quickly, almost any of the three might be the one in between.
"""

import math

from fastvb.kernels.buffers import UNKNOWN
from fastvb.kernels.observations.softmax import slope_range
from fastvb.kernels.simd.aliases import Codes, LaneArray
from fastvb.kernels.simd.compiling import kernel
from fastvb.kernels.simd.lanes import WIDTH, total
from fastvb.kernels.structured.space import Space
from fastvb.kernels.vector_layout import PRECISION, choice_count

# In a stretch that favours a choice it is made this often, and elsewhere at most that often.
_FAVOURED_SHARE, _USUAL_SHARE = 0.85, 0.4
# In nats, of which each repeat of a choice gives 0.75. Importance sampling finds the three orders
# of three choices unless they are far apart; with more choices it is soon lost. A slow state can
# take only one order, unless the choices are very plainly favoured in turn.
_ENOUGH_OF_THREE, _ENOUGH_OF_MORE, _ENOUGH_IF_SLOW = 7.0, 4.0, 12.0
_DECISIVE, _DECISIVE_IF_SLOW = 4000, 600  # trials
_QUICK_STEP = 0.8  # in logits


@kernel
def _evidence_of_favour(choices: Codes, choice: int) -> float:
    """The log likelihood ratio of the stretch of trials that favours this choice the most."""
    gain = math.log(_FAVOURED_SHARE / _USUAL_SHARE)
    loss = math.log((1 - _FAVOURED_SHARE) / (1 - _USUAL_SHARE))
    ending_here = best = 0.0
    for made in choices:
        if made != UNKNOWN:
            ending_here = max(ending_here + (gain if made == choice else loss), 0.0)
            best = max(best, ending_here)
    return best


@kernel
def _is_slow(core: LaneArray) -> bool:
    return total(slope_range(core) / math.sqrt(core[PRECISION])) / WIDTH < _QUICK_STEP


@kernel
def one_mode_outweighs(space: Space, trials: int, theta: LaneArray) -> bool:
    """Whether there are so many trials that rival modes will differ by many nats."""
    return trials > (_DECISIVE_IF_SLOW if _is_slow(theta[: space.core]) else _DECISIVE)


@kernel
def may_have_rival_modes(space: Space, choices: Codes, theta: LaneArray) -> bool:
    """`theta` holds draws from one mode."""
    if space.slopes < 2:
        return False
    core = theta[: space.core]
    enough = _ENOUGH_OF_THREE if choice_count(core) == 3 else _ENOUGH_OF_MORE
    if _is_slow(core):
        enough = _ENOUGH_IF_SLOW
    favoured = 0
    for choice in range(choice_count(core)):
        favoured += _evidence_of_favour(choices, choice) > enough
    return favoured >= 3
