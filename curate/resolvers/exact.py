"""Exact dedup, by a 128-bit hash."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.batch import Batch
from curate.buffers import TEXT, byte_lengths, hash128
from curate.engine.exchange import Exchange, Tables
from curate.engine.shuffle import Shuffle
from curate.errors import UserError
from curate.resolvers.duplicates import Preference, apply_verdicts, survival_order, verdicts_on
from curate.resolvers.grouping import first_of_each
from curate.steps.base import Columns

_URL = r"(?s)^\s*(?:[A-Za-z][A-Za-z0-9+.-]*://)?(?P<host>[^/?#\s]*)/?(?P<rest>[^#]*)"


def _plain_urls(batch: Batch) -> pa.Array:
    if "url" not in batch:
        raise UserError("exact_dedup: `by: url` needs a `url` column, and these documents have none. Use `by: text`.")
    host, rest = pc.extract_regex(batch["url"].cast(TEXT).fill_null(""), _URL).flatten()
    joined = pc.binary_join_element_wise(pc.utf8_lower(host), rest, pa.scalar("/", TEXT))
    return pc.utf8_trim_whitespace(joined)


def _choose(leaders: pa.Table) -> Tables:
    survivors = first_of_each(leaders["slot"].to_numpy(), leaders["low"].to_numpy(), survival_order(leaders))
    return [verdicts_on(leaders, survivors, np.ones(len(leaders)))]


@dataclass(frozen=True)
class Exact:
    preference: Preference
    by: str

    def _emit(self, batch: Batch) -> Tables:
        if self.by == "url":
            values = _plain_urls(batch)
            usable = byte_lengths(values) > 1  # documents with no URL are not each other's copies
        else:
            values, usable = pc.utf8_trim_whitespace(self.preference.comparable_text(batch)), np.ones(len(batch), bool)
        hashes = hash128(values)
        rows, leaders, followers = self.preference.collapse(batch, hashes, usable)
        return [leaders.append_column("slot", [hashes[rows, 0]]).append_column("low", [hashes[rows, 1]]), followers]

    def resolve(self, exchange: Exchange) -> tuple[Any, Sequence[Shuffle]]:
        leaders, followers = exchange.scan(self._emit, self.preference.against)
        return None, [followers, *exchange.reduce(_choose, leaders)]

    def apply(self, batch: Batch, answer: None, followers: pa.Table, verdicts: pa.Table) -> Columns:
        return apply_verdicts(batch, followers, verdicts)
