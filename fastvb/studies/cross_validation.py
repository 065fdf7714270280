"""Held-out scores of several fits of the same data, for `compare`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fastvb.cohorts.groups import Groups, grouped
from fastvb.errors import DataError, whole_number
from fastvb.notes import working
from fastvb.results.fits import Fits
from fastvb.settings import label_names

if TYPE_CHECKING:
    import pandas as pd

FOLDS = 5
MOST_FOLDS = 1000


def cross_validated(
    fits: Mapping[str, Fits], hold_out: str, folds: int | None, threads: int | None
) -> "pd.DataFrame":
    """A row a fit: its summed held-out log probability, and how far that is behind the best."""
    import pandas as pd

    first = next(iter(fits.values()))
    first.settings.need_structured("Cross-validation")
    units = grouped(first.contents.source.labelled(), label_names("hold_out", hold_out))
    if len(units) < 2:
        raise DataError(f"{hold_out} has one value, so nothing is left to predict it from.")
    folds = FOLDS if folds is None else whole_number("folds", folds, 2, MOST_FOLDS)
    folds = min(folds, len(units))
    columns = {}
    with working("Cross-validating", len(fits), "fits") as bar:
        for name, each in fits.items():
            columns[name] = _scores(each, units, folds, threads)
            bar.update()
    scores = pd.DataFrame(columns)
    scores = scores.replace(-np.inf, np.nan).dropna()
    behind = scores.sub(scores[scores.sum().idxmax()], axis=0)
    return pd.DataFrame(
        {
            "held_out": scores.sum(),
            "held_out_difference": behind.sum(),
            "held_out_se": behind.std() * np.sqrt(len(scores)),
            "units": len(scores),
        }
    )


def _scores(fits: Fits, units: Groups, folds: int, threads: int | None) -> NDArray[np.float64]:
    if not fits.settings.group_labels:  # other sequences teach it nothing
        return units.total(fits.log_evidence)
    from fastvb.cohorts.held_out import held_out_scores  # numba is slow to import
    from fastvb.cohorts.sharing import Cohort

    cohort = Cohort.of(fits.contents.source.labelled(), fits.model, fits.settings)
    return held_out_scores(cohort, fits.settings, units, folds, threads)
