"""`make bench-interfaces`: what HTTP costs beside gRPC, and how fast events flow."""
