"""The paper's Figure 1 for any session: responses, states and probabilities."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastvb.errors import DataError, OutputError, whole_number
from fastvb.io.outputs import PathLike, replacing
from fastvb.reports import style
from fastvb.reports.dataset_panels import coupling_matrices, plot_coupling
from fastvb.reports.fonts import add_fallbacks
from fastvb.reports.response_panel import LEGEND_ROWS, plot_responses
from fastvb.reports.sequence_panels import plot_probability, plot_signal, plot_state
from fastvb.reports.titles import SESSION_INDEX, session_names
from fastvb.results.fits import Fits
from fastvb.results.selection import Indices, Selection
from fastvb.status import Status
from fastvb.version import __version__

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_SEQUENCES = 24
MOST_COLUMNS = 4
DOTS_PER_INCH = 200

_PANEL_WIDTH = 3.1  # inches
_PANEL_HEIGHT = 2.1
_NARROWEST = 6.5  # inches, which the responses need
_LEGEND_WIDTH = 0.8  # inches, for each further column of choices
_HEAD_BYTES = 4096  # where a PNG or an SVG names its maker
_TAIL_BYTES = 200_000  # where a PDF does
_MARK = "Figure by fastvb"
_MAKER_KEYS = {".png": "Software", ".pdf": "Creator", ".svg": "Creator"}


class SessionAxes(NamedTuple):
    responses: "Axes"
    state: list["Axes"]
    probability: list["Axes"]

    @property
    def figure(self) -> Any:
        return self.responses.figure


def plot(
    fits: Fits,
    session: int | None = None,
    *,
    sequences: Selection = None,
    output: PathLike | None = None,
    figure: "Figure | None" = None,
    dpi: int = DOTS_PER_INCH,
) -> SessionAxes:
    """Draw one session, counted from 0 (the first by default), or else the chosen sequences.

    output: a .png, .pdf or .svg file to write.
    figure: an empty figure to draw on.
    """
    index = _shown(fits, session, sequences)
    dpi = whole_number("dpi", dpi, 20, 1200)
    panels = _panels(fits)
    blocks, columns = style.wrapped(len(index), MOST_COLUMNS)
    responses_height = max(1.5, 0.7 + 0.42 * len(index))
    heights = [responses_height] + [_PANEL_HEIGHT] * len(panels) * blocks
    if figure is None:
        width = max(_PANEL_WIDTH * columns, _NARROWEST)
        width += _LEGEND_WIDTH * (len(fits.choice_labels) // LEGEND_ROWS)
        figure = _new_figure((width, sum(heights)), for_file=output is not None)
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    title, names = session_names(fits.contents, index)
    shown = SessionAxes(plot_responses(fits, index, figure.add_subplot(grid[0, :])), [], [])
    shown.responses.set_title(style.literal(title), fontsize=11)
    for place, (sequence, name) in enumerate(zip(index, names, strict=True)):
        block, column = divmod(place, columns)
        state, probability, *_ = (
            draw(fits, sequence, figure.add_subplot(grid[row, column]))
            for row, draw in enumerate(panels, start=1 + len(panels) * block)
        )
        state.set_title(_heading(name, fits[sequence].status), fontsize=10)
        state.set_xlabel("")
        legend = state.get_legend()
        if place > 0 and legend is not None:
            legend.remove()
        if column > 0:
            state.set_ylabel("")
            probability.set_ylabel("")
        shown.state.append(state)
        shown.probability.append(probability)
    for axes in figure.axes:
        style.tidy(axes)
    add_fallbacks(figure)
    if output is not None:
        _save(figure, output, fits, dpi)
    return shown


def _panels(fits: Fits) -> list[Callable[..., "Axes"]]:
    """What is drawn for each sequence, from the top down."""
    return [
        plot_state,
        partial(plot_probability, legend=False),
        *(partial(plot_signal, name=each.name) for each in fits.model.signals),
        *(partial(plot_coupling, matrix=name) for name in coupling_matrices(fits)),
    ]


def _heading(name: str, status: Status) -> str:
    flag = "" if status == Status.OK else f" (flagged: {status.name.lower()})"
    return style.literal(name) + flag


def _shown(fits: Fits, session: int | None, sequences: Selection) -> Indices:
    if sequences is None:
        sessions = np.arange(len(fits))
        if SESSION_INDEX in fits.contents.label_paths():
            sessions = fits.contents.label(SESSION_INDEX)
        sequences = sessions == whole_number("session", session or 0, 0, int(sessions.max()))
    elif session is not None:
        raise DataError("Choose either a session or sequences to plot, not both.")
    index = fits.contents.chosen(sequences)
    if len(index) > MOST_SEQUENCES:
        raise DataError(
            f"That is {len(index):,} sequences, and a figure holds {MOST_SEQUENCES}. Choose fewer "
            "with --sequences or --where; `fastvb report` shows a whole dataset."
        )
    return index


def _new_figure(inches: tuple[float, float], for_file: bool) -> "Figure":
    if for_file:  # needs no display, and leaves nothing open
        from matplotlib.figure import Figure

        return Figure(inches, layout="constrained")
    from matplotlib import pyplot

    return pyplot.figure(figsize=inches, layout="constrained")


def _save(figure: "Figure", path: PathLike, fits: Fits, dpi: int) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in _MAKER_KEYS:
        raise OutputError(f"{path} must end in one of {', '.join(_MAKER_KEYS)}.")
    with replacing(path, fits.contents.inputs, _is_figure) as draft:
        metadata = {_MAKER_KEYS[suffix]: f"{_MARK} {__version__}"}
        figure.savefig(draft, format=suffix[1:], dpi=dpi, metadata=metadata)


def _is_figure(path: Path) -> bool:
    """Whether `_save` wrote this file."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        return _MARK.encode() in head + file.read()
