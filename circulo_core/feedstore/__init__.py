"""Materialized feeds, the one store that two services share.

Feed writes leases and covers; fan-out writes entries, marks and `delivered`. Nothing here is
trimmed, renewed or filtered by anything reversible: rows only expire. `docs/architecture.md`
says why that keeps feeds exact.
"""

from dataclasses import dataclass

from circulo_core.clock import DAY, HOUR

LEASE_SECONDS = 3 * DAY
# Fan-out honours a lease for longer than its reader trusts it, in case their clocks differ.
LEASE_GRACE_SECONDS = HOUR // 2
# Entries, marks and covers outlive every lease that may depend on them.
ROW_SECONDS = LEASE_SECONDS + HOUR


@dataclass(frozen=True, slots=True)
class StoredFeed:
    # The newest entries below the key that was asked for, in no order.
    entries: list[int]
    # None without a lease that its reader may trust.
    lease_id: int | None
    cover: bytes | None
