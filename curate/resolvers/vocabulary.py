"""Trains a BPE on a bounded sample of the train split, to which each piece gives its share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.batch import Batch
from curate.buffers import TEXT, byte_lengths, single
from curate.engine.exchange import Exchange, Tables
from curate.engine.shuffle import Shuffle
from curate.steps.base import Columns
from curate.tokens.training import SAMPLE_BYTES, train_bpe


def _sample(share: float, batch: Batch) -> Tables:
    if "_validation" in batch:
        batch = batch.select(np.flatnonzero(~batch["_validation"].to_numpy(False)))
    sizes = byte_lengths(batch.text)
    budget = int(share * sizes.sum()) + 1
    order = np.argsort(batch["_hash"].to_numpy().byteswap(), kind="stable")  # the split went by the other end
    rows = order[: np.searchsorted(np.cumsum(sizes[order]), budget) + 1]
    text = pc.utf8_slice_codeunits(batch.text.take(rows), 0, budget)
    return [pa.table({"slot": batch["_key"].take(rows), "text": text})]


def _train(vocab_size: int, sample: pa.Table) -> Tables:
    tokenizer = train_bpe([single(sample.sort_by("slot")["text"])], vocab_size)
    return [pa.table({"slot": np.zeros(1, np.uint64), "tokenizer": pa.array([tokenizer], TEXT)})]


@dataclass(frozen=True)
class Vocabulary:
    vocab_size: int
    encode: Callable[[Batch, str], Columns]

    def resolve(self, exchange: Exchange) -> tuple[Any, Sequence[Shuffle]]:
        (sample,) = exchange.scan(partial(_sample, SAMPLE_BYTES / max(1, exchange.n_bytes)))
        (trained,) = exchange.gather(partial(_train, self.vocab_size), sample)
        return trained.read()["tokenizer"][0].as_py(), []

    def apply(self, batch: Batch, answer: str) -> Columns:
        return self.encode(batch, answer)
