"""Reads a study file, and finds every mistake in it before any work starts."""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from fastvb.batch.simulation import DEFAULT_CHOICES
from fastvb.cohorts.models import with_cohort_defaults
from fastvb.data import MAX_TRIALS, Dataset
from fastvb.errors import ModelError, share, suggest, whole_number, within
from fastvb.io.inputs import open_input
from fastvb.io.model_file import as_model
from fastvb.io.tables import TableOptions
from fastvb.io.toml_file import read_toml
from fastvb.model.specification import Model, Normal
from fastvb.settings import METHOD_OF, Settings
from fastvb.studies.cohort_design import COHORT_KEYS, cohort_design
from fastvb.studies.design import Cell, Models, Study
from fastvb.studies.feasibility import check_cell
from fastvb.studies.grid import MODEL_KEYS, grid_points, label, overlaid

StudyLike = Mapping[str, Any] | str | os.PathLike[str]

REPLICATES, MAX_REPLICATES = 1000, 10_000_000
RANK_DRAWS, MAX_RANK_DRAWS = 32, 1024
MAX_CANDIDATES = 12
METHODS = ("structured", "meanfield")
# Each is laid over the study's model, so they differ only in how the state moves.
CANDIDATES: dict[str, dict[str, Any]] = {
    "no_learning": {"precision": 1e8, "retention": 1.0, "drift": 0.0},
    "random_walk": {"retention": 1.0, "drift": 0.0},
    "drift": {"retention": 1.0, "drift": Normal(0.0, 0.1)},
    "forgetting": {"retention": Normal(0.9, 0.04), "drift": Normal(0.0, 0.1)},
}
_VALUES = ("title", "seed", "replicates", "methods", "trials", "missed", "correct", "candidates")
_TABLES = {
    "model": MODEL_KEYS,
    "truth": MODEL_KEYS,
    "settings": tuple(
        each.name
        for each in fields(Settings)
        if each.name not in ("method", "seed", "share", "pool", "start")
    ),
    "cohort": COHORT_KEYS,
    "data": ("path", *(each.name for each in fields(TableOptions))),
}


def read_study(study: StudyLike, say: Callable[[str], None] = lambda _: None) -> Study:
    """A study file, or its keys, checked. `say` is told what a copied table held."""
    if isinstance(study, Mapping):
        return _study(study, None, say)
    if not isinstance(study, str | os.PathLike):
        raise ModelError(f"The study is {study!r}; give a study file's path, or its keys.")
    keys = read_toml(Path(study))
    with within(str(study)):
        return _study(keys, Path(study), say)


def _study(keys: Mapping[str, Any], path: Path | None, say: Callable[[str], None]) -> Study:
    for key in keys:
        if key not in (known := [*_VALUES, "grid", *_TABLES]):
            homes = [name for name, inside in _TABLES.items() if key in inside]
            remedy = f"Put it under [{homes[0]}]." if homes else suggest(str(key), known)
            raise ModelError(f"Unknown key {key!r}. {remedy}")
    keys = {**keys, **{n: _table(n, keys[n], known) for n, known in _TABLES.items() if n in keys}}
    title = keys.get("title", "Recovery study")
    if not isinstance(title, str):
        raise ModelError(f"title is {title!r}; it must be text, in quotes.")
    replicates = whole_number("replicates", keys.get("replicates", REPLICATES), 2, MAX_REPLICATES)
    methods, candidates = _methods(keys), _candidates(keys.get("candidates", ()))
    grid = _table("grid", keys.get("grid", {}))
    if misplaced := [key for key in grid if key in ("seed", "replicates", "methods", "title")]:
        raise ModelError(f"[grid] cannot vary {misplaced[0]}; put it above the first [table].")
    points, paths = grid_points(grid), [] if path is None else [path]

    given, template, choices = {*keys, *points[0]}, None, DEFAULT_CHOICES
    if "cohort" in keys:
        if clash := given & {"data", "candidates"}:
            raise ModelError(f"A study with [cohort] cannot have {min(clash)}; leave one out.")
        for settings in methods.values():
            settings.need_structured("[cohort]")
    elif any(key.startswith("cohort.") for key in given):
        raise ModelError("[grid] varies the cohort, but there is no [cohort] table; add one.")
    if "data" in keys:
        if clash := given & {"trials", "missed"}:
            raise ModelError(f"[data] sets the trials and the misses; leave out {min(clash)}.")
        template, files = _template(keys["data"], path.parent if path else Path(), say)
        paths, choices = paths + files, len(template.choice_labels)
    elif "trials" not in given:
        raise ModelError("Say how long a session is: trials = 100, trials in [grid], or [data].")
    cells = []
    for number, point in enumerate(points):
        labels = {key: label(value) for key, value in point.items()}
        place = ", ".join(f"{key} = {each}" for key, each in labels.items())
        with within(f"where {place}") if labels else nullcontext():
            cells.append(_cell(number, labels, keys, point, candidates, choices))
    for cell in cells:
        lengths = np.array([cell.trials]) if template is None else template.lengths
        check_cell(cell, methods.values(), lengths)
    return Study(title, replicates, methods, tuple(cells), template, keys, tuple(paths))


def _table(name: str, table: Any, known: Collection[str] | None = None) -> Mapping[str, Any]:
    if isinstance(table, Model):
        table = table.to_dict()
    if not isinstance(table, Mapping):
        raise ModelError(f"{name} is {table!r}; it must be a table, under the heading [{name}].")
    for key in table:
        if known is not None and key not in known:
            remedy = "Put it above the first [table]." * (key in _VALUES)
            raise ModelError(f"Unknown key {key!r} in [{name}]. {remedy or suggest(key, known)}")
    return table


def _names(key: str, names: Any, known: Collection[str]) -> list[str]:
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list | tuple):
        raise ModelError(f"{key} is {names!r}; give a list of names from: {', '.join(known)}.")
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise ModelError(f"{key} cannot include {name!r}. {suggest(str(name), known)}")
        if names.count(name) > 1:
            raise ModelError(f"{key} lists {name!r} twice; remove the repeat.")
    return list(names)


def _methods(keys: Mapping[str, Any]) -> dict[str, Settings]:
    names = _names("methods", keys.get("methods", METHODS[:1]), METHODS)
    if not names:
        raise ModelError(f"methods is empty; choose from: {', '.join(METHODS)}.")
    seed = Settings(seed=keys.get("seed", 0)).seed
    chosen = {"keep": "parameters", "draws": RANK_DRAWS, **keys.get("settings", {})}
    with within("[settings]"):
        whole_number("draws", chosen["draws"], 0, MAX_RANK_DRAWS)
        return {name: Settings(name, seed, **_meant_for(name, names, chosen)) for name in names}


def _meant_for(method: str, methods: list[str], chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, less those that belong to another of the study's methods."""
    others = set(methods) - {method}
    return {key: value for key, value in chosen.items() if METHOD_OF.get(key) not in others}


def _candidates(given: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(given, Mapping):
        given = {name: {} for name in _names("candidates", given, CANDIDATES)}
    if len(given) == 1 or len(given) > MAX_CANDIDATES:
        raise ModelError(f"There are {len(given)} candidates; give 2 to {MAX_CANDIDATES}.")
    return {
        str(name): {**CANDIDATES.get(name, {}), **_table(f"candidates.{name}", keys, MODEL_KEYS)}
        for name, keys in given.items()
    }


def _template(
    table: Mapping[str, Any], folder: Path, say: Callable[[str], None]
) -> tuple[Dataset, list[Path]]:
    options = dict(table)
    names = options.pop("path", None)
    names = names if isinstance(names, list | tuple) and names else [names]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise ModelError('[data] needs path = "FILE", or a list of files.')
    paths = [folder / name for name in names]
    with open_input(paths, options, None, say) as source:
        return source.piece(0, len(source)), paths


def _cell(
    number: int,
    labels: Mapping[str, Any],
    keys: Mapping[str, Any],
    point: Mapping[str, Any],
    candidates: Mapping[str, Mapping[str, Any]],
    choices: int,
) -> Cell:
    with within("[model]"):
        own_keys = keys.get("model", {})
        own_keys = with_cohort_defaults(own_keys, True) if "cohort" in keys else own_keys
        fitted_keys = overlaid(own_keys, "model", point, choices)
        fitted = as_model(fitted_keys, choices)
    choices = fitted.choices or choices

    def alike(model_keys: Mapping[str, Any]) -> Model:
        if (model := as_model(model_keys, choices)).choices != choices:
            raise ModelError(f"It has {model.choices} choices, and [model] {choices}; match them.")
        return model

    with within("[truth]"):
        true_keys = overlaid({**fitted_keys, **keys.get("truth", {})}, "truth", point, choices)
        truth = alike(true_keys)
    rivals = {}
    for name, own in candidates.items():
        with within(f"[candidates.{name}]"):
            rivals[name] = Models(alike({**true_keys, **own}), alike({**fitted_keys, **own}))
            twins = [n for n, each in rivals.items() if each.fitted == rivals[name].fitted]
            if len(twins) > 1:
                raise ModelError(f"It is the same model as {twins[0]}; change or remove one.")

    design = {**keys, **point}
    trials, correct = design.get("trials"), design.get("correct")
    if isinstance(trials, list) and "trials" not in point:
        raise ModelError("trials is a list; to compare several lengths, put it under [grid].")
    missed = share("missed", design.get("missed", 0))
    if "data" not in keys:
        trials = whole_number("trials", trials, 1, MAX_TRIALS)
    if correct is not None:
        correct = whole_number("correct", correct, 0, choices - 1)
    models = Models(truth, fitted)
    with within("[cohort]"):
        cohort = cohort_design(keys, point, models, trials or 1) if "cohort" in keys else None
    return Cell(number, labels, models, rivals, trials, missed, correct, cohort)
