"""Writers of the token files that Megatron, nanotron, llm.c and nanoGPT read. Each holds one chunk in memory."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from curate import storage
from curate.corpus import TokenizerRecord
from curate.errors import UserError
from curate.mixture.token_files import MEGATRON_HEADER, MEGATRON_MAGIC, MEGATRON_TYPES

LLMC_FILE_TOKENS = 100_000_000
LLMC_HEADERS = {"uint16": (20240520, 1), "uint32": (20240801, 7)}  # magic and version; the second is for Llama 3
GPT2_VOCAB = 50257
INDEX_BLOCK = 1 << 20


@dataclass(frozen=True)
class Part:
    """One split's tokens. A chunk is some ids, and the lengths of the documents or sequences that they make up."""

    split: str
    tokens: int
    chunks: Iterator[tuple[np.ndarray, np.ndarray]]
    tokenizer: TokenizerRecord
    batch_tokens: int = (
        0  # set when the chunks are a mixture's sequences, each of which holds an id more than it counts
    )

    @property
    def short_name(self) -> str:
        return "train" if self.split == "train" else "val"

    def flat(self) -> Iterator[np.ndarray]:
        """The ids for a reader that takes each input's target from the next place in the file."""
        for ids, lengths in self.chunks:
            yield (
                (ids.reshape(len(lengths), -1)[:, :-1] if self.batch_tokens else ids)
                .astype(self.tokenizer.dtype, order="C", copy=False)
                .ravel()
            )


def write_megatron(part: Part, folder: str, tokenizer_name: str) -> None:
    dtype = "uint16" if part.tokenizer.dtype == "uint16" else "int32"
    code = {name: code for code, name in MEGATRON_TYPES.items()}[dtype]
    count = 0
    # The index opens with the count, and then lists all lengths before all pointers.
    with tempfile.TemporaryFile() as spool:
        with storage.writer(f"{folder}/{part.split}.bin") as file:
            for ids, lengths in part.chunks:
                file.write(ids.astype(dtype, copy=False).data)
                spool.write(lengths.astype("<i4").data)
                count += len(lengths)

        def spooled() -> Iterator[np.ndarray]:
            spool.seek(0)
            while block := spool.read(4 * INDEX_BLOCK):
                yield np.frombuffer(block, "<i4")

        with storage.writer(f"{folder}/{part.split}.idx") as index:
            index.write(MEGATRON_HEADER.pack(MEGATRON_MAGIC, 1, code, count, count + 1))
            for lengths in spooled():
                index.write(lengths.data)
            written = 0
            for lengths in spooled():
                ends = written + lengths.cumsum(dtype="<i8")
                index.write(((ends - lengths) * np.dtype(dtype).itemsize).data)
                written = ends[-1]
            for start in range(0, count + 1, INDEX_BLOCK):
                index.write(np.arange(start, min(start + INDEX_BLOCK, count + 1), dtype="<i8").data)


def write_nanotron(part: Part, folder: str, tokenizer_name: str) -> None:
    path, written = f"{folder}/{part.split}/tokens.ds", 0
    with storage.writer(path) as file, storage.writer(f"{path}.index") as index:
        for ids, lengths in part.chunks:
            file.write(ids.astype(part.tokenizer.dtype, copy=False).data)
            index.write((written + lengths.cumsum()).astype("<u8").data)
            written += len(ids)
    width = np.dtype(part.tokenizer.dtype).itemsize
    storage.write_bytes(f"{path}.metadata", f"{tokenizer_name}|{width}\n{written}\n".encode())


def write_llmc(part: Part, folder: str, tokenizer_name: str) -> None:
    # Files are of equal size, because llm.c refuses one that is smaller than a batch.
    unit = part.batch_tokens or 1
    units = part.tokens // unit
    files = min(units, -(-part.tokens // LLMC_FILE_TOKENS))
    # It reads a batch only if one more id follows.
    closing = np.array([part.tokenizer.end_token_id] if part.batch_tokens else [], part.tokenizer.dtype)
    chunks, pending = part.flat(), closing[:0]
    for number, (start, stop) in enumerate(pairwise(units * n // files * unit for n in range(files + 1))):
        header = np.zeros(256, "<i4")
        header[:3] = *LLMC_HEADERS[part.tokenizer.dtype], stop - start + len(closing)
        with storage.writer(f"{folder}/{part.short_name}_{number:06d}.bin") as file:
            file.write(header.data)
            while start < stop:
                pending = pending if len(pending) else next(chunks)
                ids, pending = np.split(pending, [stop - start])
                file.write(ids.data)
                start += len(ids)
            file.write(closing.data)


def write_nanogpt(part: Part, folder: str, tokenizer_name: str) -> None:
    vocabulary = part.tokenizer.vocab_size
    if part.tokenizer.dtype != "uint16":
        raise UserError(f"nanoGPT reads 16-bit ids, and this tokenizer has {vocabulary:,}. Use --format llmc.")
    with storage.writer(f"{folder}/{part.short_name}.bin") as file:
        for ids in part.flat():
            file.write(ids.data)
    if vocabulary != GPT2_VOCAB:  # without this file, nanoGPT assumes GPT-2's tokenizer
        storage.write_bytes(f"{folder}/meta.pkl", pickle.dumps({"vocab_size": vocabulary}, protocol=4))


WRITERS: dict[str, Callable[[Part, str, str], None]] = {
    "megatron": write_megatron,
    "nanotron": write_nanotron,
    "llmc": write_llmc,
    "nanogpt": write_nanogpt,
}
