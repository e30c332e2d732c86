"""Measures the process's resident memory, and returns freed memory to the operating system."""

import asyncio
import ctypes
import mmap
import platform
from collections.abc import Sequence
from pathlib import Path

from circulo_core.storage.database.sqlite import SqliteDatabase

TRIM_SECONDS = 5
# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def resident_bytes() -> int:
    """0 where there is no /proc."""
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0


async def return_freed_memory(databases: Sequence[SqliteDatabase]) -> None:
    """Runs until cancelled. Without trimming, glibc keeps each heap at its peak size."""
    glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    if glibc:
        # Unless set, these thresholds rise to 32 and 64 MB once a large request has been freed.
        glibc.mallopt(_M_MMAP_THRESHOLD, 4 * 2**20)
        glibc.mallopt(_M_TRIM_THRESHOLD, 8 * 2**20)
    while True:
        await asyncio.sleep(TRIM_SECONDS)
        for database in databases:
            database.release_memory()
        if glibc:
            await asyncio.to_thread(glibc.malloc_trim, 0)
