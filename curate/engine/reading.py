"""The first pass: reads each unit of input, extracts its pages if that comes first, and stores it as pieces.

With many files, a worker takes a whole file. A file that is a large share of the input is cut by the driver
instead, which hands its units out. Both ways give the same pieces.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import pyarrow as pa

from curate import console, storage
from curate.batch import Batch, has_pages
from curate.buffers import TEXT, hash64
from curate.engine.fingerprints import fingerprint
from curate.engine.flow import Flow, Job, Operation, store_piece
from curate.engine.pieces import Piece, n_bytes
from curate.engine.tally import Tally
from curate.executors import Executor
from curate.pipeline import READ
from curate.readers.discovery import Source
from curate.readers.units import ReadNotes, Unit, cut, read
from curate.steps.base import ITS_VALUE, Rule

PIECE_BYTES = 32 << 20  # a unit that comes to more is stored as several pieces
PIECE_ROWS = 200_000
_NOTHING = pa.table({"id": pa.array([], TEXT), "text": pa.array([], TEXT)})


@dataclass(frozen=True)
class Reading:
    """A source, or one unit of it."""

    name: str  # the fingerprint of the source and of the operations
    source: Source
    operations: tuple[Operation, ...]
    unit: Unit | None = None


def admit(table: pa.Table, first_row: int) -> Batch:
    """Gives documents their row number and the hash of their content as it was read."""
    batch = Batch(table)
    if "text" not in batch:
        batch = batch.with_columns({"text": pa.repeat(pa.scalar("", TEXT), len(batch))})
    hashes = hash64(batch.text)
    if has_pages(table):
        hashes = np.where(batch["html"].is_valid().to_numpy(zero_copy_only=False), hash64(batch["html"]), hashes)
    rows = np.arange(first_row, first_row + len(batch), dtype=np.uint64)
    return batch.with_columns({"_row": rows} | ({} if "_hash" in batch else {"_hash": hashes}))


def ingest(
    job: Job, name: str, tables: Iterable[pa.Table], operations: Sequence[Operation], notes: ReadNotes
) -> list[Piece]:
    pieces: list[Piece] = []
    flows: list[Flow] = []
    rows, timer = 0, Tally()
    remaining = (table.slice(start, PIECE_ROWS) for table in tables for start in range(0, len(table), PIECE_ROWS))
    while True:
        with timer.timed():
            table = next(remaining, None)
            if table is None and flows:
                break
            batch = admit(_NOTHING if table is None else table, rows)
        held = [flow.batch.table for flow in flows]
        if sum(map(n_bytes, held)) > PIECE_BYTES or sum(map(len, held)) >= PIECE_ROWS:
            pieces.append(store_piece(job, fingerprint(name, len(pieces)), flows, ends_unit=False))
            flows = []
        flow = Flow(job, batch)
        flow.decide(READ, [Rule(ITS_VALUE, "_drop", "set")] if "_drop" in batch else [], batch)
        flow.run(operations)
        flows.append(flow)
        rows += len(batch)
    flows[-1].tallies[READ].add(Tally(counts=notes.counts, seconds=timer.seconds, computed=True))
    return [*pieces, store_piece(job, fingerprint(name, len(pieces)), flows, damage=notes.damage)]


def _stored_unit(job: Job, name: str) -> list[Piece] | None:
    pieces = []
    for index in count():
        if (piece := job.store.find(fingerprint(name, index))) is None:
            return None
        pieces.append(piece)
        if piece.ends_unit:
            break
    return pieces


def _read_unit(job: Job, reading: Reading, unit: Unit) -> list[Piece]:
    name, notes = fingerprint(reading.name, unit.index), ReadNotes()
    return _stored_unit(job, name) or ingest(job, name, read(unit, notes), reading.operations, notes)


def listing(name: str) -> str:
    """The file that names a source's pieces once all are stored, so that it need not be decompressed again."""
    return f"sources/{name}.json"


def _stored_source(job: Job, name: str) -> list[Piece] | None:
    if not storage.exists(address := f"{job.cache}/{listing(name)}"):
        return None
    found = [job.store.find(piece) for piece in storage.read_json(address)]
    return [piece for piece in found if piece] if all(found) else None


def _finish_source(job: Job, name: str, pieces: list[Piece]) -> list[Piece]:
    storage.write_json(f"{job.cache}/{listing(name)}", [piece.name for piece in pieces])
    return pieces


def _read(job: Job, reading: Reading) -> list[Piece]:
    if reading.unit:
        return _read_unit(job, reading, reading.unit)
    if (stored := _stored_source(job, reading.name)) is not None:
        return stored
    pieces = [piece for unit in cut(reading.source) for piece in _read_unit(job, reading, unit)]
    return _finish_source(job, reading.name, pieces)


def read_sources(job: Job, executor: Executor, readings: Sequence[Reading], label: str) -> list[Piece]:
    """The pieces of all sources, in input order."""
    total = sum(reading.source.size for reading in readings)
    done: dict[str, dict[int, list[Piece]]] = {reading.name: {} for reading in readings}
    handed_out = []

    def tasks() -> Iterator[Reading]:
        for reading in {reading.name: reading for reading in readings}.values():
            if reading.source.files and reading.source.size * 4 * executor.workers < total:
                yield reading
            elif (stored := _stored_source(job, reading.name)) is not None:
                done[reading.name][0] = stored
            else:
                handed_out.append(reading.name)
                for unit in cut(reading.source):
                    yield Reading(reading.name, reading.source, reading.operations, unit)

    def in_order(name: str) -> list[Piece]:
        return [piece for _, pieces in sorted(done[name].items()) for piece in pieces]

    with console.progress(label, total) as advance:
        for task, pieces in executor.map(_read, tasks()):
            done[task.name][task.unit.index if task.unit else 0] = pieces
            advance(task.unit.stored_bytes if task.unit else task.source.size)
    for name in handed_out:
        _finish_source(job, name, in_order(name))
    return [piece for reading in readings for piece in in_order(reading.name)]
