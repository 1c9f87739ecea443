"""How transactions and compiled statements reach each kind of database."""

from typing import Any, Protocol

from authserver.store.statement import Statement

Values = dict[str, Any]


class Driver(Protocol):
    def begin(self, *, durable: bool) -> None: ...

    def commit(self) -> None: ...

    def rollback(self) -> None: ...

    def run(self, statement: Statement, values: Values) -> int:
        """Returns how many rows it changed."""

    def fetch(self, statement: Statement, values: Values) -> tuple[Any, ...] | None:
        """Returns the first row."""

    def queue(self, statement: Statement, values: Values) -> None:
        """A write in a transaction whose result nobody needs. It may wait for the next statement."""

    def flush(self) -> None:
        """Send what is queued."""

    def close(self) -> None: ...
