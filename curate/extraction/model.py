"""Scores blocks with two rounds of boosted trees. The second sees how the first scored each block's surroundings.

Trees are evaluated without branches, after Lucchese et al.'s QuickScorer: each split that a block passes on the right
rules out a set of leaves, and the leftmost leaf that remains is the answer. That visits every split, but for many
blocks at once in vector registers.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from curate.extraction.features import FEATURES, Description, add_scores

WEIGHTS = Path(__file__).with_name("weights.npz")
VERSION = 1
LEAVES = 32
SPLIT = np.dtype([("feature", "<u4"), ("threshold", "<f4"), ("leaves_left", "<u4")])
_CHUNK = 512  # blocks whose features stay in the cache while every tree reads them


class Forest(NamedTuple):
    splits: np.ndarray  # trees × (LEAVES - 1); `leaves_left` has a bit for each leaf still possible above the threshold
    leaves: np.ndarray  # trees × LEAVES, log-odds

    def predict(self, features: np.ndarray) -> np.ndarray:
        odds = np.zeros(features.shape[1], np.float32)
        _add_trees(self.splits, self.leaves, features, np.empty(_CHUNK, np.uint32), odds)
        return 1 / (1 + np.exp(-odds))


class Model(NamedTuple):
    first: Forest
    second: Forest

    def score(self, description: Description) -> np.ndarray:
        """The probability that each block is content."""
        add_scores(description, self.first.predict(description.features))
        return self.second.predict(description.features)

    def save(self, path: Path) -> None:
        np.savez_compressed(path, *self.first, *self.second, version=[VERSION, FEATURES])


@cache
def load_model(path: Path = WEIGHTS) -> Model:
    with np.load(path) as stored:
        if stored["version"].tolist() != [VERSION, FEATURES]:
            raise ValueError(f"{path} was fitted to other features. Run scripts/fit_extractor.py.")
        return Model(Forest(stored["arr_0"], stored["arr_1"]), Forest(stored["arr_2"], stored["arr_3"]))


@njit(cache=True, nogil=True)
def _add_trees(
    splits: np.ndarray, leaves: np.ndarray, features: np.ndarray, left: np.ndarray, odds: np.ndarray
) -> None:
    everything = np.uint32(0xFFFFFFFF)
    for start in range(0, len(odds), _CHUNK):
        sums = odds[start : start + _CHUNK]
        for tree in range(len(splits)):
            for block in range(len(sums)):
                left[block] = everything
            for index in range(LEAVES - 1):
                split = splits[tree, index]
                values, threshold, mask = features[split.feature, start:], split.threshold, split.leaves_left
                for block in range(len(sums)):
                    left[block] &= mask if values[block] > threshold else everything
            for block in range(len(sums)):
                sums[block] += leaves[tree, trailing_zeros(left[block])]
