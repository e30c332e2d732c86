"""Owns the index of posts, people and communities, which it fills from the logs of post and graph.
The index only proposes hits: feed and graph decide visibility, and `words.py` decides matches.
"""
