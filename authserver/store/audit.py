"""Writes the audit trail. An event goes into the transaction of the change that it records."""

import json
from collections.abc import Set
from dataclasses import dataclass

from sqlalchemy import bindparam, insert, select

from authserver.store.database import Tx
from authserver.store.statement import Statement
from authserver.store.tables.people import users
from authserver.store.tables.records import events


@dataclass(frozen=True, slots=True)
class Actor:
    """Who made a change, and from where."""

    name: str
    user_id: str | None = None
    ip: str | None = None

    @classmethod
    def client(cls, client_id: str, ip: str | None) -> "Actor":
        return cls(f"client:{client_id}", ip=ip)


OPERATOR = Actor("operator:cli")

# Compiled once, because ending an app's connections writes an event for each of them.
_RECORD = Statement(
    insert(events)
    .inline()
    .values(
        username=select(users.c.username).where(users.c.id == bindparam("user_id")).scalar_subquery(),
        **{it.name: bindparam(it.name) for it in events.c if it.name not in ("id", "username")},
    )
)


def record(
    tx: Tx,
    kind: str,
    actor: Actor,
    *,
    user_id: str | None = None,
    account_id: str | None = None,
    client_id: str | None = None,
    connection_id: str | None = None,
    **detail: object,
) -> None:
    """`user_id` is whom it concerns. `detail` is JSON values and sets, and never a secret."""
    plain = {key: sorted(value) if isinstance(value, Set) else value for key, value in detail.items()}
    tx.queue(
        _RECORD,
        {
            "at": tx.now,
            "kind": kind,
            "actor": actor.name,
            "actor_id": actor.user_id,
            "ip": actor.ip,
            "user_id": user_id,
            "account_id": account_id,
            "client_id": client_id,
            "connection_id": connection_id,
            "detail": json.dumps(plain),
        },
    )
