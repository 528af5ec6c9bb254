"""`where` and `upsample`: which documents of a corpus a source holds, and how many times.

One pass over a corpus's columns counts the tokens of all its slices, by shard, and finds how they overlap. Documents
are selected again when a shard is opened, so nothing is held for each document. For a large corpus the counts are
remembered in the user's cache folder, and only the first opening pays for the pass.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import orjson
import xxhash

from curate import sql, storage
from curate.console import progress
from curate.corpus import Corpus, Shard, Split
from curate.errors import UserError, suggest

if TYPE_CHECKING:
    import pyarrow as pa

MAX_COPIES = 100
REMEMBER_ABOVE = 1_000_000  # documents
SURVEY_VERSION = 1


def token_arrays(batch: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
    """A shard's ids and the n + 1 offsets of its documents, from zero. The ids are not copied."""
    column = batch.column("input_ids")
    values = column.values
    offsets = np.frombuffer(column.buffers()[1], np.int64, len(column) + 1, column.offset * 8)
    ids = np.frombuffer(values.buffers()[1], str(values.type), len(values))
    return ids[offsets[0] : offsets[-1]], offsets - offsets[0] if offsets[0] else offsets


class Slice(NamedTuple):
    corpus: Corpus
    where: str | None = None
    upsample: str | None = None

    @property
    def expressions(self) -> list[str]:
        return [text for text in (self.where, self.upsample) if text is not None]

    @property
    def train(self) -> Split:
        return self.corpus.manifest.splits["train"]

    def _columns(self, shard: Shard, batch: pa.RecordBatch) -> pa.Table:
        """The columns that the SQL names: from the token file if it has them, else from the documents."""
        import pyarrow as pa

        corpus, columns = self.corpus, dict(zip(batch.schema.names, batch.columns, strict=True))
        del columns["input_ids"]
        named = {name.lower() for text in self.expressions for name in sql.columns_in(text)}
        if wanted := named - {name.lower() for name in columns}:
            import pyarrow.parquet as pq

            schema = pq.read_schema(storage.arrow_file(corpus.file(shard.documents)))
            stored = [name for name in schema.names if not name.startswith("_")]
            for name in sorted(wanted - {name.lower() for name in stored}):
                raise UserError(f"{corpus.path} has no column '{name}'. {suggest(name, {*columns, *stored})}")
            table = corpus.read_documents(shard, [name for name in stored if name.lower() in wanted])
            columns |= zip(table.schema.names, table.columns, strict=True)
        return pa.table(columns)

    def copies(self, shard: Shard, batch: pa.RecordBatch) -> np.ndarray:
        """How many times each document of a shard occurs."""
        if not self.expressions:
            return np.ones(len(batch), np.uint8)
        table = self._columns(shard, batch)
        held = np.ones(len(batch), bool) if self.where is None else sql.condition_mask(table, self.where)
        if self.upsample is None:
            return held.astype(np.uint8)
        value, copies = f"({self.upsample}\n)", np.zeros(len(batch), np.uint8)
        if (held & ~sql.condition_mask(table, f"{value} BETWEEN 0 AND {MAX_COPIES} AND {value} % 1 = 0")).any():
            raise UserError(
                f"`upsample` must be a whole number from 0 to {MAX_COPIES} for every document. "
                f'Write it like "least(round(coalesce({self.upsample}, 1)), 4)".'
            )
        for count in range(1, MAX_COPIES + 1):
            held = held & sql.condition_mask(table, f"{value} >= {count}")
            if not held.any():
                break
            copies += held
        return copies


class Survey(NamedTuple):
    """What slices of one corpus hold. Each list but `kinds` has an entry for each slice."""

    digests: list[str]  # of the copies; empty for a slice that is the whole corpus
    segments: list[list[list[int]]]  # [copy, shard, tokens of the documents that occur more than `copy` times]
    kinds: list[list[int]]  # the distinct [copies in each slice] among documents


def _distinct_rows(matrix: np.ndarray) -> set[bytes]:
    width = matrix.shape[1]
    if width > 8:
        return {row.tobytes() for row in np.unique(np.ascontiguousarray(matrix).view(f"V{width}"))}
    padded = np.zeros((len(matrix), 8), np.uint8)  # as integers, rows sort many times faster
    padded[:, :width] = matrix
    return {row.tobytes()[:width] for row in np.unique(padded.view(np.uint64))}


def _scan(slices: Sequence[Slice], blame: Callable[[int, UserError], UserError]) -> Survey:
    corpus, shards = slices[0].corpus, slices[0].train.shards
    digests, whole = [xxhash.xxh3_128() for _ in slices], [True] * len(slices)
    segments: list[list[list[int]]] = [[] for _ in slices]
    kinds: set[bytes] = set()
    with progress(f"Slicing {os.path.basename(corpus.path)}", len(shards)) as advance:
        for number, shard in enumerate(shards):
            batch = corpus.read_tokens(shard)
            lengths = np.diff(token_arrays(batch)[1])
            matrix = np.empty((len(slices), len(batch)), np.uint8)
            for index, each in enumerate(slices):
                own = each.train.shards[number]  # an equal corpus may have other columns
                try:
                    copies = matrix[index] = each.copies(
                        own, batch if each.corpus is corpus else each.corpus.read_tokens(own)
                    )
                except UserError as error:
                    raise blame(index, error) from None
                digests[index].update(copies.data)
                whole[index] &= bool((copies == 1).all())
                tokens = np.bincount(copies, lengths)[:0:-1].cumsum()[::-1]
                segments[index] += [[copy, number, int(count)] for copy, count in enumerate(tokens) if count]
            kinds |= _distinct_rows(matrix.T)
            advance(1)
    return Survey(
        ["" if same else digest.hexdigest() for same, digest in zip(whole, digests, strict=True)],
        [sorted(each) for each in segments],
        [list(kind) for kind in sorted(kinds)],
    )


def survey(slices: Sequence[Slice], blame: Callable[[int, UserError], UserError]) -> Survey:
    """Counts slices of corpora with the same documents in the same shards. `blame` places an error at a slice."""
    train = slices[0].train
    if not any(each.expressions for each in slices):
        whole = [[0, number, shard.n_tokens] for number, shard in enumerate(train.shards) if shard.n_tokens]
        return Survey([""] * len(slices), [whole] * len(slices), [[1] * len(slices)])
    if train.n_documents <= REMEMBER_ABOVE:
        return _scan(slices, blame)
    sizes = [shard.n_documents for shard in train.shards]
    asked = [[each.corpus.manifest.fingerprint, each.where, each.upsample] for each in slices]
    identity = [SURVEY_VERSION, train.fingerprint, sizes, asked]
    remembered = f"{storage.user_cache()}/slices/{xxhash.xxh3_128_hexdigest(orjson.dumps(identity))}.json"
    with suppress(OSError, ValueError):
        return Survey(*storage.read_json(remembered))
    found = _scan(slices, blame)
    with suppress(OSError):  # a read-only home costs only time
        storage.write_bytes(remembered, orjson.dumps(list(found)))
    return found
