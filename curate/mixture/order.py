"""Where in a source its n-th sequence lies.

A source is a ring of tokens, cut into sequences from a seeded point; what is left at the end of one epoch opens a
sequence of the next, so no token is lost. Each epoch is split into up to 2,048 lanes of adjacent sequences, and read
in rounds that take one sequence from every lane in a fresh random order. So a batch is spread over the whole source,
which one long file cannot fill, while few shards are open at a time; and what is unread is always a few long stretches,
which a stage with another sequence length cuts anew without repeating a token.

The price: documents keep their neighbours from epoch to epoch, and after a change of length the stretches' ends are
joined into sequences, which are read last in that epoch.
"""

from __future__ import annotations

import functools
import hashlib
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MIN_LANES, MAX_LANES = 256, 2048
LANE_SEQUENCES = 8
ENDLESS = 1 << 61


class Pieces(NamedTuple):
    """Stretches of tokens, each with the row that it belongs to."""

    rows: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray


class Runs:
    """Stretches laid end to end, as a ring."""

    def __init__(self, starts: Sequence[int] | np.ndarray, lengths: Sequence[int] | np.ndarray) -> None:
        self.starts = np.asarray(starts, np.int64)
        self.bounds = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])

    def cut(self, pieces: Pieces) -> tuple[Pieces, np.ndarray]:
        """Pieces of the ring as pieces of its runs, and the run that each lies in. No run may be empty."""
        size, count = self.bounds[-1], len(self.starts)
        starts = pieces.starts % size
        stops = starts + pieces.lengths
        first = self.bounds.searchsorted(starts, "right") - 1
        if (stops <= self.bounds[first + 1]).all():
            return Pieces(pieces.rows, starts - self.bounds[first] + self.starts[first], pieces.lengths), first
        laps, last = np.divmod(stops - 1, size)
        spans = laps * count + self.bounds.searchsorted(last, "right") - first
        owner = np.repeat(np.arange(len(spans)), spans)
        laps, run = np.divmod(np.arange(len(owner)) + (first + spans - spans.cumsum())[owner], count)
        lower = np.maximum(starts[owner] - laps * size, self.bounds[run])
        upper = np.minimum(stops[owner] - laps * size, self.bounds[run + 1])
        return Pieces(pieces.rows[owner], lower - self.bounds[run] + self.starts[run], upper - lower), run


def _pieces(starts: np.ndarray, lengths: np.ndarray) -> Pieces:
    filled = lengths > 0
    return Pieces(np.flatnonzero(filled), starts[filled], lengths[filled])


def _random(key: str, count: int) -> np.ndarray:
    # A standard hash gives the same order under every version of NumPy.
    return np.frombuffer(hashlib.shake_128(key.encode()).digest(8 * count), "<u8")


@functools.lru_cache(maxsize=512)
def _shuffled(key: str, count: int) -> np.ndarray:
    return _random(key, count).argsort()


class _Lanes:
    """A shuffle of `count` sequences."""

    def __init__(self, key: str, count: int) -> None:
        self.key, self.count = key, count
        self.width = min(count, max(MIN_LANES, min(count // LANE_SEQUENCES, MAX_LANES)))
        self.rounds, self.longer = divmod(count, self.width)
        self.turn = int(_random(key, 1)[0]) % count

    def _start(self, lanes: np.ndarray) -> np.ndarray:
        return lanes * self.rounds + np.minimum(lanes, self.longer) + self.turn

    def _round(self, number: int) -> np.ndarray:
        return _shuffled(f"{self.key}/{number}", self.width if number < self.rounds else self.longer)

    def take(self, done: int, most: int) -> np.ndarray:
        """The next sequences after `done`, up to the end of a round."""
        number, slot = divmod(done, self.width)
        return (self._start(self._round(number)[slot : slot + most]) + number) % self.count

    def unread(self, done: int) -> Pieces:
        number, slot = divmod(done, self.width)
        bounds = self._start(np.arange(self.width + 1))
        starts = bounds[:-1] + number
        starts[self._round(number)[:slot]] += 1
        return Runs([0], [self.count]).cut(_pieces(starts, bounds[1:] - starts))[0]


class _Unread(NamedTuple):
    """Of the endless repetition of a source: some gaps in the current epoch, and everything from `rest` on."""

    starts: np.ndarray
    lengths: np.ndarray
    rest: int


_ALL = _Unread(np.zeros(0, np.int64), np.zeros(0, np.int64), 0)


class _Phase:
    """What is unread, cut into sequences of one length: the whole ones in the gaps, the gaps' ends, then the rest."""

    def __init__(self, key: str, size: int, length: int, unread: _Unread) -> None:
        self.key, self.size, self.length = key, size, length
        whole = unread.lengths // length * length
        runs = _pieces(
            np.concatenate([unread.starts, unread.starts + whole, [unread.rest]]),
            np.concatenate([whole, unread.lengths - whole, [ENDLESS]]),
        )
        self.tape = Runs(runs.starts, runs.lengths)
        self.whole, self.gaps = int(whole.sum()) // length, int(unread.lengths.sum())
        self.spent = unread.rest - self.gaps

    def _group(self, number: int) -> tuple[int, _Lanes]:
        """The first of the sequences that are shuffled with this one. One that spans two epochs keeps its place."""
        begins = (self.spent + number * self.length) // self.size * self.size - self.spent
        first, end = max(self.whole, -(-begins // self.length)), (begins + self.size) // self.length
        if number < self.whole:
            first, end = 0, self.whole
        elif number >= end:
            first, end = number, number + 1
        return first, _Lanes(f"{self.key}/{self.spent + first * self.length}", end - first)

    def take(self, number: int, count: int) -> Pieces:
        taken, stop = [], number + count
        while number < stop:
            first, lanes = self._group(number)
            while number < min(stop, first + lanes.count):
                taken.append(first + lanes.take(number - first, stop - number))
                number += len(taken[-1])
        return self.tape.cut(
            Pieces(np.arange(count), np.concatenate(taken) * self.length, np.full(count, self.length))
        )[0]

    def unread(self, done: int) -> _Unread:
        first, lanes = self._group(done)
        _, starts, lengths = lanes.unread(done - first) if done > first else (None, *_ALL[:2])
        end = (first + lanes.count if done > first else first) * self.length
        on_tape = _pieces(
            np.append((first + starts) * self.length, end), np.append(lengths * self.length, self.gaps - end)
        )
        _, starts, lengths = self.tape.cut(on_tape)[0]
        # Stretches that touch become one: the point where one stops and the next starts occurs twice.
        points, times = np.unique(np.concatenate([starts, starts + lengths]), return_counts=True)
        starts, stops = points[times == 1].reshape(-1, 2).T
        return _Unread(starts, stops - starts, self.spent + max(end, self.gaps))


def subset_size(size: int, fraction: float, grain: int) -> int:
    """A fraction of a source's tokens, in whole sequences of length `grain`."""
    return min(size, max(1, round(size * fraction / grain)) * grain) if fraction < 1 else size


def _subset(key: str, size: int, kept: int, grain: int) -> Runs:
    """The tokens that a shuffle reads first, so that a smaller subset lies within a larger."""
    unread = _Phase(f"{key}/subset", size, grain, _ALL).unread(kept // grain)
    starts = np.append(0, unread.starts + unread.lengths)
    return Runs(*_pieces(starts, np.append(unread.starts, unread.rest) - starts)[1:])


class Order:
    """The order of `kept` of a source's `size` tokens, read in stages of (sequence length, count of sequences)."""

    def __init__(self, key: str, size: int, kept: int, stages: Sequence[tuple[int, int]]) -> None:
        self._turn = int(_random(key, 1)[0]) % size
        self._subset = _subset(key, size, kept, max(length for length, _ in stages)) if kept < size else None
        self._firsts: list[int] = []
        self._phases: list[_Phase] = []
        done = 0
        for length, count in stages:
            if count and (not self._phases or self._phases[-1].length != length):
                unread = self._phases[-1].unread(done - self._firsts[-1]) if self._phases else _ALL
                self._phases.append(_Phase(key, kept, length, unread))
                self._firsts.append(done)
            done += count

    def take(self, first: int, count: int) -> Pieces:
        """Where in the ring the sequences from `first` on lie, each with the token that follows it. One stage only."""
        index = bisect_right(self._firsts, first) - 1
        pieces = self._phases[index].take(first - self._firsts[index], count)
        rows, starts, lengths = self._subset.cut(pieces)[0] if self._subset else pieces
        return Pieces(rows, starts + self._turn, lengths + np.append(rows[1:] != rows[:-1], True))
