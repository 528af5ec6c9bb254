"""Chooses the validation documents, and finds their copies among the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.batch import Batch
from curate.buffers import TEXT, hash128
from curate.corpus import SPLITS
from curate.engine.exchange import Exchange, Tables
from curate.engine.shuffle import LAST_SLOT, Shuffle
from curate.errors import UserError
from curate.resolvers.grouping import first_of_each, spread
from curate.steps.base import Columns

_TRAIN = ("train", "training")
_HELD_OUT = ("validation", "valid", "val", "dev", "development", "eval", "test")
_ALWAYS, _NEVER = 0, LAST_SLOT  # as places in the order in which documents are held out


def _named(batch: Batch, names: Sequence[str]) -> np.ndarray:
    if "split" not in batch or batch["split"].type != TEXT:
        return np.zeros(len(batch), bool)
    return pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(batch["split"])), pa.array(names, TEXT)).to_numpy(False)


def marked_held_out(batch: Batch) -> np.ndarray:
    return _named(batch, _HELD_OUT)


def _copies(cutoff: int, documents: pa.Table) -> Tables:
    trains = documents["place"].to_numpy() > np.uint64(cutoff)
    high, low, keys = (documents[name].to_numpy() for name in ("slot", "low", "key"))
    firsts = first_of_each(high, low, [trains, keys])
    rows = np.flatnonzero(trains & ~trains[firsts])
    return [pa.table({"slot": keys[rows], "id": documents["id"].take(firsts[rows]), "key": keys[firsts[rows]]})]


@dataclass(frozen=True)
class Splitting:
    fraction: float
    min_documents: int
    from_input: bool | None

    def _places(self, batch: Batch) -> np.ndarray:
        places = np.clip(batch["_hash"].to_numpy(), _ALWAYS + 1, _NEVER - 1)
        if self.from_input is not False:
            places[marked_held_out(batch)] = _ALWAYS
        if self.from_input and len(batch):
            if "split" not in batch:
                raise UserError("split: from_input is set, but the input has no `split` column. Remove the option.")
            places[_named(batch, _TRAIN)] = _NEVER
            unknown = batch["split"].filter((places != _ALWAYS) & (places != _NEVER)).drop_null().cast(TEXT)
            if len(unknown := unknown.filter(pc.not_equal(unknown, ""))):
                raise UserError(f"split: the input has a split named '{unknown[0]}'. Use train, validation or test.")
        return places

    def _emit(self, batch: Batch) -> Tables:
        places, hashes = self._places(batch), hash128(pc.utf8_trim_whitespace(batch.text))
        identity = {"slot": hashes[:, 0], "low": hashes[:, 1], "key": batch["_key"], "id": batch["id"]}
        return [pa.table({"slot": places}), pa.table(identity | {"place": places})]

    def _cutoff(self, exchange: Exchange, places: Shuffle) -> int:
        by_share = int(self.fraction * 2**64)
        given, held_out, free = exchange.count_up_to(places, [_ALWAYS, by_share, _NEVER - 1])
        if given and self.from_input:
            return _ALWAYS
        wanted = min(self.min_documents, places.rows // 2, free) if self.fraction else 0
        if wanted <= held_out < places.rows:
            return by_share
        cutoff = exchange.cutoff(places, wanted)
        return cutoff if exchange.count_up_to(places, [cutoff])[0] < places.rows else _ALWAYS  # all one text

    def resolve(self, exchange: Exchange) -> tuple[Any, Sequence[Shuffle]]:
        places, documents = exchange.scan(self._emit)
        if self.from_input is None and all(part.last == _ALWAYS for part in places.parts):
            return replace(self, from_input=False).resolve(exchange)  # a test set alone is a corpus like any other
        cutoff = self._cutoff(exchange, places)
        return [cutoff, self.from_input], exchange.reduce(partial(_copies, cutoff), documents)

    def apply(self, batch: Batch, answer: Sequence[Any], copies: pa.Table) -> Columns:
        cutoff, from_input = answer
        held_out = replace(self, from_input=from_input)._places(batch) <= np.uint64(cutoff)
        originals = spread(batch, copies)
        return {
            "split": pa.array(SPLITS, TEXT).take(held_out.astype(np.int8)),
            "_validation": held_out,
            "_survivor": originals["id"],
            "_survivor_key": originals["key"],
        } | ({"input_split": batch["split"]} if "split" in batch else {})
