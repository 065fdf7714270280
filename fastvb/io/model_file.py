"""Model files, and the other ways of giving a model."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from fastvb.errors import ModelError, within
from fastvb.io.outputs import PathLike, replacing
from fastvb.io.toml_file import read_toml
from fastvb.model.specification import Model

_MARK = "# A model written by fastvb."

ModelLike = Model | Mapping[str, Any] | str | os.PathLike[str] | None
Completion = Callable[[Mapping[str, Any]], dict[str, Any]]


def as_model(model: ModelLike, choices: int, completed: Completion = dict) -> Model:
    """A Model, a model file or its keys, with `choices` choices unless it has its own number.

    `completed` adds defaults to a file's keys, in place of a Model's own.
    """
    if isinstance(model, Model):
        return model if model.choices else replace(model, choices=max(choices, 2))
    if isinstance(model, str | os.PathLike):
        keys = read_toml(Path(model))
        with within(*model_paths(model)):
            return as_model(keys, choices, completed)
    if not isinstance(model, Mapping | None):
        raise ModelError(f"The model is {model!r}; give a fastvb.Model or a model file's path.")
    model = completed(model or {})
    if not model or "preset" in model:
        return Model.from_dict({"choices": max(choices, 2), **model})
    return as_model(Model.from_dict(model), choices)


def before_data(model: ModelLike) -> Model:
    """The model as far as it is known without the number of choices, which a preset needs."""
    if isinstance(model, Model):
        return model
    keys = read_toml(Path(model)) if isinstance(model, str | os.PathLike) else model
    if not isinstance(keys, Mapping):
        return as_model(keys, 2)
    with within(*model_paths(model)):
        return Model.from_dict({key: each for key, each in keys.items() if key != "preset"})


def write_model(model: Model, path: PathLike, inputs: Iterable[Path] = ()) -> None:
    """Write a model file. It replaces only an earlier one that we wrote."""

    def is_ours(existing: Path) -> bool:
        with existing.open("rb") as file:
            return file.read(len(_MARK)) == _MARK.encode()

    with replacing(path, inputs, is_ours) as draft:
        draft.write_text(f"{_MARK}\n{tomli_w.dumps(model.to_dict())}", encoding="utf-8")


def model_paths(model: ModelLike) -> tuple[Path, ...]:
    """The file that the model came from, if any."""
    return (Path(model),) if isinstance(model, str | os.PathLike) else ()
