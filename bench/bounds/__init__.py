"""Sends every public RPC its worst requests, and watches the server's memory and other callers."""
