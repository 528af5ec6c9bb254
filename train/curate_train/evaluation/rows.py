"""Held-out text as rows of token ids, with a mask of the tokens that count.

Documents are packed as in training, and each text token is predicted exactly once. End tokens are not scored, since
they stand for no bytes. Each answer of a task has rows of its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import xxhash

from curate.buffers import pack
from curate.mixture.slices import token_arrays
from curate.tokens.encoder import Encoder
from curate_train.evaluation.tasks import Item


@dataclass(frozen=True)
class EvalRows:
    """Rows belong to answers, and answers to items. A set of documents is one item with one answer."""

    name: str
    ids: np.ndarray  # [row, length + 1]
    scored: np.ndarray  # [row, length]
    answers: np.ndarray  # of each row
    items: np.ndarray  # of each answer; an item's first is right
    sizes: np.ndarray  # bytes of each answer
    is_task: bool = False
    by_byte: bool = True

    @property
    def fingerprint(self) -> str:
        parts = (self.ids, self.scored, self.answers, self.items, self.sizes)
        return xxhash.xxh3_128_hexdigest(b"".join(part.tobytes() for part in parts) + repr(self.ids.shape).encode())

    def thinned(self, tokens: int) -> EvalRows:
        """About so many tokens of packed documents, evenly spaced. Good for a loss, not for bits per byte."""
        every = slice(None, None, max(1, self.scored.size // max(tokens, 1)))
        return replace(self, ids=self.ids[every], scored=self.scored[every], answers=self.answers[every])


def encode(encoder: Encoder, texts: Sequence[str]) -> list[np.ndarray]:
    """Each text's ids, with no end token."""
    if not texts:
        return []
    encoded = [text.encode() for text in texts]
    strings = pack(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)]))
    ids, offsets = token_arrays(pa.RecordBatch.from_arrays([encoder.encode(strings)], ["input_ids"]))
    return [ids[start : stop - 1] for start, stop in pairwise(offsets.tolist())]


def _windows(ids: np.ndarray, first: int, length: int, end_id: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows that score `ids[first:]`. A short last stretch gets as much context as fits."""
    for start in range(first, len(ids), length):
        stop = min(start + length, len(ids))
        left = max(0, stop - length - 1)
        row = np.full(length + 1, end_id, np.int32)
        row[: stop - left] = ids[left:stop]
        yield row, (np.arange(left + 1, left + length + 1) >= start) & (row[1:] != end_id)


def lay_out(name: str, content: Sequence[str] | Sequence[Item], encoder: Encoder, length: int) -> EvalRows:
    end_id = encoder.record().end_token_id
    end = np.array([end_id])
    items = [each for each in content if isinstance(each, Item)]
    if items:
        contexts = encode(encoder, [item.context for item in items])
        texts = [answer for item in items for answer in item.answers]
        owners = np.repeat(np.arange(len(items)), [len(item.answers) for item in items])
        streams = [
            (np.concatenate([end, contexts[owner], answer]), 1 + len(contexts[owner]))
            for owner, answer in zip(owners, encode(encoder, texts), strict=True)
        ]
        sizes = [len(text.encode()) for text in texts]
    else:
        texts, owners = [each for each in content if isinstance(each, str)], np.zeros(1, np.int64)
        streams = [(np.concatenate([part for ids in encode(encoder, texts) for part in (end, ids)]), 1)]
        sizes = [sum(len(text.encode()) for text in texts)]
    rows = [(*row, answer) for answer, stream in enumerate(streams) for row in _windows(*stream, length, end_id)]
    ids, scored, answers = map(np.array, zip(*rows, strict=True))
    return EvalRows(name, ids, scored, answers, owners, np.array(sizes), bool(items), all(i.by_byte for i in items))
