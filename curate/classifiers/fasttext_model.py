"""Scores with any supervised fastText model, such as DCLM's."""

from __future__ import annotations

import mmap
import struct
from typing import Any

import fasttext
import numpy as np

from curate import storage
from curate.batch import Batch
from curate.buffers import views
from curate.classifiers.locate import choose_label
from curate.errors import UserError

MAX_BYTES = 1 << 20  # fastText holds every word and n-gram of a document in memory at once
_GOOD = ("hq", "high", "good", "positive", "pos", "1")


def is_whole(path: str) -> bool:
    """Whether a supervised model ends as it should. fastText reads a cut-off file as zeros, or for ever."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if len(content) < 76:
            return False
        dim, labels = struct.unpack_from("<8xi60xi", content)
        # The sizes before the last array, and its count of floats: plain, quantized, or with quantized norms.
        endings = {
            struct.pack("<qq", labels, dim): labels * dim,
            struct.pack("<i", dim): 3 + 256 * dim,
            struct.pack("<4i", 1, 1, 1, 1): 256,
        }
        return any(content[-4 * floats - len(sizes) : -4 * floats] == sizes for sizes, floats in endings.items())


def load_whole(address: str, name: str) -> Any:
    if storage.is_remote(address):
        import fsspec

        address = fsspec.open_local(f"simplecache::{address}")
    try:
        if not is_whole(address):
            raise ValueError
        model = fasttext.load_model(address)
        model.predict("")
    except (ValueError, RuntimeError, MemoryError):
        raise UserError(f"{name} is cut off, or is not a fastText model with labels. Give a whole one.") from None
    return model


class FastTextModel:
    """The score is the probability of one label."""

    def __init__(self, address: str, label: str | None, name: str) -> None:
        self._model = load_whole(address, name)
        labels = self._model.get_labels()
        good = [each for each in labels if each.removeprefix("__label__").lower() in _GOOD]
        self._label = choose_label(label, labels, good[0] if len(labels) == 2 and len(good) == 1 else None, name)

    def score(self, batch: Batch) -> np.ndarray:
        return np.fromiter(map(self._probability, views(batch.text)), np.float32, len(batch))

    def _probability(self, document: memoryview) -> float:
        line = str(document[:MAX_BYTES], "utf-8", "ignore").replace("\n", " ") + "\n"
        # fastText takes this word for the end of the line, and would not read on.
        found = self._model.f.predict(line.replace("</s>", " "), -1, 0.0, "strict")
        return next((min(probability, 1.0) for probability, label in found if label == self._label), 0.0)
