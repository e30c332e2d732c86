"""Writes `docs/reference/` and the client's methods. With `--check`, it fails if one is stale."""
