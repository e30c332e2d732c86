"""Owns the push-or-pull policy, and the feed store's entries, pull markers and `delivered`. It
reads the post log and asks the graph for audiences. No feed waits for fan-out.
"""
