"""The paper's mean-field fit, with its equations corrected, in plain NumPy.

Row 0 of `means` and `covariances` is (retention, drift); the others are (slope, intercept).
"""

import numpy as np
from scipy import special, stats

from fastvb import Gamma
from tests.oracles import gaussian
from tests.oracles.priors import condition, moments, pair_priors


class MeanField:
    def __init__(self, model, choices, sign=1):
        """`sign` picks the mirror mode to start in."""
        self.model, self.trials, self.seen = model, len(choices), np.asarray(choices) >= 0
        self.made = np.asarray(choices)[:, None] == np.arange(model.choices)
        self.priors, self.initial = pair_priors(model), moments(model.initial)
        self.means, self.covariances = self.priors[0].copy(), self.priors[1] / 100
        free, target = self.priors[1][:, 0, 0] > 0, 1 + self.made.sum(axis=0).argmax()
        self.means[target, 0] += free[target]
        self.means[1:, 0] *= np.where(free[1:], sign, 1)
        self.learned = isinstance(prior := model.precision, Gamma)
        self.precision = prior.shape / prior.rate if self.learned else prior
        self.state, self.covariance = np.zeros(self.trials + 1), np.eye(self.trials + 1) / 10

    def run(self, draws, sweeps=2000, tolerance=2e-4):
        half = stats.qmc.MultivariateNormalQMC(np.zeros(1 + 2 * self.model.choices), seed=0)
        half = half.random(draws // 2)
        self.noise = np.concatenate([half, -half]) / np.sqrt(np.mean(half**2, axis=0))
        for _ in range(sweeps):
            before = self.state
            self.update_states()
            self.update_transition()
            self.update_pairs()
            if np.abs(self.state - before).max() < tolerance:
                break
        return self

    def draw(self):
        """States (N, K), slopes (N, 1, L) and probabilities (N, K, L), from fixed noise."""
        values, vectors = np.linalg.eigh(self.covariances[1:])
        roots = vectors * np.sqrt(values.clip(0))[:, None] @ vectors.transpose(0, 2, 1)
        noise = self.noise[:, 1:].reshape(len(self.noise), -1, 2, 1)
        slope, intercept = np.moveaxis(self.means[1:] + (roots @ noise)[..., 0], -1, 0)[:, :, None]
        x = (self.state + self.noise[:, :1] * np.sqrt(np.diag(self.covariance).clip(0)))[:, 1:]
        return x, slope, special.softmax(slope * x[..., None] + intercept, axis=-1)

    def update_states(self):
        """Eq. 12 to 15: a Newton step on the expected log joint."""
        _, slope, p = self.draw()
        average = (slope * p).sum(axis=-1)
        gradient = ((slope * self.made).sum(axis=-1) - average).mean(axis=0) * self.seen
        curvature = ((slope**2 * p).sum(axis=-1) - average**2).mean(axis=0) * self.seen
        pulls = np.append(0, gradient + curvature * self.state[1:])
        curvatures = np.append(0, curvature)
        pulls[:-1] -= self.precision * self.covariances[0, 0, 1]
        curvatures[:-1] += self.precision * self.covariances[0, 0, 0]
        prior = gaussian.path_prior(self.trials, self.initial, *self.means[0], 1 / self.precision)
        mean, self.covariance = gaussian.smoothed(prior, pulls, curvatures)
        self.state = self.state + _bounded(mean - self.state)

    def step_moments(self):
        """With z = (x_{k-1}, 1): Σ E[z z'], Σ E[z x_k], and the expected squared residuals."""
        second, m = self.covariance + np.outer(self.state, self.state), self.state
        zz = np.array([[np.trace(second[:-1, :-1]), m[:-1].sum()], [m[:-1].sum(), self.trials]])
        zx, a = np.array([np.trace(second, 1), m[1:].sum()]), self.means[0]
        fitted = np.sum((self.covariances[0] + np.outer(a, a)) * zz)
        return zz, zx, np.trace(second[1:, 1:]) - 2 * a @ zx + fitted

    def update_transition(self):
        """Eq. 16 and 17."""
        zz, zx, _ = self.step_moments()
        self._condition_pair(0, self.precision * zx, self.precision * zz)
        if self.learned:
            self.shape = self.model.precision.shape + self.trials / 2
            self.precision = self.shape / (self.model.precision.rate + self.step_moments()[2] / 2)

    def update_pairs(self):
        """Eq. 18 and 19, one pair at a time."""
        for choice in np.flatnonzero(self.priors[1][1:].any(axis=(1, 2))):
            x, _, p = self.draw()
            z, p = np.stack([x, np.ones_like(x)]).reshape(2, -1), p[..., choice]
            gradient = z @ ((self.made[:, choice] - p) * self.seen).ravel() / len(x)
            information = z * (p * (1 - p) * self.seen).ravel() @ z.T / len(x)
            old = self.means[1 + choice].copy()
            self._condition_pair(1 + choice, gradient + information @ old, information)
            self.means[1 + choice] = old + _bounded(self.means[1 + choice] - old)

    def _condition_pair(self, row, pull, information):
        prior = self.priors[0][row], self.priors[1][row]
        self.means[row], self.covariances[row] = condition(*prior, pull, information)

    def bound(self):
        """E[log joint] - E[log q]."""
        p, log_precision = self.draw()[2], np.log(self.precision)
        bound = special.xlogy(self.made, p).sum() / len(p)
        if self.learned:
            q, prior = (
                stats.gamma(self.shape, scale=self.precision / self.shape),
                self.model.precision,
            )
            log_precision += special.digamma(self.shape) - np.log(self.shape)
            bound += q.entropy() + prior.shape * np.log(prior.rate) - special.gammaln(prior.shape)
            bound += (prior.shape - 1) * log_precision - prior.rate * self.precision
        bound += self.trials / 2 * (log_precision - np.log(2 * np.pi))
        bound -= self.precision * self.step_moments()[2] / 2
        start = np.array(self.initial[:1]), np.array([[self.initial[1] ** 2]])
        bound += _expected_log_density(self.state[:1], self.covariance[:1, :1], *start)
        bound += _entropy(self.covariance)
        for q_mean, q_covariance, *prior in zip(
            self.means, self.covariances, *self.priors, strict=True
        ):
            bound += _expected_log_density(q_mean, q_covariance, *prior) + _entropy(q_covariance)
        return bound


def _bounded(step):
    """Full steps can swing between two points for ever."""
    return step / max(1.4, np.abs(step).max())


def _free(covariance):
    return np.flatnonzero(np.diag(covariance) > 1e-14)


def _entropy(covariance):
    free = _free(covariance)
    return np.linalg.slogdet(2 * np.pi * np.e * covariance[np.ix_(free, free)])[1] / 2


def _expected_log_density(mean, covariance, prior_mean, prior_covariance):
    free, miss = _free(prior_covariance), mean - prior_mean
    block = np.ix_(free, free)
    second = (covariance + np.outer(miss, miss))[block]
    surprise = np.sum(np.linalg.inv(prior_covariance[block]) * second) - len(free)
    return -_entropy(prior_covariance) - surprise / 2
