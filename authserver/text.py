"""Checks and clean-up for text that people type."""

import unicodedata

from authserver.errors import UserError


def lookup_key(name: str) -> str:
    """The form in which names are compared: letter case, stray spaces and Unicode spelling do not count."""
    return " ".join(unicodedata.normalize("NFKC", name.replace("\ufeff", "")).split()).casefold()


def clean_line(what: str, text: str, limit: int = 200) -> str:
    """One line of visible text, or an error that says what is wrong with it."""
    line = unicodedata.normalize("NFC", " ".join(text.replace("\ufeff", "").split()))
    if not line:
        raise UserError(f"The {what} is empty.")
    if len(line) > limit:
        raise UserError(f"The {what} is longer than {limit} characters.")
    # The joiners are part of how Persian, Indic scripts and emoji are spelt.
    if not line.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise UserError(f"The {what} contains a control character.")
    return line
