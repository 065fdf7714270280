"""The class of data that selects each filter. Importing a filter's modules registers its parts."""

from fastvb.kernels.filters.scalar import adjoint, splicing
from fastvb.kernels.filters.scalar.forward import ScalarSequences
from fastvb.kernels.filters.vector import score, smoothing
from fastvb.kernels.filters.vector.beliefs import VectorSequences

__all__ = ["ScalarSequences", "VectorSequences", "adjoint", "score", "smoothing", "splicing"]
