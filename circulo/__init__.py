"""Circulo's contracts, generated from `protos/` by `make protos`."""
