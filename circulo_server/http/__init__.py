"""The HTTP transport: the Connect protocol, which hands each call to `circulo_server.dispatch`."""
