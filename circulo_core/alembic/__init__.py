"""Alembic's environment. Released migrations import this folder, so it can't move."""
