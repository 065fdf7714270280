"""Model files, and other TOML."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastvb.errors import ModelError
from fastvb.model import Model

MAX_BYTES = 1 << 20

ModelLike = Model | Mapping[str, Any] | str | os.PathLike[str] | None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ModelError(f"{path} is over 1 MB, so it is not the TOML file that belongs here.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ModelError(f"{path} is not valid TOML: {error}.") from None


def as_model(model: ModelLike, choices: int) -> Model:
    """A Model, a model file or its keys, with `choices` choices unless it has its own number."""
    if isinstance(model, Model):
        return model.with_choices(choices)
    if isinstance(model, str | os.PathLike):
        keys = read_toml(Path(model))
        with _naming(model):
            return as_model(keys, choices)
    if not isinstance(model, Mapping | None):
        raise ModelError(f"The model is {model!r}; give a fastvb.Model or a model file's path.")
    if not model or "preset" in model:
        return Model.from_dict({"choices": max(choices, 2), **(model or {})})
    return Model.from_dict(model).with_choices(choices)


def before_data(model: ModelLike) -> Model:
    """The model as far as it is known without the number of choices, which a preset needs."""
    if isinstance(model, Model):
        return model
    keys = read_toml(Path(model)) if isinstance(model, str | os.PathLike) else model
    if not isinstance(keys, Mapping):
        return as_model(keys, 2)
    with _naming(model):
        return Model.from_dict({key: each for key, each in keys.items() if key != "preset"})


@contextmanager
def _naming(model: ModelLike) -> Iterator[None]:
    """Put the model file's name before a refusal."""
    try:
        yield
    except ModelError as error:
        raise ModelError(": ".join(map(str, (*model_paths(model), error)))) from None


def model_paths(model: ModelLike) -> tuple[Path, ...]:
    """The file that the model came from, if any."""
    return (Path(model),) if isinstance(model, str | os.PathLike) else ()
