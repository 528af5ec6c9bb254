"""Counts of kinds of token and of character, which the rule sets turn into fractions."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from curate.buffers import unpack
from curate.text.compiling import inline, kernel
from curate.text.scan import U64, character, classes
from curate.text.unicode import COMBINING, DIGIT, LETTER, SCRIPT, SOUTHEAST_ASIAN, SPACE, UPPER, characters
from curate.text.words import HAS_LETTER, LENGTH, NOT_PUNCTUATION, UNSPACED, Words, split_words

_TOKENS = np.dtype([(name, np.int32) for name in ("words", "length", "alphabetic", "unspaced", "stops", "distinct")])
_CHARACTERS = np.dtype([(name, np.int32) for name in ("characters", "words", "capitals", "digits", "letters")])


def stop_table(stop_words: Iterable[str]) -> np.ndarray:
    """A hash table of the words that are one token each; a phrase can match no token."""
    split = split_words(pa.array(sorted(stop_words), pa.large_string()))
    tokens = split.tokens[split.token_starts[split.token_ends - split.token_starts == 1]].tolist()
    table = np.zeros(1 << max(10, (16 * len(tokens)).bit_length()), U64)
    for token in tokens:
        slot = token >> 40
        while table[slot % len(table)]:
            slot += 1
        table[slot % len(table)] = token
    return table


def count_tokens(words: Words, stops: np.ndarray) -> np.ndarray:
    """For each document: the tokens that are `words`, their `length`, and the tokens that are `alphabetic` or
    `unspaced`; how many are in the table `stops`, and how many `distinct` ones."""
    counts = np.zeros(len(words.token_starts), _TOKENS)
    _count_tokens(words.tokens, words.token_starts, words.token_ends, stops, np.full(len(stops), -1), counts)
    return counts


@kernel
def _count_tokens(
    tokens: np.ndarray, starts: np.ndarray, ends: np.ndarray, stops: np.ndarray, met_in: np.ndarray, counts: np.ndarray
) -> None:
    mask = U64(len(stops) - 1)
    for document in range(len(counts)):
        words = length = alphabetic = unspaced = found = distinct = 0
        for index in range(starts[document], ends[document]):
            token = tokens[U64(index)]
            is_word = token & NOT_PUNCTUATION != 0
            words += is_word
            length += is_word * np.int64(token & LENGTH)
            alphabetic += token & HAS_LETTER != 0
            unspaced += token & UNSPACED != 0
            slot = token >> U64(40) & mask
            # One test, nearly always false, in place of two that the processor cannot predict.
            while min(stops[slot], stops[slot] ^ token):
                slot = (slot + U64(1)) & mask
            hit = stops[slot] == token
            found += hit
            distinct += hit & (met_in[slot] != document)
            met_in[slot] = document
        row = counts[document]
        row["words"], row["length"], row["alphabetic"], row["unspaced"] = words, length, alphabetic, unspaced
        row["stops"], row["distinct"] = found, distinct


def count_characters(strings: pa.Array) -> np.ndarray:
    """For each string: `characters`, `capitals`, `digits`, `letters`, and `words` as in `spaced_words`."""
    counts = np.zeros(len(strings), _CHARACTERS)
    _count_characters(*unpack(strings), characters(), counts)
    return counts


@inline
def spaced_words(data: np.ndarray, at: int, end: int, table: np.ndarray, enough: int) -> tuple[int, int]:
    """The number of words between spaces and the length of the longest, reading no further than `enough` words.

    In a script without spaces, two Chinese or Japanese characters count as a word, and so do four Thai letters.
    """
    words = longest = length = weight = 0
    while at < end and words < enough:
        code, at = character(data, at, end)
        kind = classes(table, code)
        if kind & SCRIPT:
            if weight >= 4:
                length = weight = 0
            weight += 1 if kind & SCRIPT == SOUTHEAST_ASIAN else 2
        length = 0 if kind & SPACE else length + 1
        words += length == 1
        longest = max(longest, length)
    return words, longest


@kernel
def _count_characters(data: np.ndarray, offsets: np.ndarray, table: np.ndarray, counts: np.ndarray) -> None:
    for index in range(len(counts)):
        row, at, end = counts[index], offsets[index], offsets[index + 1]
        row["words"] = spaced_words(data, at, end, table, end - at)[0]
        length = capitals = digits = letters = 0
        while at < end:
            code, at = character(data, at, end)
            kind = classes(table, code)
            length += 1
            capitals += kind & UPPER != 0
            digits += kind & DIGIT != 0
            letters += kind & (LETTER | COMBINING) != 0
        row["characters"], row["capitals"], row["digits"], row["letters"] = length, capitals, digits, letters
