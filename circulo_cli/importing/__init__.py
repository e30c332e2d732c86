"""`circulo import`: `files` gives lines, `records` finds the rows in them, `kinds` turns each into
a message through `cells` and `dates`, and `run` checks them all before it sends any.
"""
