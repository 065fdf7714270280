"""Learning curves from trial-by-trial choices."""

from fastvb.data import Dataset
from fastvb.errors import DataError, FastvbError, ModelError, OutputError
from fastvb.model import Gamma, Model, Normal
from fastvb.results import Status
from fastvb.version import __version__

__all__ = [
    "DataError",
    "Dataset",
    "FastvbError",
    "Gamma",
    "Model",
    "ModelError",
    "Normal",
    "OutputError",
    "Status",
    "__version__",
]
