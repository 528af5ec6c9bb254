"""What the linear scorer sees of a document: its hashed words, and a few figures on how it is written.

Words count for less the later they come, and those past `MAX_WORDS` not at all. People and models that label a
document judge mostly by its start, and a book then costs no more than an article. Each kernel works on one document
at a time, so a score does not depend on the rest of its batch.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from curate.buffers import unpack
from curate.text.compiling import kernel
from curate.text.scan import U64

BITS = 20
MAX_WORDS = 4096
STYLE_BYTES = 4096
_PLACE_WEIGHTS = (1.5 / (1 + np.arange(MAX_WORDS) / 120)).astype(np.float32)
_MARKS = b" \n.,!?:;\"'()-/|$"
_BYTE_CLASSES = np.full(256, len(_MARKS) + 4, np.uint8)
_BYTE_CLASSES[list(_MARKS)] = range(len(_MARKS))
_BYTE_CLASSES[48:58], _BYTE_CLASSES[65:91], _BYTE_CLASSES[97:123], _BYTE_CLASSES[128:] = len(_MARKS) + np.arange(4)
STYLES = len(_MARKS) + 7


@dataclass(frozen=True)
class Features:
    """Row `i` has `values[offsets[i]:offsets[i + 1]]` in those `columns`, and `style[i]`."""

    columns: np.ndarray
    values: np.ndarray
    offsets: np.ndarray
    style: np.ndarray

    @classmethod
    def of(cls, text: pa.Array, words: np.ndarray, word_offsets: np.ndarray) -> Features:
        sizes = np.diff(word_offsets)
        room = int(np.minimum(sizes, MAX_WORDS).sum())
        columns, values = np.empty(room, np.int32), np.empty(room, np.float32)
        offsets, counts = np.zeros(len(text) + 1, np.int64), np.zeros((len(text), STYLES), np.float32)
        _count_words(words, word_offsets, _PLACE_WEIGHTS, np.zeros(1 << 13, np.int64), columns, values, offsets)
        _count_bytes(*unpack(text), _BYTE_CLASSES, counts)
        style = np.log(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) + np.float32(0.001))
        style[:, -2] = np.log1p(sizes)
        style[:, -1] = np.log((np.diff(offsets) + 1) / (np.minimum(sizes, MAX_WORDS) + 1) ** 0.8)
        return cls(columns[: offsets[-1]], np.log1p(values[: offsets[-1]]), offsets, style)

    @classmethod
    def join(cls, parts: Sequence[Features]) -> Features:
        columns, values, sizes, style = (
            np.concatenate(arrays)
            for arrays in zip(*((p.columns, p.values, np.diff(p.offsets), p.style) for p in parts), strict=True)
        )
        return cls(columns, values, np.concatenate([[0], np.cumsum(sizes)]), style)

    def __len__(self) -> int:
        return len(self.style)

    def where(self, kept: np.ndarray) -> Features:
        sizes = np.diff(self.offsets)
        entries = np.repeat(kept, sizes)
        offsets = np.concatenate([[0], np.cumsum(sizes[kept])])
        return Features(self.columns[entries], self.values[entries], offsets, self.style[kept])

    def weighted(self, rows_of_buckets: np.ndarray, rarity: np.ndarray) -> Features:
        """TF-IDF rows of length one, over a vocabulary. Row 0 of the vocabulary stands for all other words."""
        columns, values = rows_of_buckets.take(self.columns), self.values.copy()
        _normalize(columns, values, self.offsets, rarity)
        return Features(columns, values, self.offsets, self.style)

    def times(self, matrix: np.ndarray) -> np.ndarray:
        product = np.zeros((len(self), matrix.shape[1]), np.float32)
        _multiply(self.columns, self.values, self.offsets, np.ascontiguousarray(matrix, np.float32), product, False)
        return product

    def transposed_times(self, matrix: np.ndarray, n_columns: int) -> np.ndarray:
        product = np.zeros((n_columns, matrix.shape[1]), np.float32)
        _multiply(self.columns, self.values, self.offsets, np.ascontiguousarray(matrix, np.float32), product, True)
        return product


def similarities(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """From 1 down to 0 as a point is further from a landmark."""
    result = np.zeros((len(points), len(landmarks)), np.float32)
    _compare(np.ascontiguousarray(points, np.float32), np.ascontiguousarray(landmarks.T, np.float32), result)
    return result


@kernel
def _count_words(
    words: np.ndarray,
    word_offsets: np.ndarray,
    place_weights: np.ndarray,
    slots: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """`slots` is a hash table of entry numbers plus one. Those of earlier documents count as empty."""
    count, last_slot = 0, len(slots) - 1
    for row in range(len(word_offsets) - 1):
        first, start = count, word_offsets[row]
        for place in range(min(word_offsets[row + 1] - start, MAX_WORDS)):
            bucket = np.int64(words[U64(start + place)] >> U64(64 - BITS))
            slot = bucket & last_slot
            while slots[U64(slot)] > first and columns[U64(slots[U64(slot)] - 1)] != bucket:
                slot = (slot + 1) & last_slot
            if slots[U64(slot)] <= first:
                columns[U64(count)], values[U64(count)] = bucket, 0
                count += 1
                slots[U64(slot)] = count
            values[U64(slots[U64(slot)] - 1)] += place_weights[U64(place)]
        offsets[row + 1] = count


@kernel
def _count_bytes(data: np.ndarray, offsets: np.ndarray, classes: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], min(offsets[row + 1], offsets[row] + STYLE_BYTES)):
            counts[row, classes[data[U64(at)]]] += np.float32(1)


@kernel
def _normalize(columns: np.ndarray, values: np.ndarray, offsets: np.ndarray, rarity: np.ndarray) -> None:
    for row in range(len(offsets) - 1):
        total = 1e-12
        for entry in range(offsets[row], offsets[row + 1]):
            values[entry] *= rarity[columns[entry]]
            total += values[entry] * values[entry]
        scale = np.float32(total**-0.5)
        for entry in range(offsets[row], offsets[row + 1]):
            values[entry] *= scale


@kernel
def _multiply(
    columns: np.ndarray, values: np.ndarray, offsets: np.ndarray, matrix: np.ndarray, product: np.ndarray, flip: bool
) -> None:
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            column, value = np.int64(columns[U64(entry)]), values[U64(entry)]
            source, target = (U64(row), U64(column)) if flip else (U64(column), U64(row))
            for index in range(matrix.shape[1]):
                product[target, index] += value * matrix[source, index]


@kernel
def _compare(points: np.ndarray, landmarks: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(points)):
        for axis in range(points.shape[1]):
            coordinate = points[row, axis]
            for landmark in range(landmarks.shape[1]):
                gap = coordinate - landmarks[axis, landmark]
                result[row, landmark] += gap * gap
        for landmark in range(landmarks.shape[1]):
            nearness = np.float32(1) / (np.float32(1) + np.float32(0.5) * result[row, landmark])
            result[row, landmark] = nearness * nearness * nearness
