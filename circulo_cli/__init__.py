"""The `circulo` command: it runs services in a process, and is a client of running ones."""
