"""Open tokens: a whole shard or token file, or the selected documents of a shard as if they lay end to end."""

from __future__ import annotations

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence

import numpy as np


class Segment:
    """Mapped ids, the n + 1 offsets of their documents, and a way to look up a document's id."""

    # If only some documents count, they are runs that begin at `starts` and add up to `bounds`.
    starts: Sequence[int] = ()
    bounds: Sequence[int] = ()

    def __init__(self, tokens: np.ndarray, offsets: Sequence[int], name_of: Callable[[int], str]) -> None:
        self.tokens, self.offsets, self.name_of, self.size = tokens, offsets, name_of, len(tokens)

    def ids(self, start: int, stop: int) -> np.ndarray:
        return self.tokens[start:stop]

    @functools.cached_property
    def packed_offsets(self) -> Sequence[int]:
        """The offsets of the documents that count, in the positions that `ids` takes."""
        return self.offsets

    def document_id(self, number: int) -> str:
        return self.name_of(number)


class Selection(Segment):
    """Some of a segment's documents. It holds a bit for each document, and three numbers for each run of them."""

    def __init__(self, whole: Segment, held: np.ndarray) -> None:
        super().__init__(whole.tokens, whole.offsets, whole.name_of)
        self._held, self._memory = np.packbits(held), self.tokens.data
        edges = np.asarray(self.offsets)[np.flatnonzero(np.diff(held, prepend=False, append=False))]
        self._edges = self._compact(edges)  # start, stop, start, stop, ...
        self.starts, self.bounds = self._edges[::2], self._compact(np.append(0, np.cumsum(edges[1::2] - edges[::2])))
        self.size = self.bounds[-1]

    def _compact(self, positions: np.ndarray) -> Sequence[int]:
        return positions.astype(np.int32 if len(self.tokens) < 1 << 31 else np.int64).data

    def _rows(self) -> np.ndarray:
        return np.flatnonzero(np.unpackbits(self._held))

    def ids(self, start: int, stop: int) -> np.ndarray:
        bounds, memory = self.bounds, self._memory
        first, last = bisect_right(bounds, start) - 1, bisect_left(bounds, stop)
        edges = list(self._edges[2 * first : 2 * last])
        edges[0] += start - bounds[first]
        edges[-1] -= bounds[last] - stop
        # Memoryviews join far faster than arrays, and a row can hold hundreds of documents.
        runs = [memory[low:high] for low, high in zip(edges[::2], edges[1::2], strict=True)]
        return np.frombuffer(b"".join(runs), self.tokens.dtype)

    @functools.cached_property
    def packed_offsets(self) -> Sequence[int]:
        return self._compact(np.append(0, np.diff(self.offsets)[self._rows()].cumsum()))

    def document_id(self, number: int) -> str:
        return self.name_of(int(self._rows()[number]))
