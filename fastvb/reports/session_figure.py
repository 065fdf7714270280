"""The paper's Figure 1 for any session: responses, states and probabilities."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastvb.errors import DataError, OutputError, whole_number
from fastvb.io.outputs import PathLike, replacing
from fastvb.reports.naming import session_names
from fastvb.reports.panels import LEGEND_ROWS, plot_probability, plot_responses, plot_state
from fastvb.reports.richer_panels import MATRICES, plot_coupling, plot_signal
from fastvb.reports.style import literal
from fastvb.results.fits import Fits
from fastvb.results.selection import Indices, Sequences, chosen, label
from fastvb.status import Status
from fastvb.version import __version__

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_SEQUENCES, MOST_COLUMNS, DOTS_PER_INCH = 24, 4, 200

_ROWS = 2  # of panels for a sequence: its state, and its probabilities, before any others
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
    sequences: Sequences = None,
    output: PathLike | None = None,
    figure: "Figure | None" = None,
    dpi: int = DOTS_PER_INCH,
) -> SessionAxes:
    """Draw one session, counted from 0 (the first by default), or else the chosen sequences.

    output: a .png, .pdf or .svg file to write.
    figure: an empty figure to draw on.
    """
    index, dpi = _shown(fits, session, sequences), whole_number("dpi", dpi, 20, 1200)
    blocks = -(-len(index) // MOST_COLUMNS)
    columns = -(-len(index) // blocks)
    extras: list[Any] = [partial(plot_signal, name=each.name) for each in fits.model.signals]
    extras += [partial(plot_coupling, matrix=name) for name in MATRICES if fits.model.coupling]
    rows = _ROWS + len(extras)
    heights = [max(1.5, 0.7 + 0.42 * len(index))] + [2.1] * rows * blocks
    if figure is None:
        width = max(3.1 * columns, 6.5) + 0.8 * (len(fits.choice_labels) // LEGEND_ROWS)
        figure = _new_figure((width, sum(heights)), for_file=output is not None)
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    title, names = session_names(fits, index)
    shown = SessionAxes(plot_responses(fits, index, figure.add_subplot(grid[0, :])), [], [])
    shown.responses.set_title(literal(title), fontsize=11)
    for place, (sequence, name) in enumerate(zip(index, names, strict=True)):
        block, column = divmod(place, columns)
        top = 1 + rows * block
        state, probability = (figure.add_subplot(grid[top + n, column]) for n in range(_ROWS))
        shown.state.append(plot_state(fits, sequence, state))
        shown.probability.append(plot_probability(fits, sequence, probability, legend=False))
        for row, draw in enumerate(extras, top + _ROWS):
            draw(fits, sequence, figure.add_subplot(grid[row, column]))
        status = fits[sequence].status
        flag = f" (flagged: {status.name.lower()})" * (status != Status.OK)
        state.set_title(literal(name) + flag, fontsize=10)
        state.set_xlabel("")
        if place and (legend := state.get_legend()):
            legend.remove()
        if column:
            state.set_ylabel("")
            probability.set_ylabel("")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    if output is not None:
        _save(figure, output, fits, dpi)
    return shown


def _shown(fits: Fits, session: int | None, sequences: Sequences) -> Indices:
    if sequences is None:
        split = "labels/session_index" in fits.arrays
        sessions = label(fits, "session_index") if split else np.arange(len(fits))
        sequences = sessions == whole_number("session", session or 0, 0, int(sessions.max()))
    elif session is not None:
        raise DataError("Choose either a session or sequences to plot, not both.")
    index = chosen(fits, sequences)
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
    with replacing(path, fits._source.paths, _is_figure) as draft:
        metadata = {_MAKER_KEYS[suffix]: f"{_MARK} {__version__}"}
        figure.savefig(draft, format=suffix[1:], dpi=dpi, metadata=metadata)


def _is_figure(path: Path) -> bool:
    """Whether `_save` wrote this file. A PDF names its maker near the end."""
    with path.open("rb") as file:
        head = file.read(4096)
        file.seek(max(path.stat().st_size - 200_000, 0))
        return _MARK.encode() in head + file.read()
