"""The last pass: turns a piece into the corpus's own files, staged in the cache until the whole run has succeeded.

A file's name ends in the hash of its bytes, so a new build never overwrites a file that the last good one needs.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from curate import ledger, storage
from curate.batch import Batch
from curate.buffers import byte_lengths, single
from curate.corpus import SPLITS, Shard
from curate.engine.commit import STAGED
from curate.engine.flow import Flow, Job, Work, keys_of
from curate.engine.pieces import Piece
from curate.readers.schema import concatenate, conform

_NEVER_LABELS = ("id", "text", "url", "title", "path", "input_ids", "n_bytes")


@dataclass(frozen=True)
class Writing:
    name: str
    work: Work
    long_columns: Sequence[str]
    mask_excerpts: bool


def files_of(piece: Piece) -> list[str]:
    names = [name for shard in piece.shards.values() for name in (shard.documents, shard.tokens)]
    return [name for name in (*names, piece.ledger) if name]


def _stage(job: Job, folder: str, position: int, content: pa.Buffer, suffix: str) -> str:
    name = f"{folder}/{position:06d}-{xxhash.xxh3_64_hexdigest(content)}.{suffix}"
    storage.write_bytes(f"{job.cache}/{STAGED}/{name}", content)
    return name


def _parquet(table: pa.Table, labels: Sequence[str]) -> pa.Buffer:
    output = pa.BufferOutputStream()
    strings = [name for name in labels if pa.types.is_large_string(table.schema.field(name).type)]
    searched = [name for name in table.column_names if name not in ("text", "excerpt")]
    pq.write_table(
        table,
        output,
        compression="zstd",
        compression_level=1,
        use_dictionary=strings,
        write_statistics=searched,
        write_batch_size=64,  # pages are closed only between batches, and a document can be a whole book
    )
    return output.getvalue()


def _write_shard(job: Job, table: pa.Table, split: str, position: int, labels: Sequence[str]) -> Shard:
    sizes = byte_lengths(table["text"])
    table = Batch(table).with_columns({"n_bytes": sizes}).table
    public = [name for name in table.column_names if not name.startswith("_") and name not in ("id", "text")]
    documents = _parquet(table.select(["id", "text", *public, "_key", "_hash"]), labels)
    name = _stage(job, f"documents/{split}", position, documents, "parquet")
    shard = Shard(documents=name, n_documents=len(table), n_bytes=int(sizes.sum()))
    if "cluster_size" in labels and pa.types.is_integer(table["cluster_size"].type):
        shard.largest_cluster = pc.max(table["cluster_size"]).as_py() or 1
    if "_tokens" in table.column_names:
        columns = {"id": table["id"], "input_ids": table["_tokens"], "n_bytes": sizes}
        tokens = pa.table(columns | {label: table[label] for label in labels}).combine_chunks()
        output = pa.BufferOutputStream()
        with pa.ipc.new_file(output, tokens.schema) as file:
            file.write_table(tokens)
        shard.tokens = _stage(job, f"tokens/{split}", position, output.getvalue(), "arrow")
        shard.n_tokens = len(single(table["_tokens"]).flatten())
    return shard


def _write_ledger(job: Job, writing: Writing, flow: Flow, labels: Sequence[str]) -> str | None:
    earlier = [entries for name in writing.work.history if (entries := job.store.dropped(name)) is not None]
    if not earlier and not flow.dropped:
        return None
    entries = concatenate(earlier + flow.dropped).sort_by("_row")
    excerpts = single(entries["excerpt"])
    if writing.mask_excerpts:
        from curate.text.pii import mask

        excerpts = mask(excerpts)
    fields = [flow.batch.table.schema.field(name) for name in labels if name.lower() not in ledger.SCHEMA.names]
    schema = pa.schema([*ledger.SCHEMA, *fields])
    columns = {
        field.name: entries[field.name].cast(field.type, safe=False)
        for field in schema
        # A step may have put a number where the input had a string of the same name.
        if field.name in entries.column_names
        and (ledger.is_scalar(entries[field.name].type) or not ledger.is_scalar(field.type))
    } | {
        "excerpt": pc.utf8_slice_codeunits(excerpts, 0, ledger.EXCERPT_CHARACTERS),
        "_key": keys_of(flow.position, entries["_row"].to_numpy()),
    }
    content = _parquet(conform(pa.table(columns), schema), ["step", "reason", "measure", *(f.name for f in fields)])
    return _stage(job, "dropped", flow.position, content, "parquet")


def write(job: Job, writing: Writing) -> Piece:
    piece = job.store.find(writing.name)
    places = (f"{job.cache}/{STAGED}", job.out)
    if piece and all(any(storage.exists(f"{place}/{name}") for place in places) for name in files_of(piece)):
        return piece
    flow = Flow.resume(job, writing.work)
    batch = flow.batch
    labels = [
        field.name
        for field in batch.table.schema
        if not (field.name.startswith("_") or field.name in _NEVER_LABELS or field.name in writing.long_columns)
        and (ledger.is_scalar(field.type) or pa.types.is_large_string(field.type))
    ]
    held_out = batch["_validation"].to_numpy(False) if "_validation" in batch else np.zeros(len(batch), bool)
    shards = {}
    for split, rows in zip(SPLITS, (np.flatnonzero(~held_out), np.flatnonzero(held_out)), strict=True):
        if len(rows):
            shards[split] = _write_shard(job, batch.select(rows).table, split, flow.position, labels)
    ledger_file = _write_ledger(job, writing, flow, labels)
    return job.store.save(Piece(writing.name, b"", [], 0, flow.tallies, shards=shards, ledger=ledger_file))
