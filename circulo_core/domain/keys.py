"""A post's order key: 43 bits of creation milliseconds, then a 20-bit tie-breaker. Never 0."""

TIE_BITS = 20
ABOVE_ALL = 2**63 - 1
# No key is below this one.
BELOW_ALL = 1


def first_key(millis: int) -> int:
    return millis << TIE_BITS | 1


def last_key(millis: int) -> int:
    return (millis + 1 << TIE_BITS) - 1


def key_millis(key: int) -> int:
    return key >> TIE_BITS
