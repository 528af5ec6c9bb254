"""`--sample`: a few documents from all over the input, and what they say about the full run."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from curate import storage
from curate.corpus import Manifest
from curate.engine.tally import Tallies
from curate.pipeline import READ
from curate.readers.discovery import Source
from curate.readers.schema import concatenate
from curate.readers.units import ReadNotes, Unit, read, sample

FIRST_UNITS = 16


@dataclass(frozen=True)
class Sample:
    documents: pa.Table
    notes: ReadNotes
    total_documents: float  # estimated, as is the time to read them
    read_seconds: float

    def project(self, manifest: Manifest, tallies: Tallies, files: list[str], cache: list[str]) -> dict[str, float]:
        """The full run, in proportion. Dedup finds more in a larger corpus, so what is kept is an upper estimate."""
        scale = self.total_documents / max(1, len(self.documents))
        steps = [tally for label, tally in tallies.items() if label != READ]
        seconds = sum((tally.seconds - tally.fixed_seconds) * scale + tally.fixed_seconds for tally in steps)
        return {
            "documents_in": round(self.total_documents),
            "documents_out": round(manifest.documents_out * scale),
            "tokens": round(manifest.tokens * scale),
            "core_seconds": round(seconds + self.read_seconds, 1),
            "corpus_bytes": round(_size(files) * scale),
            "cache_bytes": round(_size(cache) * scale),
        }


def _size(files: Sequence[str]) -> int:
    return sum(storage.filesystem(file).size(file) for file in files)


def _spread(sources: Sequence[Source], count: int) -> list[Unit]:
    """About `count` small units, evenly spaced over the input's bytes."""
    ends = np.cumsum([max(source.size, 1) for source in sources])
    hits = np.bincount(np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count), minlength=len(sources))
    if len(sources) <= count:
        hits = np.maximum(hits, 1)
    return [
        unit for source, pieces in zip(sources, hits, strict=True) if pieces for unit in sample(source, int(pieces))
    ]


def draw(sources: Sequence[Source], wanted: int) -> Sample:
    count, before = FIRST_UNITS, -1
    while True:
        notes, started = ReadNotes(), time.perf_counter()
        units = _spread(sources, count)
        tables = [table for unit in units for table in read(unit, notes)]
        found, seconds = sum(map(len, tables)), time.perf_counter() - started
        if found >= wanted or (found == before and count >= len(sources)):
            break
        count, before = int(count * min(8, max(2, 1.2 * wanted / max(found, 1)))), found
    scale = max(1.0, sum(source.size for source in sources) / max(1, sum(unit.stored_bytes for unit in units)))
    rows = np.linspace(0, found, min(wanted, found), endpoint=False).astype(np.int64)
    return Sample(concatenate(tables).take(rows) if tables else pa.table({}), notes, found * scale, seconds * scale)
