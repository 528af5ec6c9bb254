"""A piece is a few thousand documents at some point in the pipeline, stored in the cache as one file.

The file holds the documents that are left, those dropped since the last piece, and a summary. It is named by the
fingerprint of all that went into it and appears atomically, so a file that exists is work that is done.
"""

from __future__ import annotations

import base64
import dataclasses
import struct
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from curate import storage
from curate.batch import has_pages
from curate.buffers import byte_lengths
from curate.corpus import Shard
from curate.engine.tally import Tallies, Tally

LABEL_BYTES = 64  # a string column with no longer value is a label
_FOOTER = struct.Struct("<3q")  # where the documents, the dropped rows and the summary end


@dataclass
class Piece:
    name: str
    schema: bytes  # of the documents, serialized: most pieces have the same, and bytes compare quickly
    long_columns: list[str]
    n_bytes: int
    tallies: Tallies
    damage: dict[str, str] = field(default_factory=dict)
    ends_unit: bool = True
    shards: dict[str, Shard] = field(default_factory=dict)  # by split: the files written from the last pass
    ledger: str | None = None


def n_bytes(table: pa.Table) -> int:
    """Of text, and of pages that are still to be extracted."""
    return int(byte_lengths(table["text"]).sum() + (byte_lengths(table["html"]).sum() if has_pages(table) else 0))


def long_columns(table: pa.Table) -> list[str]:
    strings = [column.name for column in table.schema if pa.types.is_large_string(column.type)]
    return [name for name in strings if (pc.max(pc.binary_length(table[name])).as_py() or 0) > LABEL_BYTES]


def _encode(value: Any) -> Any:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value.model_dump()


def _decode(summary: dict[str, Any]) -> Piece:
    piece = Piece(**summary)
    tallies = Tallies()
    for label, stored in summary["tallies"].items():
        tallies[label] = Tally(**stored | {name: Counter(stored[name]) for name in ("dropped", "counts")}).as_reused()
    shards = {split: Shard(**shard) for split, shard in summary["shards"].items()}
    return dataclasses.replace(piece, schema=base64.b64decode(piece.schema), tallies=tallies, shards=shards)


@dataclass(frozen=True)
class PieceStore:
    folder: str

    def save(self, piece: Piece, documents: pa.Table | None = None, dropped: pa.Table | None = None) -> Piece:
        # LZ4 where the bytes cross a network; a local piece is memory-mapped instead.
        options = pa.ipc.IpcWriteOptions(compression="lz4" if storage.is_remote(self.folder) else None)
        ends = []
        with storage.writer(f"{self.folder}/{piece.name}") as file:
            for table in (documents, dropped):
                if table is not None:
                    with pa.ipc.new_stream(file, table.schema, options=options) as stream:
                        stream.write_table(table)
                ends.append(file.tell())
            file.write(orjson.dumps(piece, default=_encode))
            file.write(_FOOTER.pack(*ends, file.tell()))
        return piece

    def _section(self, name: str, section: int) -> Any:
        with storage.arrow_file(f"{self.folder}/{name}") as file:
            file.seek(-_FOOTER.size, 2)
            start, end = (0, *_FOOTER.unpack(file.read(_FOOTER.size)))[section : section + 2]
            file.seek(start)
            return getattr(file, "read_buffer", file.read)(end - start)

    def find(self, name: str) -> Piece | None:
        """The summary of a piece that an earlier run stored, unless a power cut has spoilt it."""
        try:
            return _decode(orjson.loads(bytes(self._section(name, 2))))
        except (OSError, ValueError, struct.error):
            return None

    def documents(self, name: str) -> pa.Table:
        return pa.ipc.open_stream(self._section(name, 0)).read_all()

    def dropped(self, name: str) -> pa.Table | None:
        content = self._section(name, 1)
        return pa.ipc.open_stream(content).read_all() if len(content) else None
