"""Statements for the hot paths: built with SQLAlchemy, compiled once, and run on the driver."""

from typing import Any

from sqlalchemy import ClauseElement, Dialect, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.compiler import SQLCompiler

Upsert = postgresql.Insert | sqlite.Insert


class Statement:
    """SQLAlchemy's execution costs several times an indexed lookup. Make these at import, never per call."""

    def __init__(self, clause: ClauseElement) -> None:
        self._clause = clause
        self._compiled: dict[Dialect, tuple[str, list[str], dict[str, Any]]] = {}

    def bound(self, dialect: Dialect, values: dict[str, Any]) -> tuple[str, list[Any]]:
        """The SQL and its arguments, for a dialect that takes them by position."""
        sql, names, literals = self._compiled.get(dialect) or self._compile(dialect)
        if literals:
            values = literals | values
        return sql, [values[name] for name in names]

    def _compile(self, dialect: Dialect) -> tuple[str, list[str], dict[str, Any]]:
        compiled = self._clause.compile(dialect=dialect)
        assert isinstance(compiled, SQLCompiler)
        literals = {name: bind.value for bind, name in compiled.bind_names.items() if bind.value is not None}
        self._compiled[dialect] = str(compiled), compiled.positiontup or [], literals
        return self._compiled[dialect]


def upsert(dialect: Dialect, table: Table) -> Upsert:
    """An INSERT that takes an ON CONFLICT clause."""
    return sqlite.insert(table) if dialect.name == "sqlite" else postgresql.insert(table)
