"""Owns reactions, comments and their counts, and learns users' affinities from them. It asks post
and graph who may see and act, reports removals to the audit trail, and logs notification events.
"""
