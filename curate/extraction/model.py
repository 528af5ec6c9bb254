"""Scores blocks with two rounds of boosted trees. The second sees how the first scored each block's surroundings.

Trees are evaluated without branches, in the manner of QuickScorer: each split that a block passes on the right
rules out a set of leaves, and the leftmost leaf that remains is the answer. That visits every split, but for many
blocks at once in vector registers.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from curate.extraction.features import FEATURES, Description
from curate.text.compiling import kernel

WEIGHTS = Path(__file__).with_name("weights.npz")
VERSION = 1
LEAVES = 32
EVERY_LEAF = (1 << LEAVES) - 1
SPLIT = np.dtype([("feature", "<u4"), ("threshold", "<f4"), ("leaves_left", "<u4")])
_CHUNK = 512  # blocks whose features stay in the cache while every tree reads them


class Forest(NamedTuple):
    splits: np.ndarray  # trees × LEAVES, padded; `leaves_left` has a bit for each leaf possible above the threshold
    leaves: np.ndarray  # trees × LEAVES, log-odds

    def predict(self, features: np.ndarray) -> np.ndarray:
        odds = np.zeros(features.shape[1], np.float32)
        _add_trees(self.splits, self.leaves, features, np.empty(_CHUNK, np.uint32), odds)
        return (1 / (1 + np.exp(-odds, dtype=np.float64))).astype(np.float32)  # float32 exp differs between processors


class Model(NamedTuple):
    first: Forest
    second: Forest

    def score(self, description: Description) -> np.ndarray:
        """The probability that each block is content."""
        description.add_scores(self.first.predict(description.features))
        return self.second.predict(description.features)

    def save(self, path: Path) -> None:
        np.savez_compressed(path, *self.first, *self.second, version=[VERSION, FEATURES])


@cache
def load_model(path: Path = WEIGHTS) -> Model:
    with np.load(path) as stored:
        if stored["version"].tolist() != [VERSION, FEATURES]:
            raise ValueError(f"{path} was fitted to other features. Run scripts/fit_extractor.py.")
        return Model(Forest(stored["arr_0"], stored["arr_1"]), Forest(stored["arr_2"], stored["arr_3"]))


@kernel
def _add_trees(
    splits: np.ndarray, leaves: np.ndarray, features: np.ndarray, left: np.ndarray, odds: np.ndarray
) -> None:
    every = np.uint32(EVERY_LEAF)
    for start in range(0, len(odds), _CHUNK):
        sums = odds[start : start + _CHUNK]
        for number, tree in enumerate(splits):
            for block in range(len(sums)):
                left[block] = every
            for index in range(0, LEAVES, 4):  # four splits for each pass over `left` is twice as fast as one
                a, b, c, d = tree[index], tree[index + 1], tree[index + 2], tree[index + 3]
                a_values, a_limit, a_left = features[a.feature, start:], a.threshold, a.leaves_left
                b_values, b_limit, b_left = features[b.feature, start:], b.threshold, b.leaves_left
                c_values, c_limit, c_left = features[c.feature, start:], c.threshold, c.leaves_left
                d_values, d_limit, d_left = features[d.feature, start:], d.threshold, d.leaves_left
                for block in range(len(sums)):
                    left[block] &= (
                        (a_left if a_values[block] > a_limit else every)
                        & (b_left if b_values[block] > b_limit else every)
                        & (c_left if c_values[block] > c_limit else every)
                        & (d_left if d_values[block] > d_limit else every)
                    )
            for block in range(len(sums)):
                sums[block] += leaves[number, trailing_zeros(left[block])]  # type: ignore[call-arg, index]
