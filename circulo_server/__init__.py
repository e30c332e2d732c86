"""The process around the services: `node` starts them, `grpc_server` listens, and `interceptor`
takes each call from the socket to its servicer.
"""
