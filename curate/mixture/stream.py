"""Rows of token ids for stretches of a run.

NumPy works out where thousands of sequences lie at once; reading a row is then a slice of a mapped file, and a batch is
one copy. Shards are opened when first read, and the least recently used are closed.
"""

from __future__ import annotations

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from curate.errors import UserError
from curate.mixture.order import Order, Runs
from curate.mixture.schedule import Schedule
from curate.mixture.sources import Segment, Source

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

    def _spans(self, located: _Located, first: int, last: int) -> Iterator[tuple[Segment, int, int]]:
        """The stretches of files that make up some rows."""
        for number, start, stop in located.pieces[located.bounds[first] : located.bounds[last]].tolist():
            segment = self._open(number)
            if not (bounds := segment.bounds):
                yield segment, start, stop
                continue
            run = bisect_right(bounds, start) - 1
            while start < stop:
                shift, end = segment.starts[run] - bounds[run], bounds[run + 1]
                yield segment, start + shift, (end if end < stop else stop) + shift
                start, run = end, run + 1

    def _documents(self, located: _Located, first: int, last: int) -> Iterator[tuple[Segment, range, list[int]]]:
        """For each stretch: its documents' rows in the shard, and how many tokens of each it holds."""
        for segment, start, stop in self._spans(located, first, last):
            offsets = segment.offsets
            rows = range(bisect_right(offsets, start) - 1, bisect_left(offsets, stop))
            edges = [start, *[offsets[row] for row in rows[1:]], stop]
            yield segment, rows, [edges[index + 1] - edges[index] for index in range(len(rows))]

    def read(self, stage: int, start: int, stop: int, boundaries: bool) -> dict[str, Any]:
        """The run's sequences from `start` to `stop`, all in one stage."""
        located = self._locate(stage, start, stop)
        first, last = start - located.start, stop - located.start
        views = [segment.tokens[low:high] for segment, low, high in self._spans(located, first, last)]
        batch = {
            "input_ids": np.concatenate(views, dtype=np.int64).reshape(stop - start, -1),
            "source": located.names[first:last],
            "sequence": located.sequences[first:last].copy(),
        }
        if boundaries:
            lengths = [n for *_, each in self._documents(located, first, last) for n in each if n]
            numbers = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths).reshape(stop - start, -1)
            batch["segment_ids"] = numbers - numbers[:, :1]
        return batch

    def trace(self, stage: int, position: int) -> list[str]:
        located = self._locate(stage, position, position + 1)
        stretches = self._documents(located, position - located.start, position - located.start + 1)
        return [segment.document_id(row) for segment, *held in stretches for row, n in zip(*held, strict=True) if n]
