"""When each connection was last used, to the minute. Introspection only notes it; a job writes it."""

from array import array
from itertools import chain, islice
from typing import Any

import orjson
from sqlalchemy import JSON, BigInteger, Function, Text, bindparam, cast, func, select, true
from sqlalchemy.dialects import postgresql, sqlite

from authserver.store.database import Database
from authserver.store.statement import Statement, Upsert
from authserver.store.tables.grants import last_uses

_BATCH = 2000
_RANGE_BITS = 6
_RESOLUTION_SECONDS = 60


def _record(insert: Upsert, each: Function[Any]) -> Statement:
    """The slots travel as one JSON list. SQLite's parser needs a WHERE before ON CONFLICT."""
    slot = cast(each.table_valued("value").c.value, BigInteger)
    rows = select(slot, bindparam("now", type_=BigInteger)).where(true())
    insert = insert.from_select(["slot", "at"], rows)
    return Statement(
        insert.on_conflict_do_update(
            index_elements=["slot"],
            set_={"at": insert.excluded.at},
            where=last_uses.c.at <= insert.excluded.at - _RESOLUTION_SECONDS,
        )
    )


_SLOTS = bindparam("slots", type_=Text)
_RECORD = {
    "sqlite": _record(sqlite.insert(last_uses), func.json_each(_SLOTS)),
    "postgresql": _record(postgresql.insert(last_uses), func.json_array_elements_text(cast(_SLOTS, JSON))),
}


def _empty_ranges() -> list["array[int]"]:
    return [array("q") for _ in range(2**_RANGE_BITS)]


class LastUse:
    def __init__(self, database: Database) -> None:
        self._database = database
        # One set would take megabytes on a busy worker, and sorting it would stop every request.
        self._noted = _empty_ranges()

    def note(self, connection_slot: int) -> None:
        self._noted[connection_slot >> (64 - _RANGE_BITS)].append(connection_slot)

    def flush(self) -> None:
        noted, self._noted = self._noted, _empty_ranges()
        now = self._database.clock()
        # In order, so that a batch writes few pages, and two nodes take their row locks alike.
        waiting = chain.from_iterable(sorted(set(slots)) for slots in noted)
        while batch := list(islice(waiting, _BATCH)):
            with self._database.write(durable=False) as tx:
                tx.queue(_RECORD[tx.dialect.name], {"slots": orjson.dumps(batch).decode(), "now": now})
