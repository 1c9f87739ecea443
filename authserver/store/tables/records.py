"""The audit trail, and the counters behind rate limits."""

from sqlalchemy import BigInteger, Column, Index, LargeBinary, Table

from authserver.store.tables.base import Serial, metadata, moment, text

# No foreign keys: an event outlives what it speaks of.
events = Table(
    "events",
    metadata,
    Column("id", Serial, primary_key=True),
    moment("at"),
    text("kind"),
    text("actor"),
    text("actor_id", nullable=True),
    text("ip", nullable=True),
    text("user_id", nullable=True),
    text("username", nullable=True),
    text("account_id", nullable=True),
    text("client_id", nullable=True),
    text("connection_id", nullable=True),
    text("detail"),
    Index(None, "account_id", "id"),
    Index(None, "user_id", "id"),
    Index(None, "connection_id", "id"),
)

counters = Table(
    "counters",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("hits", BigInteger, nullable=False),
    moment("resets_at", index=True),
)
