"""Owns inboxes and read marks. It collects acts, such as a follow or a reply, from the logs of
graph, post and interaction, and checks with all three whenever an act is read, counted or sent.
"""
