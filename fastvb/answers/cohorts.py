"""What a shared or pooled fit holds besides its sequences: groups, populations, a learned prior."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fastvb.answers.selection import Fitted
from fastvb.answers.tables import unused_name
from fastvb.cohorts.models import slope_gap
from fastvb.errors import DataError
from fastvb.model import Model
from fastvb.priors import Gamma, Normal, mean_and_sd

if TYPE_CHECKING:
    import pandas as pd

    from fastvb.cohorts.sharing import Cohort


def reopened(fits: Fitted) -> "Cohort":
    """The cohort as it was fitted. Learning the populations again gives the same priors."""
    from fastvb.cohorts.pooling import pool  # numba is slow to import
    from fastvb.cohorts.sharing import Cohort

    cohort = Cohort.of(fits._source.labelled(), fits.model, fits.settings)
    return pool(cohort, fits.settings, None).cohort if fits.settings.pool else cohort


def population_table(fits: Fitted) -> "pd.DataFrame":
    import pandas as pd

    rows = []
    for each in _populations(fits):
        for name, values in each["parameters"].items():
            row = {"parameter": name, "subjects": each["subjects"], **values}
            rows.append({unused_name(key, row): v for key, v in each["labels"].items()} | row)
    return pd.DataFrame(rows)


def learned_prior(fits: Fitted, labels: Mapping[str, Any]) -> Model:
    """A model treats the intercepts alike, so the correct one's mean moves into the state.

    x + s starts at initial + s and has the drift + s (1 - retention), which is correlated with the
    retention. No choice's probability changes.
    """
    from fastvb.cohorts.coordinates import matched_gamma  # SciPy is slow to import

    model = fits.model
    moments: dict[str, Any] = {
        name: mean_and_sd(getattr(model, name))
        for name in ("retention", "drift", "intercept", "initial")
    }
    level = moments["intercept"][0]
    for name, values in _chosen(fits, labels)["parameters"].items():
        moments[name] = values["mean"], values["new_subject_sd"]
    if "log_precision" in moments:
        log_mean, shape = map(float, matched_gamma(*moments["log_precision"]))
        model = replace(model, precision=Gamma(shape, shape / math.exp(log_mean)))
    (retention, retention_sd), (drift, drift_sd) = moments["retention"], moments["drift"]
    shift = (moments["intercept"][0] - level) / (slope_gap(model) or 1)
    spread = math.hypot(drift_sd, shift * retention_sd)
    correlation = -shift * retention_sd / spread if spread else 0.0
    return replace(
        model,
        initial=Normal(moments["initial"][0] + shift, moments["initial"][1]),
        retention=Normal(retention, retention_sd),
        drift=Normal(drift + shift * (1 - retention), spread),
        transition_correlation=min(max(correlation, -0.9999), 0.9999),
        intercept=Normal(level, moments["intercept"][1] / math.sqrt(2)),
    )


def _populations(fits: Fitted) -> Any:
    if not fits._populations:
        raise DataError("These fits have no population; fit with --pool and the subjects' label.")
    return fits._populations


def _chosen(fits: Fitted, labels: Mapping[str, Any]) -> Any:
    wanted = {name: str(value) for name, value in labels.items()}
    spelt = [{k: str(v) for k, v in each["labels"].items()} for each in _populations(fits)]
    found = [number for number, own in enumerate(spelt) if wanted.items() <= own.items()]
    if len(found) != 1:
        known = (",".join(map("=".join, own.items())) or "no labels" for own in spelt[:12])
        raise DataError(
            f"{len(found)} populations match. Choose one with --where: {'; '.join(known)}."
        )
    return fits._populations[found[0]]
