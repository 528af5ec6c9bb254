"""What a step did, counted for one piece of the corpus and then summed."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace


@dataclass
class Tally:
    documents_in: int = 0
    bytes_in: int = 0
    bytes_out: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    seconds: float = 0.0
    fixed_seconds: float = 0.0  # the part of `seconds` that does not grow with the input
    computed: bool = False  # in this run, as opposed to reused

    @property
    def documents_out(self) -> int:
        return self.documents_in - self.dropped.total()

    def add(self, other: Tally) -> None:
        self.documents_in += other.documents_in
        self.bytes_in += other.bytes_in
        self.bytes_out += other.bytes_out
        self.dropped.update(other.dropped)
        self.counts.update(other.counts)
        self.seconds += other.seconds
        self.fixed_seconds += other.fixed_seconds
        self.computed |= other.computed

    def as_reused(self) -> Tally:
        return replace(self, seconds=0.0, fixed_seconds=0.0, computed=False)

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started


class Tallies(dict[str, Tally]):
    """By step label."""

    def __missing__(self, label: str) -> Tally:
        return self.setdefault(label, Tally())

    def add(self, other: Tallies) -> None:
        for label, tally in other.items():
            self[label].add(tally)
