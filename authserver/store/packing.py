"""Several columns as one text value.

Python's sqlite3 gives up the interpreter lock and builds a description for each column of each result. With
thirty columns that costs as much as running the query.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from sqlalchemy import Boolean, ColumnElement, Integer, Text, cast, func, literal_column, type_coerce

# No stored name, id or scope has a control character, and JSON escapes them.
SEPARATOR, _NULL = "\x1f", "\x1e"


def joined(*columns: ColumnElement[Any]) -> ColumnElement[str]:
    """For text and integers that are never NULL. Split it at SEPARATOR."""
    separator = literal_column(f"'{SEPARATOR}'", Text)
    texts: list[ColumnElement[str]] = [type_coerce(column, Text) for column in columns]
    return reduce(lambda left, right: left + separator + right, texts)


class Packed:
    """For any columns."""

    def __init__(self, *columns: ColumnElement[Any]) -> None:
        self.column = joined(*map(_as_text, columns))
        self._readers: list[Callable[[str], Any]] = [
            int if isinstance(column.type, Integer | Boolean) else str for column in columns
        ]

    def unpack(self, text: str) -> list[Any]:
        """The columns' values. A Boolean is 0 or 1, as it is in SQLite."""
        pairs = zip(self._readers, text.split(SEPARATOR), strict=True)
        return [None if part == _NULL else read(part) for read, part in pairs]


def _as_text(column: ColumnElement[Any]) -> ColumnElement[str]:
    if isinstance(column.type, Boolean):
        column = cast(column, Integer)
    text = column if isinstance(column.type, Text) else cast(column, Text)
    return func.coalesce(text, literal_column(f"'{_NULL}'", Text), type_=Text)
