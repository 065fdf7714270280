"""Fonts for users' labels, in scripts that matplotlib's own font lacks."""

from collections.abc import Callable
from functools import cache, wraps
from typing import TYPE_CHECKING, ParamSpec

from fastvb.notes import say

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_Arguments = ParamSpec("_Arguments")
_PLACEHOLDERS = "Last Resort"  # a font that has a box for every character
_REGULAR = 400  # the weight of plain text


def drawable(text: str) -> str:
    """With its code in place of each character that no installed font has."""
    codes = {ord(each): f"[{ord(each):04X}]" for each in text if not _can_draw(each)}
    if codes:
        _suggest_a_font()
    return text.translate(codes)


def add_fallbacks(artist: "Artist") -> None:
    """Give each text within a figure or axes the further fonts that it needs."""
    from matplotlib.text import Text

    for text in artist.findobj(Text):
        needed = [_family_with(each) for each in text.get_text() if not each.isascii()]
        if needed:
            families = [*text.get_fontfamily(), *filter(None, needed)]
            text.set_fontfamily(list(dict.fromkeys(families)))


def with_fallbacks(plot: Callable[_Arguments, "Axes"]) -> Callable[_Arguments, "Axes"]:
    """For a public function that draws users' labels."""

    @wraps(plot)
    def drawn(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> "Axes":
        axes = plot(*arguments, **options)
        add_fallbacks(axes)
        return axes

    return drawn


def _can_draw(character: str) -> bool:
    return character.isascii() or _family_with(character) is not None


@cache
def _family_with(character: str) -> str | None:
    """An installed family that has the character: the usual one, or else one without serifs."""
    from matplotlib import font_manager

    regular = {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist
        if (font.style, font.weight) == ("normal", _REGULAR) and _PLACEHOLDERS not in font.name
    }
    for name in sorted(regular, key=lambda name: (name != "DejaVu Sans", "Sans" not in name, name)):
        if font_manager.get_font(regular[name]).get_char_index(ord(character)):
            return name
    return None


@cache  # once is enough
def _suggest_a_font() -> None:
    say(
        "No font that matplotlib knows has all the labels' characters, so figures show their "
        "codes. Install one, such as Noto Sans CJK, and delete matplotlib's cache."
    )
