"""MinHash signatures of word n-grams, and the choice of survivors among them.

A hash function is `a * x + b` modulo 2**32, which vectorises. Only the low 16 bits of each minimum are kept: unrelated
minima then agree once in 65,536 times, far below the estimate's own error of about 0.04.
"""

from __future__ import annotations

import hashlib
import math

import numpy as np

from curate.text.compiling import kernel
from curate.text.scan import ODD

MAX_COMPARISONS = 32  # with survivors, for each band of a document: a crowded bucket costs linear time
_LANES = 16


def signatures(words: np.ndarray, offsets: np.ndarray, ngram: int, size: int) -> np.ndarray:
    """`size` uint16 for each document, from its words' hashes."""
    padded = -(-size // _LANES) * _LANES
    factors, terms = np.frombuffer(hashlib.shake_128(b"minhash").digest(8 * padded), "<u4").reshape(-1, 2).T
    result = np.empty((len(offsets) - 1, size), np.uint16)
    shingles = np.empty(int(np.diff(offsets).max(initial=0)) + 4, np.uint32)
    _sign(words, offsets, ngram, factors | 1, terms.copy(), shingles, np.empty(padded, np.uint32), result)
    return result


@kernel
def _sign(
    words: np.ndarray,
    offsets: np.ndarray,
    ngram: int,
    factors: np.ndarray,
    terms: np.ndarray,
    shingles: np.ndarray,
    minima: np.ndarray,
    result: np.ndarray,
) -> None:
    u32 = np.uint32
    for document in range(len(result)):
        own = words[offsets[document] : offsets[document + 1]]
        width = min(ngram, len(own))
        count = len(own) - width + 1
        rolling, leaving = np.uint64(0), np.uint64(1)
        for index in range(width):
            rolling, leaving = rolling * ODD + own[index], leaving * ODD
        for index in range(count):
            shingles[index] = (rolling ^ rolling >> np.uint64(29)) * ODD >> np.uint64(32)
            if index + 1 < count:
                rolling = rolling * ODD + own[index + width] - own[index] * leaving
        for index in range(count, count + 4):
            shingles[index] = shingles[0]
        for lane in range(len(minima)):
            minima[lane] = 0xFFFFFFFF
        # Four shingles at a time, so that the minima are loaded and stored a quarter as often.
        for index in range(0, count, 4):
            w, x, y, z = shingles[index], shingles[index + 1], shingles[index + 2], shingles[index + 3]
            for lane in range(len(minima)):
                a, b = factors[lane], terms[lane]
                least = min(min(u32(a * w + b), u32(a * x + b)), min(u32(a * y + b), u32(a * z + b)))
                minima[lane] = min(minima[lane], least)
        for lane in range(result.shape[1]):
            result[document, lane] = minima[lane]


def band_hashes(signatures: np.ndarray, rows: int) -> np.ndarray:
    """A uint64 for each band of each signature. Equal values in different bands hash differently."""
    result = np.empty((len(signatures), signatures.shape[1] // rows), np.uint64)
    view = signatures.view()
    view.flags.writeable = False  # as Arrow's buffers are, so that the kernels compile once
    _hash_bands(view, rows, result)
    return result


@kernel
def _hash_bands(signatures: np.ndarray, rows: int, result: np.ndarray) -> None:
    for document in range(len(result)):
        for band in range(result.shape[1]):
            state = np.uint64(band + 1) * ODD
            for lane in range(band * rows, (band + 1) * rows):
                state = (state ^ state >> np.uint64(31) ^ np.uint64(signatures[document, lane])) * ODD
            result[document, band] = state ^ state >> np.uint64(32)


def survivors(
    signatures: np.ndarray, order: np.ndarray, protected: np.ndarray, rows: int, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Takes documents in `order`. Returns each one's survivor, itself if it stays, and their estimated similarity."""
    bands = band_hashes(signatures, rows)
    size = signatures.shape[1]
    needed = next(agree for agree in range(math.floor(threshold * size), size + 1) if agree / size >= threshold)
    heads = np.full(1 << bands.size.bit_length(), -1, np.int32)
    chosen, agreement = np.arange(len(bands)), np.full(len(bands), size)
    view = signatures.view()
    view.flags.writeable = False
    _choose(view, bands, order, protected, needed, heads, np.empty(bands.shape, np.int32), chosen, agreement)
    return chosen, agreement / size


@kernel
def _choose(
    signatures: np.ndarray,
    bands: np.ndarray,
    order: np.ndarray,
    protected: np.ndarray,
    needed: int,
    heads: np.ndarray,
    chains: np.ndarray,
    chosen: np.ndarray,
    agreement: np.ndarray,
) -> None:
    """`heads` and `chains` are a hash table of the survivors so far, with a region for each band."""
    n_bands = bands.shape[1]
    region = np.uint64(max(1, len(heads) // n_bands))
    for document in order:
        best = needed - 1
        for band in range(0 if protected[document] else n_bands):
            other = heads[np.uint64(band) * region + bands[document, band] % region]
            compared = 0
            while other >= 0 and compared < MAX_COMPARISONS:
                if bands[other, band] == bands[document, band]:
                    compared += 1
                    agree = 0
                    for lane in range(signatures.shape[1]):
                        agree += signatures[other, lane] == signatures[document, lane]
                    if agree > best:
                        best, chosen[document], agreement[document] = agree, other, agree
                other = chains[other, band]
        if best < needed:
            for band in range(n_bands):
                head = np.uint64(band) * region + bands[document, band] % region
                chains[document, band], heads[head] = heads[head], document
