"""Shows a stranger's text so that what a person reads is what will be run."""

import unicodedata
from itertools import groupby

from markupsafe import Markup, escape

# Printable by category, but drawn as nothing or as a blank: fillers, variation selectors, empty Braille.
_BLANK = frozenset(
    chr(code)
    for first, last in (
        (0x034F, 0x034F),
        (0x115F, 0x1160),
        (0x17B4, 0x17B5),
        (0x180B, 0x180F),
        (0x2800, 0x2800),
        (0x3164, 0x3164),
        (0xFE00, 0xFE0F),
        (0xFFA0, 0xFFA0),
        (0xFFFC, 0xFFFC),
        (0x1D159, 0x1D159),
        (0xE0100, 0xE01EF),
    )
    for code in range(first, last + 1)
)
_RIGHT_TO_LEFT = frozenset({"R", "AL", "AN"})


def is_unseen(character: str) -> bool:
    return character != "\t" and (not character.isprintable() or character in _BLANK)


def _kind(character: str) -> str:
    if character == "\t":
        return "tab"
    if is_unseen(character):
        return "unseen"
    return "rtl" if unicodedata.bidirectional(character) in _RIGHT_TO_LEFT else "plain"


def exact(text: str) -> Markup:
    """One line as HTML. Each character that would not be seen is named, in a mark that text cannot forge."""
    if text.isascii() and text.isprintable():
        return escape(text)
    return Markup().join(_drawn(kind, "".join(run)) for kind, run in groupby(text, _kind))


def _drawn(kind: str, run: str) -> Markup:
    match kind:
        case "unseen":
            return Markup("<mark>{}</mark>").format(" ".join(f"U+{ord(it):04X}" for it in run))
        case "tab":
            return Markup('<span class="tab">\t</span>') * len(run)
        case "rtl":
            # Even with no control character, such a word would swap places with the digits beside it.
            return Markup("<bdi>{}</bdi>").format(run)
    return escape(run)
