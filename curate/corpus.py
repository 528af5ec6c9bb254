"""A finished corpus: its manifest, and the files that the manifest lists. The format is in docs/formats.md.

The manifest is replaced last and in one move, so a folder is a corpus exactly when it has one.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict

from curate import storage
from curate.config import missing_path
from curate.errors import UserError

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT = "curate-corpus"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
TOKENIZER = "tokenizer.json"
SPLITS = ("train", "validation")


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Shard(Record):
    """A Parquet file of documents and, if tokenized, an Arrow file of one record batch with the same rows."""

    documents: str
    tokens: str | None = None
    n_documents: int
    n_bytes: int
    n_tokens: int = 0
    largest_cluster: int = 1


class Split(Record):
    fingerprint: str  # of its files' content
    shards: list[Shard]

    @property
    def n_documents(self) -> int:
        return sum(shard.n_documents for shard in self.shards)

    @property
    def n_bytes(self) -> int:
        return sum(shard.n_bytes for shard in self.shards)

    @property
    def n_tokens(self) -> int:
        return sum(shard.n_tokens for shard in self.shards)


class TokenizerRecord(Record):
    name: str
    fingerprint: str  # equal for tokenizers that give equal ids
    vocab_size: int  # the highest id plus one
    end_token: str
    end_token_id: int
    dtype: Literal["uint16", "uint32"]
    backends: dict[str, str]  # library name to version


class RuleRecord(Record):
    reason: str
    column: str
    drops_if: str
    threshold: float | None


class StepRecord(Record):
    name: str
    documents_in: int
    documents_out: int
    bytes_in: int
    bytes_out: int
    dropped: dict[str, int]
    seconds: float
    reused: bool
    counts: dict[str, int] = {}  # what else the step did, such as addresses masked
    rules: list[RuleRecord] = []


class Manifest(Record):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    curate_version: str
    fingerprint: str  # of the inputs and settings
    pipeline: dict[str, Any]  # every option, defaults included
    inputs: list[dict[str, Any]]
    notices: list[str] = []
    incomplete_inputs: dict[str, str] = {}  # salvaged file to its damage
    sample: dict[str, float] | None = None  # for --sample, the projection of the full run
    documents_in: int
    documents_out: int
    tokens: int
    steps: list[StepRecord]
    tokenizer: TokenizerRecord | None = None
    splits: dict[str, Split]  # only those that hold documents
    dropped: list[str]


def is_corpus(address: str) -> bool:
    """Whether a folder holds a finished corpus, as opposed to some other tool's manifest.json."""
    manifest = f"{address}/{MANIFEST}"
    if not storage.exists(manifest):
        return False
    with storage.reader(manifest) as file:
        return f'"{FORMAT}"'.encode() in file.read(100)


@dataclass(frozen=True)
class Corpus:
    path: str
    manifest: Manifest

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return f"Corpus({self.path!r}, documents={self.manifest.documents_out}, tokens={self.manifest.tokens})"

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Corpus:
        address = storage.absolute(path)
        if not storage.exists(address):
            raise UserError(missing_path(address))
        if not is_corpus(address):
            raise UserError(f"{address} is not a finished corpus: it has no {MANIFEST}. Build it with `curate run`.")
        try:
            stored = storage.read_json(f"{address}/{MANIFEST}")
            if stored["format_version"] > FORMAT_VERSION:
                raise UserError(f"{address} has format version {stored['format_version']}. Upgrade curate to open it.")
            return cls(address, Manifest.model_validate(stored))
        except (ValueError, KeyError):
            raise UserError(f"{address}/{MANIFEST} is damaged. Build the corpus again with `curate run`.") from None

    def file(self, name: str) -> str:
        return f"{self.path}/{name}"

    def shards(self, split: str | None = None) -> list[Shard]:
        """The shards of one split, or of all."""
        return [shard for name, part in self.manifest.splits.items() if split in (name, None) for shard in part.shards]

    def read_documents(self, shard: Shard, columns: Sequence[str] | None = None) -> pa.Table:
        import pyarrow.parquet as pq

        return pq.ParquetFile(self._open(shard.documents)).read(columns, use_threads=False)

    def read_tokens(self, shard: Shard) -> pa.RecordBatch:
        """A shard's id, input_ids, n_bytes, and number and label columns; memory-mapped when local."""
        import pyarrow as pa

        if shard.tokens is None:
            raise UserError(f"{self.path} has no tokens. Add a `tokenize` step to its pipeline and run it again.")
        return pa.ipc.open_file(self._open(shard.tokens)).get_batch(0)

    def documents(self, split: str | None = None, columns: Sequence[str] | None = None) -> pa.Table:
        """The documents of one split, or of all, in memory."""
        import pyarrow as pa

        tables = [self.read_documents(shard, columns) for shard in self.shards(split)]
        return pa.concat_tables(tables) if tables else pa.table({name: [] for name in columns or ("id", "text")})

    def _open(self, name: str) -> Any:
        try:
            return storage.arrow_file(self.file(name))
        except FileNotFoundError:
            raise UserError(f"{self.file(name)} is missing. Build the corpus again with `curate run`.") from None
