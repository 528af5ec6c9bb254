"""C4's line cleaning in one pass: copy a line, look for all the phrases at once, and take it back if it fails.

Sentences are counted from the marks that end them, much as spaCy's sentencizer does, without splitting into tokens.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from curate.buffers import pack, unpack
from curate.text.census import spaced_words
from curate.text.compiling import inline, kernel
from curate.text.scan import (
    HIGH_BITS,
    U64,
    byte,
    character,
    classes,
    eight,
    equal,
    first_marked,
    line_end,
    previous,
    trim,
)
from curate.text.unicode import CLOSES, DIGIT, LETTER, SPACE, TERMINATOR, UPPER, characters
from curate.text.words import abbreviated

LOREM_IPSUM, JAVASCRIPT, CURLY_BRACKET, POLICY = range(4)
_PHRASES = (
    ("lorem ipsum",),
    ("javascript",),
    ("{",),
    ("terms of use", "privacy policy", "cookie policy", "uses cookies", "use of cookies", "use cookies"),
)
_EDIT, _CITATION, _NEEDED = (U64(int.from_bytes(part, "little")) for part in (b"[edit]", b"[citatio", b"n needed"))
_FOUND = np.dtype([("sentences", np.int32), ("lines_removed", np.int32), ("verdict", np.int32)])


def clean_lines(
    text: pa.Array, phrases: Sequence[bool], citations: bool, punctuation: bool, min_words: int, max_word_length: int
) -> tuple[pa.Array, np.ndarray]:
    """The lines that pass, and for each document its `sentences`, `lines_removed`, and a `verdict`: the kind of
    phrase that drops it, or -1. `phrases` says which of the four kinds count."""
    data, offsets = unpack(text)
    output, bounds = np.empty(offsets[-1] - offsets[0] + 1, np.uint8), np.zeros(len(offsets), np.int64)
    found = np.zeros(len(text), _FOUND)
    rules = citations, punctuation, min_words, max_word_length
    _clean(data, offsets, characters(), *_automaton(phrases), *rules, output, bounds, found)
    return pack(output[: bounds[-1]], bounds), found


def _automaton(wanted: Sequence[bool]) -> tuple[np.ndarray, np.ndarray]:
    """Tables for shift-or matching in two 64-bit words: a bit for each letter of each phrase, zero for a match.

    Returns the bits that each byte fails; and the bits that end each kind of phrase, then all but those that start one.
    """
    fails, marks, bit = [(1 << 128) - 1] * 256, [0, 0, 0, 0, (1 << 128) - 1], 0
    for kind, phrases in enumerate(_PHRASES):
        for phrase in phrases if wanted[kind] else ():
            bit = 64 if bit < 64 < bit + len(phrase) else bit
            marks[-1] ^= 1 << bit
            for letter in phrase:
                for code in {ord(letter), ord(letter.upper())}:
                    fails[code] ^= 1 << bit
                bit += 1
            marks[kind] |= 1 << bit - 1
    failing, marking = (np.array([divmod(bits, 1 << 64) for bits in each], U64) for each in (fails, marks))
    return failing, marking


@inline
def _citation_end(data: np.ndarray, at: int, end: int) -> int:
    """The end of the citation that starts here, or `at` if none does."""
    block = eight(data, at, end)
    if block << U64(16) == _EDIT << U64(16):
        return at + 6
    if block == _CITATION and at + 16 < end and eight(data, at + 8, end) == _NEEDED and byte(data, at + 16) == 93:
        return at + 17
    close = at + 1
    while close < end and 48 <= byte(data, close) <= 57:
        close += 1
    return close + 1 if close < end and byte(data, close) == 93 else at


@inline
def _has_gap(data: np.ndarray, at: int, end: int, size: int) -> bool:
    """Whether more than `size` bytes go by without a space. It looks at a few bytes in each `size`."""
    while end - at > size:
        space = at + size
        while space >= at and byte(data, space) != 32:
            space -= 1
        if space < at:
            return True
        at = space + 1
    return False


@inline
def _sentences(data: np.ndarray, start: int, end: int, table: np.ndarray) -> int:
    count, at = 1, start
    while at < end:
        block = eight(data, at, end)
        marks = equal(block, 46) | equal(block, 33) | equal(block, 63) | block & HIGH_BITS
        if not marks:
            at += 8
            continue
        mark = at + first_marked(marks)
        code, at = character(data, mark, end)
        following, after = character(data, at, end)
        if 0xE00 <= code < 0xF00 and following == 32:  # a space ends a sentence in Thai and Lao
            count += 1
        if not classes(table, code) & TERMINATOR:
            continue
        before = character(data, previous(data, mark), end)[0] if mark > start else 32
        if code == 46 and (before == 46 or following == 46):
            continue
        kind = classes(table, following)
        ends = code >= 128 or (code == 46 and kind & UPPER and classes(table, before) & (LETTER | UPPER) == LETTER)
        if code == 46 and not ends and abbreviated(data, start, mark):
            continue
        while at < end and not kind & (LETTER | DIGIT) and (ends or kind & (SPACE | CLOSES)):
            ends = ends or kind & SPACE != 0
            at = after
            following, after = character(data, at, end)
            kind = classes(table, following)
        count += ends and at < end
    return count


@kernel
def _clean(
    data: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    fails: np.ndarray,
    marks: np.ndarray,
    citations: bool,
    punctuation: bool,
    min_words: int,
    max_word_length: int,
    output: np.ndarray,
    bounds: np.ndarray,
    found: np.ndarray,
) -> None:
    inner_high, inner_low = marks[4, 0], marks[4, 1]
    for document in range(len(found)):
        row, following, end = found[document], offsets[document], offsets[document + 1]
        row["verdict"] = -1
        kept = bounds[document]
        while following < end:
            at = following
            stop, following = line_end(data, at, end, table)
            at, stop = trim(data, at, stop, table)
            enough = stop - at if _has_gap(data, at, stop, max_word_length) else min_words
            words, longest = spaced_words(data, at, stop, table, enough)
            row["lines_removed"] += at < stop
            if words < min_words or longest > max_word_length:
                continue
            written = kept
            high = low = ever_high = ever_low = ~U64(0)
            while at < stop:
                code = byte(data, at)
                if code == 91 and citations and _citation_end(data, at, stop) > at:
                    at = _citation_end(data, at, stop)
                    continue
                high = high << U64(1) & inner_high | fails[U64(code), 0]
                low = low << U64(1) & inner_low | fails[U64(code), 1]
                ever_high &= high
                ever_low &= low
                output[U64(written)] = code
                written += 1
                at += 1
            if punctuation:
                last = character(output, previous(output, written), written)[0] if written > kept else 32
                closed = classes(table, last) & TERMINATOR or last in (34, 39) or 0xE00 <= last < 0xF00
                if not closed or eight(output, max(kept, written - 3), written) == 0x2E2E2E:
                    continue
            kind = 0
            while kind < 4 and not (~ever_high & marks[kind, 0] | ~ever_low & marks[kind, 1]):
                kind += 1
            if kind in (JAVASCRIPT, POLICY):
                continue
            if kind < 4 and row["verdict"] < 0:
                row["verdict"] = kind
            if written > kept:
                row["lines_removed"] -= 1
                row["sentences"] += _sentences(output, kept, written, table)
            output[written] = 10
            kept = written + 1
        left, right = trim(output, bounds[document], kept, table)
        if left > bounds[document]:
            for place in range(right - left):
                output[bounds[document] + place] = output[left + place]
        bounds[document + 1] = bounds[document] + right - left
