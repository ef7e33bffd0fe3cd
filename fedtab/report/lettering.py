"""Users' names as text that a figure can draw."""

import textwrap
from functools import cache

from matplotlib import font_manager

from fedtab.report.words import one_line, shorten

BUNDLED_FONT = "DejaVu Sans"  # Latin, Greek, Cyrillic, Arabic and Hebrew
FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("Droid Sans Fallback", "WenQuanYi Zen Hei", "Arial Unicode MS", "Microsoft YaHei"),
)
# A generous mean width of a letter, as a share of the font size.
LETTER_WIDTH = 0.6


@cache
def font_families() -> tuple[str, ...]:
    installed = set(font_manager.get_font_names())
    return BUNDLED_FONT, *(family for family in FALLBACK_FONTS if family in installed)


@cache
def _is_drawable(sign: str) -> bool:
    files = (
        font_manager.findfont(font_manager.FontProperties(family=[name]))
        for name in font_families()
    )
    return any(font_manager.get_font(file).get_char_index(ord(sign)) for file in files)


def fit(text: str, inches: float, points: float, lines: int = 1) -> str:
    """Wrap and shorten text to a width. A letter that no font has is shown by its code point."""
    signs = (sign if _is_drawable(sign) else f"[{ord(sign):04X}]" for sign in one_line(text))
    text = "".join(signs)
    # East Asian letters are square, and capitals are wider than the mean.
    wide = sum(0.7 if sign >= "\u2e80" else 0.25 * sign.isupper() for sign in text)
    letter = points * LETTER_WIDTH * (1 + wide / max(len(text), 1))
    width = max(int(inches * 72 / letter), 4)
    wrapped = textwrap.wrap(text, width, break_on_hyphens=False)
    if len(wrapped) <= lines:
        return "\n".join(wrapped)
    text = shorten(text, width * lines)
    return "\n".join(text[start : start + width] for start in range(0, len(text), width))
