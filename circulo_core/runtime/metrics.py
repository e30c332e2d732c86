"""The instruments that all services share. No label is ever an id."""

from opentelemetry.metrics import Histogram, get_meter

# Whether metrics are exported. If not, costly measurements are skipped.
is_on = False

meter = get_meter("circulo")
# Histogram buckets, which include every threshold that an alert compares with.
_SECONDS = [0.002, 0.005, 0.01, 0.025, 0.05, 0.12, 0.25, 0.4, 0.8, 1, 2.5, 5, 10, 30, 120]


def seconds(name: str, description: str) -> Histogram:
    return meter.create_histogram(
        name, "s", description, explicit_bucket_boundaries_advisory=_SECONDS
    )


def sizes(name: str, description: str, *bounds: float) -> Histogram:
    return meter.create_histogram(name, "", description, explicit_bucket_boundaries_advisory=bounds)


RPC_DURATION = seconds("circulo.rpc.duration", "Time to serve a call, by RPC and outcome.")
STREAMS = meter.create_up_down_counter("circulo.streams", "", "Open streams, by RPC.")
QUERIES = meter.create_counter("circulo.store.queries", "", "Statements executed, by store.")
FEED_STORE_WRITES = meter.create_counter("circulo.feed_store.writes", "", "Rows written, by kind.")
BATCH_SIZE = sizes("circulo.batch.size", "Requests in a batch.", 1, 2, 4, 8, 16, 32, 64, 128, 512)
