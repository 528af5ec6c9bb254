"""Finds the runs of words that documents share with a set of passages.

Runs are compared by 64-bit hash. A table of flags for their first few words turns away nearly every place in a
document with one look; only what is left gets hashed at each length and searched for.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.buffers import TEXT, byte_lengths
from curate.text.scan import ODD
from curate.text.words import split_words

BLOCK = 1 << 15  # words hashed at a time, which stay in the processor's cache
TEMPLATE_ITEMS = 20  # a run in more items of a file than this, and in over a tenth of them, is their template
_COUNTING = " ".join([*map(str, range(2100)), *"bcdefghjklmnopqrstuvwxyz"])


@dataclass(frozen=True)
class Passages:
    """The texts of one file."""

    text: pa.Array
    items: np.ndarray  # the item of each, from 1
    whole: np.ndarray  # whether it counts even if shorter than an n-gram
    count: int  # of items


def _hashes_from(words: np.ndarray, starts: np.ndarray, longest: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each length from 1, with the hashes of the runs of that length."""
    state = np.zeros(len(starts), np.uint64)
    for length in range(1, longest + 1):
        state = state * ODD + words.take(starts + (length - 1), mode="clip")
        yield length, state


def _are_telling(words: np.ndarray, starts: np.ndarray, length: int, counting: np.ndarray) -> np.ndarray:
    """Whether a run has enough different words that it cannot turn up by chance, as "1, 2, 3, ..." does."""
    telling = np.empty(len(starts), bool)
    for first in range(0, len(starts), BLOCK):
        places = starts[first : first + BLOCK, None] + np.arange(length)
        runs = np.sort(np.where(counting[places], 0, words[places]), axis=1)
        telling[first : first + BLOCK] = (runs[:, 1:] != runs[:, :-1]).sum(axis=1) + 1 >= length * 0.5
    return telling


class PassageIndex:
    def __init__(self, files: Mapping[str, Passages], ngram: int, min_words: int) -> None:
        self._shortest, self._ngram, self._longest = min_words, ngram, min_words
        self._counting = split_words(pa.array([_COUNTING], TEXT)).content()[0]
        self._names, self._firsts = list(files), np.cumsum([0] + [len(file.text) for file in files.values()])
        self._files = list(files.values())
        self.covered: dict[str, int] = {}  # for each file, the items that can be found
        parts = []
        for (name, file), first in zip(files.items(), self._firsts, strict=False):
            hashes, openings, passages = self._runs(file)
            self.covered[name] = len(np.unique(file.items[passages]))
            parts.append((hashes, openings, passages + first))
        hashes, openings, passages = map(np.concatenate, zip(*parts, strict=True))
        self._hashes, firsts = np.unique(hashes, return_index=True)
        self._passages = passages[firsts]
        bits = min(len(self._hashes).bit_length() + 7, 30)
        self._shift, self._flags = np.uint64(64 - bits), np.zeros(1 << bits >> 3, np.uint8)
        np.bitwise_or.at(self._flags, *self._flag_of(openings))

    def _flag_of(self, openings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        place = (openings >> self._shift).view(np.int64)
        return place >> 3, np.uint8(1) << (place.astype(np.uint8) & 7)

    def _runs(self, file: Passages) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each run to look for: its hash, the hash of its first words, and its passage."""
        words, offsets = split_words(file.text).content()
        sizes, characters = np.diff(offsets), pc.utf8_length(file.text).to_numpy()
        # A Chinese or Japanese "word" is about one character, which says half as much.
        scale = np.where((byte_lengths(file.text) > 2 * characters) & (characters < 2.5 * sizes), 2, 1)
        lengths = np.minimum(sizes, scale * self._ngram)
        usable = lengths >= scale * np.where(file.whole, self._shortest, self._ngram)
        counts = np.where(usable, sizes - lengths + 1, 0)
        passages = np.repeat(np.arange(len(sizes)), counts)
        starts = np.arange(len(passages)) + (offsets[:-1] - (np.cumsum(counts) - counts))[passages]
        lengths, counting = lengths[passages], np.isin(words, self._counting)
        self._longest = max(self._longest, lengths.max(initial=0))
        hashes, openings = np.zeros((2, len(starts)), np.uint64)
        kept = np.zeros(len(starts), bool)
        for length, state in _hashes_from(words, starts, lengths.max(initial=0)):
            if length == self._shortest:
                openings = state
            if len(rows := np.flatnonzero(lengths == length)):
                hashes[rows], kept[rows] = state[rows], _are_telling(words, starts[rows], length, counting)
        kept &= ~_are_template(hashes, file.items[passages], max(TEMPLATE_ITEMS, file.count // 10))
        return hashes[kept], openings[kept], passages[kept]

    def search(self, words: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, pa.Array]:
        """For each document: how many of its runs match, and the passage with the most of them."""
        found = [np.empty((2, 0), np.int64)]
        for starts in self._candidates(words):
            documents = np.searchsorted(offsets, starts, "right") - 1
            room = offsets[documents + 1] - starts
            for length, state in _hashes_from(words, starts, self._longest):
                if length >= self._shortest:
                    places = np.minimum(np.searchsorted(self._hashes, state), len(self._hashes) - 1)
                    hits = (self._hashes[places] == state) & (room >= length)
                    found.append(np.stack([documents[hits], self._passages[places[hits]]]))
        documents, passages = np.concatenate(found, axis=1)
        pairs, counts = np.unique(documents * self._firsts[-1] + passages, return_counts=True)
        best = dict(divmod(pair, int(self._firsts[-1])) for pair in pairs[np.lexsort((-pairs, counts))].tolist())
        choices = np.full(len(offsets) - 1, len(best))
        choices[list(best)] = np.arange(len(best))
        descriptions = pa.array([*map(self._describe, best.values()), None], TEXT).take(choices)
        return np.bincount(documents, minlength=len(offsets) - 1).astype(np.int32), descriptions

    def _candidates(self, words: np.ndarray) -> Iterator[np.ndarray]:
        """Places where a run may start, some thousands at a time."""
        waiting: list[np.ndarray] = []
        stop = len(words) - self._shortest + 1
        for first in range(0, stop, BLOCK):
            last = min(first + BLOCK, stop)
            state = words[first:last].copy()
            for step in range(1, self._shortest):
                state *= ODD
                state += words[first + step : last + step]
            places, bits = self._flag_of(state)
            waiting.append(np.flatnonzero(self._flags.take(places) & bits) + first)
            if last == stop or sum(map(len, waiting)) > BLOCK // 4:
                yield np.concatenate(waiting)
                waiting = []

    def _describe(self, passage: int) -> str:
        number = int(np.searchsorted(self._firsts, passage, "right")) - 1
        file, row = self._files[number], passage - self._firsts[number]
        return f"{self._names[number]}, item {file.items[row]}: {' '.join(file.text[row].as_py()[:120].split())}"


def _are_template(hashes: np.ndarray, items: np.ndarray, limit: int) -> np.ndarray:
    distinct, counts = np.unique(hashes, return_counts=True)
    frequent = np.isin(hashes, distinct[counts > limit])
    pairs = np.unique(np.stack([hashes[frequent], items[frequent].astype(np.uint64)]), axis=1)
    distinct, counts = np.unique(pairs[0], return_counts=True)
    return np.isin(hashes, distinct[counts > limit])
