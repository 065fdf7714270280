"""The class of data that selects each filter. Importing a filter's modules registers its parts."""

from fastvb.kernels.filters import interface
from fastvb.kernels.filters.lattice import quantiles
from fastvb.kernels.filters.lattice.windows import LatticeSequences
from fastvb.kernels.filters.scalar import adjoint, splicing
from fastvb.kernels.filters.scalar.three_moments import ScalarFilter, ScalarSequences
from fastvb.kernels.filters.vector import score, smoothing
from fastvb.kernels.filters.vector.beliefs import VectorFilter, VectorSequences

__all__ = [
    "LatticeSequences",
    "ScalarSequences",
    "VectorSequences",
    "adjoint",
    "quantiles",
    "score",
    "smoothing",
    "splicing",
]

for data_class, filter_class in (ScalarSequences, ScalarFilter), (VectorSequences, VectorFilter):
    interface.new_smoother.register(data_class)(interface.filter_as_smoother)
    interface.refine_averages.register(filter_class)(interface.keep_averages)
    interface.find_crossings.register(filter_class)(interface.crossings_of_paths)
