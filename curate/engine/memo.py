"""A model's columns, remembered for each text, so that a change earlier in the pipeline scores only what is new."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from curate import storage
from curate.batch import Batch
from curate.buffers import hash64
from curate.steps.base import Columns, Step


def _rows_of(memo: pa.Table, hashes: np.ndarray) -> np.ndarray:
    """Each hash's row in the sorted memo, or -1."""
    known = memo["_text"].to_numpy()
    rows = np.minimum(np.searchsorted(known, hashes), len(known) - 1)
    return np.where(known[rows] == hashes, rows, -1)


def measure_memoized(step: Step, batch: Batch, address: str) -> tuple[Columns, bool]:
    """The step's columns, and whether any had to be computed."""
    if not len(batch):
        return step.measure(batch), False
    hashes = hash64(batch.text)
    tables = [pa.ipc.open_file(storage.arrow_file(address)).read_all()] if storage.exists(address) else []
    new = np.flatnonzero(_rows_of(tables[0], hashes) < 0) if tables else np.arange(len(batch))
    if len(new):
        tables.append(pa.table({**step.measure(batch.select(new)), "_text": hashes[new]}))
        tables = [pa.concat_tables(tables).sort_by("_text")]
        with storage.writer(address) as file, pa.ipc.new_file(file, tables[0].schema) as output:
            output.write_table(tables[0])
    found = tables[0].take(_rows_of(tables[0], hashes)).drop_columns("_text")
    return dict(zip(found.column_names, found.columns, strict=True)), len(new) > 0
