"""A block's surroundings: its ancestors, its neighbours, and the blocks styled like it.

Each such scope is a range in one running sum, over the blocks and then over groups of them. So any measure is pooled
over every scope of every block in linear time, however deep the page.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from curate.extraction import vocabulary as v
from curate.extraction.layout import Layout
from curate.extraction.vocabulary import mix
from curate.text.compiling import kernel

# UNIT is the list or table that a block is part of, and CONTAINER the element that holds that and more.
# BRANCH is the outermost ancestor with under half of the page's text, TWIG the same for an eighth.
UNIT, CONTAINER, PARENT, GRANDPARENT, GREAT_GRANDPARENT, TWIG, BRANCH, TRUNK = range(8)
ITSELF, PREVIOUS, NEXT, SIX_BEFORE, SIX_AFTER, ALL_BEFORE, SECTION, TO_HEADLINE, SAME_PATH, SAME_SHAPE = range(8, 18)
SCOPES = 18
BY_PATH, BY_SHAPE, BY_TEXT = range(3)

SPAN = np.dtype([(name, np.int32) for name in ("first", "end", "size", "wider", "unit", "twig", "branch")])


class Scopes(NamedTuple):
    starts: np.ndarray  # scopes × blocks
    ends: np.ndarray
    groups: np.ndarray  # 3 × blocks: the first block with the same path, shape or text
    spans: np.ndarray  # for each element, the blocks inside it

    def pool(self, measures: np.ndarray, out: np.ndarray) -> None:
        """Two rows for each later measure and each scope: its ratio to the first, and its share of the page's."""
        _pool(measures, self.starts, self.ends, self.groups, np.zeros((len(measures), 3 * out.shape[1] + 1)), out)


def find_scopes(layout: Layout, sizes: np.ndarray, digests: np.ndarray, headline: int) -> Scopes:
    elements, boxes, count = layout.elements, layout.blocks["element"].copy(), len(sizes)
    groups, spans = np.empty((3, count), np.int32), np.zeros(len(elements), SPAN)
    starts, ends = np.empty((2, SCOPES, count), np.uint32)
    keys = np.array([elements["path"][boxes], elements["shape"][boxes], digests])
    _group(keys, np.zeros((3, 2 << count.bit_length()), np.int32), groups)
    _measure_spans(elements, boxes, sizes, spans)
    _bound_scopes(elements, boxes, spans, groups, headline, starts, ends)
    return Scopes(starts, ends, groups, spans)


@kernel
def _group(keys: np.ndarray, slots: np.ndarray, groups: np.ndarray) -> None:
    mask = slots.shape[1] - 1
    for by in range(len(keys)):
        for index in range(keys.shape[1]):
            slot = (mix(keys[by, index], keys[by, index] >> 32) >> 24) & mask
            while slots[by, slot] and keys[by, slots[by, slot] - 1] != keys[by, index]:
                slot = (slot + 1) & mask
            if not slots[by, slot]:
                slots[by, slot] = index + 1
            groups[by, index] = slots[by, slot] - 1


@kernel
def _measure_spans(elements: np.ndarray, boxes: np.ndarray, sizes: np.ndarray, spans: np.ndarray) -> None:
    for index in range(len(boxes)):
        span = spans[boxes[index]]
        span.first = span.first if span.end else index
        span.end, span.size = index + 1, span.size + int(sizes[index])
    for at in range(len(elements) - 1, 0, -1):
        span, outer = spans[at], spans[elements[at].parent]
        if span.end:
            outer.first = min(outer.first, span.first) if outer.end else span.first
            outer.end, outer.size = max(outer.end, span.end), outer.size + span.size
    for at in range(1, len(elements)):
        element, span = elements[at], spans[at]
        if span.end:
            outer, within = spans[element.parent], elements[element.parent].kind
            span.wider = element.parent if outer.size > span.size else outer.wider
            span.branch = at if 2 * outer.size >= spans[0].size else outer.branch
            span.twig = at if 8 * outer.size >= spans[0].size else outer.twig
            if element.group:
                span.unit = spans[element.group].unit
            else:
                span.unit = outer.unit if within in (v.ITEM, v.CELL) or element.kind == v.TERM else at


@kernel
def _bound_scopes(
    elements: np.ndarray,
    boxes: np.ndarray,
    spans: np.ndarray,
    groups: np.ndarray,
    headline: int,
    starts: np.ndarray,
    ends: np.ndarray,
) -> None:
    count, section, section_end = len(boxes), 0, 0
    for index in range(count):
        if index == section_end:
            section, section_end = index, index + 1
            while section_end < count and elements[boxes[section_end]].kind != v.HEADING:
                section_end += 1
        span, start, end = spans[boxes[index]], starts[:, index], ends[:, index]
        parent = boxes[index] if span.end - span.first > 1 else span.wider
        above, container, trunk = spans[parent].wider, spans[span.unit].wider, spans[span.branch].wider
        ancestors = (span.unit, container, parent, above, spans[above].wider, span.twig, span.branch, trunk)
        for scope in range(len(ancestors)):
            start[scope], end[scope] = spans[ancestors[scope]].first, spans[ancestors[scope]].end
        start[ITSELF], end[ITSELF] = index, index + 1
        start[PREVIOUS], end[PREVIOUS] = max(index - 1, 0), index
        start[NEXT], end[NEXT] = index + 1, min(index + 2, count)
        start[SIX_BEFORE], end[SIX_BEFORE] = max(index - 6, 0), index
        start[SIX_AFTER], end[SIX_AFTER] = index + 1, min(index + 7, count)
        start[ALL_BEFORE], end[ALL_BEFORE] = 0, index
        start[SECTION], end[SECTION] = section, section_end
        start[TO_HEADLINE], end[TO_HEADLINE] = min(headline, index), max(headline, index)
        start[SAME_PATH], start[SAME_SHAPE] = count + groups[BY_PATH, index], 2 * count + groups[BY_SHAPE, index]
        end[SAME_PATH], end[SAME_SHAPE] = start[SAME_PATH] + 1, start[SAME_SHAPE] + 1


@kernel
def _pool(
    measures: np.ndarray, starts: np.ndarray, ends: np.ndarray, groups: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    count = measures.shape[1]
    for measure in range(len(measures)):
        running = sums[measure]
        for index in range(count):
            running[1 + index] = measures[measure, index]
            running[1 + count + groups[BY_PATH, index]] += measures[measure, index]
            running[1 + 2 * count + groups[BY_SHAPE, index]] += measures[measure, index]
        for index in range(1, len(running)):
            running[index] += running[index - 1]
    for measure in range(1, len(measures)):
        scale = 1 / (sums[measure, count] + 1e-3)
        for scope in range(SCOPES):
            row = 2 * ((measure - 1) * SCOPES + scope)
            for index in range(count):
                start, end = starts[scope, index], ends[scope, index]
                amount = sums[measure, end] - sums[measure, start]
                out[row, index] = np.float32(amount) / np.float32(sums[0, end] - sums[0, start] + 1e-3)
                out[row + 1, index] = amount * scale
