"""One HTML page about a fitted dataset. Each section is a function of the page and the fits."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fastvb.errors import ModelError
from fastvb.io.outputs import PathLike, checked_output
from fastvb.notes import showing, working
from fastvb.reports import check_sections, curve_sections, parameter_sections
from fastvb.reports.methods_paragraph import methods_paragraph
from fastvb.reports.page import Page, is_page
from fastvb.results.fits import Fits


def report(
    fits: Fits,
    output: PathLike,
    *,
    by: str | None = None,
    subject: str | None = None,
    baseline: Any = None,
    title: str | None = None,
    progress: bool | None = None,
) -> None:
    """Write the page. `by` names a label that splits the average curve and the learning trials.

    Its values are contrasted as by `Fits.contrast`, which takes `subject` and `baseline`.
    `progress=False` shows no bar.
    """
    if by is None and (subject is not None or baseline is not None):
        raise ModelError("A subject or a baseline belongs to a contrast; name its label with --by.")
    checked_output(output, fits.contents.inputs, is_page)
    page = Page(title or "Learning curves")
    sections: list[Callable[[Page, Fits], None]] = [
        curve_sections.add_what_was_read,
        partial(curve_sections.add_average_curves, by=by),
        partial(curve_sections.add_learning_trials, by=by),
        partial(curve_sections.add_contrasts, by=by, subject=subject, baseline=baseline),
        parameter_sections.add_populations,
        parameter_sections.add_parameters,
        curve_sections.add_states,
        parameter_sections.add_coupling,
        check_sections.add_predictive_checks,
        check_sections.add_sequences_to_look_at,
    ]
    with showing(progress), working("Writing the report", len(sections), "sections") as bar:
        for add in sections:
            add(page, fits)
            bar.update()
    page.section("Methods")
    page.text(methods_paragraph(fits))
    page.save(output, fits.contents.inputs)
