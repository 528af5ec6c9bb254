"""Counts of each document's lines and paragraphs, made once for the Gopher, FineWeb and code rules.

Lines end where `str.splitlines` ends them, so a text saved with CRLF has the counts of the same text with LF.
Lines and paragraphs are compared by hash.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from curate.buffers import unpack
from curate.text.compiling import inline, kernel
from curate.text.repetition import find_firsts, hash_slots
from curate.text.scan import (
    HIGH_BITS,
    U64,
    absorb,
    byte,
    character,
    classes,
    count_marked,
    eight,
    equal,
    line_end,
    previous,
    trim,
)
from curate.text.unicode import TERMINATOR, characters

SHORT_LINE = 30
_NAMES = """
    characters hashes ellipses breaks lines longest_line bullet_lines ellipsis_lines
    pieces duplicate_pieces duplicate_piece_characters paragraphs duplicate_paragraphs duplicate_paragraph_characters
    filled_lines punctuated_lines short_lines duplicate_line_characters
"""
# `lines` include blank ones, `filled_lines` do not, and `pieces` are what lies between runs of line breaks.
_COUNTS = np.dtype([(name, np.int32) for name in _NAMES.split()])


@dataclass(frozen=True)
class Layout:
    counts: np.ndarray

    def __getitem__(self, name: str) -> np.ndarray:
        return np.ascontiguousarray(self.counts[name])

    def select(self, rows: np.ndarray) -> Layout:
        return Layout(self.counts[rows])


def measure_layout(text: pa.Array) -> Layout:
    """Use as `batch.derived(measure_layout)`."""
    data, offsets = unpack(text)
    most = int(np.diff(offsets).max(initial=0)) // 2 + 1
    counts = np.zeros(len(text), _COUNTS)
    keys, lengths = np.empty((2, most), U64), np.empty((2, most), np.int32)
    _measure(data, offsets, characters(), hash_slots(most), np.empty(most, np.uint32), *keys, *lengths, counts)
    return Layout(counts)


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """A measured fraction; zero where there is no whole."""
    return (part / np.maximum(whole, 1)).astype(np.float32)


@inline
def _read_line(data: np.ndarray, start: int, stop: int, row: np.void) -> tuple[np.uint64, int, int]:
    """Adds the line's symbols to the counts. Returns its hash, its characters, and how many are Chinese or Japanese."""
    key, length, wide, dots_end = U64(stop - start), stop - start, 0, start
    for at in range(start, stop, 8):
        block = eight(data, at, stop)
        key = absorb(key, block)
        if not (block & HIGH_BITS | equal(block, 35) | equal(block, 46) & equal(eight(data, at + 1, stop), 46)):
            continue
        row["hashes"] += count_marked(equal(block, 35))
        length -= count_marked(block & ~(block << U64(1)) & HIGH_BITS)
        if equal(block, 46) or block & block << U64(1) & block << U64(2) & HIGH_BITS:  # or starts three bytes
            for place in range(at, min(at + 8, stop - 2)):
                three = byte(data, place) << 16 | byte(data, place + 1) << 8 | byte(data, place + 2)
                wide += 0xE38000 <= three < 0xEA0000
                if place >= dots_end and three in (0x2E2E2E, 0xE280A6):
                    row["ellipses"] += 1
                    dots_end = place + 3
    return key, length, wide


@kernel
def _measure(
    data: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    slots: np.ndarray,
    firsts: np.ndarray,
    line_keys: np.ndarray,
    paragraph_keys: np.ndarray,
    line_lengths: np.ndarray,
    paragraph_lengths: np.ndarray,
    counts: np.ndarray,
) -> None:
    for document in range(len(counts)):
        row, at, end = counts[document], offsets[document], offsets[document + 1]
        lines = paragraphs = 0
        in_paragraph = opens_empty = closes_empty = False
        while at < end:
            stop, following = line_end(data, at, end, table)
            closes_empty = following > stop
            row["lines"] += 1
            row["breaks"] += closes_empty
            row["characters"] += closes_empty
            if stop == at:
                in_paragraph = False
                opens_empty |= lines == 0
                at = following
                continue
            key, length, wide = _read_line(data, at, stop, row)
            row["characters"] += length
            row["longest_line"] = max(row["longest_line"], length)
            if not in_paragraph:
                paragraph_keys[paragraphs], paragraph_lengths[paragraphs] = 0, -1
                paragraphs += 1
                in_paragraph = True
            paragraph_keys[paragraphs - 1] = absorb(paragraph_keys[paragraphs - 1], key)
            paragraph_lengths[paragraphs - 1] += length + 1
            left, right = trim(data, at, stop, table)
            line_keys[lines], line_lengths[lines] = key, length if left < right else -length  # negative: blank
            lines += 1
            if left < right:
                last = character(data, previous(data, right), right)[0]
                kind = classes(table, last)
                row["filled_lines"] += 1
                row["bullet_lines"] += character(data, left, right)[0] in (45, 0x2022)
                row["ellipsis_lines"] += last == 0x2026 or eight(data, max(left, right - 3), right) == 0x2E2E2E
                # Thai and Lao end a sentence with no mark, and a Han character says as much as three letters.
                unmarked = 0xE00 <= last < 0xF00
                row["punctuated_lines"] += right == stop and (kind & TERMINATOR != 0 or unmarked)
                row["short_lines"] += length + 2 * wide <= SHORT_LINE
            at = following

        row["pieces"] = lines + opens_empty + closes_empty
        row["duplicate_pieces"] = opens_empty and closes_empty
        find_firsts(line_keys, lines, slots, firsts)
        for index in range(lines):
            if firsts[index] != index:
                row["duplicate_pieces"] += 1
                row["duplicate_piece_characters"] += abs(line_lengths[index])
                row["duplicate_line_characters"] += max(line_lengths[index], 0)
        row["paragraphs"] = paragraphs
        find_firsts(paragraph_keys, paragraphs, slots, firsts)
        for index in range(paragraphs):
            if firsts[index] != index:
                row["duplicate_paragraphs"] += 1
                row["duplicate_paragraph_characters"] += paragraph_lengths[index]
