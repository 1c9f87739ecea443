"""Lays out an action's arguments: JSON, with each text of several lines set apart so that it can be read."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from authserver.web.exact_text import is_unseen

MAX_TEXTS = 20
_DIFF = re.compile(r"^(?:@@ |--- .*\n\+\+\+ |-.*\n\+)", re.MULTILINE)
_DIFF_LINES = (("--- ", "file"), ("+++ ", "file"), ("@@", "hunk"), ("+", "added"), ("-", "removed"))
# A string, and the colon after it if it is a key.
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*")(:?)')


@dataclass(frozen=True)
class Listing:
    title: str
    lines: list[tuple[str, str]]
    """Each line's kind, and its text."""

    @property
    def has_unseen(self) -> bool:
        return any(is_unseen(character) for _, line in self.lines for character in line)


def listings(arguments: Any) -> list[Listing]:
    if arguments is None:
        return []
    if isinstance(arguments, str) and "\n" in arguments:
        return [Listing("Arguments", list(_text_lines(arguments)))]
    texts: list[Listing] = []

    def set_apart(found: re.Match[str]) -> str:
        text = json.loads(found[1])
        if found[2] or "\n" not in text or len(texts) == MAX_TEXTS:
            return found[0]
        texts.append(Listing(f"Text {len(texts) + 1}", list(_text_lines(text))))
        # It has no quotes, so no argument can look like it.
        return f"‹{texts[-1].title}, below›"

    document = _JSON_STRING.sub(set_apart, json.dumps(arguments, indent=2, ensure_ascii=False))
    return [Listing("Arguments", [("", line) for line in document.split("\n")]), *texts]


def is_abridged(arguments: Any) -> bool:
    """Whether the guard sent a digest and a beginning in place of something too large."""
    return isinstance(arguments, dict) and not arguments.keys().isdisjoint({"abridged", "abridged_body"})


def _text_lines(text: str) -> Iterator[tuple[str, str]]:
    kinds = _DIFF_LINES if _DIFF.search(text) else ()
    for line in text.split("\n"):
        yield next((kind for start, kind in kinds if line.startswith(start)), ""), line
