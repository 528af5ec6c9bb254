"""Documents flowing through steps inside one worker, with the ledger kept as they go.

A step is two operations: `Measure` adds its columns, and `Decide` applies its rules. They are adjacent unless the
step needs the whole corpus, in which case its resolver runs in between.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.batch import Batch
from curate.buffers import byte_lengths
from curate.engine.fingerprints import fingerprint
from curate.engine.memo import measure_memoized
from curate.engine.pieces import Piece, PieceStore, long_columns, n_bytes
from curate.engine.shuffle import Shuffle
from curate.engine.tally import Tallies
from curate.errors import UserError
from curate.ledger import describe_drops, judge
from curate.readers.schema import concatenate, conform
from curate.steps.base import Columns, Rule, Step

ROW_BITS = 32  # a document's key is its piece's position, then its row as read
_LASTING = ("_row", "_key", "_hash", "_tokens", "_validation")  # the other `_` columns end with their step


def keys_of(position: int, rows: np.ndarray) -> np.ndarray:
    return rows + np.uint64(position << ROW_BITS)


def key_range(position: int) -> tuple[int, int]:
    """The first and the last key that a piece can hold."""
    return position << ROW_BITS, ((position + 1) << ROW_BITS) - 1


@dataclass(frozen=True)
class Job:
    """What every worker holds for the whole run."""

    out: str
    steps: dict[str, Step]
    memos: dict[str, str]  # for each memoized step, its fingerprint without thresholds

    @property
    def cache(self) -> str:
        return f"{self.out}/.cache"

    @property
    def store(self) -> PieceStore:
        return PieceStore(f"{self.cache}/pieces")

    def memo(self, label: str, origin: str) -> str:
        return f"memos/{fingerprint(self.memos[label], origin)}"


@dataclass(frozen=True)
class Measure:
    label: str


@dataclass(frozen=True)
class Decide:
    label: str
    answer: Any = None  # from the step's resolver: a value, and rows slotted by document key
    verdicts: tuple[Shuffle, ...] = ()


Operation = Measure | Decide


@dataclass(frozen=True)
class Work:
    """A stored piece, and what is still to be done to it."""

    position: int
    history: tuple[str, ...]  # the piece's names from the first pass to the latest
    schema: bytes  # common to all pieces
    operations: tuple[Operation, ...]


@dataclass
class Flow:
    job: Job
    batch: Batch
    origin: str = ""  # the piece's first name
    position: int = 0
    tallies: Tallies = field(default_factory=Tallies)
    dropped: list[pa.Table] = field(default_factory=list)
    _unmeasured: Batch | None = None

    @classmethod
    def resume(cls, job: Job, work: Work) -> Flow:
        table = conform(job.store.documents(work.history[-1]), pa.ipc.read_schema(pa.py_buffer(work.schema)))
        keys = keys_of(work.position, table["_row"].to_numpy())
        flow = cls(job, Batch(table.append_column("_key", pa.array(keys))), work.history[0], work.position)
        flow.run(work.operations)
        return flow

    def run(self, operations: Sequence[Operation]) -> None:
        for operation in operations:
            with self.tallies[operation.label].timed():
                if isinstance(operation, Measure):
                    self._measure(operation.label)
                else:
                    self._decide(operation)

    def _measure(self, label: str) -> None:
        step, tally, batch = self.job.steps[label], self.tallies[label], self.batch
        if label in self.job.memos:
            columns, computed = measure_memoized(step, batch, f"{self.job.cache}/{self.job.memo(label, self.origin)}")
        else:
            columns, computed = step.measure(batch), True
        tally.computed |= computed
        self._add(label, columns)
        self._add(label, step.derive(self.batch))
        self._unmeasured = batch

    def _add(self, label: str, columns: Columns) -> None:
        """Takes in a step's columns, and counts its bytes as they were before it changed them."""
        before, tally = self.batch, self.tallies[label]
        tally.counts.update(before.counts)
        before.counts.clear()
        if not columns:
            return
        self.batch = before.with_columns(columns)
        if "text" in columns:
            tally.bytes_in += n_bytes(before.table) - n_bytes(self.batch.table)
            if "_tokens" in before and not self.batch.text.equals(before.text):
                raise UserError(f"{label} changes the text after it was tokenized. Move it before `tokenize`.")

    def _decide(self, decision: Decide) -> None:
        step, tally = self.job.steps[decision.label], self.tallies[decision.label]
        shown, self._unmeasured = self._unmeasured or self.batch, None
        if resolver := step.resolver():
            verdicts = [shuffle.read(*key_range(self.position)) for shuffle in decision.verdicts]
            self._add(decision.label, resolver.apply(self.batch, decision.answer, *verdicts))
            tally.computed = True
        self.decide(decision.label, step.rules(), shown)

    def decide(self, label: str, rules: Sequence[Rule], shown: Batch) -> None:
        """Drops what the rules drop. The ledger quotes `shown`: the documents before the step rewrote them."""
        batch, tally = self.batch, self.tallies[label]
        tally.documents_in += len(batch)
        tally.bytes_in += n_bytes(batch.table)
        verdicts = judge(batch, rules)
        if len(rows := np.flatnonzero(verdicts.rule >= 0)):
            entries = describe_drops(batch, rules, verdicts, label, shown.text)
            entries = entries.append_column("n_bytes", pa.array(byte_lengths(shown.text)[rows]))
            counted = pc.value_counts(entries["reason"])
            tally.dropped.update(dict(zip(*(part.to_pylist() for part in counted.flatten()), strict=True)))
            self.dropped.append(entries)
            batch = batch.select(np.flatnonzero(verdicts.rule < 0))
        passing = [name for name in batch.table.column_names if name.startswith("_") and name not in _LASTING]
        self.batch = batch.with_columns(dict.fromkeys(passing)) if passing else batch
        tally.bytes_out += n_bytes(batch.table)


def store_piece(job: Job, name: str, flows: Sequence[Flow], **summary: Any) -> Piece:
    documents = concatenate([flow.batch.table for flow in flows])
    # A key depends on the piece's position, which adding a file can change.
    documents = documents.select([column for column in documents.column_names if column != "_key"]).combine_chunks()
    dropped = [entries for flow in flows for entries in flow.dropped]
    tallies = Tallies()
    for flow in flows:
        tallies.add(flow.tallies)
    schema = documents.schema.serialize().to_pybytes()
    piece = Piece(name, schema, long_columns(documents), n_bytes(documents), tallies, **summary)
    return job.store.save(piece, documents, concatenate(dropped) if dropped else None)


def advance(job: Job, task: tuple[str, Work]) -> Piece:
    name, work = task
    return job.store.find(name) or store_piece(job, name, [Flow.resume(job, work)])
