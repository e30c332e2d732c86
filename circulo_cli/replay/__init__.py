"""Replays a network's history, to compare rankers on it and to train a model.

`sources` reads the rows, `history` answers what a feed held at any moment, `cases` samples the
moments, `fitting` finds a model's weights, and `comparison` scores the rankers.
"""
