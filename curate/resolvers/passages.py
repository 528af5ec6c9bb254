"""Removes lines or paragraphs that have come earlier in the corpus. A piece sends only its first of each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.batch import Batch
from curate.buffers import TEXT, hash128
from curate.engine.exchange import Exchange, Tables
from curate.engine.shuffle import Shuffle
from curate.resolvers.grouping import first_of_each, rows_in
from curate.steps.base import Columns


def _later_ones(passages: pa.Table) -> Tables:
    high, low, ours, keys, places = (passages[name].to_numpy() for name in ("slot", "low", "ours", "key", "place"))
    later = ours & (first_of_each(high, low, [ours, keys]) != np.arange(len(keys)))
    return [pa.table({"slot": keys[later], "place": places[later]})]


@dataclass(frozen=True)
class Passages:
    column: str
    separator: str
    min_characters: int
    against: tuple[str, ...]

    def _cut(self, batch: Batch) -> tuple[pa.LargeListArray | pa.ListArray, np.ndarray, np.ndarray, np.ndarray]:
        """Each document's passages; those that are long enough; their hashes; and which are the piece's first."""
        passages = pc.split_pattern(pc.replace_substring(batch.text, "\r\n", "\n"), self.separator)
        trimmed = pc.utf8_trim_whitespace(passages.flatten())
        long = np.flatnonzero(pc.utf8_length(trimmed).to_numpy() >= self.min_characters)
        hashes = hash128(trimmed.take(long))
        return passages, long, hashes, first_of_each(hashes[:, 0], hashes[:, 1], [long]) == np.arange(len(long))

    def _emit(self, batch: Batch) -> Tables:
        passages, long, hashes, is_first = self._cut(batch)
        offsets, firsts = passages.offsets.to_numpy(), long[is_first]
        rows = np.searchsorted(offsets, firsts, "right") - 1
        columns = {"slot": hashes[is_first, 0], "low": hashes[is_first, 1], "key": batch["_key"].take(rows)}
        ours = np.full(len(rows), "_earlier" not in batch)
        return [pa.table(columns | {"place": firsts - offsets[rows], "ours": ours})]

    def resolve(self, exchange: Exchange) -> tuple[Any, Sequence[Shuffle]]:
        return None, exchange.reduce(_later_ones, *exchange.scan(self._emit, self.against))

    def apply(self, batch: Batch, answer: None, later: pa.Table) -> Columns:
        passages, long, _, is_first = self._cut(batch)
        offsets, flat = passages.offsets.to_numpy(), passages.flatten()
        goes = np.zeros(len(flat), bool)
        goes[long[~is_first]] = goes[offsets[rows_in(batch, later["slot"])] + later["place"].to_numpy()] = True
        batch.counts["removed"] += int(goes.sum())
        lengths, owners = pc.utf8_length(flat).to_numpy(), np.repeat(np.arange(len(batch)), np.diff(offsets))
        lost = np.bincount(owners, lengths * goes, len(batch)) / np.maximum(np.bincount(owners, lengths, len(batch)), 1)
        kept = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(~goes))[offsets], flat.filter(~goes))
        rejoined = pc.utf8_trim(pc.binary_join(kept, pa.scalar(self.separator, TEXT)), "\n")
        return {"text": pc.if_else(lost > 0, rejoined, batch.text), self.column: lost.astype(np.float32)}
