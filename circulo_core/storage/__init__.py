"""Databases, the feed store, and the SQL that differs between engines."""
