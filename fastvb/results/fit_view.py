"""A result's arrays by attribute or by key, as in `fits[3].probability.mean`."""

from collections.abc import Iterator
from typing import Any

from fastvb.errors import DataError, suggest
from fastvb.results.contents import AbsentArray, FitContents
from fastvb.status import Status


class Fit:
    """One sequence's results, or everyone's if `index` is None. `prefix` narrows it to a group."""

    def __init__(self, contents: FitContents, index: int | None, prefix: str = "") -> None:
        self._contents = contents
        self._index = index
        self._prefix = prefix

    def keys(self) -> list[str]:
        paths = self._contents.arrays
        if self._prefix:
            inside = [path for path in paths if path.startswith(self._prefix)]
            return [path.removeprefix(self._prefix) for path in inside]
        return list(dict.fromkeys(path.partition("/")[0] for path in paths))

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getitem__(self, name: str) -> Any:
        path = f"{self._prefix}{name}"
        if path in self._contents.arrays:
            return self._values(path)
        if path in self._contents.groups:
            return Fit(self._contents, self._index, f"{path}/")
        hint = "" if self._contents.has_curves else "Per-trial arrays were not kept. "
        raise AbsentArray(f"These fits have no {path!r}. {hint}{suggest(str(name), self)}")

    def _values(self, path: str) -> Any:
        array = self._contents.arrays[path]
        if self._index is None:
            return array[:]
        if self._contents.per(path) == "trial":
            offsets = self._contents.offsets
            return array[offsets[self._index] : offsets[self._index + 1]]
        value = array[self._index]
        return Status(value) if path == "status" else value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __dir__(self) -> list[str]:
        return self.keys()

    def __repr__(self) -> str:
        whose = "all sequences" if self._index is None else f"sequence {self._index}"
        name = self._prefix.rstrip("/") or "Fit"
        return f"<{name} of {whose}: {', '.join(map(self._with_value, self))}>"

    def _with_value(self, name: str) -> str:
        """One sequence's single numbers are shown; arrays are only named."""
        array = self._contents.arrays.get(path := f"{self._prefix}{name}")
        if self._index is None or array is None:
            return name
        if self._contents.per(path) == "trial" or len(array.shape) > 1:
            return name
        try:
            value = self._values(path)
        except DataError:  # its file has been closed
            return name
        if isinstance(value, Status):
            return f"{name}={value.name}"
        return f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
