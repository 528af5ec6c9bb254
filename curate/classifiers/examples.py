"""Labelled documents as features, in bounded memory.

Past a limit, the documents with the lowest hashes of their text are kept. That is a fair sample, whatever the order
of the input, and it finds repeated texts, which would otherwise stand on both sides of a held-out test.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.batch import has_pages
from curate.buffers import TEXT, byte_lengths, hash64, single
from curate.classifiers.features import Features
from curate.errors import UserError, suggest
from curate.readers.advice import without_input_options
from curate.readers.spec import InputSpec
from curate.readers.units import read_all
from curate.text.words import split_words

MAX_DOCUMENTS = 100_000
MAX_ENTRIES = 24_000_000  # distinct words, summed over the documents
MAX_LABEL = 1e9
_YES_NO = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_MISSING = ("", "nan", "null", "none", "n/a", "na")

Labeller = Callable[[pa.Table], np.ndarray]  # NaN where a document has no label


@dataclass(frozen=True)
class Examples:
    features: Features
    labels: np.ndarray
    hashes: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[Examples]) -> Examples:
        labels, hashes = (
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.hashes for part in parts]),
        )
        return cls(Features.join([part.features for part in parts]), labels, hashes)

    def where(self, kept: np.ndarray) -> Examples:
        return Examples(self.features.where(kept), self.labels[kept], self.hashes[kept])


def read_examples(paths: Sequence[str], text: str, labeller: Labeller, share: float, counts: Counter[str]) -> Examples:
    """Takes up to that share of the limits. Counts the documents `read`, and those `unusable`."""
    parts: list[Examples] = []
    cutoff, documents, entries = np.iinfo(np.uint64).max, share * MAX_DOCUMENTS, share * MAX_ENTRIES
    for path in paths:
        for table in _tables(path, text):
            texts, labels = single(table["text"]), labeller(table)
            hashes, usable = hash64(texts), ~np.isnan(labels) & (byte_lengths(texts) > 0)
            counts.update(read=len(table), unusable=int((~usable).sum()))
            if len(rows := np.flatnonzero(usable & (hashes <= cutoff))):
                texts = texts.take(rows)
                parts.append(Examples(Features.of(texts, *split_words(texts).content()), labels[rows], hashes[rows]))
            held = [(len(part.labels) / documents, len(part.features.values) / entries) for part in parts]
            if np.sum(held, axis=0).max() > 1.25:
                cutoff = _trim(parts, documents, entries) or cutoff
    if not parts:
        raise UserError(f"{', '.join(paths)}: no document has both text and a label. Check the column names.")
    _trim(parts, documents, entries)
    return Examples.join(parts)


def _tables(path: str, text: str) -> Iterator[pa.Table]:
    with without_input_options():
        for table in read_all(InputSpec(path=path, text=text)):
            if has_pages(table):
                raise UserError(f"{path} holds web pages. Build a corpus from them with `curate run`, and give that.")
            yield table


def _trim(parts: list[Examples], documents: float, entries: float) -> int | None:
    """Keeps the first of each text, up to the limits. Returns the highest hash that still fits, if some do not."""
    hashes, firsts = np.unique(np.concatenate([part.hashes for part in parts]), return_index=True)
    sizes = np.concatenate([np.diff(part.features.offsets) for part in parts])
    fitting = min(int(documents), int(np.searchsorted(np.cumsum(sizes[firsts]), entries, "right")))
    kept, start = np.zeros(len(sizes), bool), 0
    kept[firsts[:fitting]] = True
    for number, part in enumerate(parts):
        parts[number] = part.where(kept[start : start + len(part.labels)])
        start += len(part.labels)
    parts[:] = [part for part in parts if len(part.labels)]
    return int(hashes[fitting]) - 1 if fitting < len(hashes) else None


@dataclass
class ColumnLabeller:
    """Reads numbers, true and false, or else names of which one is `good`."""

    path: str
    column: str
    good: str | None
    found: bool = False

    def __call__(self, table: pa.Table) -> np.ndarray:
        for _ in range(self.column.count(".")):
            table = table.flatten()
        names = {name.lower(): name for name in table.column_names if name != "text"}
        if (name := names.get(self.column.strip().lower())) is None:
            if self.found:  # a stretch of rows without the field
                return np.full(len(table), np.nan)
            hint = suggest(self.column, table.flatten().column_names)
            raise UserError(f"{self.path}: --label: there is no column '{self.column}'. {hint}")
        self.found = True
        if pa.types.is_nested(table[name].type):
            raise UserError(f"{self.path}: --label: '{name}' holds {table[name].type!s:.100}. Name a single value.")
        coded = pc.dictionary_encode(single(table[name]).cast(TEXT).fill_null(""))
        return np.array([self._value(each) for each in coded.dictionary.to_pylist()])[coded.indices.to_numpy()]

    def _value(self, written: str) -> float:
        plain = written.strip().lower()
        if self.good is not None and plain == self.good.strip().lower():
            return 1.0
        if plain in _MISSING:
            return np.nan
        if self.good is not None:
            return 0.0
        with suppress(ValueError):
            if abs(value := _YES_NO[plain] if plain in _YES_NO else float(plain)) <= MAX_LABEL:
                return value
        raise UserError(
            f"{self.path}: '{self.column}' holds '{written:.60}', which is not a number such as 2.5. "
            "If the labels are names, say which one is wanted with --good NAME."
        )
