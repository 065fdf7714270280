"""The pooled parameters in standard units, and back to the kernels' vectors and priors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, zeta

from fastvb.cohorts.gaussians import Floats, Gaussians
from fastvb.cohorts.recoding import RIGHT
from fastvb.fields import POOLED
from fastvb.kernels import layout
from fastvb.kernels.layout import PRECISION, PRIOR_MEAN, PRIOR_SD, PRIOR_SHAPE

ROWS = [PRECISION, layout.RETENTION, layout.DRIFT, layout.SLOPES + 2 * RIGHT + 1]  # as in POOLED
_LOG_PRECISION_LIMIT = 30.0


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The learned ones among POOLED. Under the model's prior each is `centre` ± `scale`."""

    table: Floats  # the two-choice model's prior
    names: tuple[str, ...]
    rows: list[int]
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, priors: layout.Priors) -> "Coordinates":
        table = priors.table[0].copy()
        table[layout.SLOPES + 2 * RIGHT, :2] = priors.correct_slope
        learned = {n: row for n, row in zip(POOLED, ROWS, strict=True) if table[row, PRIOR_SD]}
        rows = list(learned.values())
        centre, scale = table[rows, PRIOR_MEAN], table[rows, PRIOR_SD]
        if PRECISION in rows:
            shape = table[PRECISION, PRIOR_SHAPE]
            centre[0] += digamma(shape) - np.log(shape)
            scale[0] = np.sqrt(zeta(2, shape))
        return cls(table, tuple(learned), rows, centre, scale)

    def standard(self, vectors: Floats) -> Floats:
        """From parameter vectors (groups, parameters, points) to (groups, D, points)."""
        values = vectors[:, self.rows]
        if PRECISION in self.rows:
            values[:, 0] = np.log(values[:, 0])
        return (values - self.centre[:, None]) / self.scale[:, None]

    def vectors(self, points: Floats) -> Floats:
        """The inverse of `standard`."""
        vectors = np.empty((len(points), len(self.table), points.shape[2]))
        vectors[:] = self.table[:, [PRIOR_MEAN]]
        vectors[:, self.rows] = self.centre[:, None] + self.scale[:, None] * points
        limit = _LOG_PRECISION_LIMIT
        vectors[:, PRECISION] = np.exp(vectors[:, PRECISION].clip(-limit, limit))
        return vectors

    def tables(self, priors: Gaussians) -> Floats:
        """Prior tables with the same marginal moments."""
        mean = self.centre + self.scale * priors.mean
        sd = self.scale * np.sqrt(priors.covariance.diagonal(0, 1, 2))
        tables = np.repeat(self.table[None], len(mean), axis=0)
        tables[:, self.rows, PRIOR_MEAN], tables[:, self.rows, PRIOR_SD] = mean, sd
        if PRECISION in self.rows:
            gamma = matched_gamma(mean[:, 0], sd[:, 0])
            tables[:, PRECISION, PRIOR_MEAN], tables[:, PRECISION, PRIOR_SHAPE] = gamma
        return tables


def matched_gamma(mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """The log mean and the shape of the gamma whose log has these moments, by Newton's method."""
    shape = 0.5 + 1 / sd**2
    for _ in range(8):
        trigamma = zeta(2, shape)
        shape -= trigamma * (1 - trigamma / sd**2) / (2 * zeta(3, shape))
    return mean + np.log(shape) - digamma(shape), shape
