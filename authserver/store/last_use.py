"""When each connection was last used, to the minute. Introspection only notes it; a job writes it."""

from itertools import islice

from sqlalchemy import literal, select

from authserver.store.database import Database
from authserver.store.statement import upsert
from authserver.store.tables.grants import connections, last_uses

_BATCH = 500
_RESOLUTION_SECONDS = 60


class LastUse:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._noted: set[str] = set()
        self._written: set[str] = set()
        self._written_since = 0

    def note(self, connection_id: str) -> None:
        self._noted.add(connection_id)

    def flush(self) -> None:
        noted, self._noted = self._noted, set()
        now = self._database.clock()
        if now - self._written_since >= _RESOLUTION_SECONDS:
            self._written, self._written_since = set(), now
        # Sorted, so that two nodes take their row locks in the same order.
        waiting = iter(sorted(noted - self._written))
        while batch := list(islice(waiting, _BATCH)):
            used = select(connections.c.id, literal(now)).where(connections.c.id.in_(batch))
            with self._database.write(durable=False) as tx:
                tx.execute(
                    upsert(tx.dialect, last_uses)
                    .from_select(["connection_id", "at"], used.order_by(connections.c.id))
                    .on_conflict_do_update(index_elements=["connection_id"], set_={"at": now})
                )
            self._written.update(batch)
