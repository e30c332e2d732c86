"""The gRPC transport, which hands each call to `circulo_server.dispatch`."""
