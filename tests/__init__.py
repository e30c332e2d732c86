import os

# Running PostgreSQL as another user takes a real fork, in which gRPC's handlers can crash.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
