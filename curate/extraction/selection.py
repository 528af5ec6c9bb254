"""Decides which blocks to keep, from the model's scores and from what the markup says outright.

The model has seen few small, plain pages and little mathematics, so a few rules hold whatever it says.
"""

from __future__ import annotations

import numpy as np

from curate.extraction import vocabulary as v
from curate.extraction.features import CUED, LINKED, LINKS, SIZE, Description
from curate.extraction.layout import Layout
from curate.extraction.scopes import BY_PATH, BY_TEXT, CONTAINER, ITSELF, UNIT
from curate.text.compiling import kernel

# Past these, a table lays out a page rather than holding data.
_MAX_CELL_BYTES, _MAX_CELL_BLOCKS = 600, 4
_MAX_LONE_ROW_SIZE = 200
_SMALL_PAGE_BLOCKS = 25


def select(layout: Layout, description: Description, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether to keep each block, and the data table row that it is in, or 0."""
    sizes, rows = description.features[SIZE], np.zeros(len(scores), np.int32)
    scores = _with_structures(description, _with_refrains(description, scores)) * _discounts(description)
    _join_rows(layout.elements, layout.blocks, sizes, scores, rows)
    return (scores >= _threshold(scores, sizes)) & (scores > 0), rows


def _discounts(description: Description) -> np.ndarray:
    within, linked = description.within, description.pooled(LINKED, ITSELF)
    factors = np.ones_like(linked)
    if len(factors) <= _SMALL_PAGE_BLOCKS:
        factors[(linked > 0.6) & (description.features[LINKS] > 1)] = 0.2  # a menu without the tag
    # When such an element holds most of a page, it was left open, or a script was to reveal it.
    factors[within("nav_tag footer_tag aside_tag", below=0.8)] = 0.2
    factors[within("hidden", below=0.6) & ~within("faq")] = 0.1
    factors[within("nav_tag footer_tag") & (linked > 0.8)] = 0
    return factors


def _with_refrains(description: Description, scores: np.ndarray) -> np.ndarray:
    """The model distrusts copies. One that stands beside its original, in the same markup, is the author's own."""
    scopes = description.scopes
    original, path, container = scopes.groups[BY_TEXT], scopes.groups[BY_PATH], scopes.starts[CONTAINER]
    beside = (path == path[original]) & (container == container[original])
    return np.where(beside, np.maximum(scores, scores[original]), scores)


def _with_structures(description: Description, scores: np.ndarray) -> np.ndarray:
    """Lists, tables, code, quotations and formulas that stand among a text's paragraphs are as good as those.

    On a small page, so is any plain block.
    """
    within, sizes, scopes = description.within, description.features[SIZE], description.scopes
    structured = within("li table code quote formula") | (len(scores) <= _SMALL_PAGE_BLOCKS)
    plain = description.pooled(LINKED, UNIT) + description.pooled(CUED, UNIT) < 0.3
    plain &= ~within("header_tag form button nav crumbs footer sidebar comments related social promo popup", below=0.5)
    running = np.zeros((2, len(scores) + 1))
    np.cumsum([sizes * scores, sizes], axis=1, out=running[:, 1:])
    content, size = running[:, scopes.ends[CONTAINER]] - running[:, scopes.starts[CONTAINER]]
    company = (content / size).astype(np.float32)
    return np.where(structured & plain & (company > 0.6), np.maximum(scores, company), scores)


def _threshold(scores: np.ndarray, sizes: np.ndarray) -> float:
    """The cut with the best expected F1. It falls when the model is unsure, so a page keeps its best block."""
    order = np.argsort(-scores, kind="stable")
    found = np.cumsum((scores * sizes)[order])
    return scores[order[np.argmax(found / (np.cumsum(sizes[order]) + found[-1]))]]


@kernel
def _join_rows(
    elements: np.ndarray, blocks: np.ndarray, sizes: np.ndarray, scores: np.ndarray, rows: np.ndarray
) -> None:
    """Notes the row of each block in a data table, and gives a row's blocks one score so that no cell goes missing."""
    first = 0
    while first < len(blocks):
        row = elements[blocks[first].cell].group
        end, cell_start, total, weighted = first, first, 0.0, 0.0
        is_data = row > 0
        while end < len(blocks) and elements[blocks[end].cell].group == row:
            block = blocks[end]
            if block.cell != blocks[cell_start].cell:
                cell_start = end
            if block.end - blocks[cell_start].start > _MAX_CELL_BYTES or end - cell_start >= _MAX_CELL_BLOCKS:
                is_data = False
            if block.preformatted or elements[block.element].hints & v.H1:
                is_data = False
            total, weighted, end = total + sizes[end], weighted + sizes[end] * scores[end], end + 1
        alone = elements[elements[row].group].next_number == 1
        label_only = end == first + 1 and elements[blocks[first].cell].number == 0 and elements[row].next_number > 1
        if is_data and (cell_start > first or label_only) and not (alone and total > _MAX_LONE_ROW_SIZE):
            for index in range(first, end):
                rows[index], scores[index] = row, weighted / total
        first = end
