"""The populations of a pooled fit: as a table, and as the model of a new subject."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastvb.errors import DataError
from fastvb.model.specification import Model
from fastvb.results.contents import MOST_LISTED, FitContents, equal_to
from fastvb.results.tables import unused_name

if TYPE_CHECKING:
    import pandas as pd


def population_table(contents: FitContents) -> "pd.DataFrame":
    import pandas as pd

    rows = []
    for population in sorted(_records(contents), key=lambda each: list(each["labels"].values())):
        for name, values in population["parameters"].items():
            row = {"parameter": name, "subjects": population["subjects"], **values}
            labels = {unused_name(key, row): value for key, value in population["labels"].items()}
            rows.append(labels | row)
    return pd.DataFrame(rows)


def learned_prior(contents: FitContents, labels: Mapping[str, Any]) -> Model:
    from fastvb.cohorts.new_subjects import new_subject_model  # SciPy is slow to import

    trials = int(np.median(contents.lengths()))
    return new_subject_model(contents.model, _matching(_records(contents), labels), trials)


def _records(contents: FitContents) -> Sequence[Mapping[str, Any]]:
    if not contents.populations:
        raise DataError("These fits have no population; fit with --pool and the subjects' label.")
    return contents.populations


def _matching(records: Sequence[Mapping[str, Any]], labels: Mapping[str, Any]) -> Mapping[str, Any]:
    """The one population that has these labels."""
    found = [each for each in records if _has_labels(each["labels"], labels)]
    if len(found) != 1:
        known = list(map(population_name, records))
        raise DataError(
            f"{len(found)} populations match. Choose one with --where: "
            f"{'; '.join(known[:MOST_LISTED])}."
        )
    return found[0]


def _has_labels(own: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    return all(
        name in own and equal_to(value, np.array([own[name]]))[0] for name, value in wanted.items()
    )


def population_name(record: Mapping[str, Any]) -> str:
    """Its labels, as --where takes them."""
    return ",".join(f"{name}={value}" for name, value in record["labels"].items()) or "all"
