"""What losing to the chosen choice says of one rival's log-odds v.

The likelihood is 1 / (1 + exp(v)), and the softmax's log normaliser grows by log(1 + exp(v)). The
nodes are equally spaced, which keeps their accuracy when that step is far sharper than the belief.
The rule suits the widest lane, so no lane's result depends on the others beyond the rule's error.
"""

from fastvb.kernels.cumulants import Line, Regression, Tilt
from fastvb.kernels.observations.nodes import FEWEST, WEIGHT, Z_SQUARED, Z, rule_table
from fastvb.kernels.simd.aliases import LaneArray, Lanes, Singles
from fastvb.kernels.simd.compiling import equation, routine
from fastvb.kernels.simd.elementary import exp_unchecked, log
from fastvb.kernels.simd.lanes import largest, spread
from fastvb.kernels.simd.scratch import new_lanes

_MOST = 64  # rule h has 2 h + 1 nodes
_RULES_A_LOGIT = 2.0  # of sd: nodes are then about two logits apart, which resolves the logistic
_WIDEST = _MOST / _RULES_A_LOGIT  # sd in logits; a wider lane's step is softened to match
_LIKELIHOOD, _WEIGHTED, _INCREMENT = range(3)  # rows of the table of values at the nodes
_MOST_LOG_ODDS = 40.0  # weights then stay normal float32 numbers
_LEAST_VARIANCE = 0.02  # of the prediction's; the nodes cannot resolve a sharper update


_RULES = rule_table(_MOST, furthest=4.4)[1]


@routine
def new_rival_table() -> LaneArray:
    return new_lanes(_INCREMENT + 1, 2 * _MOST + 1)


@equation
def _standardised(line: Line, node: Singles) -> Lanes:
    return line.linear * node[Z] + line.square * node[Z_SQUARED]


@equation
def _rule_for(line: Line) -> int:
    widest = largest(min(line.sd, _WIDEST))
    return min(max(int(widest * _RULES_A_LOGIT) + 1, FEWEST), _MOST)


@equation
def _weigh_nodes(line: Line, has_increment: bool, table: LaneArray) -> int:
    """Fill `table`, and return the rule."""
    sd = min(line.sd, _WIDEST)
    half = _rule_for(line)
    softening = max(line.sd * (1 / _WIDEST), 1)
    mean = line.mean / softening
    for i in range(2 * half + 1):
        log_odds = mean + sd * _standardised(line, _RULES[half, i])
        inverse = 1 + exp_unchecked(min(max(log_odds, -_MOST_LOG_ODDS), _MOST_LOG_ODDS))
        table[_LIKELIHOOD, i] = likelihood = 1 / inverse
        table[_WEIGHTED, i] = likelihood * _RULES[half, i, WEIGHT]
        if has_increment:
            table[_INCREMENT, i] = log(inverse) * softening
    return half


@equation
def _regress(
    e: tuple[Lanes, Lanes, Lanes], f: Lanes, fe: Lanes, fee: Lanes, ff: Lanes
) -> Regression:
    """From e's mean, variance and third cumulant, and the means of f, f e, f e² and f²."""
    mean, variance, third = e
    covariance = fe - f * mean
    slope = covariance * (1 / variance)
    coskew = fee - f * (variance + mean * mean) - 2 * mean * covariance
    return Regression(f, slope, max(ff - f * f - slope * covariance, 0), coskew - slope * third)


@equation
def tilt_by_rival(line: Line, has_increment: bool, table: LaneArray) -> Tilt:
    """Without `has_increment`, which the last rival does not need, that part is 0."""
    half = _weigh_nodes(line, has_increment, table)
    mass = e = ee = eee = h = he = hee = hh = spread(0)  # h is z² - 1
    for i in range(2 * half + 1):
        weight = table[_WEIGHTED, i]
        value = _standardised(line, _RULES[half, i])
        hermite = _RULES[half, i, Z_SQUARED]
        mass += weight
        h += weight * hermite
        hh += weight * (hermite * hermite)
        weight *= value
        e += weight
        he += weight * hermite
        weight *= value
        ee += weight
        hee += weight * hermite
        eee += weight * value
    s = se = see = ss = sh = spread(0)  # s is the increment
    if has_increment:
        for i in range(2 * half + 1):
            weight = table[_WEIGHTED, i] * table[_INCREMENT, i]
            value = _standardised(line, _RULES[half, i])
            s += weight
            ss += weight * table[_INCREMENT, i]
            sh += weight * _RULES[half, i, Z_SQUARED]
            se += weight * value
            see += weight * value * value

    share = 1 / mass
    mean = e * share
    variance = max(ee * share - mean * mean, _LEAST_VARIANCE)
    third = eee * share - mean * (3 * ee * share - 2 * mean * mean)
    moments = mean, variance, third
    hermite_fit = _regress(moments, h * share, he * share, hee * share, hh * share)
    increment = _regress(moments, s * share, se * share, see * share, ss * share)
    crossed = sh * share - increment.mean * hermite_fit.mean
    crossed -= increment.slope * hermite_fit.slope * variance
    overlap = 2 * line.square  # q is h - overlap e
    curve = Regression(
        hermite_fit.mean - overlap * mean,
        hermite_fit.slope - overlap,
        hermite_fit.variance,
        hermite_fit.coskew,
    )
    return Tilt(mass, mean, variance, third, curve, increment, crossed)


@equation
def rival_probabilities(line: Line, tilt: Tilt, table: LaneArray) -> tuple[Lanes, Lanes]:
    """After `tilt_by_rival`, the means of p and p², with p the logistic of v."""
    first = second = spread(0)
    for i in range(2 * _rule_for(line) + 1):
        p = 1 - table[_LIKELIHOOD, i]
        term = table[_WEIGHTED, i] * p
        first += term
        second += term * p
    share = 1 / tilt.mass
    return first * share, second * share
