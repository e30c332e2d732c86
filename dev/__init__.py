"""Runs engines and the mesh as local processes, for trying, testing and measuring."""
