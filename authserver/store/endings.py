"""Ending any number of connections, each with its audit event."""

from sqlalchemy import ColumnElement, update

from authserver.store import audit
from authserver.store.audit import Actor
from authserver.store.database import Tx
from authserver.store.tables.grants import connections


def end_where(tx: Tx, actor: Actor, reason: str, kind: str, *conditions: ColumnElement[bool]) -> list[str]:
    """Returns their ids. The events go by those, because on PostgreSQL a second search could find others."""
    ending = update(connections).where(*conditions).values(ended_at=tx.now).returning(connections.c.id)
    ended = list(tx.execute(ending).scalars())
    audit.record_for_each(tx, kind, actor, ended, reason=reason)
    return ended
