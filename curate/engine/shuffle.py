"""Rows on their way between tasks, in files sorted by a uint64 column, `slot`.

A writer need not know how its rows will be partitioned: a reader asks for a range of slots, and fetches only the
blocks that overlap it. With a hash as the slot this groups equal things; with a document's key it sends a verdict home.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import orjson
import pyarrow as pa

from curate import storage

LAST_SLOT = 2**64 - 1
_BLOCK_BYTES = 1 << 19


@dataclass(frozen=True)
class Part:
    address: str
    first: int
    last: int
    rows: int
    n_bytes: int


def write_part(address: str, table: pa.Table) -> Part:
    """Stores a table that has rows."""
    slots = table["slot"].to_numpy()
    if (slots[1:] < slots[:-1]).any():
        table = table.take(np.argsort(slots))
        slots = table["slot"].to_numpy()
    block = max(1, len(table) * _BLOCK_BYTES // table.nbytes)
    schema = table.schema.with_metadata({"blocks": orjson.dumps(slots[::block].tolist())})
    with storage.writer(address) as file, pa.ipc.new_file(file, schema) as output:
        output.write_table(table.combine_chunks(), max_chunksize=block)
    return Part(address, int(slots[0]), int(slots[-1]), len(table), table.nbytes)


def _read_part(part: Part, first: int, last: int) -> Iterator[pa.RecordBatch]:
    file = pa.ipc.open_file(storage.arrow_file(part.address))
    starts = orjson.loads(file.schema.metadata[b"blocks"])
    for index in range(max(0, bisect_left(starts, first) - 1), bisect_right(starts, last)):
        block = file.get_batch(index)
        slots = block["slot"].to_numpy()
        start, end = np.searchsorted(slots, np.uint64(first)), np.searchsorted(slots, np.uint64(last), "right")
        yield block.slice(start, end - start)


@dataclass(frozen=True)
class Shuffle:
    parts: Sequence[Part]
    schema: pa.Schema

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def n_bytes(self) -> int:
        return sum(part.n_bytes for part in self.parts)

    @cached_property
    def _spans(self) -> np.ndarray:
        return np.array([(part.first, part.last) for part in self.parts], np.uint64).reshape(-1, 2)

    def within(self, first: int, last: int) -> Shuffle:
        """Only the parts that may hold these slots."""
        overlaps = (self._spans[:, 0] <= np.uint64(last)) & (self._spans[:, 1] >= np.uint64(first))
        return Shuffle([self.parts[index] for index in np.flatnonzero(overlaps).tolist()], self.schema)

    def read(self, first: int = 0, last: int = LAST_SLOT) -> pa.Table:
        """The rows with slots from `first` to `last` inclusive, in no particular order."""
        # Each part is copied as it is read, so that its pages are unmapped before the next is opened.
        blocks = [pa.concat_batches(list(_read_part(part, first, last))) for part in self.within(first, last).parts]
        return pa.Table.from_batches(blocks, self.schema) if blocks else self.schema.empty_table()
