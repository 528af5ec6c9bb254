"""Our own scorer: a linear model on TF-IDF words, and on a document's likeness to landmark documents.

Words alone need many labels, since most are rare. So a document is also placed by its main topics and its style,
and compared there with some hundreds of training documents. The file holds a line of JSON and plain arrays.
"""

from __future__ import annotations

import io
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import orjson
import xxhash

from curate import storage
from curate.batch import Batch
from curate.classifiers.features import BITS, Features, similarities
from curate.classifiers.locate import MAGIC
from curate.errors import UserError
from curate.text.words import split_words

FORMAT_VERSION = 1
BLOCK = 512  # documents scored at a time, so that their features stay in the processor's cache
_PROBE = "The RED fox's 3,000.5 well-known naïve Köln Москва 東京です ภาษาไทย internationalization"


def _word_probe() -> str:
    """Changes if the way that words are cut or hashed does, which would make every stored weight meaningless."""
    return xxhash.xxh3_64_hexdigest(Batch.of([_PROBE]).derived(split_words).content()[0].tobytes())


def place(topics: np.ndarray, style: np.ndarray, center: np.ndarray, style_scale: np.ndarray) -> np.ndarray:
    """Each document as a point: the direction of its topics, then its style."""
    topics, style = topics - center[: topics.shape[1]], style - center[topics.shape[1] :]
    direction = topics / (np.linalg.norm(topics, axis=1, keepdims=True) + np.float32(1e-6))
    return np.hstack([direction, np.clip(style * style_scale, -0.25, 0.25)])


def vocabulary_rows(buckets: np.ndarray) -> np.ndarray:
    rows = np.zeros(1 << BITS, np.int32)
    rows[buckets] = np.arange(1, len(buckets) + 1)
    return rows


@dataclass(frozen=True)
class LinearModel:
    buckets: np.ndarray  # the vocabulary's hashes
    rarity: np.ndarray  # a row for each, after one for all other words
    word_weights: np.ndarray  # the same rows: the topics, then the weight in the score
    center: np.ndarray
    style_scale: np.ndarray
    landmarks: np.ndarray
    landmark_weights: np.ndarray
    bias: np.ndarray
    logistic: np.ndarray  # the slope and intercept that turn a score into a probability; empty for graded labels

    @cached_property
    def _rows(self) -> np.ndarray:
        return vocabulary_rows(self.buckets)

    def score(self, batch: Batch) -> np.ndarray:
        words, offsets = batch.derived(split_words).content()
        scores = np.empty(len(batch), np.float32)
        for first in range(0, max(len(batch), 1), BLOCK):
            features = Features.of(batch.text[first : first + BLOCK], words, offsets[first : first + BLOCK + 1])
            scores[first : first + BLOCK] = self.predict(features)
        return scores

    def predict(self, features: Features) -> np.ndarray:
        sums = features.weighted(self._rows, self.rarity).times(self.word_weights)
        likeness = similarities(place(sums[:, :-1], features.style, self.center, self.style_scale), self.landmarks)
        likeness *= self.landmark_weights
        return calibrated(sums[:, -1] + likeness.sum(axis=1) + self.bias, self.logistic)

    def save(self, address: str, description: dict[str, Any]) -> None:
        header = {"format_version": FORMAT_VERSION, "word_probe": _word_probe(), "training": description}
        content = io.BytesIO()
        for field in fields(self):
            np.save(content, getattr(self, field.name), allow_pickle=False)
        header["checksum"] = xxhash.xxh3_64_hexdigest(content.getvalue())
        storage.write_bytes(address, MAGIC + orjson.dumps(header) + b"\n" + content.getvalue())

    @classmethod
    def load(cls, address: str) -> LinearModel:
        line, _, content = storage.read_bytes(address).removeprefix(MAGIC).partition(b"\n")
        try:
            header = orjson.loads(line)
            if header["format_version"] != FORMAT_VERSION or header["word_probe"] != _word_probe():
                raise UserError(f"{address} is from another version of curate. Train it again with this one.")
            if header["checksum"] != xxhash.xxh3_64_hexdigest(content):
                raise ValueError
            stream = io.BytesIO(content)
            model = cls(*(np.load(stream, allow_pickle=False) for _ in fields(cls)))
            model._check_shapes()
        except (ValueError, KeyError, TypeError, IndexError, EOFError):
            raise UserError(f"{address} is damaged. Copy it again, or train it again.") from None
        return model

    def _check_shapes(self) -> None:
        """The kernels do not check bounds."""
        same_rows = len(self.rarity) == len(self.word_weights) == self._rows.max() + 1
        if not same_rows or self.landmarks.shape != (len(self.landmark_weights), len(self.center)):
            raise ValueError


def calibrated(scores: np.ndarray, logistic: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh((logistic[0] * scores + logistic[1]) / 2) if len(logistic) else scores
