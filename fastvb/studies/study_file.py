"""Reads a study file, and finds every mistake in it before any work starts."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from fastvb.batch.simulation_job import DEFAULT_CHOICES
from fastvb.data import Dataset
from fastvb.errors import ModelError, suggest, whole_number, within
from fastvb.io.inputs import open_input
from fastvb.io.tables import TableOptions
from fastvb.io.toml_file import read_toml
from fastvb.methods import DEFAULT_METHOD, METHODS
from fastvb.model.priors import Normal
from fastvb.model.specification import Model
from fastvb.settings import METHOD_OF, Settings
from fastvb.studies.design import Study
from fastvb.studies.grid import COHORT_KEYS, MODEL_KEYS, grid_points
from fastvb.studies.grid_cells import cell_at, check_cell, check_keys_matter

StudyLike = Mapping[str, Any] | str | os.PathLike[str]

REPLICATES = 1000
MAX_REPLICATES = 10_000_000
RANK_DRAWS = 32
MAX_RANK_DRAWS = 1024
MAX_CANDIDATES = 12
# A study draws its truth from priors, so it takes only the methods that have them.
STUDIED_METHODS = [name for name, method in METHODS.items() if method.has_priors]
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
    keys = _known_keys(keys)
    title = keys.get("title", "Recovery study")
    if not isinstance(title, str):
        raise ModelError(f"title is {title!r}; it must be text, in quotes.")
    replicates = whole_number("replicates", keys.get("replicates", REPLICATES), 2, MAX_REPLICATES)
    methods = _methods(keys)
    candidates = _candidates(keys.get("candidates", ()))
    points = _points(keys)
    _check_combination(keys, {*keys, *points[0]}, methods.values())

    paths = [] if path is None else [path]
    template = None
    choices = DEFAULT_CHOICES
    if "data" in keys:
        template, files = _template(keys["data"], path.parent if path else Path(), say)
        paths += files
        choices = len(template.choice_labels)
    cells = tuple(
        cell_at(number, point, keys, candidates, choices) for number, point in enumerate(points)
    )
    check_keys_matter(cells)
    for cell in cells:
        lengths = np.array([cell.trials]) if template is None else template.lengths
        check_cell(cell, methods.values(), lengths)
    return Study(title, replicates, methods, cells, template, keys, tuple(paths))


def _known_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The same keys, once each is known to stand where it belongs."""
    known = [*_VALUES, "grid", *_TABLES]
    for key in keys:
        if key not in known:
            homes = [name for name, inside in _TABLES.items() if key in inside]
            remedy = f"Put it under [{homes[0]}]." if homes else suggest(str(key), known)
            raise ModelError(f"Unknown key {key!r}. {remedy}")
    tables = {name: _table(name, keys[name], _TABLES[name]) for name in _TABLES if name in keys}
    return {**keys, **tables}


def _points(keys: Mapping[str, Any]) -> list[dict[str, Any]]:
    grid = _table("grid", keys.get("grid", {}))
    for key in grid:
        if key in ("seed", "replicates", "methods", "title"):
            raise ModelError(f"[grid] cannot vary {key}; put it above the first [table].")
    return grid_points(grid)


def _check_combination(
    keys: Mapping[str, Any], given: set[str], methods: Collection[Settings]
) -> None:
    """`given` names the study's keys and its grid's."""
    if "cohort" in keys:
        for key in ("candidates", "data"):
            if key in given:
                raise ModelError(f"A study with [cohort] cannot have {key}; leave one out.")
        for settings in methods:
            settings.need_structured("[cohort]")
    elif any(key.startswith("cohort.") for key in given):
        raise ModelError("[grid] varies the cohort, but there is no [cohort] table; add one.")
    if "data" in keys:
        for key in ("missed", "trials"):
            if key in given:
                raise ModelError(f"[data] sets the trials and the misses; leave out {key}.")
    elif "trials" not in given:
        raise ModelError("Say how long a session is: trials = 100, trials in [grid], or [data].")


def _table(name: str, table: Any, known: Collection[str] | None = None) -> Mapping[str, Any]:
    if isinstance(table, Model):
        table = table.to_dict()
    if not isinstance(table, Mapping):
        raise ModelError(f"{name} is {table!r}; it must be a table, under the heading [{name}].")
    for key in table:
        if known is not None and key not in known:
            remedy = "Put it above the first [table]." if key in _VALUES else suggest(key, known)
            raise ModelError(f"Unknown key {key!r} in [{name}]. {remedy}")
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
    names = _names("methods", keys.get("methods", DEFAULT_METHOD), STUDIED_METHODS)
    if not names:
        raise ModelError(f"methods is empty; choose from: {', '.join(STUDIED_METHODS)}.")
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
