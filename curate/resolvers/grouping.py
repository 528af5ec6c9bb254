"""Small array routines that the resolvers share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from curate.batch import Batch


def scatter(keys: np.ndarray) -> np.ndarray:
    """A one-to-one map that spreads keys evenly over the slots."""
    return keys * np.uint64(0x9E3779B97F4A7C15)


def first_of_each(high: np.ndarray, low: np.ndarray, order: Sequence[np.ndarray]) -> np.ndarray:
    """For each row, the row that comes first among those with the same 128-bit hash, sorting by `order`."""
    firsts = np.arange(len(high))
    by_hash = np.argsort(high)
    same = high[by_hash[1:]] == high[by_hash[:-1]]
    # Most rows are alone, and only the rest need the slow sort.
    rows = by_hash[np.append(same, False) | np.append(False, same)] if len(high) else by_hash
    rows = rows[np.lexsort([column[rows] for column in reversed([high, low, *order])])]
    starts = np.ones(len(rows), bool)
    starts[1:] = (high[rows[1:]] != high[rows[:-1]]) | (low[rows[1:]] != low[rows[:-1]])
    firsts[rows] = rows[starts][np.cumsum(starts) - 1]
    return firsts


def rows_in(batch: Batch, keys: pa.ChunkedArray) -> np.ndarray:
    return np.searchsorted(batch["_key"].to_numpy(), keys.to_numpy())


def spread(batch: Batch, verdicts: pa.Table) -> pa.Table:
    """The verdicts as a row for each document, null where it has none."""
    index = np.full(len(batch), -1)
    index[rows_in(batch, verdicts["slot"])] = np.arange(len(verdicts))
    return verdicts.take(pa.array(index, mask=index < 0)).combine_chunks()
