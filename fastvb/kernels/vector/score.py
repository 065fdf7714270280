"""The gradient of the vector filter's log-likelihood, from a backward smoothing pass."""

from fastvb.kernels.choices import rival
from fastvb.kernels.compiling import kernel
from fastvb.kernels.dynamics import DRIFT_ROW, STEP_ROW, ZERO, step_sd
from fastvb.kernels.lanes import Array, spread
from fastvb.kernels.layout import PRECISION, UNKNOWN, as_index, intercept_of
from fastvb.kernels.terms import Track, at_trial, begin, pass_back
from fastvb.kernels.vector.filtering import (
    MIXED,
    ON_AHEAD,
    ON_NOW,
    SPARE,
    VectorFilter,
    carry_back,
    observe,
    predict,
)
from fastvb.kernels.vector.matrices import multiply
from fastvb.kernels.vector.tilting import CURVATURE, FACTOR


@kernel
def _pass_observation(work: VectorFilter, chosen: int, on_local: Array) -> None:
    """Carry (N, r) in square[ON_NOW] back through an update, in place (Bryson and Frazier)."""
    on, matrix, cross, curvature = (
        work.square[ON_NOW],
        work.loadings,
        work.cross,
        work.logits[CURVATURE],
    )
    (rivals, size), gain, pulled, inner = matrix.shape, cross[1], cross[2], work.logits[FACTOR]
    multiply(cross[0], curvature, gain)  # K = P H' W
    for r in range(rivals):
        pull = -curvature[rivals, r]
        for i in range(size):
            pull -= gain[i, r] * on[size, i]
            summed = spread(0)
            for j in range(size):
                summed += on[i, j] * gain[j, r]
            pulled[i, r] = summed  # N K
        inner[rivals, r] = pull
        on_local[intercept_of(rival(chosen, r))] += pull
        on_local[intercept_of(chosen)] -= pull
    for r in range(rivals):
        for s in range(rivals):
            summed = curvature[r, s]
            for i in range(size):
                summed += gain[i, r] * pulled[i, s]
            inner[r, s] = summed  # W + K' N K
    for i in range(size):
        for r in range(rivals):
            for s in range(rivals):
                pulled[i, r] -= 0.5 * matrix[s, i] * inner[s, r]
    for i in range(size):
        for r in range(rivals):
            if matrix[r, i]:
                on[size, i] += matrix[r, i] * inner[rivals, r]
                for j in range(size):
                    on[i, j] -= matrix[r, i] * pulled[j, r]
                    on[j, i] -= matrix[r, i] * pulled[j, r]


@kernel
def run_adjoint(work: VectorFilter, theta: Array, index: int, gradient: Array) -> None:
    """After `run_filter`, add the smoother's score to `gradient`.

    The log-likelihood's derivative is r by the predicted mean, and (r r' - N) / 2 by its variance.
    """
    data, square, size, on_local = work.data, work.square, len(work.data.wiring), work.locals[1]
    start, stop, wiring, on = (
        data.offsets[index],
        data.offsets[index + 1],
        data.wiring,
        square[ON_NOW],
    )
    track = Track(data, start, stop, as_index(data.correct[index]), theta, work.locals[0])
    begin(theta, track.local)
    for row in range(len(on_local)):
        on_local[row] = spread(0)
    for i in range(size + 1):
        for j in range(size):
            on[i, j] = spread(0)
    for k in range(stop - start - 1, -1, -1):
        belief, chosen, twice = (
            work.filtered[k],
            as_index(data.choices[start + k]),
            square[ON_AHEAD],
        )
        at_trial(track, k)
        predict(track, belief, square)
        if chosen != UNKNOWN:
            observe(work, track, k, chosen)
            _pass_observation(work, chosen, on_local)
        for i in range(size):
            for j in range(size):
                twice[i, j] = on[size, i] * on[size, j] - on[i, j]
        for i in range(size):
            on_log_sd, sd = spread(0), step_sd(track, i)
            for j in range(size):
                if wiring[i, j] >= 0:
                    summed = on[size, i] * belief[size, j]
                    for m in range(size):
                        summed += twice[i, m] * square[SPARE, j, m]
                    gradient[wiring[i, j]] += summed
                if wiring[i, size + j] != ZERO:
                    summed = spread(0)
                    for m in range(size):
                        summed += twice[i, m] * square[MIXED, m, j]
                    on_log_sd += summed * square[MIXED, i, j]
                    if wiring[i, size + j] >= 0:
                        gradient[wiring[i, size + j]] += summed * sd
            on_local[PRECISION] -= 0.5 * on_log_sd
            if wiring[i, STEP_ROW] >= 0:
                gradient[wiring[i, STEP_ROW]] += on_log_sd
                gradient[PRECISION] += 0.5 * on_log_sd
            if wiring[i, DRIFT_ROW] >= 0:
                on_local[wiring[i, DRIFT_ROW]] += on[size, i]
        pass_back(track, k, on_local, gradient)
        carry_back(track, on, twice)
