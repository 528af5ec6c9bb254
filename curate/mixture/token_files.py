"""Other trainers' token files as sources: Megatron's .bin with its .idx, and nanotron's .ds with its .ds.index.

The files are mapped and never scanned, so a terabyte opens at once. The price: a fingerprint covers a file's size and
sixteen samples of it, not every byte.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from curate import storage
from curate.errors import UserError

MEGATRON_HEADER = struct.Struct("<9sQBQQ")  # magic, version, type of the ids, sequences, documents + 1
MEGATRON_MAGIC = b"MMIDIDX\x00\x00"
MEGATRON_TYPES = {1: "uint8", 2: "int8", 3: "int16", 4: "int32", 5: "int64", 8: "uint16"}
SAMPLES, SAMPLE_BYTES = 16, 4096
_HELD_OUT = re.compile(r"(?<![a-z])(val|valid|validation|test)(?![a-z])", re.IGNORECASE)


def _mapped(path: str) -> np.ndarray:
    import pyarrow as pa

    with pa.memory_map(path) as file:  # unlike NumPy's, this map holds no file descriptor
        return np.frombuffer(file.read_buffer(), np.uint8)


class _Offsets(Sequence[int]):
    """Where each document starts, and where the last one ends, looked up as needed."""

    def __init__(self, documents: int, tokens: int, start_of: Callable[[int], int]) -> None:
        self.documents, self.tokens, self.start_of = documents, tokens, start_of

    def __len__(self) -> int:
        return self.documents + 1

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        return self.tokens if row == self.documents else int(self.start_of(row)) if row else 0


@dataclass(frozen=True)
class TokenFile:
    path: str
    dtype: str
    n_tokens: int
    fingerprint: str
    highest_sampled_id: int
    tokenizer_name: str  # as nanotron's .metadata gives it, or empty

    def open(self) -> tuple[np.ndarray, Sequence[int]]:
        """The ids, and the offsets of the documents."""
        tokens = _mapped(self.path).view(self.dtype)
        if self.path.endswith(".ds"):
            ends = _mapped(f"{self.path}.index").view("<u8") if os.path.exists(f"{self.path}.index") else [len(tokens)]
            return tokens, _Offsets(len(ends), len(tokens), lambda row: ends[row - 1])
        index = _mapped(_megatron_index(self.path))
        *_, sequences, bounds = MEGATRON_HEADER.unpack_from(index.data)
        pointers = np.frombuffer(index, "<i8", sequences, MEGATRON_HEADER.size + 4 * sequences)
        firsts = np.frombuffer(index, "<i8", bounds, MEGATRON_HEADER.size + 12 * sequences)

        def start_of(row: int) -> int:
            return pointers[firsts[row]] // tokens.itemsize if firsts[row] < sequences else len(tokens)

        return tokens, _Offsets(bounds - 1, len(tokens), start_of)


def _megatron_index(path: str) -> str:
    return f"{path.removesuffix('.bin')}.idx"


def _megatron_layout(path: str) -> tuple[str, int | None]:
    """The type of the ids, and how many the index lists."""
    index = _mapped(_megatron_index(path))
    magic, version, code, sequences, bounds = MEGATRON_HEADER.unpack(index[:34].tobytes().ljust(34, b"\0"))
    if (
        (magic, version) != (MEGATRON_MAGIC, 1)
        or code not in MEGATRON_TYPES
        or len(index) < 34 + 12 * sequences + 8 * bounds
    ):
        raise UserError(f"{_megatron_index(path)} is not a whole Megatron index of token ids. Write it again.")
    if not sequences:
        return MEGATRON_TYPES[code], 0
    (length,) = struct.unpack_from("<i", index.data, 34 + 4 * sequences - 4)
    (pointer,) = struct.unpack_from("<q", index.data, 34 + 12 * sequences - 8)
    return MEGATRON_TYPES[code], pointer // np.dtype(MEGATRON_TYPES[code]).itemsize + length


def _metadata(path: str) -> tuple[str, str]:
    """The tokenizer's name and the bytes in an id, each empty if unknown."""
    text = storage.read_bytes(f"{path}.metadata").decode(errors="replace") if os.path.exists(f"{path}.metadata") else ""
    name, _, width = text.partition("\n")[0].strip().rpartition("|")
    return "" if name.startswith("Unknown Tokenizer") else name, width


def _nanotron_layout(path: str) -> tuple[str, int | None]:
    tokens, width = None, _metadata(path)[1]
    if os.path.exists(f"{path}.index"):
        tokens = int.from_bytes(_mapped(f"{path}.index")[-8:].tobytes(), "little")
        width = width or (str(os.path.getsize(path) // tokens) if tokens else "2")
    if width not in ("2", "4"):
        raise UserError(
            f"{path} has no sound .metadata or .index file beside it to give the width of its ids. Add one."
        )
    return f"uint{int(width) * 8}", tokens


def _describe(path: str) -> TokenFile:
    dtype, listed = (_nanotron_layout if path.endswith(".ds") else _megatron_layout)(path)
    content = _mapped(path)
    count, extra = divmod(len(content), np.dtype(dtype).itemsize)
    if extra or listed not in (None, count):
        raise UserError(f"{path} is cut off, or does not match its index. Copy or write it again.")
    starts = np.linspace(0, max(len(content) - SAMPLE_BYTES, 0), SAMPLES).astype(np.int64) // 8 * 8
    sample = np.concatenate([content[start : start + SAMPLE_BYTES + 8] for start in starts]).view(dtype)
    fingerprint = xxhash.xxh3_128_hexdigest(sample.data, seed=count)
    return TokenFile(path, dtype, count, fingerprint, int(sample.max(initial=0)), _metadata(path)[0])


def _is_token_file(path: str) -> bool:
    indexed = path.endswith(".bin") and os.path.isfile(_megatron_index(path))
    return os.path.isfile(path) and (indexed or path.endswith(".ds"))


def find(address: str) -> list[str]:
    """The token files at a path or a Megatron prefix. Of a folder that holds several splits, only the train split."""
    if not os.path.isdir(address):
        return list(filter(_is_token_file, [address, f"{address.removesuffix('.idx')}.bin"]))
    names = [name for name in sorted(os.listdir(address)) if _is_token_file(f"{address}/{name}")]
    if not names and os.path.isdir(f"{address}/train"):
        return find(f"{address}/train")
    return [f"{address}/{name}" for name in [name for name in names if not _HELD_OUT.search(name)] or names]


def describe(paths: Sequence[str]) -> list[TokenFile]:
    return [file for file in map(_describe, paths) if file.n_tokens]
