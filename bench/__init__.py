"""Measurements. Each module is run with `python -m bench.NAME`, and starts its own servers."""
