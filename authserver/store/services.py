"""The connection under which a service client's tokens are issued."""

from typing import NamedTuple

from sqlalchemy import bindparam, select

from authserver.permissions.levels import Permissions
from authserver.store.catalogues import CURRENT_VERSION
from authserver.store.clients import Client
from authserver.store.database import Tx
from authserver.store.encoding import load_permissions, load_set
from authserver.store.standing import (
    IN_GOOD_STANDING,
    STANDING_COLUMNS,
    Standing,
    standing_from,
    with_standing,
)
from authserver.store.statement import Statement
from authserver.store.tables.apps import clients
from authserver.store.tables.grants import connections


class ServiceConnection(NamedTuple):
    id: str
    live_until: int
    catalogue_version: int
    permissions: Permissions
    audience: frozenset[str]
    standing: Standing | None


_NEWEST = Statement(
    select(
        connections.c.id,
        connections.c.live_until,
        CURRENT_VERSION,
        connections.c.permissions,
        connections.c.audience,
        *STANDING_COLUMNS,
    )
    .select_from(with_standing(connections))
    .where(connections.c.user_id == bindparam("user"), connections.c.client_id == bindparam("client"))
    # A secret that was replaced a moment ago must not buy a token under its successor's connection.
    .where(IN_GOOD_STANDING, clients.c.secret_digest == bindparam("secret"))
    .order_by(connections.c.created_at.desc())
    .limit(1)
)


def newest_connection(tx: Tx, client: Client) -> ServiceConnection | None:
    secret = client.credentials.secret_digest
    row = tx.fetch(
        _NEWEST, {"user": client.service_user_id, "client": client.id, "secret": secret, "now": tx.now}
    )
    if row is None:
        return None
    return ServiceConnection(
        row[0], row[1], row[2], load_permissions(row[3]), load_set(row[4]), standing_from(*row[5:])
    )
