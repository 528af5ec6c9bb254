"""What exact and near dedup share: who survives, and how a verdict reaches every copy.

Within a piece, documents with the same fingerprint collapse into one leader, and only leaders travel. So a million
copies cost a row for each piece. A verdict on a leader holds for its followers too.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.batch import Batch
from curate.buffers import TEXT
from curate.errors import UserError, suggest
from curate.resolvers.grouping import first_of_each, rows_in, spread
from curate.resolvers.splitting import marked_held_out
from curate.steps.base import Columns

EARLIER, HELD_OUT, OTHER = range(3)  # ranks: the lower survives


@dataclass(frozen=True)
class Preference:
    step: str
    prefer: str | None
    against: tuple[str, ...]
    masked: bool  # an earlier corpus has had `pii`

    def comparable_text(self, batch: Batch) -> pa.Array:
        if not self.masked:
            return batch.text
        from curate.text.pii import mask

        return mask(batch.text)

    def _priorities(self, batch: Batch) -> np.ndarray:
        if self.prefer is None or "_earlier" in batch or not len(batch):
            return np.zeros(len(batch))
        name = self.prefer.removeprefix("-")
        if name not in batch:
            known = [column for column in batch.table.column_names if not column.startswith("_")]
            raise UserError(f"{self.step}.prefer: there is no column '{name}'. {suggest(name, known)}")
        try:
            values = _as_numbers(batch[name])
        except (pa.ArrowException, ValueError):
            raise UserError(
                f"{self.step}.prefer: '{name}' holds neither numbers nor ISO dates. Name another."
            ) from None
        return np.nan_to_num(values if self.prefer.startswith("-") else -values, nan=np.inf)

    def collapse(self, batch: Batch, hashes: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, pa.Table, pa.Table]:
        """The leaders' rows, the leaders, and the followers. Documents that are not `usable` take no part."""
        rows = np.flatnonzero(usable)
        keys = batch["_key"].to_numpy()[rows]
        ranks = np.where(marked_held_out(batch)[rows], HELD_OUT, OTHER).astype(np.int8)
        if "_earlier" in batch:
            ranks[:] = EARLIER
        priorities = self._priorities(batch)[rows]
        firsts = first_of_each(hashes[rows, 0], hashes[rows, 1], [ranks, priorities, keys])
        leads = firsts == np.arange(len(rows))
        sizes = np.bincount(firsts, _sizes(batch)[rows], len(rows)).astype(np.int64)
        columns = {"key": keys, "rank": ranks, "priority": priorities, "size": sizes}
        leaders = pa.table({name: values[leads] for name, values in columns.items()})
        followers = pa.table({"slot": keys[~leads], "leader": keys[firsts[~leads]]})
        return rows[leads], leaders.append_column("id", batch["id"].take(rows[leads])), followers


def _as_numbers(column: pa.Array) -> np.ndarray:
    if column.type == TEXT:
        try:
            return column.cast(pa.float64()).to_numpy(False)
        except pa.ArrowInvalid:
            zoned = pc.match_substring_regex(column, r":\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)$")
            instants = [
                pc.if_else(has_zone, column, None).cast(pa.timestamp("ns", zone)).cast(pa.int64())
                for has_zone, zone in ((zoned, "UTC"), (pc.invert(zoned), None))
            ]
            column = pc.coalesce(*instants)
    elif pa.types.is_temporal(column.type):
        column = column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return column.cast(pa.float64(), safe=False).to_numpy(False)


def _sizes(batch: Batch) -> np.ndarray:
    """How many documents each stands for after earlier dedup."""
    if "cluster_size" in batch and pa.types.is_integer(batch["cluster_size"].type):
        return batch["cluster_size"].fill_null(1).to_numpy().astype(np.int64)
    return np.ones(len(batch), np.int64)


def survival_order(leaders: pa.Table) -> list[np.ndarray]:
    return [leaders[name].to_numpy() for name in ("rank", "priority", "key")]


def verdicts_on(leaders: pa.Table, survivors: np.ndarray, similarity: np.ndarray) -> pa.Table:
    """A row for each leader in a cluster with others. `survivors` is the row of each one's survivor."""
    keys = leaders["key"].to_numpy()
    in_company = np.bincount(survivors, minlength=len(keys))[survivors] > 1
    rows = np.flatnonzero(in_company & (leaders["rank"].to_numpy() != EARLIER))
    totals = np.bincount(survivors, leaders["size"].to_numpy(), len(keys)).astype(np.int64)
    chosen = survivors[rows]
    survivor = {"key": keys[chosen], "id": leaders["id"].take(chosen), "size": totals[chosen]}
    return pa.table({"slot": keys[rows], "similarity": similarity[rows].astype(np.float64)} | survivor)


def apply_verdicts(batch: Batch, followers: pa.Table, verdicts: pa.Table) -> Columns:
    leader = np.arange(len(batch))
    leader[rows_in(batch, followers["slot"])] = rows_in(batch, followers["leader"])
    verdict = spread(batch, verdicts).take(leader)
    # With no verdict, a leader is its followers' survivor.
    survivor_key = pc.coalesce(verdict["key"], batch["_key"].take(leader))
    goes = pc.not_equal(survivor_key, batch["_key"])
    alone = np.bincount(leader, _sizes(batch), len(batch)).astype(np.int64)[leader]
    return {
        "cluster_size": pc.coalesce(verdict["size"], pa.array(alone)),
        "_survivor": pc.if_else(goes, pc.coalesce(verdict["id"], batch["id"].take(leader)), None),
        "_survivor_key": pc.if_else(goes, survivor_key, None),
        "_similarity": pc.if_else(goes, verdict["similarity"].fill_null(1.0), None),
    }
