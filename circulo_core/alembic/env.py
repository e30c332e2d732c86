"""Alembic's entry point, for every store. `Schema.upgrade` passes the connection."""

from alembic import context

attributes = context.config.attributes
context.configure(
    connection=attributes["connection"], version_table=f"{attributes['schema'].name}_alembic"
)
context.run_migrations()
