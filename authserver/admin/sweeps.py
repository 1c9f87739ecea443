"""Ending very many connections beside a running server. SQLite has one writer, and others need a turn."""

import time

from authserver.store import selections
from authserver.store.audit import Actor
from authserver.store.database import Database
from authserver.store.selections import Selection

BATCH = 1000
_PAUSE_SECONDS = 0.05


def sweep(
    database: Database, actor: Actor, reason: str, which: Selection, *, leave_last: bool = False
) -> int:
    """Ends them a batch to a transaction, and returns how many ended.

    `leave_last` goes before a change that ends these connections itself. The change then has at most a batch
    to end, with those made meanwhile, and a small set is left to it whole.
    """
    ended, after = 0, None
    while True:
        with database.read() as tx:
            batch = selections.ids(tx, which, after, BATCH)
        if batch.next or not leave_last:
            with database.write() as tx:
                ended += selections.end_listed(tx, actor, reason, batch.items)
        if not (after := batch.next):
            return ended
        time.sleep(_PAUSE_SECONDS)
