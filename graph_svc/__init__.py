"""Owns users, follows, blocks, mutes, communities, members, suspensions and tombstones. It calls no
other service. Its log names what each change makes stale, and carries notification events.
"""
