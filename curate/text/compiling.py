"""The two ways in which a function is compiled: as a `kernel` that Python calls, or `inline` in other kernels.

Numba takes a cached kernel for stale only when its own file changes, and would miss an edit to a helper that it
inlines from another. So the cache's folder is named after all the files that hold such helpers.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import numba
import xxhash

# Kernels allocate nothing, so they can do without reference counts, which cost time to run and to compile.
_jit: Any = partial(numba.njit, _nrt=False, error_model="numpy", no_cfunc_wrapper=True)
inline = _jit(forceinline=True, no_cpython_wrapper=True)

_PACKAGE = Path(__file__).parents[1]
_SOURCES = sorted(path for folder in ("text", "extraction") for path in (_PACKAGE / folder).glob("*.py"))
_VERSION = xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in _SOURCES))


def kernel(function: Any) -> Any:
    config: Any = numba.config
    users_choice = config.CACHE_DIR
    config.CACHE_DIR = f"{users_choice or _PACKAGE / '__pycache__'}/kernels-{_VERSION}"
    try:
        dispatcher = _jit(cache=True, nogil=True)(function)
    finally:
        config.CACHE_DIR = users_choice
    # Before it loads machine code, Numba imports all that it could compile, which takes longer than a small run.
    # Only its runtime for allocation needs that, and compiling does it anyway.
    dispatcher._cache.load_overload = dispatcher._cache._load_overload
    return dispatcher
