"""Writers of Parquet: a corpus's documents, or a mixture's sequences in training order."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curate import storage
from curate.corpus import Corpus

BATCHES_IN_FILE = 32


def _write(address: str, tables: Iterable[pa.Table], schema: pa.Schema) -> None:
    """Each table is a row group."""
    searched = [name for name in schema.names if name not in ("text", "input_ids")]
    options: dict[str, Any] = {"compression": "zstd", "compression_level": 1, "use_dictionary": False}
    with (
        storage.writer(address) as file,
        pq.ParquetWriter(file, schema, write_statistics=searched, **options) as writer,
    ):
        for table in tables:
            writer.write_table(table)


def write_documents(corpus: Corpus, folder: str, with_tokens: bool, advance: Callable[[float], None]) -> None:
    """A file for each shard, without the engine's own columns."""
    for split in corpus.manifest.splits:
        for number, shard in enumerate(corpus.shards(split)):
            table = corpus.read_documents(shard)
            table = table.select([name for name in table.column_names if not name.startswith("_")])
            if with_tokens and shard.tokens:
                table = table.select([name for name in table.column_names if name != "input_ids"])
                table = table.append_column("input_ids", corpus.read_tokens(shard).column("input_ids"))
            _write(f"{folder}/{split}/{number:06d}.parquet", [table], table.schema)
            advance(shard.n_tokens or shard.n_bytes)


def _lists(values: np.ndarray, counts: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(np.append(0, counts.cumsum()).astype(np.int32), values.astype(np.int32).ravel())


def _sequences(stage: str, batch: dict[str, Any]) -> pa.Table:
    ids, segments = batch["input_ids"], batch["segment_ids"]
    starts = np.flatnonzero(np.diff(segments, prepend=-1))
    return pa.table(
        {
            "input_ids": _lists(ids, np.full(len(ids), ids.shape[1])),
            "document_lengths": _lists(np.diff(starts, append=ids.size), segments[:, -1] + 1),
            "source": batch["source"],
            "sequence": batch["sequence"],
            "stage": [stage] * len(ids),
        }
    )


def write_sequences(batches: Iterable[tuple[str, dict[str, Any]]], folder: str) -> None:
    tables = (_sequences(*batch) for batch in batches)
    for number, first in enumerate(tables):
        _write(
            f"{folder}/train/{number:06d}.parquet", chain([first], islice(tables, BATCHES_IN_FILE - 1)), first.schema
        )
