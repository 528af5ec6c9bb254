"""Has the allocators keep what one batch frees for the next. Fresh pages from the kernel cost a sixth of a run."""

import ctypes
import os
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # glibc's names for mallopt's options


def keep_freed_memory(*, however_large: bool = False) -> None:
    """Changes the whole process. Blocks over 32 MB still go back to the kernel, unless `however_large`."""
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "10000")  # Arrow's allocator, if it has not loaded yet
    with suppress(AttributeError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_TRIM_THRESHOLD, 1 << 30)
        mallopt(*((_MMAP_MAX, 0) if however_large else (_MMAP_THRESHOLD, 32 << 20)))
