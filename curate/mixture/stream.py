"""Rows of token ids for stretches of a run.

NumPy works out where thousands of sequences lie at once; reading a row is then a slice of a mapped file, and a batch is
one copy. Shards are opened when first read, and the least recently used are closed.
"""

from __future__ import annotations

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from curate.errors import UserError
from curate.mixture.order import Order, Runs
from curate.mixture.schedule import Schedule
from curate.mixture.segments import Segment
from curate.mixture.sources import Source

LOOK_AHEAD = 8192  # sequences
MAX_OPEN = 16_384  # a quarter of the maps that Linux allows a process


class _Located(NamedTuple):
    """Where the sequences from `start` to `stop` lie. Row r is `pieces[bounds[r] : bounds[r + 1]]`."""

    start: int
    stop: int
    names: list[str]
    sequences: np.ndarray
    bounds: np.ndarray
    pieces: np.ndarray  # segment, start, stop

    def pieces_of(self, start: int, stop: int) -> list[list[int]]:
        return self.pieces[self.bounds[start - self.start] : self.bounds[stop - self.start]].tolist()


class Stream:
    def __init__(self, schedule: Schedule, names: Sequence[str], sources: Sequence[Source], orders: Sequence[Order]):
        for name, source in zip(names, sources, strict=True):
            if not len(source.segments):
                raise UserError(
                    f"Source '{name}' has only a size, which is enough to plan but not to read. "
                    "Give it a `path` that exists."
                )
        self._schedule, self._names, self._orders = schedule, np.array(names, object), orders
        self._rings = [Runs(np.zeros(len(source.segments)), source.segments[:, 2]) for source in sources]
        self._firsts = firsts = np.cumsum([0] + [len(source.segments) for source in sources]).tolist()
        self._located = _Located(0, 0, [], *np.zeros((3, 0)))

        @functools.lru_cache(MAX_OPEN)
        def open_segment(number: int) -> Segment:
            source = bisect_right(firsts, number) - 1
            return sources[source].open(number - firsts[source])

        self._open = open_segment

    def _locate(self, stage: int, start: int, stop: int) -> _Located:
        last = self._located
        if last.start <= start and stop <= last.stop:
            return last
        within = self._schedule.stages[stage]
        # Looking ahead pays for a reader that moves forward, even one among many ranks, and not for one that jumps.
        if 0 <= start - last.start < 2 * LOOK_AHEAD:
            stop = min(max(stop, start + LOOK_AHEAD), within.first_sequence + within.sequences)
        sources, sequences = np.empty((2, stop - start), np.int64)
        owners, parts = [], []
        for source, first, rows in self._schedule.deal(stage, start, stop):
            sources[rows], sequences[rows] = source, np.arange(first, first + len(rows))
            pieces, segments = self._rings[source].cut(self._orders[source].take(first, len(rows)))
            owners.append(rows[pieces.rows])
            parts.append(np.stack([segments + self._firsts[source], pieces.starts, pieces.starts + pieces.lengths], 1))
        rows = np.concatenate(owners)
        bounds = np.append(0, np.bincount(rows).cumsum())
        in_order = np.concatenate(parts)[rows.argsort(kind="stable")]
        self._located = located = _Located(start, stop, self._names[sources].tolist(), sequences, bounds, in_order)
        return located

    def _documents(self, number: int, start: int, stop: int) -> tuple[int, Sequence[int]]:
        """The first document in a piece, and where the others start."""
        offsets = self._open(number).packed_offsets
        second = bisect_right(offsets, start)
        return second - 1, offsets[second : bisect_left(offsets, stop, second)]

    def _segment_ids(self, pieces: list[list[int]], rows: int) -> np.ndarray:
        starts: list[int] = []
        counts, shifts, size = [], [], 0
        for number, start, stop in pieces:
            others = self._documents(number, start, stop)[1]
            starts += start, *others
            counts.append(len(others) + 1)
            shifts.append(size - start)
            size += stop - start
        lengths = np.diff(np.array(starts) + np.repeat(shifts, counts), append=size)
        lengths = lengths[lengths > 0]  # other tools' files can list empty documents
        numbers = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths).reshape(rows, -1)
        return numbers - numbers[:, :1]

    def read(self, stage: int, start: int, stop: int, boundaries: bool) -> dict[str, Any]:
        """The run's sequences from `start` to `stop`, all in one stage."""
        located = self._locate(stage, start, stop)
        pieces, rows = located.pieces_of(start, stop), slice(start - located.start, stop - located.start)
        views = [self._open(number).ids(low, high) for number, low, high in pieces]
        batch = {
            "input_ids": np.concatenate(views, dtype=np.int64).reshape(stop - start, -1),
            "source": located.names[rows],
            "sequence": located.sequences[rows].copy(),
        }
        return batch | {"segment_ids": self._segment_ids(pieces, stop - start)} if boundaries else batch

    def trace(self, stage: int, position: int) -> list[str]:
        ids = []
        for number, start, stop in self._locate(stage, position, position + 1).pieces_of(position, position + 1):
            first, others = self._documents(number, start, stop)
            rows = first + np.flatnonzero(np.diff([start, *others, stop]))
            ids += [self._open(number).document_id(row) for row in rows.tolist()]
        return ids
