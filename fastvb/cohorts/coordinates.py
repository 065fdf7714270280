"""The pooled parameters in standard units, and back to parameter sets and priors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, zeta

from fastvb.cohorts.gaussians import Floats, Gaussians
from fastvb.cohorts.recoding import RIGHT
from fastvb.fields import POOLED
from fastvb.inference.packing import entries_of, thetas_with
from fastvb.model.parameters import Entry, parameters_of
from fastvb.model.priors import Gamma, mean_and_sd
from fastvb.model.specification import Model

# The two-choice model's entry for each of POOLED.
ENTRIES = dict(
    zip(
        POOLED,
        [Entry("precision"), Entry("retention"), Entry("drift"), Entry("intercept", (RIGHT,))],
        strict=True,
    )
)
_LOG_PRECISION_LIMIT = 30.0


def pooled_moments(model: Model) -> dict[str, tuple[float, float]]:
    """The mean and sd of each of POOLED, under a two-choice model's prior."""
    table = parameters_of(model)
    moments = {name: mean_and_sd(table[e.name].priors[e.place]) for name, e in ENTRIES.items()}
    prior = model.precision
    if isinstance(prior, Gamma):
        log_moments = digamma(prior.shape) - np.log(prior.rate), np.sqrt(zeta(2, prior.shape))
    else:
        log_moments = np.log(prior), 0.0
    return moments | {"log_precision": log_moments}


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The learned ones among POOLED. Under the model's prior each is `centre` ± `scale`."""

    model: Model  # with two choices
    names: tuple[str, ...]
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, model: Model) -> "Coordinates":
        learned = {name: each for name, each in pooled_moments(model).items() if each[1]}
        centre, scale = np.reshape(list(learned.values()), (-1, 2)).T
        return cls(model, tuple(learned), centre, scale)

    @property
    def entries(self) -> list[Entry]:
        return [ENTRIES[name] for name in self.names]

    def standard(self, thetas: NDArray[np.float32]) -> Floats:
        """From a sample's parameter sets to points (groups, D, draws)."""
        values = entries_of(thetas, self.model, self.entries)
        if "log_precision" in self.names:
            values[:, 0] = np.log(values[:, 0])
        return (values - self.centre[:, None]) / self.scale[:, None]

    def thetas(self, points: Floats) -> NDArray[np.float32]:
        """The inverse of `standard`."""
        values = self.centre[:, None] + self.scale[:, None] * points
        if "log_precision" in self.names:
            values[:, 0] = np.exp(values[:, 0].clip(-_LOG_PRECISION_LIMIT, _LOG_PRECISION_LIMIT))
        return thetas_with(values, self.model, self.entries, RIGHT)

    def moments(self, priors: Gaussians) -> dict[str, Floats]:
        """Each pooled parameter's mean and sd under these priors: (2, priors, *shape)."""
        means = self.centre + self.scale * priors.mean
        sds = self.scale * np.sqrt(priors.covariance.diagonal(0, 1, 2))
        found = {}
        for entry, mean, sd in zip(self.entries, means.T, sds.T, strict=True):
            if entry.name == "precision":
                log_mean, shape = matched_gamma(mean, sd)
                mean, sd = np.exp(log_mean), np.exp(log_mean) / np.sqrt(shape)
            found[entry.name] = parameters_of(self.model)[entry.name].moments(None, len(mean))
            entry.of(found[entry.name])[:] = mean, sd
        return found


def matched_gamma(mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """The log mean and the shape of the gamma whose log has these moments, by Newton's method."""
    shape = 0.5 + 1 / sd**2
    for _ in range(8):
        trigamma = zeta(2, shape)
        shape -= trigamma * (1 - trigamma / sd**2) / (2 * zeta(3, shape))
    return mean + np.log(shape) - digamma(shape), shape
