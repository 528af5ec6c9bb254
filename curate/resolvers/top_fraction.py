"""Finds the score that a given share of the corpus reaches, exactly, by counting and without gathering the scores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from curate.batch import Batch
from curate.engine.exchange import Exchange, Tables
from curate.engine.shuffle import Shuffle
from curate.resolvers.grouping import scatter
from curate.steps.base import Columns


@dataclass(frozen=True)
class TopFraction:
    column: str
    fraction: float

    def _places(self, batch: Batch) -> np.ndarray:
        """Lower for a higher score. The low half breaks ties, evenly over the corpus."""
        scores = np.nan_to_num(batch[self.column].to_numpy(False).astype(np.float32), nan=-np.inf)
        bits = scores.view(np.uint32).astype(np.uint64)
        descending = np.where(bits >> 31, bits, bits ^ 0x7FFFFFFF)
        return descending << 32 | scatter(batch["_key"].to_numpy()) >> 32

    def _emit(self, batch: Batch) -> Tables:
        return [pa.table({"slot": self._places(batch)})]

    def resolve(self, exchange: Exchange) -> tuple[Any, Sequence[Shuffle]]:
        (places,) = exchange.scan(self._emit)
        return exchange.cutoff(places, math.ceil(round(self.fraction * places.rows, 6))), []

    def apply(self, batch: Batch, answer: int) -> Columns:
        return {"_below_top": self._places(batch) > np.uint64(answer)}
