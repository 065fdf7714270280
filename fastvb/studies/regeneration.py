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
        cohort_run = CohortRun(chosen, checked.settings)
        how = one_of("method", method or chosen.cohort.fits[-1], chosen.cohort.fits)
        data = cohort_run.experiment(replicate)
        return data, cohort_run.fit(data, replicate, how)
    method = one_of("method", method or checked.settings.method, checked.methods)
    run = RecoveryRun(chosen, checked.methods[method])
    data = run.simulate(checked.schedule(chosen, replicate, replicate + 1))
    model = run.models.fitted
    contents = FitContents(
        source=Source.of(data).for_model(model),
        model=model,
        settings=run.fit_settings,
        fields=result_fields(run.fit_settings, data.correct is not None, model),
        computed=run.fit(data, replicate),
    )
    return data, Fits(contents)
