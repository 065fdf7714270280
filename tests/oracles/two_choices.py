"""The exact posterior of the default model for two choices, of which choice 1 is correct.

Its logit is gap × state + offset, with gap ~ N(2, 1.25) and offset ~ N(0, 2) (variances). That is
a random walk, whose step is |gap| / √precision and whose start is normal with a variance of
2 + gap² / 4. So the step alone needs a quadrature, and the gaps mix its starts.
"""

import numpy as np
from scipy import ndimage, special, stats

LOG_STEPS = np.linspace(np.log(0.005), np.log(120), 30)
GAPS = np.geomspace(5e-4, 9, 300)


def _first_belief(logits, step):
    """Its sum is the prior probability of this node of LOG_STEPS."""
    gap = stats.norm(2, 1.25**0.5)
    precisions = (GAPS / step) ** 2
    weights = (gap.pdf(GAPS) + gap.pdf(-GAPS)) * np.gradient(GAPS)
    weights *= 2 * precisions * stats.expon(scale=5).pdf(precisions) * np.diff(LOG_STEPS)[0]
    return (
        stats.norm.pdf(logits[:, None], 0, np.sqrt(2 + GAPS**2 / 4)) @ weights * np.diff(logits)[0]
    )


def _given_step(scores, step):
    spacing = np.clip(step / 3, 0.05, 0.8)
    half = int((16 + 4.5 * step * np.sqrt(len(scores))) / spacing)
    logits = spacing * (np.arange(-half, half) + 0.5)
    correct = special.expit(logits)
    likelihoods = [correct if score else 1 - correct for score in scores]

    def walk(values):
        spectrum = ndimage.fourier_gaussian(np.fft.rfft(values), step / spacing, len(values))
        return np.fft.irfft(spectrum).clip(0)

    beliefs, log_evidence = [_first_belief(logits, step)], 0.0
    for likelihood in likelihoods:
        joint = walk(beliefs[-1]) * likelihood
        log_evidence += np.log(joint.sum())
        beliefs.append(joint / joint.sum())
    future, curves = np.ones(len(logits)), []
    for belief, likelihood in zip(beliefs[:0:-1], likelihoods[::-1], strict=True):
        smoothed = belief * future / (belief @ future)
        curves.append((smoothed @ correct, smoothed @ (logits > 0)))
        future = walk(future * likelihood / future.max())
    return log_evidence, np.transpose(curves[::-1])


def posterior(scores):
    """The log evidence, then each trial's P(correct) and P(above chance)."""
    logs, curves = zip(*(_given_step(scores, step) for step in np.exp(LOG_STEPS)), strict=True)
    return special.logsumexp(logs), *np.tensordot(special.softmax(logs), curves, 1)
