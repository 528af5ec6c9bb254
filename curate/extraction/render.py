"""Writes the chosen blocks as plain text.

Paragraphs are a blank line apart. List items and table rows take a line each, and code keeps its own spacing. There is
no other markup: fences, rules and "#" would count against a page in the quality rules that follow.
"""

from __future__ import annotations

import numpy as np

from curate.extraction import vocabulary as v
from curate.extraction.features import Description
from curate.extraction.layout import Layout
from curate.extraction.scopes import BY_TEXT
from curate.extraction.selection import select
from curate.text.compiling import kernel

_SPACE, _NEWLINE, _DASH, _DOT, _BAR, _ZERO = b" \n-.|0"
_MAX_INDENT, _MAX_EMPTY_CELLS = 6, 8
_MIN_REPEAT_SIZE = 50
_MARKUP_BYTES = 32  # the most that is written before a block


def render(layout: Layout, description: Description, scores: np.ndarray) -> bytes:
    elements, blocks, text, _ = layout
    keep, rows = select(layout, description, scores)
    out = np.empty(blocks["end"][-1] + _MARKUP_BYTES * len(blocks), np.uint8)
    originals, paths = description.scopes.groups[BY_TEXT], np.zeros(len(blocks), np.int64)
    return out[: _write(elements, blocks, text, keep, rows, originals, paths, out)].tobytes()


@kernel
def _write(
    elements: np.ndarray,
    blocks: np.ndarray,
    text: np.ndarray,
    keep: np.ndarray,
    rows: np.ndarray,
    originals: np.ndarray,
    paths: np.ndarray,
    out: np.ndarray,
) -> int:
    size, last = 0, -1
    for index in range(len(blocks)):
        block, before, row = blocks[index], blocks[last], rows[index]
        if not keep[index]:
            continue
        if not (row or block.preformatted or block.continues) and block.end - block.start >= _MIN_REPEAT_SIZE:
            # A copy in other markup is a pull quote, a slide, or the layout for another screen. One in the same markup
            # is a refrain or spam, and stays for the repetition rules to judge.
            path = elements[block.element].path
            if paths[originals[index]] and paths[originals[index]] != path:
                continue
            paths[originals[index]] = path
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
