"""The page of limits, from the constants that enforce them."""

from circulo_core.api import limits as sizes
from circulo_core.api import paging
from circulo_core.domain.keys import last_key
from circulo_core.runtime.clock import AHEAD_SECONDS
from dev.reference.tables import table
from feed_svc.candidates import scan
from feed_svc.servicer import MOST_COUNTED


def limits() -> list[str]:
    others = {
        "Bytes of an id: case-sensitive, no control characters, no space at an end": sizes.ID_BYTES,
        "Bytes of `custom`, as compact JSON": sizes.CUSTOM_BYTES,
        "Levels of `custom`": sizes.CUSTOM_DEPTH,
        "Numbers in `custom`": "Below 2^53",
        "Times": "1970 to 2199",
        "Seconds that a `create_time` may be ahead": AHEAD_SECONDS,
        "Posts dated in one millisecond": last_key(0),
        "Levels of replies": sizes.COMMENT_DEPTH,
        f"`page_size`: more is clamped, and 0 means {sizes.PAGE_SIZE_DEFAULT}": sizes.PAGE_SIZE_MAX,
        "Bytes of a page, which then ends early": sizes.PAGE_BYTES,
        "Bytes of the posts or feed items of a batch get": sizes.BATCH_BYTES,
        "Bytes of a stream's message, unless it has one item": sizes.MESSAGE_BYTES,
        "Scan budget: posts examined for a page of a feed, or a `CountNewPosts`": scan.SCAN_BUDGET,
        "Scan budget: rows for a page of another list, or a `GetUnreadCount`": paging.SCAN_BUDGET,
        "Posts that `CountNewPosts` counts": MOST_COUNTED,
        "Bytes of an import's row, and of a request unless its RPC says": sizes.REQUEST_BYTES,
        "Values in a request's JSON, or in one row of an import's": sizes.JSON_VALUES,
        "Chunks of an HTTP body": sizes.BODY_CHUNKS,
        "Bytes of a call's metadata or headers": sizes.METADATA_BYTES,
        "Seconds that an HTTP connection stays open without a request": sizes.IDLE_SECONDS,
        "Calls in progress for one `user` token's `sub`; more wait": sizes.USER_CALLS,
        "Import calls in progress in a process; more wait": sizes.IMPORTS_AT_ONCE,
        "Calls of one caller that may wait": sizes.WAITING_CALLS // 2,
        "Bytes of stream messages that one user leaves unread": sizes.USER_UNREAD_BYTES,
        "The same for a back end's connection": sizes.CONNECTION_UNREAD_BYTES,
        "Following, followers, members, and the depth of a feed": "None",
    }
    return [
        "# Limits",
        "Past a limit, a call is refused with a message that names it, unless a row says "
        "otherwise. Rates are under [Security](../security.md#rate-limits).",
        table(("What", "Limit"), others.items()),
        "The limit of each string and list is with its field, under [RPCs](rpcs.md) and "
        "[Messages](messages.md). Strings are measured in UTF-8, and none may hold U+0000. "
        "A batch of very large posts may be over the 4 MiB that gRPC clients accept by default.",
    ]
