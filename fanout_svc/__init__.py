"""Owns the push-or-pull policy, and the entries, marks and `delivered` of the feed store. It reads
the post log and asks the graph for audiences. No feed waits for it.
"""
