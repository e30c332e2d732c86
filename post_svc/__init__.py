"""Owns posts, reports, appeals and the audit trail, and is the only writer of posts. It asks the
graph who may see and write, and the interaction service for comments under review. It logs every
change to a post, and every reset.
"""
