"""From a study's keys to its cells, each checked for whether it can be run."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastvb.cohorts.models import check_covered, check_poolable, with_cohort_defaults
from fastvb.data import MAX_TRIALS
from fastvb.errors import DataError, ModelError, finite_number, share, suggest, whole_number, within
from fastvb.fields import POOLED
from fastvb.inference.limits import check_memory, check_method
from fastvb.io.model_file import as_model
from fastvb.model.columns import check_correct, needed_columns
from fastvb.model.specification import Model, choices_of, observed_signals
from fastvb.settings import Settings
from fastvb.studies.design import Cell, CohortDesign, Models, spelt_out
from fastvb.studies.grid import label, overlaid

Keys = Mapping[str, Any]

FITS = ("separate", "shared", "pooled")
_CONDITIONS = ("none", "between", "within")
_MOST_TRIALS = 10_000_000  # in one cohort


def cell_at(
    number: int, point: Keys, keys: Keys, candidates: Mapping[str, Keys], choices: int
) -> Cell:
    """At one point of the grid. Its models have `choices` choices unless they say otherwise."""
    labels = {key: label(value) for key, value in point.items()}
    with within(f"where {', '.join(spelt_out(labels))}") if labels else nullcontext():
        models, rivals = _models(point, keys, candidates, choices)
        design = {**keys, **point}
        trials = design.get("trials")
        if isinstance(trials, list) and "trials" not in point:
            raise ModelError("trials is a list; to compare several lengths, put it under [grid].")
        missed = share("missed", design.get("missed", 0))
        if "data" not in keys:
            trials = whole_number("trials", trials, 1, MAX_TRIALS)
        correct = design.get("correct")
        if correct is not None:
            correct = whole_number("correct", correct, 0, choices_of(models.fitted) - 1)
        with within("[cohort]"):
            cohort = _cohort_design(keys, point, models, trials or 1) if "cohort" in keys else None
    return Cell(number, labels, models, rivals, trials, missed, correct, cohort)


def _models(
    point: Keys, keys: Keys, candidates: Mapping[str, Keys], choices: int
) -> tuple[Models, dict[str, Models]]:
    """The study's own, and each candidate's. [truth] lies over [model], a candidate over both."""
    with within("[model]"):
        fitted_keys = keys.get("model", {})
        if "cohort" in keys:
            fitted_keys = with_cohort_defaults(fitted_keys, True)
        fitted_keys = overlaid(fitted_keys, "model", point, choices)
        fitted = as_model(fitted_keys, choices)
    choices = choices_of(fitted)

    def alike(model_keys: Keys) -> Model:
        model = as_model(model_keys, choices)
        if model.choices != choices:
            raise ModelError(f"It has {model.choices} choices, and [model] {choices}; match them.")
        return model

    with within("[truth]"):
        true_keys = overlaid({**fitted_keys, **keys.get("truth", {})}, "truth", point, choices)
        truth = alike(true_keys)
    rivals: dict[str, Models] = {}
    for name, own in candidates.items():
        with within(f"[candidates.{name}]"):
            rival = Models(alike({**true_keys, **own}), alike({**fitted_keys, **own}))
            for earlier, other in rivals.items():
                if other.fitted == rival.fitted:
                    raise ModelError(f"It is the same model as {earlier}; change or remove one.")
        rivals[name] = rival
    return Models(truth, fitted), rivals


def _cohort_design(keys: Keys, point: Keys, models: Models, trials: int) -> CohortDesign:
    """From a study's keys, at one point of its grid."""
    table = {"fits": FITS, "conditions": "none", **keys["cohort"]}
    varied = {k.removeprefix("cohort."): v for k, v in point.items() if k.startswith("cohort.")}
    table |= {key: value for key, value in varied.items() if "." not in key}
    effect = table.get("effect", {})
    if not isinstance(effect, Mapping):
        raise ModelError(f"effect is {effect!r}; give a table, such as {{ drift = 0.1 }}.")
    effect = {**effect, **{k.removeprefix("effect."): v for k, v in varied.items() if "." in k}}
    fits = table["fits"] if isinstance(table["fits"], list | tuple) else [table["fits"]]
    for key, names, known in (
        ("effect", effect, POOLED),
        ("conditions", [table["conditions"]], _CONDITIONS),
        ("fits", fits or [""], FITS),
    ):
        for name in names:
            if name not in known:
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


def check_keys_matter(cells: Sequence[Cell]) -> None:
    """Refuse a key of the grid whose values all give the same study, as when another hides it."""
    settings = [_settings_of(cell) for cell in cells]
    for key in cells[0].labels:
        if "correct_slope" in key and all(c.correct is None and not c.cohort for c in cells):
            raise ModelError(f"[grid] {key} needs the correct choice; give `correct`, such as 0.")
        others = [repr({**cell.labels, key: None}) for cell in cells]
        without_key = len(set(others))
        with_key = len(set(zip(others, settings, strict=True)))
        if with_key == without_key < len(cells):
            raise ModelError(
                f"[grid] {key} changes nothing: its values mean the same, or other keys replace "
                "them. Remove it, or those."
            )


def _settings_of(cell: Cell) -> str:
    return repr(replace(cell, number=0, labels={}))


def check_cell(cell: Cell, methods: Collection[Settings], lengths: NDArray[np.int64]) -> None:
    """Refuse models that cannot be fitted to the data that the cell's other models generate."""
    rivals = cell.candidates.values()
    pairs = [cell.models, *((one.truth, other.fitted) for one in rivals for other in rivals)]
    for truth, fitted in pairs:
        for settings in methods:
            check_method(fitted, settings)
        _check_columns(truth, fitted)
        try:
            for settings in methods:
                check_memory(fitted, settings, lengths)
            for model in truth, fitted:
                check_correct(model, cell.correct is not None)
        except DataError as error:  # a study's data are made by its keys
            raise ModelError(f"{error} In a study, set `trials` and `correct`.") from None
    if len({observed_signals(each.fitted) for each in rivals}) > 1:
        raise ModelError(
            "The candidates observe different signals, so their evidences are not comparable. "
            "Give them the same ones; slope = 0 makes a signal say nothing about the state."
        )


def _check_columns(truth: Model, fitted: Model) -> None:
    lacking = [name for name in needed_columns(fitted) if name not in needed_columns(truth)]
    if lacking:
        raise ModelError(
            f"A fitted model reads the column {lacking[0]!r}, which a generating model does not "
            "make. Give that one the same term, with its weight, slope or log_ratio fixed at 0."
        )
