"""Ending very many connections beside a running server."""

from authserver.store import selections
from authserver.store.audit import Actor
from authserver.store.database import Database, Tx
from authserver.store.pacing import paced_write
from authserver.store.selections import Selection

BATCH = 1000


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
        if batch.items and (batch.next or not leave_last):
            with paced_write(database) as tx:
                ended += selections.end_listed(tx, actor, reason, batch.items)
        if not (after := batch.next):
            return ended


def end_first_batch(tx: Tx, actor: Actor, reason: str, which: Selection) -> None:
    """For a change that by itself keeps their tokens from working. A `sweep` follows once it is committed."""
    selections.end_listed(tx, actor, reason, selections.ids(tx, which, None, BATCH).items)
