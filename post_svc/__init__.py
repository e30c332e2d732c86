"""Owns posts, and is their only writer. It asks the graph who may see and write them, and logs
every creation, edit, deletion and reset.
"""
