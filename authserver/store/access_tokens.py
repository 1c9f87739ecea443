"""Access tokens, task tokens among them, and the one query that says whether one is live."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_network
from typing import Any, NamedTuple

from sqlalchemy import bindparam, insert, select, true, update

from authserver.permissions.catalogue import Catalogue, Resource
from authserver.permissions.levels import Permissions, join_scopes
from authserver.permissions.limits import TaskLimits
from authserver.store.catalogues import CURRENT_VERSION
from authserver.store.clients import Credentials
from authserver.store.database import Tx
from authserver.store.encoding import dump_permissions, load_permissions, load_set
from authserver.store.standing import (
    IN_GOOD_STANDING,
    STANDING_COLUMNS,
    Standing,
    standing_from,
    with_standing,
)
from authserver.store.statement import Statement
from authserver.store.tables.apps import clients
from authserver.store.tables.grants import access_tokens, connections
from authserver.store.tables.people import accounts, users


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    """Made by the server, anew for each exchange."""
    label: str | None
    limits: TaskLimits
    depth: int = 1


class AccessToken(NamedTuple):
    """A row as it is stored, live or not."""

    digest: bytes
    connection_id: str
    permissions: Permissions
    audience: frozenset[str]
    issued_at: int
    expires_at: int
    task: Task | None = None
    parent_digest: bytes | None = None
    revoked_at: int | None = None


class LiveToken(NamedTuple):
    """A token that is active, with everything that decides what it can do."""

    issued: Permissions
    granted: Permissions
    """What its connection allows now."""
    audience: frozenset[str]
    task: Task | None
    standing: Standing
    issued_at: int
    expires_at: int
    connection_id: str
    connection_expires_at: int
    client_id: str
    user_id: str
    account_id: str
    subject: str
    username: str
    account: str

    def effective(self, catalogue: Catalogue, resources: Sequence[Resource] | None = None) -> Permissions:
        """What it can do at these resources of its audience, or at all of them."""
        asking = catalogue.resources_at(self.audience) if resources is None else resources
        return self.standing.effective(catalogue, self.issued, self.granted, asking)


class Caller(NamedTuple):
    """A resource server, as far as introspection needs to know it."""

    credentials: Credentials
    introspects: frozenset[str]
    catalogue_version: int | None


def _dump_task(task: Task) -> str:
    ranges = task.limits.ip_ranges
    networks = None if ranges is None else [str(network) for network in ranges]
    return json.dumps([task.id, task.label, task.limits.objects, networks, task.depth])


@lru_cache(maxsize=256)
def load_task(text: str) -> Task:
    task_id, label, objects, networks, depth = json.loads(text)
    ranges = None if networks is None else tuple(map(ip_network, networks))
    return Task(task_id, label, TaskLimits(None if objects is None else tuple(objects), ranges), depth)


_PARSED = (
    access_tokens.c.permissions,
    connections.c.permissions,
    access_tokens.c.audience,
    access_tokens.c.task,
)
_PLAIN = (
    access_tokens.c.issued_at,
    access_tokens.c.expires_at,
    connections.c.id,
    connections.c.expires_at,
    connections.c.client_id,
    connections.c.user_id,
    connections.c.account_id,
    users.c.subject,
    users.c.username,
    accounts.c.name,
)
_PLAIN_AT = len(_PARSED) + len(STANDING_COLUMNS)
_live = (
    select(*_PARSED, *STANDING_COLUMNS, *_PLAIN)
    .select_from(with_standing(access_tokens.join(connections)))
    .where(access_tokens.c.digest == bindparam("digest"), access_tokens.c.revoked_at.is_(None))
    .where(access_tokens.c.expires_at > bindparam("now"), IN_GOOD_STANDING)
)
_LIVE = Statement(_live)

_caller = clients.alias("caller")
_caller_columns = (*(_caller.c[name] for name in Credentials._fields), _caller.c.introspects, CURRENT_VERSION)
_is_caller = (_caller.c.id == bindparam("caller")) & _caller.c.disabled_at.is_(None)
_CALLER = Statement(select(*_caller_columns).where(_is_caller))
_CALLER_AND_LIVE = Statement(_live.add_columns(*_caller_columns).join(_caller, true()).where(_is_caller))
_CALLER_AT = _PLAIN_AT + len(_PLAIN)
_ADD = Statement(insert(access_tokens))


def _live_from(row: Sequence[Any]) -> LiveToken | None:
    standing = standing_from(*row[4:_PLAIN_AT])
    if standing is None:
        return None
    task = row[3] and load_task(row[3])
    issued, granted = load_permissions(row[0]), load_permissions(row[1])
    return LiveToken(issued, granted, load_set(row[2]), task, standing, *row[_PLAIN_AT:_CALLER_AT])


def live(tx: Tx, digest: bytes) -> LiveToken | None:
    row = tx.fetch(_LIVE, {"digest": digest, "now": tx.now})
    return _live_from(row) if row else None


def caller_and_live(tx: Tx, caller_id: str, digest: bytes) -> tuple[Caller | None, LiveToken | None]:
    """Everything that an introspection needs: one query for an active token, two otherwise."""
    row = tx.fetch(_CALLER_AND_LIVE, {"caller": caller_id, "digest": digest, "now": tx.now})
    found = row[_CALLER_AT:] if row else tx.fetch(_CALLER, {"caller": caller_id})
    if found is None:
        return None, None
    return Caller(Credentials(*found[:4]), load_set(found[4]), found[5]), _live_from(row) if row else None


def token_values(token: AccessToken) -> dict[str, Any]:
    return token._asdict() | {
        "permissions": dump_permissions(token.permissions),
        "audience": join_scopes(token.audience),
        "task": token.task and _dump_task(token.task),
    }


def add(tx: Tx, token: AccessToken) -> None:
    tx.queue(_ADD, token_values(token))


def token_from(row: Sequence[Any]) -> AccessToken:
    """From a row of TOKEN_COLUMNS."""
    task = row[6] and load_task(row[6])
    return AccessToken(
        row[0], row[1], load_permissions(row[2]), load_set(row[3]), row[4], row[5], task, *row[7:]
    )


TOKEN_COLUMNS = [access_tokens.c[name] for name in AccessToken._fields]


def get(tx: Tx, digest: bytes) -> AccessToken | None:
    row = tx.first(select(*TOKEN_COLUMNS).where(access_tokens.c.digest == digest))
    return token_from(row) if row else None


def revoke(tx: Tx, digest: bytes) -> bool:
    """Revoke a token and all that were made from it. The caller has locked its connection."""
    family = (
        select(access_tokens.c.digest)
        .where(access_tokens.c.digest == digest)
        .cte(recursive=True, nesting=True)
    )
    child = access_tokens.alias("child")
    family = family.union_all(select(child.c.digest).where(child.c.parent_digest == family.c.digest))
    standing = (access_tokens.c.digest.in_(select(family.c.digest)), access_tokens.c.revoked_at.is_(None))
    return bool(
        tx.all(
            update(access_tokens)
            .where(*standing)
            .values(revoked_at=tx.now)
            .returning(access_tokens.c.issued_at)
        )
    )
