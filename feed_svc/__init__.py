"""Serves home, community and profile feeds, and owns leases and covers. It calls graph, post and
ranking, and follows the first two's logs to keep its caches exact. Start reading at `feeds.py`.
"""
