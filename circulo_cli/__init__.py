"""The `circulo` command, which starts servers and is a client of running ones."""
