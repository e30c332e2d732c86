"""What Alembic runs. Released migrations import this folder, so it can't move."""
