"""`regenerate`: one replicate of a study, to look at."""

from fastvb.data import Dataset
from fastvb.errors import one_of, whole_number
from fastvb.fields import result_fields
from fastvb.io.source import Source
from fastvb.results.contents import FitContents
from fastvb.results.fits import Fits
from fastvb.studies.study_file import StudyLike, read_study


def regenerate(
    study: StudyLike, replicate: int, cell: int = 0, method: str | None = None
) -> tuple[Dataset, Fits]:
    """One replicate alone: its data with their truth, and the very fit that the study scored."""
    from fastvb.studies.cohort_runs import CohortRun  # numba is slow to import
    from fastvb.studies.runs import RecoveryRun

    checked = read_study(study)
    replicate = whole_number("replicate", replicate, 0, checked.replicates - 1)
    chosen = checked.cells[whole_number("cell", cell, 0, len(checked.cells) - 1)]
    if chosen.cohort:
        whole, fits = CohortRun(chosen, checked.settings), chosen.cohort.fits
        data = whole.experiment(replicate)
        return data, whole.fit(data, replicate, one_of("method", method or fits[-1], fits))
    run = RecoveryRun(
        chosen,
        checked.methods[one_of("method", method or checked.settings.method, checked.methods)],
    )
    data = run.simulate(checked.schedule(run.cell, replicate, replicate + 1))
    settings, arrays = run.fit_settings, run.fit(data, replicate)
    model = run.models.fitted
    fields = result_fields(settings, data.correct is not None, model)
    source = Source.of(data).for_model(model)
    return data, Fits(FitContents(source, model, settings, fields, arrays))
