"""Everything that would stop a fit part of the way through, found before it starts."""

import numpy as np

from fastvb.inference.limits import check_memory, check_method
from fastvb.io.source import Source
from fastvb.model.columns import check_correct, read_columns_of
from fastvb.model.specification import Model
from fastvb.results.selection import runs
from fastvb.settings import Settings


def checked_source(source: Source, model: Model, settings: Settings) -> Source:
    """The source with the model's columns in its pieces, each of their values checked."""
    check_method(model, settings)
    check_memory(model, settings, np.diff(source.offsets))
    source = source.for_model(model)
    check_correct(model, "correct" in source.columns)
    if source.modelled:
        for run in runs(np.arange(len(source)), source.offsets):
            read_columns_of(source.piece(run.start, run.stop), model, run.start)
    return source
