"""The two recursions behind one set of names. The data's class decides which is compiled."""

from fastvb.kernels.compiling import by_class
from fastvb.kernels.layout import Sequences, VectorSequences
from fastvb.kernels.structured import adjoint, correction, filtering
from fastvb.kernels.structured.filtering import Filter
from fastvb.kernels.vector import filtering as vector
from fastvb.kernels.vector import paths, score
from fastvb.kernels.vector.filtering import VectorFilter

new_filter = by_class({Sequences: filtering.new_filter, VectorSequences: vector.new_filter})
run_filter = by_class({Filter: filtering.run_filter, VectorFilter: vector.run_filter})
run_adjoint = by_class({Filter: adjoint.run_adjoint, VectorFilter: score.run_adjoint})
sweeps_needed = by_class({Filter: correction.sweeps_needed, VectorFilter: paths.sweeps_needed})
draw_paths = by_class({Filter: correction.draw_paths, VectorFilter: paths.draw_paths})
add_filtered = by_class({Filter: correction.add_filtered, VectorFilter: paths.add_filtered})
predict_choices = by_class(
    {Filter: filtering.predict_choices, VectorFilter: vector.predict_choices}
)
