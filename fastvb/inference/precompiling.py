"""Compile the jobs ahead of their first use, without running them."""

from importlib import import_module
from typing import Any, get_type_hints

import numpy as np

from fastvb.data import Dataset
from fastvb.errors import OutputError
from fastvb.inference.jobs import JOBS
from fastvb.inference.problem import Problem
from fastvb.inference.threads import driver_for
from fastvb.kernels.buffers import Drawn, Sample, Sequences
from fastvb.kernels.filters.kinds import VectorSequences
from fastvb.kernels.generating import Design, Truth
from fastvb.kernels.simd.aliases import Floats, Integers, Singles
from fastvb.kernels.structured.sampler_jobs import Evaluation
from fastvb.model.specification import Model
from fastvb.settings import Settings


def data_classes() -> list[type[Sequences]]:
    """Each filter's class of data, then that of the jobs which have no filter."""
    return [*Sequences.__subclasses__(), Sequences]


def compile_jobs(data_class: type[Sequences]) -> None:
    """Every job that takes this class. They share most of their parts, so one process does all."""
    examples = _example_arguments(data_class)
    for name, listed in JOBS.items():
        if listed.for_each_filter == (data_class is Sequences):
            continue
        if listed.needs_slopes and data_class is VectorSequences:
            continue
        job = getattr(import_module(f"fastvb.kernels.{listed.module}"), name)
        _index, *annotations, _returned = get_type_hints(job.py_func).values()
        arguments = tuple(examples[each] for each in annotations)
        if any(driver_for(job, arguments, parallel).job.why_not_kept for parallel in (False, True)):
            raise OutputError("The compiled code could not be kept.")


def _example_arguments(data_class: type[Sequences]) -> dict[Any, Any]:
    """A value for each annotation that a job's arguments have. Only its type matters."""
    data = Dataset(np.zeros(1, np.int8), np.arange(2), ("0", "1"))
    problem = Problem.of(data, Model(choices=2), Settings(), 0, None)
    thetas = np.empty((0, 0, 0), np.float32)
    indices = np.empty(0, np.int64)
    vector = np.empty(0)
    matrix = np.empty((0, 0))
    records = (
        problem.priors,
        problem.options,
        problem.out,
        Sample(thetas, *[vector] * (len(Sample._fields) - 1)),
        Drawn(thetas, indices, indices),
        Evaluation(thetas, indices),
        Design(0.0, False, indices),
        Truth(matrix, matrix, matrix, vector),
    )
    plain = {Integers: indices, Floats: matrix, Singles: matrix.astype(np.float32)}
    return {Sequences: data_class(*problem.sequences), **plain, **{type(r): r for r in records}}
