"""Scores with any supervised fastText model, such as DCLM's."""

from __future__ import annotations

import fasttext
import numpy as np

from curate import storage
from curate.batch import Batch
from curate.buffers import views
from curate.classifiers.locate import choose_label
from curate.errors import UserError

MAX_BYTES = 1 << 20  # fastText holds every word and n-gram of a document in memory at once
_GOOD = ("hq", "high", "good", "positive", "pos", "1")


class FastTextModel:
    """The score is the probability of one label."""

    def __init__(self, address: str, label: str | None, name: str) -> None:
        if storage.is_remote(address):
            import fsspec

            address = fsspec.open_local(f"simplecache::{address}")
        try:
            self._model = fasttext.load_model(address)
            self._model.predict("")
        except (ValueError, RuntimeError, MemoryError):
            raise UserError(f"{name} is damaged, or holds word vectors. Give a supervised fastText model.") from None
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
