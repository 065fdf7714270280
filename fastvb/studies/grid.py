"""The [grid] table of a study file, and the models at each of its points."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields, is_dataclass
from typing import Any

import numpy as np

from fastvb.errors import ModelError, suggest
from fastvb.io.model_file import as_model
from fastvb.model.specification import Model

MAX_CELLS = 1000
MODEL_KEYS = (*(each.name for each in fields(Model)), "preset")
COHORT_KEYS = ("subjects", "sequences", "conditions", "effect", "fits")
_DESIGN_KEYS = ("trials", "choices", "missed", "correct")
_SECTIONS = ("model", "truth")


def grid_points(grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every combination of values, by dotted key. The last key varies fastest."""
    axes: dict[str, list[Any]] = {}
    for key, values in _flattened(grid):
        _check_key(key)
        if key in axes or {key, *axes} >= {"choices", "model.choices"}:
            raise ModelError(f"[grid] gives {key} twice; keep one.")
        if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
            raise ModelError(f"[grid] {key} is {values!r}; give a list of values, in brackets.")
        axes[key] = list(values)
    count = math.prod(map(len, axes.values()))
    if count > MAX_CELLS:
        raise ModelError(f"[grid] has {count:,} cells; the limit is {MAX_CELLS:,}. Split it up.")
    for key, values in axes.items():
        if len(set(map(label, values))) < len(values):
            raise ModelError(f"[grid] {key} lists a value twice; remove the repeat.")
    return [dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values())]


def label(value: Any) -> Any:
    """A grid value as one cell of a table."""
    if isinstance(value, int | float | str):
        return value
    return value.item() if isinstance(value, np.generic) else json.dumps(value, default=plain)


def plain(value: Any) -> Any:
    """For JSON, what a study given from Python can hold and a file cannot."""
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return np.asarray(value).tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def overlaid(
    keys: Mapping[str, Any], section: str, point: Mapping[str, Any], choices: int
) -> dict[str, Any]:
    """A model's keys, with the point's values for `section` in their place."""
    result = dict(keys)
    if "choices" in point:
        result["choices"] = point["choices"]
    for key in sorted(point, key=lambda key: key.count(".")):
        if not key.startswith(f"{section}."):
            continue
        name, _, part = key.removeprefix(f"{section}.").partition(".")
        if not part:
            result[name] = point[key]
            continue
        whole = as_model(result, choices).to_dict()
        if name == "slope" and "correct_slope" in whole:  # spelling out `slope` would drop it
            result["correct_slope"] = whole["correct_slope"]
        result[name] = _replaced(whole, key, [name, *part.split(".")], point[key])[name]
    return result


def _replaced(table: Any, key: str, path: list[str], value: Any) -> Any:
    """A copy with `value` at `path`, in which a covariate or a signal goes by its name."""
    if not path:
        return value
    step, *rest = path
    if isinstance(table, tuple) and all(isinstance(each, Mapping) for each in table):
        names = [each["name"] for each in table]
        if names.count(step) != 1:
            raise ModelError(f"{key} must name one of these, and only one: {', '.join(names)}.")
        return [_replaced(x, key, rest, value) if x["name"] == step else x for x in table]
    if not isinstance(table, Mapping):
        section, *whole = key.split(".")[: -len(path)]
        if whole in (["covariates"], ["signals"]):
            raise ModelError(f"{key} names one of the {whole[0]}, but [{section}] has none.")
        raise ModelError(f"{key} is part of a prior; give {'.'.join(whole)} one under [{section}].")
    return {**table, step: _replaced(table.get(step), key, rest, value)}


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _check_key(key: str) -> None:
    section, _, rest = key.partition(".")
    name = rest.partition(".")[0]
    if key in _DESIGN_KEYS or (section in _SECTIONS and name in MODEL_KEYS):
        return
    if section == "cohort":
        if rest in COHORT_KEYS or name == "effect":
            return
        known = [f"cohort.{each}" for each in COHORT_KEYS]
        raise ModelError(f"Unknown key {key!r} in [grid]. {suggest(key, known)}")
    if section in MODEL_KEYS:
        raise ModelError(
            f"[grid] {key} is ambiguous: write truth.{key} to vary what generates the data, or "
            f"model.{key} to vary the prior."
        )
    known = [f"{section}.{k}" for k in MODEL_KEYS] if section in _SECTIONS else [*_DESIGN_KEYS]
    raise ModelError(
        f"Unknown key {key!r} in [grid]. {suggest(key, known)} A parameter is written as "
        "truth.precision or model.precision."
    )
