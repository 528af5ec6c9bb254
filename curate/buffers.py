"""Arrow strings as NumPy arrays and back, without copies and without importing pandas."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import xxhash

TEXT = pa.large_string()


def single(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def unpack(column: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes (uint8) and the n + 1 offsets (int64) of a large_string or large_binary column.

    Offsets need not start at zero. Both arrays are read-only whatever their source, so a kernel compiles once.
    """
    array = single(column)
    _, offsets, data = array.buffers()
    content = np.frombuffer(data or b"", np.uint8)
    bounds = np.frombuffer(offsets or bytes(8), np.int64, len(array) + 1, array.offset * 8 if offsets else 0)
    content.flags.writeable = bounds.flags.writeable = False
    return content, bounds


def pack(data: np.ndarray, offsets: np.ndarray) -> pa.Array:
    """The large_string array over UTF-8 bytes and int64 offsets."""
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def byte_lengths(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.diff(unpack(column)[1])


def views(column: pa.Array | pa.ChunkedArray) -> Iterator[memoryview]:
    data, offsets = unpack(column)
    memory = data.data
    return (memory[start:end] for start, end in pairwise(offsets.tolist()))


def hash64(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """XXH3 of each value."""
    return np.fromiter(map(xxhash.xxh3_64_intdigest, views(column)), np.uint64, len(column))


def hash128(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """XXH3 of each value as two uint64, for when a collision would lose a document."""
    return np.frombuffer(b"".join(map(xxhash.xxh3_128_digest, views(column))), "<u8").reshape(-1, 2)
