"""Expectation propagation: a Gaussian site for each subject's likelihood, fitted where it matters.

A round finds each subject's cavity (its prior given all the others), and moves its site so that
cavity × site has the moments of cavity × likelihood. The population under the sites is then
corrected by the real likelihoods, or sampled by chains if that correction is large or has a tail
that it cannot follow.
"""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from fastvb.cohorts import population
from fastvb.cohorts.chains import sampled
from fastvb.cohorts.coordinates import Coordinates
from fastvb.cohorts.correction import Bank, Population, change_of, corrected
from fastvb.cohorts.gaussians import (
    Floats,
    Gaussians,
    even_points,
    log_density,
    moments,
    weights_of,
)
from fastvb.cohorts.population import Posterior
from fastvb.cohorts.sharing import Batch
from fastvb.settings import Settings

_POINTS, _SPREAD = 128, 1.3  # where a likelihood is evaluated, and how far out in posterior sds
_FEWEST = 16  # effective points; with fewer, the step is tempered
_DAMPING = 0.8
_FLATTEST = 1e-3  # a site's least curvature, which keeps it proper under any population sd
_SETTLED, _MOST_ROUNDS = 0.15, 25  # a round's change in the population, in posterior sds
_ROUND_DRAWS, _CAVITY_DRAWS, _FINAL_DRAWS = 64, 128, 1024
_BANK_POINTS, _BANK_SPREAD = 256, 1.5
_WIDE_SPREAD = 2.0
# Subjects, over whom banks' noise adds up: until it matters, and until it spoils wide banks.
_FEWEST_NOISY, _MOST_WIDENED = 40, 150
_SLIGHT = 0.5  # a correction's size, below which the sites tell a subject's influence best


class Learned(NamedTuple):
    """One population, in standard units."""

    posterior: Population
    cavities: Gaussians
    guess: Gaussians  # each subject's posterior, roughly
    sites: Gaussians
    sampler: Literal["importance", "chains"]

    def without_each(self) -> Floats:
        """(subjects, D): the population's posterior mean when that subject is left out."""
        found = self.posterior
        if change_of(found.weight, found.residuals) < _SLIGHT:
            return self.cavities.mean
        return _left_out(self.sites, found).mean


class _Natural(NamedTuple):
    """exp(shift' u - u' precision u / 2)"""

    shift: Floats
    precision: Floats

    @classmethod
    def of(cls, gaussians: Gaussians) -> "_Natural":
        return cls(*_inverted(*gaussians))

    def gaussians(self) -> Gaussians:
        return Gaussians(*_inverted(*self))

    def times(self, other: "_Natural") -> Gaussians:
        return _Natural(self.shift + other.shift, self.precision + other.precision).gaussians()


def learn(batch: Batch, space: Coordinates, settings: Settings, threads: int | None) -> Learned:
    """The population of the groups in `batch`, whose priors are the model's."""
    points = space.standard(batch.draw(Settings(effort=0.25), threads).thetas)
    count, size, draws = points.shape
    prior = _Natural(np.zeros((count, size)), np.eye(size)[None])
    site = _divided(moments(np.nan_to_num(points), np.full((count, draws), 1 / draws)), prior)

    more = 1 << min(max(0, round(math.log2(settings.effort))), 3)
    random = np.random.default_rng(settings.seed)

    def log_likelihood(points: Floats) -> Floats:
        return batch.groups.log_likelihoods(space.thetas(points), threads)

    def bank(proposal: Gaussians, design: tuple[Floats, Floats]) -> Bank:
        # Each subject turns the design its own way, or the same small error would add up.
        turn = np.linalg.qr(random.normal(size=(count, size, size)))[0]
        points = (
            proposal.mean[..., None] + np.linalg.cholesky(proposal.covariance) @ turn @ design[0]
        )
        logs = log_likelihood(points)
        log_site = log_density(site.gaussians(), points)
        return Bank(points, log_site - log_density(proposal, points) + design[1], logs - log_site)

    search, last = None, np.full(2 * size, np.inf)
    for _ in range(_MOST_ROUNDS):
        found = population.posterior(sites := site.gaussians(), _ROUND_DRAWS, search)
        cavity, search = (
            _Natural.of(population.cavities(sites, found)),
            found.proposal,
        )
        centre, spread = _summary(found)
        if settled := bool((np.abs(centre - last) < _SETTLED * spread).all()):
            break
        design = _design(size, _POINTS * more, _SPREAD)
        tried = bank(cavity.times(site), design)
        tilted = moments(tried.points, weights_of(tried.log_residual + design[1], _FEWEST))
        moved, last = _divided(tilted, cavity), centre
        site = _Natural(*(a + _DAMPING * (b - a) for a, b in zip(site, moved, strict=True)))
    found = population.posterior(sites := site.gaussians(), _CAVITY_DRAWS * more, search)
    cavities = population.cavities(sites, found)
    guess = _Natural.of(cavities).times(site)

    def reweighted(larger: int, wide: bool) -> Population:
        design = _design(size, _BANK_POINTS * more * larger, _WIDE_SPREAD if wide else _BANK_SPREAD)
        return corrected(sites, found.proposal, bank(guess, design), _FINAL_DRAWS * more, wide)

    whole = reweighted(1, wide=False)
    # Larger banks cost less than chains. They are less noisy, or else reach along the ridge.
    hopeful = settled or count <= _MOST_WIDENED
    if hopeful and not whole.sound and count > _FEWEST_NOISY:
        whole = reweighted(4, wide=False)
    # Wide ones in doubt may have raised a false mode, where a chain would be trapped.
    if not whole.sound and count <= _MOST_WIDENED and (wider := reweighted(4, wide=True)).sound:
        whole = wider
    if whole.sound:
        return Learned(whole, cavities, guess, sites, "importance")
    whole = sampled(whole, *site, log_likelihood, random, more)
    cavities = _left_out(sites, whole)
    return Learned(whole, cavities, _Natural.of(cavities).times(site), sites, "chains")


def _left_out(sites: Gaussians, found: Population) -> Gaussians:
    return population.left_out(sites, found.mean, found.sd, found.weight, found.residuals)


def _inverted(vector: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    inverse: Floats = np.linalg.inv(matrix).astype(float)
    return (inverse @ vector[..., None])[..., 0], inverse


def _divided(tilted: Gaussians, cavity: _Natural) -> _Natural:
    """Proper sites that give the tilted means, and curvatures with the right sum.

    Where subjects say little, chance makes half of their curvatures negative. Merely dropping those
    would invent information, so the others are scaled down to make up for them.
    """
    covariance = tilted.covariance + 1e-12 * np.eye(tilted.mean.shape[1])
    wanted = np.linalg.inv(covariance) - cavity.precision
    proper = _power(wanted, 1.0)
    root, inverse_root = (_power(proper.mean(axis=0), each) for each in (0.5, -0.5))
    scaling = root @ _power(inverse_root @ wanted.mean(axis=0) @ inverse_root, 0.5) @ inverse_root
    precision = scaling @ proper @ scaling.T + _FLATTEST * np.eye(len(root))
    shift = ((precision + cavity.precision) @ tilted.mean[..., None])[..., 0] - cavity.shift
    return _Natural(shift, precision)


def _power(matrix: Floats, exponent: float) -> Floats:
    """Of symmetric matrices, once their eigenvalues are made positive."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values.clip(_FLATTEST)[..., None, :] ** exponent) @ vectors.mT


@lru_cache(maxsize=4)
def _design(size: int, count: int, spread: float) -> tuple[Floats, Floats]:
    """Points (D, M) and log weights with exactly the standard normal's mean and covariance.

    A Gaussian likelihood then gets its site without Monte Carlo error, which would otherwise add
    up over many weakly informative subjects.
    """
    half = spread * ndtri(even_points(count // 2, size)).T
    # Neighbours share a vector, and so the filter's choice of quadrature: its error then cancels.
    steps = np.stack([half, -half], axis=-1).reshape(size, count)
    weights = weights_of((steps**2).sum(axis=0) * (spread**-2 - 1) / 2)
    factor = np.linalg.cholesky((steps * weights) @ steps.T)
    return np.linalg.solve(factor, steps), np.log(weights * count)


def _summary(found: Posterior) -> tuple[Floats, Floats]:
    """The posterior means and sds of the population's means and sds."""
    mean, covariance = population.mean_given(found.form)
    values = np.hstack([mean, found.sd])
    within = np.hstack([covariance.diagonal(0, 1, 2), 0 * found.sd])
    centre = found.weight @ values
    return centre, np.sqrt(found.weight @ ((values - centre) ** 2 + within))
