"""The server process around the services.

`process.py` starts them, a transport such as `grpc/` listens, and `dispatch.py` takes each call
from its transport to its handler.
"""
