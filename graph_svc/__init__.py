"""Owns users, follows, blocks, mutes, communities, members and tombstones. It calls no other
service, and logs which viewers and profiles each change makes stale.
"""
