"""The [cohort] table of a study file: each replicate is then a whole experiment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastvb.cohorts.models import check_covered, check_poolable
from fastvb.errors import ModelError, finite_number, suggest, whole_number
from fastvb.fields import POOLED
from fastvb.model.specification import Model

COHORT_KEYS = ("subjects", "sequences", "conditions", "effect", "fits")
FITS = ("separate", "shared", "pooled")
_CONDITIONS = ("none", "between", "within")
_MOST_TRIALS = 10_000_000  # in one replicate


@dataclass(frozen=True)
class CohortDesign:
    """`subjects` and `sequences` count those in each condition, and a subject's there."""

    subjects: int
    sequences: int
    conditions: str
    effect: tuple[float, ...]  # added to each of POOLED in the second condition
    fits: tuple[str, ...]
    drawn: bool  # whether each replicate draws its population, or takes [truth] for it

    @property
    def shape(self) -> tuple[int, int, int]:
        """Conditions, subjects and sequences."""
        return 1 + (self.conditions != "none"), self.subjects, self.sequences


def cohort_design(
    keys: Mapping[str, Any], point: Mapping[str, Any], models: tuple[Model, Model], trials: int
) -> CohortDesign:
    """From a study's keys, at one point of its grid."""
    table = {"fits": FITS, "conditions": "none", **keys["cohort"]}
    effect = table.get("effect", {})
    if not isinstance(effect, Mapping):
        raise ModelError(f"effect is {effect!r}; give a table, such as {{ drift = 0.1 }}.")
    for key, value in point.items():
        if key.startswith("cohort.effect."):
            effect = {**effect, key.removeprefix("cohort.effect."): value}
        elif key.startswith("cohort."):
            table[key.removeprefix("cohort.")] = value
    fits = table["fits"] if isinstance(table["fits"], list | tuple) else [table["fits"]]
    for key, names, known in (
        ("effect", effect, POOLED),
        ("conditions", [table["conditions"]], _CONDITIONS),
        ("fits", fits or [""], FITS),
    ):
        for name in (name for name in names if name not in known):
            raise ModelError(f"{key} cannot take {name!r}. {suggest(str(name), known)}")
    if effect and table["conditions"] == "none":
        raise ModelError('An effect needs conditions = "between" or "within".')
    for model in models:
        check_covered(model)
        check_poolable(model, True)
    subjects = whole_number("subjects", table.get("subjects", 20), 2, _MOST_TRIALS // trials)
    most = _MOST_TRIALS // trials // subjects
    return CohortDesign(
        subjects,
        whole_number("sequences", table.get("sequences", 1), 1, most),
        table["conditions"],
        tuple(finite_number(f"effect.{name}", effect.get(name, 0.0)) for name in POOLED),
        tuple(name for name in FITS if name in fits),
        "truth" not in keys and not any(key.startswith("truth.") for key in point),
    )
