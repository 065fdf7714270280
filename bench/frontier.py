"""Error against time: fastvb and every peer, each at several levels of effort."""

from collections.abc import Iterator
from pathlib import Path

from bench.contest import CONTESTANTS, Contest, Suite
from bench.records import Record
from fastvb.reports.style import GREY, colour, marker, new_figure

TRIALS = 200
SCORED = 40
REFERENCE_DRAWS = 4000
# The sessions to time, and the settings. The first of those is the usual one.
ENTRIES = {
    "fastvb structured": (1000, [{"effort": each} for each in (1, 0.25, 4)]),
    "fastvb meanfield": (10_000, [{"moment_draws": each} for each in (8, 32)]),
    "NumPyro NUTS": (0, [{"draws": each} for each in (500, 100, 2000)]),
    "NumPyro SVI": (0, [{"steps": each} for each in (1000, 200, 5000)]),
    "JAX EM": (1200, [{"iterations": each} for each in (300, 10, 50)]),
    "PsyTrack": (0, [{}]),
    "NumPy paper": (0, [{"sweeps": each} for each in (100, 10)]),
}
PANELS = {
    "error in sd": "probability: error from long NUTS, in sd",
    "RMSE": "probability: RMSE from the truth",
    "coverage": "probability: coverage",
    "precision's coverage": "precision: coverage",
}


def measure(suite: Suite) -> Iterator[Record]:
    """PsyTrack fits only two choices, so that is the one contest of a quick run."""
    for choices in (2,) if suite.quick else (3, 2):
        contest = Contest(suite, choices, TRIALS, SCORED)
        reference = contest.answer("NumPyro NUTS", draws=REFERENCE_DRAWS // (1 + suite.quick))
        if reference:
            contest.reference = reference[1]
        for name, (sessions, levels) in ENTRIES.items():
            for settings in levels[: 1 if suite.quick else None]:
                if name == "PsyTrack" and choices != 2:
                    continue
                record = contest.enter(name, sessions, **settings)
                if record:
                    yield record


def plot(records: list[Record], path: Path) -> None:
    """A row for each contest, and a line for each contestant."""
    titles = list(dict.fromkeys(record.name.split(":")[0] for record in records))
    panels = [key for key in PANELS if key in records[0].details]
    figure, grid = new_figure(len(titles), len(panels), (3.4, 3.5), sharex=True)
    lines = {}
    for title, row in zip(titles, grid, strict=True):
        for key, axes in zip(panels, row, strict=True):
            for index, name in enumerate(CONTESTANTS):
                own = [each for each in records if each.name.startswith(f"{title}: {name}")]
                points = sorted((1e3 * r.value, r.details[key]) for r in own if key in r.details)
                if points:
                    style = {"color": colour(index), "marker": marker(index)}
                    (lines[name],) = axes.plot(*zip(*points, strict=True), **style)
            axes.set(xscale="log", ylabel=PANELS[key])
            if key.endswith("coverage"):
                axes.axhline(0.95, color=GREY, linestyle=":", zorder=0)
            else:
                axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        row[0].set_title(title, loc="left", fontsize=10)
    for axes in grid[-1]:
        axes.set_xlabel("milliseconds a session, on one core")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=130)
