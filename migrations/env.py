"""Run by `authserver migrate`, which supplies a connection that is already in a transaction."""

from alembic import context

from authserver.store.tables import all_tables

context.configure(
    connection=context.config.attributes["connection"], target_metadata=all_tables(), render_as_batch=True
)
context.run_migrations()
