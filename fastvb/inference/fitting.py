"""Fit a chunk of sequences by any method."""

from importlib import import_module
from types import ModuleType

from fastvb.data import Dataset
from fastvb.fields import Arrays
from fastvb.inference.limits import check_method
from fastvb.model.specification import Model
from fastvb.settings import Settings


def _method(settings: Settings) -> ModuleType:
    """Imported when first used, since Numba is slow to import."""
    return import_module(f"fastvb.inference.methods.{settings.method}")


def fit_arrays(
    data: Dataset, model: Model, settings: Settings, first: int = 0, threads: int | None = None
) -> Arrays:
    """The arrays of `result_fields`. `first` is the chunk's place in the whole dataset."""
    check_method(model, settings)
    return _method(settings).fit(data, model, settings, first, threads)
