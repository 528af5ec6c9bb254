"""Describes each block of text to the model: the block itself, the elements around it, and its surroundings.

A block has several scopes, such as its neighbours, its ancestors, and the blocks styled like it. Each scope is a range
in one running sum, so any measure is pooled over all of them in linear time.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import njit

from curate.extraction import vocabulary as v
from curate.extraction.layout import Layout
from curate.extraction.vocabulary import look_up, mix

# Rows of the feature matrix, which has a column for each block. The first five add up, and are pooled over scopes.
SIZE, COUNT, LINKED, PROSE, CUED, STOPS, COMMAS, DIGITS, CAPITALS, SYMBOLS, ENDING, SUMMARISED, LINKS = range(13)
IMAGES, TAGS, NEXT_TAGS, CONTINUES, DEPTH, COPIES, EARLIER_COPIES, FROM_HEADLINE, PAGE_SIZE, PAGE_PROSE = range(13, 23)
PAGE_BLOCKS, HEADING_CUES, HEADING_DEPTH = range(23, 26)
CUES = 26
HINTS = CUES + v.CUE_COUNT
POOLED = HINTS + v.HINT_COUNT
SCOPES = 16
SCORED = POOLED + 2 * SCOPES * (CUED - SIZE)  # from here on, the first model's scores: only the second one reads them
FEATURES = SCORED + 2 * SCOPES + 1

_STOPS = tuple(int.from_bytes(mark.encode(), "big") for mark in ".!?。！？।؟۔։።။")
_COMMAS = tuple(int.from_bytes(mark.encode(), "big") for mark in ",;，、；،")
_CLOSERS = tuple(int.from_bytes(mark.encode(), "big") for mark in "\"')”“’»«」』）")
_ELLIPSIS = int.from_bytes("…".encode(), "big")
_SUMMARY_SLOTS = 1 << 13


class Description(NamedTuple):
    features: np.ndarray
    scopes: np.ndarray  # start and end of each scope of each block, among the blocks and then the groups
    groups: np.ndarray  # each block's group by path, by shape and by text, numbered by its first block


def describe(layout: Layout) -> Description:
    elements, blocks = layout.elements, layout.blocks
    count = len(blocks)
    features, keys = np.zeros((FEATURES, count), np.float32), np.empty((3, count), np.int64)
    _read_blocks(
        blocks, layout.text, layout.summary, v.lookup_table(), np.zeros(_SUMMARY_SLOTS, np.bool_), features, keys
    )
    groups = np.empty((3, count), np.int32)
    _group(elements, blocks, keys, np.empty(2 << count.bit_length(), np.int32), groups, features)
    scopes = np.empty((SCOPES, 2, count), np.uint32)
    tree, nearest = np.zeros((len(elements), 6), np.int32), np.empty((len(elements), v.HINT_COUNT), np.float32)
    _place_blocks(elements, blocks, groups, tree, nearest, features, scopes)
    description = Description(features, scopes, groups)
    _pool(features[: CUED + 1], scopes, groups, np.zeros((CUED + 1, 3 * count + 1)), features[POOLED:SCORED])
    return description


def add_scores(description: Description, scores: np.ndarray) -> None:
    """Fills in the last rows: how likely each block and each of its scopes is to be content."""
    features, scopes, groups = description
    measures = np.stack([features[SIZE], features[SIZE] * scores])
    _pool(measures, scopes, groups, np.zeros((2, 3 * len(scores) + 1)), features[SCORED:-1])
    features[-1] = scores


@njit(cache=True, nogil=True)
def _read_blocks(
    blocks: np.ndarray,
    text: np.ndarray,
    summary: np.ndarray,
    table: np.ndarray,
    in_summary: np.ndarray,
    features: np.ndarray,
    keys: np.ndarray,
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
                word, size, ending = mix(word, character), size + 1, 0
                continue
            wide = 0xE3 <= character <= 0xED  # a Chinese, Japanese or Korean character says as much as three letters
            size += 3 if wide else 1
            if 65 <= character <= 90 or 48 <= character <= 57:
                capitals += character >= 65
                digits += character < 65
                word, ending = mix(word, character | 32), 0
                continue
            if character != 32:
                letter = character >= 0xC3 and character != 0xE2
                while character >= 0xC0 and at < len(source) and source[at] & 0xC0 == 0x80:
                    character, at = character << 8 | source[at], at + 1
                if character in _STOPS:
                    stops, ending = stops + 1, 2 if ending == 1 or ending == 2 else 1  # noqa: SIM109
                elif character in _COMMAS:
                    commas, ending = commas + 1, 3
                elif character in _CLOSERS:
                    pass
                elif letter:
                    word, ending = mix(mix(word, character >> 8), character & 255), 0
                    if not wide:
                        continue
                else:
                    symbols, ending = symbols + 1, 2 if character == _ELLIPSIS else 4 if character == 58 else 5
            if word != v.CUE:
                pair = mix(previous, word) >> 40 & _SUMMARY_SLOTS - 1
                cue = look_up(table, word)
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
        for cue in range(CUES, HINTS):
            own[cue] /= words + 1
        own[SIZE], own[COUNT], own[LINKED], own[CUED] = size, 1, size * linked, size * min(4 * cued / (words + 1), 1.0)
        own[PROSE] = max(size * (1 - linked) - 40, 0.0) * (1.0 if stops + commas else 0.5)
        own[STOPS], own[COMMAS], own[DIGITS] = stops / size, commas / size, digits / size
        own[CAPITALS], own[SYMBOLS], own[ENDING] = capitals / size, symbols / size, ending
        own[SUMMARISED], own[LINKS], own[IMAGES] = shared / (words + 1), block.links, block.images
        own[TAGS], own[CONTINUES] = block.tags, block.continues
        own[NEXT_TAGS] = blocks[index + 1].tags if index + 1 < len(blocks) else 0
        keys[2, index] = digest


@njit(cache=True, nogil=True)
def _group(
    elements: np.ndarray,
    blocks: np.ndarray,
    keys: np.ndarray,
    slots: np.ndarray,
    groups: np.ndarray,
    features: np.ndarray,
) -> None:
    for index in range(len(blocks)):
        keys[0, index], keys[1, index] = elements[blocks[index].element].path, elements[blocks[index].element].shape
    for by in range(3):
        for slot in range(len(slots)):
            slots[slot] = -1
        for index in range(len(blocks)):
            slot = keys[by, index] * 0x2545F4914F6CDD1D >> 32 & len(slots) - 1
            while slots[slot] >= 0 and keys[by, slots[slot]] != keys[by, index]:
                slot = slot + 1 & len(slots) - 1
            if slots[slot] < 0:
                slots[slot] = index
            groups[by, index] = slots[slot]
    for index in range(len(blocks)):
        features[EARLIER_COPIES, index] = features[COPIES, groups[2, index]]
        features[COPIES, groups[2, index]] += 1
    for index in range(len(blocks)):
        features[COPIES, index] = features[COPIES, groups[2, index]]


# Columns of `tree`. An element's branch is its outermost ancestor with under half the page's text; its twig, an eighth.
_FIRST, _END, _TEXT, _WIDER, _BRANCH, _TWIG = range(6)


@njit(cache=True, nogil=True)
def _place_blocks(
    elements: np.ndarray,
    blocks: np.ndarray,
    groups: np.ndarray,
    tree: np.ndarray,
    nearest: np.ndarray,
    features: np.ndarray,
    scopes: np.ndarray,
) -> None:
    """Finds each block's scopes, and for each hint the share of the page inside the nearest element that has it."""
    count, prose, headline, best = len(blocks), 0.0, 0, 0.0
    for index in range(count):
        at = blocks[index].element
        if tree[at, _END] == 0:
            tree[at, _FIRST] = index
        tree[at, _END] = index + 1
        tree[at, _TEXT] += int(features[SIZE, index])
        prose += features[PROSE, index]
        rank = (0.5 if elements[at].hints & v.H1 else 0.3 if elements[at].kind == v.HEADING else -0.5) + features[
            SUMMARISED, index
        ]
        if rank > best:
            headline, best = index, rank
    for at in range(len(elements) - 1, 0, -1):
        if tree[at, _END]:
            parent = elements[at].parent
            tree[parent, _FIRST] = (
                min(tree[parent, _FIRST], tree[at, _FIRST]) if tree[parent, _END] else tree[at, _FIRST]
            )
            tree[parent, _END] = max(tree[parent, _END], tree[at, _END])
            tree[parent, _TEXT] += tree[at, _TEXT]
    total = tree[0, _TEXT]
    for hint in range(v.HINT_COUNT):
        nearest[0, hint] = 0
    for at in range(1, len(elements)):
        if tree[at, _END]:
            parent, hints, share = elements[at].parent, elements[at].hints, np.float32(tree[at, _TEXT] / total)
            tree[at, _WIDER] = parent if tree[parent, _TEXT] > tree[at, _TEXT] else tree[parent, _WIDER]
            tree[at, _BRANCH] = at if 2 * tree[parent, _TEXT] >= total else tree[parent, _BRANCH]
            tree[at, _TWIG] = at if 8 * tree[parent, _TEXT] >= total else tree[parent, _TWIG]
            for hint in range(v.HINT_COUNT):
                nearest[at, hint] = share if hints >> hint & 1 else nearest[parent, hint]

    heading = section_end = 0
    for index in range(count):
        at, own = blocks[index].element, features[:, index]
        if index == section_end:
            heading, section_end = index, index + 1
            while section_end < count and elements[blocks[section_end].element].kind != v.HEADING:
                section_end += 1
        hints, share = blocks[index].hints, own[SIZE] / np.float32(total)
        for hint in range(v.HINT_COUNT):
            own[HINTS + hint] = share if hints >> hint & 1 else nearest[at, hint]
        own[DEPTH] = elements[at].depth - elements[blocks[headline].element].depth
        own[FROM_HEADLINE], own[PAGE_SIZE], own[PAGE_PROSE], own[PAGE_BLOCKS] = index - headline, total, prose, count
        own[HEADING_CUES] = features[CUED, heading] / features[SIZE, heading]
        own[HEADING_DEPTH] = elements[at].depth - elements[blocks[heading].element].depth

        parent = at if tree[at, _END] - tree[at, _FIRST] > 1 else tree[at, _WIDER]
        above, branch = tree[parent, _WIDER], tree[at, _BRANCH]
        ancestors = (parent, above, tree[above, _WIDER], tree[at, _TWIG], branch, tree[branch, _WIDER])
        for scope in range(6):
            scopes[scope, 0, index], scopes[scope, 1, index] = (
                tree[ancestors[scope], _FIRST],
                tree[ancestors[scope], _END],
            )
        by_path, by_shape = count + groups[0, index], 2 * count + groups[1, index]
        starts = (index, max(index - 1, 0), index + 1, max(index - 6, 0), index + 1, 0, heading, min(headline, index))
        ends = (
            index + 1,
            index,
            min(index + 2, count),
            index,
            min(index + 7, count),
            index,
            section_end,
            max(headline, index),
        )
        for scope in range(8):
            scopes[6 + scope, 0, index], scopes[6 + scope, 1, index] = starts[scope], ends[scope]
        scopes[14, 0, index], scopes[14, 1, index] = by_path, by_path + 1
        scopes[15, 0, index], scopes[15, 1, index] = by_shape, by_shape + 1


@njit(cache=True, nogil=True, error_model="numpy")
def _pool(measures: np.ndarray, scopes: np.ndarray, groups: np.ndarray, sums: np.ndarray, out: np.ndarray) -> None:
    """For each measure after the first and each scope: its ratio to the first measure, and its share of the page's."""
    count = measures.shape[1]
    for measure in range(len(measures)):
        running = sums[measure]
        for index in range(count):
            running[1 + index] = measures[measure, index]
            running[1 + count + groups[0, index]] += measures[measure, index]
            running[1 + 2 * count + groups[1, index]] += measures[measure, index]
        for index in range(1, len(running)):
            running[index] += running[index - 1]
    for measure in range(1, len(measures)):
        scale = 1 / (sums[measure, count] + 1e-3)
        for scope in range(len(scopes)):
            row = 2 * ((measure - 1) * len(scopes) + scope)
            for index in range(count):
                start, end = scopes[scope, 0, index], scopes[scope, 1, index]
                amount = sums[measure, end] - sums[measure, start]
                out[row, index] = np.float32(amount) / np.float32(sums[0, end] - sums[0, start] + 1e-3)
                out[row + 1, index] = amount * scale
