"""The sign of the state, which the likelihood cannot tell: flipping state, slopes and drift."""

import math

import numpy as np

from fastvb.kernels.buffers import UNKNOWN, as_index
from fastvb.kernels.prior_families import IS_SLOPE, KEEPS_SIGN
from fastvb.kernels.simd.aliases import Codes, Floats, Records, Singles
from fastvb.kernels.simd.compiling import equation, kernel, routine
from fastvb.kernels.vector_layout import INITIAL, SLOPES, slope_of


@equation
def is_slope(prior: Records, row: int) -> bool:
    return prior[row].symmetry == IS_SLOPE


@equation
def changes_sign(prior: Records, row: int) -> bool:
    return prior[row].symmetry != KEEPS_SIGN


@kernel
def is_symmetric(prior: Records) -> bool:
    """Whether the flip leaves the prior unchanged."""
    for row in range(INITIAL, len(prior)):
        if prior[row].correlation != 0 or (changes_sign(prior, row) and prior[row].mean != 0):
            return False
    return is_slope(prior, SLOPES)


@kernel
def slope_pivot(prior: Records) -> float:
    """The value about which the slopes reflect into the mirror mode; NaN if fixed ones forbid it.

    Only differences between slopes matter, so any pivot keeps the likelihood. It must be the
    fixed slopes' value, and is otherwise the one that the prior favours.
    """
    fixed = math.nan
    weighted = weight = 0.0
    for row in range(SLOPES, len(prior), 2):
        mean, sd = prior[row].mean, prior[row].sd
        if not is_slope(prior, row):
            continue
        if sd > 0:
            weighted += mean / (sd * sd)
            weight += 1 / (sd * sd)
        elif math.isnan(fixed):
            fixed = mean
        elif fixed != mean:
            return math.nan
    return weighted / weight if math.isnan(fixed) else fixed


@routine
def target_choice(choices: Codes, correct: int, count: int) -> int:
    """The correct choice or else the most frequent, the first seen in a tie; UNKNOWN if no data."""
    tally = np.zeros(count)
    for k in range(len(choices)):
        if choices[k] != UNKNOWN:
            tally[choices[k]] += 1
    target = UNKNOWN
    most = 0.0
    for k in range(len(choices)):
        if choices[k] != UNKNOWN and tally[choices[k]] > most:
            target = as_index(choices[k])
            most = tally[target]
    return target if correct == UNKNOWN or target == UNKNOWN else as_index(correct)


@kernel
def orientation(prior: Records, target: int, parameters: Floats | Singles) -> float:
    """-1 if the prior is symmetric and the target's slope is below the mean slope; else 1."""
    excess = 0.0
    if target != UNKNOWN and is_symmetric(prior):
        for row in range(SLOPES, len(prior), 2):
            if is_slope(prior, row):
                excess += parameters[slope_of(target)] - parameters[row]
    return -1.0 if excess < 0 else 1.0
