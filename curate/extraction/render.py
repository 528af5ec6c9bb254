"""Chooses blocks by their scores and writes them as plain text.

Paragraphs are a blank line apart. List items and table rows take a line each, and code keeps its own spacing. There is
no other markup: fences, rules and "#" would count against a page in the quality rules that follow.
"""

from __future__ import annotations

import numpy as np
from numba import njit

from curate.extraction import vocabulary as v
from curate.extraction.features import SIZE, Description
from curate.extraction.layout import Layout

_SPACE, _NEWLINE, _DASH, _DOT, _BAR, _ZERO = b" \n-.|0"
_MAX_CELL_BYTES, _MAX_CELL_BLOCKS = 600, 6  # more than this, and the table lays out a page rather than holding data
_MAX_INDENT, _MAX_EMPTY_CELLS = 6, 8
_MIN_REPEAT_SIZE = 50
_MARKUP_BYTES = 32  # the most that is written before a block


def render(layout: Layout, description: Description, scores: np.ndarray) -> bytes:
    elements, blocks, sizes = layout.elements, layout.blocks, description.features[SIZE]
    rows = np.zeros(len(blocks), np.int32)
    _join_rows(elements, blocks, sizes, scores, rows)
    out = np.empty(blocks["end"][-1] + _MARKUP_BYTES * len(blocks), np.uint8)
    keep, written = scores >= _threshold(scores, sizes), np.zeros(len(blocks), np.bool_)
    return out[: _write(elements, blocks, layout.text, keep, rows, description.groups[2], written, out)].tobytes()


def _threshold(scores: np.ndarray, sizes: np.ndarray) -> float:
    """The cut with the best expected F1. It falls when the model is unsure, so a page always keeps its best block."""
    order = np.argsort(-scores, kind="stable")
    found = np.cumsum((scores * sizes)[order])
    return scores[order[np.argmax(found / (np.cumsum(sizes[order]) + found[-1]))]]


@njit(cache=True, nogil=True)
def _join_rows(
    elements: np.ndarray, blocks: np.ndarray, sizes: np.ndarray, scores: np.ndarray, rows: np.ndarray
) -> None:
    """Notes the row of each block in a data table, and gives a row's blocks one score so that none goes missing."""
    first = 0
    while first < len(blocks):
        row = elements[blocks[first].cell].group
        end, cell_start, total, weighted = first, first, 0.0, 0.0
        is_data = row > 0 and elements[row].next_number > 1 and elements[elements[row].group].next_number > 1
        while end < len(blocks) and elements[blocks[end].cell].group == row:
            block = blocks[end]
            if block.cell != blocks[cell_start].cell:
                cell_start = end
            if block.end - blocks[cell_start].start > _MAX_CELL_BYTES or end - cell_start >= _MAX_CELL_BLOCKS:
                is_data = False
            if block.preformatted or elements[block.element].hints & v.H1:
                is_data = False
            total, weighted, end = total + sizes[end], weighted + sizes[end] * scores[end], end + 1
        if is_data:
            for index in range(first, end):
                rows[index], scores[index] = row, weighted / total
        first = end


@njit(cache=True, nogil=True)
def _write(
    elements: np.ndarray,
    blocks: np.ndarray,
    text: np.ndarray,
    keep: np.ndarray,
    rows: np.ndarray,
    originals: np.ndarray,
    written: np.ndarray,
    out: np.ndarray,
) -> int:
    size, last = 0, -1
    for index in range(len(blocks)):
        block, before, row = blocks[index], blocks[last], rows[index]
        if not keep[index]:
            continue
        if not (row or block.preformatted or block.continues) and block.end - block.start >= _MIN_REPEAT_SIZE:
            if written[originals[index]]:  # carousels and layouts for each screen size repeat their text
                continue
            written[originals[index]] = True
        item, same_row = elements[block.item], row > 0 and last >= 0 and rows[last] == row
        if last >= 0 and not same_row:
            same_table = row > 0 and elements[row].group == elements[rows[last]].group
            other = elements[before.item]
            same_list = (
                block.item != before.item
                and block.item > 0
                and before.item > 0
                and (item.group == other.group or item.list_depth != other.list_depth)
            )
            for _ in range(1 if same_table or same_list or (block.continues and last == index - 1) else 2):
                out[size] = _NEWLINE
                size += 1
        if row:
            bars = elements[block.cell].number - (elements[before.cell].number if same_row else 0)
            if same_row:
                out[size] = _SPACE
                size += 1
            for _ in range(min(bars, _MAX_EMPTY_CELLS)):
                out[size], out[size + 1] = _BAR, _SPACE
                size += 2
        elif block.item and (last < 0 or before.item < block.item) and not block.preformatted:
            indent = min(item.list_depth - 1, elements[before.item].list_depth if last >= 0 else 0, _MAX_INDENT)
            for _ in range(2 * indent):
                out[size] = _SPACE
                size += 1
            numbered, power = elements[item.group].kind == v.NUMBERS, 1
            while power * 10 <= item.number:
                power *= 10
            while numbered and power:
                out[size] = _ZERO + item.number // power % 10
                size, power = size + 1, power // 10
            out[size], out[size + 1] = _DOT if numbered else _DASH, _SPACE
            size += 2
        for at in range(block.start, block.end):
            out[np.uint32(size)] = text[np.uint32(at)]
            size += 1
        last = index
    return size
