"""Brings a database to this release's schema, and refuses one that is not."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select

from authserver.assets import ASSETS
from authserver.errors import UserError
from authserver.store.database import Database, Tx
from authserver.store.engines import create_sqlite_file

_MIGRATION_LOCK = 0x61757468


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(ASSETS / "migrations").replace("%", "%%"))
    return config


def _is_current(tx: Tx) -> bool:
    known = [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]
    found = MigrationContext.configure(tx.connection).get_current_revision()
    if found is not None and found not in known:
        raise UserError(
            f"The database has schema {found}, newer than this release's {known[0]}. Upgrade authserver."
        )
    return found == known[0]


def migrate(database: Database) -> bool:
    """Returns whether anything changed. Nodes that start together take turns, and the later do nothing."""
    if database.is_sqlite:
        create_sqlite_file(database.url)
        with database.read() as tx:
            tx.cursor.execute("PRAGMA journal_mode = WAL").fetchall()
    with database.write() as tx:
        if not database.is_sqlite:
            tx.cursor.execute("SET LOCAL lock_timeout = 0")
            tx.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if _is_current(tx):
            return False
        config = _config()
        config.attributes["connection"] = tx.connection
        command.upgrade(config, "head")
        return True


def require_current_schema(database: Database) -> None:
    with database.read() as tx:
        if not _is_current(tx):
            raise UserError("The database's schema is missing or out of date. Run `authserver migrate`.")
