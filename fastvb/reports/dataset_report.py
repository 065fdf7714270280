"""One HTML page about a fitted dataset. Each section is a function of the page and the fits."""

from typing import Any

from fastvb.errors import ModelError
from fastvb.io.outputs import PathLike, checked_output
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
) -> None:
    """Write the page. `by` names a label that splits the average curve and the learning trials.

    Its values are contrasted as by `Fits.contrast`, which takes `subject` and `baseline`.
    """
    if by is None and (subject is not None or baseline is not None):
        raise ModelError("A subject or a baseline belongs to a contrast; name its label with --by.")
    checked_output(output, fits.contents.inputs, is_page)
    page = Page(title or "Learning curves")
    curve_sections.add_what_was_read(page, fits)
    curve_sections.add_average_curves(page, fits, by)
    curve_sections.add_learning_trials(page, fits, by)
    curve_sections.add_contrasts(page, fits, by, subject, baseline)
    parameter_sections.add_populations(page, fits)
    parameter_sections.add_parameters(page, fits)
    curve_sections.add_states(page, fits)
    parameter_sections.add_coupling(page, fits)
    check_sections.add_predictive_checks(page, fits)
    check_sections.add_sequences_to_look_at(page, fits)
    page.section("Methods")
    page.text(methods_paragraph(fits))
    page.save(output, fits.contents.inputs)
