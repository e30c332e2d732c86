"""Serves home, community and profile feeds, and owns leases and checkpoints. It calls graph, post,
interaction and ranking, and follows the first two's logs to keep its caches exact and to wake its
streams. Start reading at `feeds.py`.
"""
