"""Patterns such as `/kv/{key}`, kept in a tree so that matching time does not depend on their number."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from authserver.gateway.paths import Segments, loosely

MAX_SEGMENTS = 64

T = TypeVar("T")
Values = dict[str, str]

_SEGMENT = re.compile(r"([^{}*]*)(?:(\*|\{([\w.-]+)(:path)?\})([^{}*]*))?")


@dataclass(frozen=True, slots=True)
class Part:
    """One segment of a pattern: literal text, or a placeholder between a prefix and a suffix."""

    prefix: str
    name: str | None = None
    suffix: str = ""
    takes_rest: bool = False


@dataclass(frozen=True, slots=True)
class Pattern:
    parts: tuple[Part, ...]

    @classmethod
    def parse(cls, segments: Segments) -> "Pattern":
        if len(segments) > MAX_SEGMENTS:
            raise ValueError(f"a pattern has at most {MAX_SEGMENTS} segments.")
        parts: list[Part] = []
        for position, segment in enumerate(segments, 1):
            found = _SEGMENT.fullmatch(segment)
            if found is None:
                raise ValueError(f'"{segment}" must hold at most one {{name}}, {{name:path}} or *.')
            prefix, placeholder, name, rest, suffix = found.groups("")
            if rest and (prefix or suffix or position < len(segments)):
                raise ValueError(f"{placeholder} must be the whole of the last segment.")
            if name and any(part.name == name for part in parts):
                raise ValueError(f"{{{name}}} appears twice.")
            parts.append(Part(prefix, name if placeholder else None, suffix, bool(rest)))
        return cls(tuple(parts))

    @property
    def names(self) -> list[str]:
        return [part.name for part in self.parts if part.name]

    @property
    def shape(self) -> tuple[tuple[str, bool, str, bool], ...]:
        """Equal for two patterns that differ only in the names of their placeholders."""
        return tuple((part.prefix, part.name is None, part.suffix, part.takes_rest) for part in self.parts)

    def read(self, segments: Segments) -> Values | None:
        """The placeholders' values, if the segments fit exactly. A placeholder is never empty."""
        extra = len(segments) - len(self.parts)
        if extra < 0 or (extra and not self.parts[-1].takes_rest):
            return None
        values = {}
        for position, part in enumerate(self.parts):
            text = "/".join(segments[position:]) if part.takes_rest else segments[position]
            if part.name is None:
                if text != part.prefix:
                    return None
                continue
            value = text[len(part.prefix) : max(0, len(text) - len(part.suffix))]
            if not value or part.prefix + value + part.suffix != text:
                return None
            values[part.name] = value
        return values


@dataclass(slots=True)
class _Node(Generic[T]):
    literals: dict[str, "_Node[T]"] = field(default_factory=dict)
    placeholders: dict[tuple[str, str], "_Node[T]"] = field(default_factory=dict)
    # The lengths of the placeholders' prefixes and suffixes, longest first: one look-up for each.
    affixes: list[tuple[int, int]] = field(default_factory=list)
    ends: list[tuple[Pattern, T]] = field(default_factory=list)
    rests: list[tuple[Pattern, T]] = field(default_factory=list)

    def child(self, part: Part) -> "_Node[T]":
        if part.name is None:
            return self.literals.setdefault(loosely(part.prefix), _Node())
        prefix, suffix = loosely(part.prefix + "x")[:-1], loosely("x" + part.suffix)[1:]
        if (lengths := (len(prefix), len(suffix))) not in self.affixes:
            self.affixes = sorted([*self.affixes, lengths], key=lambda pair: (sum(pair), pair), reverse=True)
        return self.placeholders.setdefault((prefix, suffix), _Node())

    def candidates(self, keys: list[str], position: int) -> Iterator[list[tuple[Pattern, T]]]:
        """Groups of patterns that fit loosely, the most specific first."""
        if position == len(keys):
            yield self.ends
            # Many servers let the rest be empty, so `/a/{rest:path}` has a claim on `/a/`.
            yield self.rests
            return
        key = keys[position]
        if key in self.literals:
            yield from self.literals[key].candidates(keys, position + 1)
        for before, after in self.affixes:
            node = self.placeholders.get((key[:before], key[len(key) - after :]))
            # A placeholder is never empty, but whoever writes `delete*` means `delete` too: it has a claim.
            if node and len(key) >= before + after:
                yield from node.candidates(keys, position + 1)
        yield self.rests


class PatternTree(Generic[T]):
    """The most specific pattern wins, from left to right: text, then `{name}`, then `{name:path}`.

    The winner is chosen loosely and must then fit exactly. So with patterns for `/kv/admin` and `/kv/{key}`,
    `/kv/ADMIN` matches nothing, instead of passing as a key to a server that ignores case.
    """

    def __init__(self) -> None:
        self._root: _Node[T] = _Node()

    def add(self, pattern: Pattern, value: T) -> T:
        """Returns `value`, or the value that an equivalent pattern has already."""
        node, last = self._root, pattern.parts[-1]
        for part in pattern.parts[:-1] if last.takes_rest or last == Part("") else pattern.parts:
            node = node.child(part)
        group = node.rests if last.takes_rest else node.ends
        for other, earlier in group:
            if other.shape == pattern.shape:
                return earlier
        group.append((pattern, value))
        return value

    def match(self, segments: Segments) -> tuple[T, Values] | None:
        for pattern, value in self._winners(segments):
            if (values := pattern.read(segments)) is not None:
                return value, values
        return None

    def prefers(self, pattern: Pattern, segments: Segments) -> bool:
        """Whether no pattern of another shape has a better claim on these segments."""
        winners = [other for other, _ in self._winners(segments)]
        exact = [other for other in winners if other.read(segments) is not None]
        return all(other.shape == pattern.shape for other in exact or winners)

    def _winners(self, segments: Segments) -> list[tuple[Pattern, T]]:
        keys = [loosely(segment) for segment in segments]
        while keys and not keys[-1]:
            keys.pop()
        return next(filter(None, self._root.candidates(keys, 0)), [])
