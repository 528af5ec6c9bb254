"""Gopher's measures of repeated n-grams, for every n in one go.

An n-gram can repeat only where the two (n-1)-grams inside it do, so each round looks only at what the last one
left: all the 2-grams, about a tenth of the 3-grams, and next to nothing after that. N-grams are compared by hash.
"""

from __future__ import annotations

import numpy as np

from curate.text.compiling import inline, kernel
from curate.text.scan import ODD, U64, absorb
from curate.text.words import LENGTH, UNSPACED, Words

SIZES = range(2, 11)
LARGEST_TOP = 4  # up to here the measure is the most frequent n-gram; above, all the repeated ones


def repeated_characters(words: Words) -> np.ndarray:
    """For each n in `SIZES`, a row with each document's characters in the top or the repeated n-grams."""
    longest = int((words.token_ends - words.token_starts).max(initial=0))
    result = np.zeros((len(SIZES), len(words.token_starts)), np.int64)
    keys, scratch = np.empty(longest, U64), np.empty((3, longest), np.uint32)
    _repeats(words.tokens, words.token_starts, words.token_ends, hash_slots(longest), keys, *scratch, result)
    return result


def hash_slots(most: int) -> np.ndarray:
    """Room for `find_firsts` to work on this many keys."""
    return np.empty(8 * most + 8, np.uint32)


@inline
def find_firsts(keys: np.ndarray, count: int, slots: np.ndarray, firsts: np.ndarray) -> None:
    """Writes, for each of `count` keys, the index where that key first occurs."""
    # A sparse table makes the branches predictable, until it outgrows the processor's cache.
    bits, wanted = 1, count * (4 if count < 50_000 else 2)
    while 1 << bits < wanted:
        bits += 1
    for slot in range(1 << bits):
        slots[U64(slot)] = 0
    for index in range(count):
        key = keys[U64(index)]
        place = key * ODD >> U64(64 - bits)
        while slots[place] and keys[U64(slots[place] - 1)] != key:
            place = (place + U64(1)) & U64((1 << bits) - 1)
        if not slots[place]:
            slots[place] = index + 1
        firsts[U64(index)] = slots[place] - 1


@inline
def _characters(tokens: np.ndarray, first: int, n: int, space: int) -> int:
    total = 0
    for index in range(first, first + n):
        total += int(np.int64(tokens[index] & LENGTH)) + (
            space if index > first and not tokens[index] & UNSPACED else 0
        )
    return total


@kernel
def _repeats(
    tokens: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    places: np.ndarray,
    firsts: np.ndarray,
    counts: np.ndarray,
    result: np.ndarray,
) -> None:
    for document in range(len(starts)):
        start, size = starts[document], ends[document] - starts[document]
        syllables = 0
        for index in range(size - 1):
            token = tokens[U64(start + index)]
            keys[U64(index)] = absorb(absorb(U64(0), token), tokens[U64(start + index + 1)])
            places[U64(index)] = index
            syllables += token & UNSPACED != 0 and token & LENGTH < 4
        # Where most tokens are syllables, as in Chinese, it takes about two of them to make a word.
        stretch = 2 if 2 * syllables > size else 1
        left = size - 1
        for n in range(2, min(size, 10 * stretch) + 1):
            if left == 0 and n > LARGEST_TOP * stretch:
                break
            find_firsts(keys, left, slots, firsts)
            for index in range(left):
                counts[U64(index)] = 0
                counts[firsts[U64(index)]] += 1
            if n % stretch == 0 and n > stretch:
                total = 0
                if n <= LARGEST_TOP * stretch:
                    most, place = 1, 0
                    for index in range(left):
                        if counts[U64(index)] > most:
                            most, place = counts[index], places[index]
                    total = most * _characters(tokens, start + place, n, 1)
                else:
                    # Left to right, jumping over each repeat. The top bit of a count says "met already".
                    resume = 0
                    for index in range(left):
                        if places[index] >= resume:
                            if counts[firsts[index]] >> 31:
                                total += _characters(tokens, start + places[index], n, 0)
                                resume = places[index] + n
                            counts[firsts[index]] |= 1 << 31
                result[n // stretch - 2, document] = total
            kept = U64(0)
            for index in range(left - 1):
                here, beside = U64(index), U64(index + 1)
                both = (counts[firsts[here]] & 0x7FFFFFFF > 1) & (counts[firsts[beside]] & 0x7FFFFFFF > 1)
                adjacent = places[beside] == places[here] + 1
                keys[kept], places[kept] = absorb(keys[here] * ODD, keys[beside]), places[here]
                kept += U64(both & adjacent)
            left = np.int64(kept)
