"""Describes each block of text to the model: its own text, the elements around it, and both pooled over its scopes.

The matrix has a row for each feature and a column for each block, which is the order that the trees read fastest.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from curate.extraction import vocabulary as v
from curate.extraction.layout import Layout
from curate.extraction.scopes import BY_TEXT, SCOPES, SECTION, Scopes, find_scopes
from curate.extraction.vocabulary import look_up, mix
from curate.text.compiling import kernel

# Amounts, which are pooled over scopes.
SIZE, COUNT, LINKED, PROSE, CUED = range(5)
# A block's own text and markup.
STOPS, COMMAS, DIGITS, CAPITALS, SYMBOLS, ENDING, SUMMARISED, LINKS, IMAGES, TAGS, NEXT_TAGS, CONTINUES = range(5, 17)
# Its place in the page.
COPIES, EARLIER_COPIES, FROM_HEADLINE, BELOW_HEADLINE, BELOW_HEADING, HEADING_CUES = range(17, 23)
PAGE_SIZE, PAGE_PROSE, PAGE_BLOCKS, CUES = range(23, 27)
HINTS = CUES + v.CUE_COUNT  # for each hint, the share of the page inside the nearest element that has it
POOLED = HINTS + v.HINT_COUNT
SCORED = POOLED + 2 * SCOPES * (CUED - SIZE)  # from here on, the first round's scores, which only the second reads
FEATURES = SCORED + 2 * SCOPES + 1

_STOPS, _COMMAS, _CLOSERS, (_ELLIPSIS, _COLON, _COPYRIGHT) = (
    tuple(int.from_bytes(mark.encode(), "big") for mark in marks)
    for marks in (".!?。！？।؟۔։።။", ",;，、；،", "\"')”“’»«」』）", "…:©")
)
_ENDS_WORD, _ENDS_STOP, _ENDS_DOTS, _ENDS_COMMA, _ENDS_COLON, _ENDS_SYMBOL = range(6)
_PAIR_SLOTS = 1 << 13


class Description(NamedTuple):
    features: np.ndarray
    scopes: Scopes

    def within(self, hints: str, below: float = 2) -> np.ndarray:
        """Whether each block is in an element that has one of these hints, and under this share of the page."""
        shares = self.features[[HINTS + v.HINT_BITS[name] for name in hints.split()]]
        return np.logical_or.reduce((shares > 0) & (shares < below))

    def pooled(self, amount: int, scope: int) -> np.ndarray:
        """An amount such as LINKED, as a fraction of the text in a scope of each block."""
        return self.features[POOLED + 2 * ((amount - 1) * SCOPES + scope)]

    def add_scores(self, scores: np.ndarray) -> None:
        """Fills in the last rows: how likely each block and each of its scopes is to be content."""
        sizes = self.features[SIZE]
        self.scopes.pool(np.array([sizes, sizes * scores]), self.features[SCORED:-1])
        self.features[-1] = scores


def describe(layout: Layout) -> Description:
    elements, blocks, text, summary = layout
    features, digests = np.empty((FEATURES, len(blocks)), np.float32), np.empty(len(blocks), np.int64)
    features[:HINTS] = 0
    _read_blocks(blocks, text, summary, v.lookup_table(), np.zeros(_PAIR_SLOTS, np.bool_), features, digests)
    headline = _find_headline(elements, blocks, features[SUMMARISED])
    scopes = find_scopes(layout, features[SIZE], digests, headline)
    nearest = np.empty((len(elements), v.HINT_COUNT), np.float32)
    _place_blocks(
        elements, blocks, scopes.spans, scopes.groups[BY_TEXT], scopes.starts[SECTION], headline, nearest, features
    )
    scopes.pool(features[: CUED + 1], features[POOLED:SCORED])
    return Description(features, scopes)


@kernel
def _read_blocks(
    blocks: np.ndarray,
    text: np.ndarray,
    summary: np.ndarray,
    table: np.ndarray,
    in_summary: np.ndarray,
    features: np.ndarray,
    digests: np.ndarray,
) -> None:
    """The features of each block's own text, and a hash of it. Block -1 is the summary, whose word pairs are noted."""
    for index in range(-1, len(blocks)):
        source = summary if index < 0 else text[blocks[index].start : blocks[index].end]
        size = stops = commas = digits = capitals = symbols = words = shared = cued = ending = digest = previous = 0
        word, at = v.CUE, 0
        while at <= len(source):
            character = source[np.uint32(at)] + 0 if at < len(source) else 32
            at += 1
            if 97 <= character <= 122:
                word, size, ending = mix(word, character), size + 1, _ENDS_WORD
                continue
            wide = 0xE3 <= character <= 0xED  # a Chinese, Japanese or Korean character says as much as three letters
            size += 3 if wide else 1
            if 65 <= character <= 90 or 48 <= character <= 57:
                capitals += character >= 65
                digits += character < 65
                word, ending = mix(word, character | 32), _ENDS_WORD
                continue
            if character != 32:
                letter = character >= 0xC3 and character != 0xE2  # past Latin-1's signs, and not general punctuation
                while character >= 0xC0 and at < len(source) and source[at] & 0xC0 == 0x80:
                    character, at = character << 8 | source[at], at + 1
                digest = mix(digest, character)
                if character in _STOPS:
                    stops, ending = stops + 1, _ENDS_DOTS if _ENDS_STOP <= ending <= _ENDS_DOTS else _ENDS_STOP
                elif character in _COMMAS:
                    commas, ending = commas + 1, _ENDS_COMMA
                elif character in _CLOSERS:
                    pass
                elif letter or character == _COPYRIGHT:
                    word, ending = mix(mix(word, character >> 8), character & 255), _ENDS_WORD
                    if not wide:
                        continue
                else:
                    symbols += 1
                    ending = (
                        _ENDS_DOTS if character == _ELLIPSIS else _ENDS_COLON if character == _COLON else _ENDS_SYMBOL
                    )
            if word != v.CUE:
                pair, cue = (mix(previous, word) >> 40) % _PAIR_SLOTS, look_up(table, word)
                if index < 0:
                    in_summary[pair] = True
                elif cue:
                    features[CUES + cue - 1, index] += 1
                    cued += 1
                words, shared, digest = words + 1, shared + in_summary[pair], mix(digest, word)
                previous, word = word, v.CUE
        if index < 0:
            continue
        block, own = blocks[index], features[:, index]
        linked = min(block.link_bytes / len(source), 1.0)
        for row in range(CUES, HINTS):
            own[row] /= words + 1
        own[SIZE], own[COUNT], own[LINKED], own[CUED] = size, 1, size * linked, size * min(4 * cued / (words + 1), 1.0)
        own[PROSE] = max(size * (1 - linked) - 40, 0.0) * (1.0 if stops + commas else 0.5)
        own[STOPS], own[COMMAS], own[DIGITS] = stops / size, commas / size, digits / size
        own[CAPITALS], own[SYMBOLS], own[ENDING] = capitals / size, symbols / size, ending
        own[SUMMARISED], own[LINKS], own[IMAGES] = shared / (words + 1), block.links, block.images
        own[TAGS], own[CONTINUES] = block.tags, block.continues
        own[NEXT_TAGS] = blocks[index + 1].tags if index + 1 < len(blocks) else 0
        digests[index] = digest


@kernel
def _find_headline(elements: np.ndarray, blocks: np.ndarray, summarised: np.ndarray) -> int:
    """The block, by preference a top heading, that best repeats the page's title."""
    headline, best = 0, 0.0
    for index in range(len(blocks)):
        element = elements[blocks[index].element]
        rank = summarised[index] + (0.5 if element.hints & v.H1 else 0.3 if element.kind == v.HEADING else -0.5)
        if rank > best:
            headline, best = index, rank
    return headline


@kernel
def _place_blocks(
    elements: np.ndarray,
    blocks: np.ndarray,
    spans: np.ndarray,
    originals: np.ndarray,
    headings: np.ndarray,
    headline: int,
    nearest: np.ndarray,
    features: np.ndarray,
) -> None:
    total, prose = spans[0].size, 0.0
    for at in range(len(elements)):
        if spans[at].size:
            parent, hints, share = elements[at].parent, elements[at].hints, np.float32(spans[at].size / total)
            for hint in range(v.HINT_COUNT):
                nearest[at, hint] = share if hints >> hint & 1 else nearest[parent, hint] if at else np.float32(0)
    for index in range(len(blocks)):
        prose += features[PROSE, index]
        features[EARLIER_COPIES, index] = features[COPIES, originals[index]]
        features[COPIES, originals[index]] += 1
    for index in range(len(blocks)):
        at, hints, heading, own = blocks[index].element, blocks[index].hints, headings[index], features[:, index]
        share = np.float32(own[SIZE] / total)
        for hint in range(v.HINT_COUNT):
            own[HINTS + hint] = share if hints >> hint & 1 else nearest[at, hint]
        own[COPIES], own[FROM_HEADLINE] = features[COPIES, originals[index]], index - headline
        own[BELOW_HEADLINE] = elements[at].depth - elements[blocks[headline].element].depth
        own[BELOW_HEADING] = elements[at].depth - elements[blocks[heading].element].depth
        own[HEADING_CUES] = features[CUED, heading] / features[SIZE, heading]
        own[PAGE_SIZE], own[PAGE_PROSE], own[PAGE_BLOCKS] = total, prose, len(blocks)
