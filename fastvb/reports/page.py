"""One HTML page that needs no other file, no network and no script."""

import base64
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastvb.io.outputs import PathLike, replacing
from fastvb.reports.fonts import add_fallbacks
from fastvb.version import __version__

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

DOTS_PER_INCH = 130
CSS_PIXELS_PER_INCH = 90  # fewer than the dots, so that figures stay sharp on dense screens
_MARK = '<meta name="generator" content="fastvb'
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
       max-width: 70rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ddd }
p, li, figcaption { max-width: 50rem }
nav a { margin-right: 1rem; color: #0072b2; display: inline-block }
figure { margin: 1.5rem 0 }
img { max-width: 100%; height: auto }
figcaption, footer { color: #555; font-size: 0.9rem }
footer { margin-top: 3rem }
pre, .table { overflow-x: auto; margin: 1rem 0 }
pre { background: #f5f5f5; padding: 0.75rem }
table { border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums }
th, td { padding: 0.2rem 0.7rem; text-align: right; border-bottom: 1px solid #eee }
thead th { border-bottom: 1px solid #888 }
summary { cursor: pointer; color: #0072b2 }
.warning { border-left: 4px solid #d55e00; background: #fdf3ec; padding: 0.5rem 0.75rem }
"""


class Page:
    """Collects blocks in order. Every argument is plain text, and is escaped here."""

    def __init__(self, title: str) -> None:
        self._title = escape(title)
        self._blocks: list[str] = []
        self._sections: list[str] = []

    def section(self, title: str) -> None:
        """A heading, which is also listed at the top of the page."""
        self._sections.append(escape(title))
        self._blocks.append(f'<h2 id="section-{len(self._sections)}">{escape(title)}</h2>')

    def subsection(self, title: str) -> None:
        self._blocks.append(f"<h3>{escape(title)}</h3>")

    def text(self, text: str) -> None:
        self._blocks.append(f"<p>{escape(text)}</p>")

    def warning(self, text: str) -> None:
        self._blocks.append(f'<p class="warning">{escape(text)}</p>')

    def bullets(self, items: Iterable[str]) -> None:
        self._blocks.append(f"<ul>{''.join(f'<li>{escape(each)}</li>' for each in items)}</ul>")

    def code(self, text: str) -> None:
        self._blocks.append(f"<pre>{escape(text)}</pre>")

    def table(self, rows: "pd.DataFrame | list[dict[str, Any]]", folded: str | None = None) -> None:
        """The columns, without the index. `folded` hides them behind a line with that text."""
        import pandas as pd

        table = pd.DataFrame(rows)
        html = table.to_html(index=False, border=0, na_rep="", float_format=_number, escape=True)
        html = f'<div class="table">{html}</div>'
        if folded is not None:
            html = f"<details><summary>{escape(folded)}</summary>{html}</details>"
        self._blocks.append(html)

    def figure(self, figure: "Figure", caption: str) -> None:
        """Render the figure now, so that the caller need not keep it."""
        add_fallbacks(figure)
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=DOTS_PER_INCH)
        data = base64.b64encode(image.getvalue()).decode()
        text = escape(caption)
        width = round(figure.get_figwidth() * CSS_PIXELS_PER_INCH)
        self._blocks.append(
            f'<figure><img alt="{text}" width="{width}" src="data:image/png;base64,{data}">'
            f"<figcaption>{text}</figcaption></figure>"
        )

    def html(self) -> str:
        links = (f'<a href="#section-{n}">{each}</a>' for n, each in enumerate(self._sections, 1))
        return "\n".join(
            [
                '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
                f'{_MARK} {__version__}">',
                f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                f"<title>{self._title}</title>\n<style>{_STYLE}</style>\n</head>\n<body>",
                f"<h1>{self._title}</h1>\n<nav>{' '.join(links)}</nav>",
                *self._blocks,
                f"<footer>Made by fastvb {__version__}.</footer>\n</body>\n</html>\n",
            ]
        )

    def save(self, path: PathLike, inputs: Iterable[Path] = ()) -> None:
        """Write the page. It replaces only an earlier page of ours, and never one of `inputs`."""
        with replacing(path, inputs, is_page) as draft:
            draft.write_text(self.html(), encoding="utf-8")


def is_page(path: Path) -> bool:
    """Whether `Page.save` wrote this file."""
    with path.open("rb") as file:
        return _MARK.encode() in file.read(256)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
