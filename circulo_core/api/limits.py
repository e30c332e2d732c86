"""The size of every field, by its name. `docs/reference/limits.md` states them for callers."""

ID_BYTES = 128
CUSTOM_BYTES = 16 * 1024
# Protobuf parsers stop at 100 nested messages, and each level of a Struct takes three.
CUSTOM_DEPTH = 24
PAGE_SIZE_DEFAULT = 20
PAGE_SIZE_MAX = 100
# Leaves a page under the 4 MiB that gRPC clients accept by default.
PAGE_BYTES = 3_000_000
# Of a stream's message, unless it has just one item. A client that stops reading holds one.
MESSAGE_BYTES = 256_000
# Of the posts in the answer of a batch get, and in BatchGetFeedItems of their profiles too.
BATCH_BYTES = 16_000_000
COMMENT_DEPTH = 1_000
IMPORT_ROWS = 5_000
VERIFY_DEPTH = 10_000
RANK_CANDIDATES = 200
RANK_VIEWERS = 64
# Of a request, and of each row of an import. The largest post is about 400 KB.
REQUEST_BYTES = 1024 * 1024
RANK_BYTES = 8 * 1024 * 1024
# Also of a call between services.
IMPORT_BYTES = 32 * 1024 * 1024

# What one process takes on at once. Further calls wait, unread.
USER_CALLS = 4
CONNECTION_READS = 3
CONNECTION_IMPORTS = 2
IMPORTS_AT_ONCE = 4
# For each of users and back ends. It is above any one caller's share.
READS_AT_ONCE = 6
SLOW_READS = 10
WAITING_CALLS = 2_000

# Of the stream messages that wait for clients in one process, for each of users' watches, back
# ends' watches and exports. Small messages aren't counted, and so are always sent.
UNREAD_BYTES = 32_000_000
USER_UNREAD_BYTES = 2_000_000
CONNECTION_UNREAD_BYTES = 24_000_000
SMALL_MESSAGE_BYTES = 4_096

# Strings that aren't ids.
TEXT_BYTES = {
    "alt_text": 4_096,
    "avatar_url": 4_096,
    "description": 16 * 1024,
    "display_name": 512,
    "kind": 64,
    "name": 32,
    "page_token": 3_000,
    "paths": 64,
    "query": 1_024,
    "ranker_target": 1_024,
    "read_token": 3_000,
    "reason": 4_096,
    "resume_token": 3_000,
    "since_token": 3_000,
    "source_ids": ID_BYTES + 2,
    "tags": 256,
    "text": 64 * 1024,
    "url": 4_096,
    "variant": 32,
}

LIST_LENGTHS = {
    "age_hours": RANK_CANDIDATES,
    "author_affinities": RANK_CANDIDATES,
    "author_ids": RANK_CANDIDATES,
    "comment_counts": RANK_CANDIDATES,
    "content_preferences": RANK_CANDIDATES,
    "media": 20,
    "media_kinds": 20,
    "mentioned_user_ids": 100,
    "paths": 20,
    "post_ids": 200,
    "reaction_counts": RANK_CANDIDATES,
    "rows": IMPORT_ROWS,
    "source_ids": RANK_CANDIDATES,
    "tags": 100,
    "user_ids": 200,
    "variants": 20,
    "viewers": RANK_VIEWERS,
}


def request_bytes(rpc_name: str) -> int:
    """The size that a public RPC's request may have."""
    if rpc_name.startswith("Import"):
        return IMPORT_BYTES
    return RANK_BYTES if rpc_name == "Rank" else REQUEST_BYTES
