"""MinHash dedup, with a witness for every removal.

Documents that share a band are linked, and linked documents form components. Each component goes to one task, which
takes its documents in order of preference: one that resembles an earlier survivor goes, and any other survives.
So a chain of neighbours does not collapse into one document. Signatures travel only for documents with a link.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from curate.batch import Batch
from curate.buffers import single
from curate.engine.exchange import Exchange, Tables
from curate.engine.shuffle import Shuffle
from curate.resolvers.components import as_edges, components
from curate.resolvers.duplicates import EARLIER, Preference, apply_verdicts, survival_order, verdicts_on
from curate.resolvers.grouping import scatter
from curate.steps.base import Columns
from curate.text import minhash
from curate.text.words import split_words


def _links(bands: pa.Table) -> Tables:
    """From each document in a bucket to the bucket's first: enough to connect them, in linear space."""
    slots = bands["slot"].to_numpy()
    order = np.argsort(slots)
    slots, keys = slots[order], bands["key"].to_numpy()[order]
    starts = np.flatnonzero(np.append(True, slots[1:] != slots[:-1]))[: len(slots)]
    firsts = np.repeat(np.minimum.reduceat(keys, starts), np.diff(starts, append=len(keys)))
    linked = keys != firsts
    return [as_edges(keys[linked], firsts[linked])]


def _with_signatures(leaders: pa.Table, members: pa.Table) -> Tables:
    linked, first = np.unique(members["slot"].to_numpy(), return_index=True)
    keys = leaders["key"].to_numpy()
    order = np.argsort(keys)
    chosen = leaders.take(order[np.searchsorted(keys, linked, sorter=order)]).drop_columns("slot")
    return [chosen.append_column("slot", [scatter(members["root"].to_numpy()[first])])]


@dataclass(frozen=True)
class Near:
    preference: Preference
    threshold: float
    ngram: int
    bands: int
    rows: int

    def _emit(self, batch: Batch) -> Tables:
        words, offsets = split_words(self.preference.comparable_text(batch)).content()
        signatures = minhash.signatures(words, offsets, self.ngram, self.bands * self.rows)
        bands = minhash.band_hashes(signatures, self.rows)
        whole = np.stack([bands.sum(axis=1), np.bitwise_xor.reduce(scatter(bands), axis=1)], axis=1)
        rows, leaders, followers = self.preference.collapse(batch, whole, np.diff(offsets) > 0)
        packed = pa.FixedSizeListArray.from_arrays(signatures[rows].ravel(), signatures.shape[1])
        return [
            pa.table({"slot": bands[rows].ravel(), "key": np.repeat(leaders["key"].to_numpy(), self.bands)}),
            leaders.append_column("slot", leaders["key"]).append_column("signature", packed),
            followers,
        ]

    def _choose(self, leaders: pa.Table) -> Tables:
        signatures = single(leaders["signature"]).flatten().to_numpy().reshape(-1, self.bands * self.rows)
        order = np.lexsort(survival_order(leaders)[::-1])
        protected = leaders["rank"].to_numpy() == EARLIER
        return [verdicts_on(leaders, *minhash.survivors(signatures, order, protected, self.rows, self.threshold))]

    def resolve(self, exchange: Exchange) -> tuple[Any, Sequence[Shuffle]]:
        bands, leaders, followers = exchange.scan(self._emit, self.preference.against)
        members = components(exchange, *exchange.reduce(_links, bands))
        (linked,) = exchange.reduce(_with_signatures, leaders if members.rows else Shuffle([], leaders.schema), members)
        return None, [followers, *exchange.reduce(self._choose, linked)]

    def apply(self, batch: Batch, answer: None, followers: pa.Table, verdicts: pa.Table) -> Columns:
        return apply_verdicts(batch, followers, verdicts)


def warm() -> None:
    near = Near(Preference("", None, (), False), 1, 1, 1, 1)
    bands, leaders, _ = near._emit(Batch.of([], _key=np.zeros(0, np.uint64)))
    near._choose(leaders)
    _links(bands)
