"""Scores candidates from their signals. It stores nothing and calls nobody, so that a user's own
model can take its place.
"""
