"""Statements for the hot paths: built with SQLAlchemy, compiled once, and run on the driver."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import ClauseElement, Dialect, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.compiler import SQLCompiler

Upsert = postgresql.Insert | sqlite.Insert


class Statement:
    """SQLAlchemy's execution costs several times an indexed lookup. Rows come back as plain tuples."""

    def __init__(self, clause: ClauseElement | Callable[[Dialect], ClauseElement]) -> None:
        self._clause = clause
        self._compiled: dict[str, tuple[str, dict[str, Any]]] = {}

    def compiled(self, dialect: Dialect) -> tuple[str, dict[str, Any]]:
        """The SQL, and the values of the literals in it."""
        if dialect.name not in self._compiled:
            clause = self._clause if isinstance(self._clause, ClauseElement) else self._clause(dialect)
            compiled = clause.compile(dialect=dialect)
            assert isinstance(compiled, SQLCompiler)
            literals = {
                name: bind.value for bind, name in compiled.bind_names.items() if bind.value is not None
            }
            self._compiled[dialect.name] = (str(compiled), literals)
        return self._compiled[dialect.name]


def upsert(dialect: Dialect, table: Table) -> Upsert:
    """An INSERT that takes an ON CONFLICT clause."""
    return sqlite.insert(table) if dialect.name == "sqlite" else postgresql.insert(table)
