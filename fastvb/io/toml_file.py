"""Reading TOML, in which models and studies are written."""

import tomllib
from pathlib import Path
from typing import Any

from fastvb.errors import ModelError

MAX_BYTES = 1 << 20
MAX_DEPTH = 20  # a study needs about six
INTEGER_BITS = 64  # all that TOML promises


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ModelError(f"{path} is over 1 MB, so it is not the TOML file that belongs here.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    try:
        keys = tomllib.loads(text)
        _check_size(keys, 0)
    except tomllib.TOMLDecodeError as error:
        raise ModelError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise ModelError(f"{path} nests lists or tables more than {MAX_DEPTH} deep.") from None
    except ValueError:
        raise ModelError(f"{path} holds a whole number that is too large for TOML.") from None
    return keys


def _check_size(value: Any, depth: int) -> None:
    """Raises what tomllib itself does, but at sizes that the rest of the package can take."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, int) and value.bit_length() > INTEGER_BITS:
        raise ValueError
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            _check_size(each, depth + 1)
