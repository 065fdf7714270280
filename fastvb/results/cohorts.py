"""What a shared or pooled fit holds besides its sequences: groups, populations, a learned prior."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.errors import DataError
from fastvb.model.specification import Model
from fastvb.results.selection import Fitted
from fastvb.results.tables import unused_name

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
    for each in sorted(_populations(fits), key=lambda each: [*each["labels"].values()]):
        for name, values in each["parameters"].items():
            row = {"parameter": name, "subjects": each["subjects"], **values}
            rows.append({unused_name(key, row): v for key, v in each["labels"].items()} | row)
    return pd.DataFrame(rows)


def learned_prior(fits: Fitted, labels: Mapping[str, Any]) -> Model:
    from fastvb.cohorts.new_subjects import new_subject_model  # SciPy is slow to import

    trials = int(np.median(np.diff(fits._source.offsets)))
    return new_subject_model(fits.model, _chosen(fits, labels), trials)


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
