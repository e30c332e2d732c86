"""The API's limits. A single field's limits are in the protos, and `field_rules` reads them."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor, MethodDescriptor

from circulo.graph.v1.imports_pb2 import ImportUsersRequest
from circulo.ranking.v1.ranking_pb2 import Candidates
from circulo.rules.v1 import rules_pb2 as options

# Protobuf's own FieldMask can't carry our options.
_MASK_PATHS = options.FieldRules(max_items=20, max_bytes=64)


def field_rules(field: FieldDescriptor) -> options.FieldRules:
    given: Any = field.GetOptions().Extensions
    return (
        _MASK_PATHS
        if field.full_name == "google.protobuf.FieldMask.paths"
        else given[options.field]
    )


def is_map(field: FieldDescriptor) -> bool:
    """A map's keys are names, and have the limit of an id."""
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def request_bytes(rpc: MethodDescriptor) -> int:
    given: Any = rpc.GetOptions().Extensions
    return given[options.max_request_bytes] or REQUEST_BYTES


ID_BYTES = 128
CUSTOM_BYTES = 16 * 1024
# Protobuf parsers stop at 100 nested messages, and each level of a Struct takes three.
CUSTOM_DEPTH = 24
PAGE_SIZE_DEFAULT = 20
PAGE_SIZE_MAX = 100
# Leaves a page under the 4 MiB that gRPC clients accept by default.
PAGE_BYTES = 3_000_000
# The largest stream message, unless it has just one item. A stalled client holds one in memory.
MESSAGE_BYTES = 256_000
# The total size of the posts that a batch get returns. BatchGetFeedItems counts profiles too.
BATCH_BYTES = 16_000_000
COMMENT_DEPTH = 1_000
IMPORT_ROWS = field_rules(ImportUsersRequest.DESCRIPTOR.fields_by_name["rows"]).max_items
RANK_CANDIDATES = field_rules(Candidates.DESCRIPTOR.fields_by_name["post_ids"]).max_items
# The default size limit of a request, and that of an import row. The largest post is about 400 KB.
REQUEST_BYTES = 1024 * 1024
# All of a call's metadata: room for a token of 32 KiB beside the usual headers.
METADATA_BYTES = 36 * 1024
# The ceiling of any RPC's `max_request_bytes`, and the size limit of a call between services.
LARGEST_REQUEST_BYTES = 32 * 1024 * 1024
# The values in a request's JSON, or in one row of an import's. A `custom` has up to 8,192.
JSON_VALUES = 50_000
# Each chunk of an HTTP body takes microseconds to parse, however small it is.
BODY_CHUNKS = 20_000
# How long an HTTP connection may go without a request's whole headers.
IDLE_SECONDS = 75

# How many calls one process handles at once. Further calls wait with their requests unread.
USER_CALLS = 4
CONNECTION_READS = 3
CONNECTION_IMPORTS = 3
IMPORTS_AT_ONCE = 4
# Requests being read at once, for users and again for back ends. Above any one caller's share.
READS_AT_ONCE = 6
SLOW_READS = 10
WAITING_CALLS = 2_000

# The bytes of stream messages that may wait for clients in one process. Users' watches, back ends'
# watches and exports each get this much. Small messages aren't counted, and so are always sent.
UNREAD_BYTES = 32_000_000
USER_UNREAD_BYTES = 2_000_000
CONNECTION_UNREAD_BYTES = 24_000_000
SMALL_MESSAGE_BYTES = 4_096
