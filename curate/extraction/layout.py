"""Tokens to a tree of elements and the blocks of text that a browser would show on lines of their own.

The tree follows HTML's rules for omitted and stray end tags, but never moves or reopens an element. Each token so
costs constant time at any depth, and the price is a tree that can differ from a browser's on misnested markup.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from curate.extraction import vocabulary as v
from curate.extraction.vocabulary import helper, look_up, mix
from curate.text.compiling import kernel

# Elements refer to each other by position, a parent comes before its children, and 0 is the root or "none".
ELEMENT = np.dtype(
    [
        ("hints", np.int64),
        ("inline_hints", np.int64),  # of the inline elements between it and its box
        ("path", np.int64),  # a hash of the tags and classes from the root down
        ("shape", np.int64),  # the same for tags alone
        ("parent", np.int32),
        ("outer", np.int32),  # the nearest ancestor of its own kind
        ("box", np.int32),  # the nearest block-level element, itself included
        ("depth", np.int32),
        ("list_depth", np.int32),
        ("group", np.int32),  # an item's list, a cell's row, a row's table
        ("number", np.int32),  # its place in that group
        ("next_number", np.int32),
        ("kind", np.uint8),
        ("silent", np.bool_),
    ],
    align=True,
)
BLOCK = np.dtype(
    [
        ("hints", np.int64),  # of the inline elements around any of its text
        ("start", np.int32),
        ("end", np.int32),
        ("element", np.int32),
        ("item", np.int32),
        ("cell", np.int32),
        ("link_bytes", np.int32),
        ("links", np.int32),
        ("images", np.int32),  # since the block before
        ("tags", np.int32),  # likewise
        ("continues", np.bool_),  # only a <br> divides it from the block before
        ("preformatted", np.bool_),
    ],
    align=True,
)
_SPACE, _NEWLINE, _TAB, _AMPERSAND, _HASH, _SEMICOLON, _CARET = b" \n\t&#;^"
_SPACES, _INVISIBLE, _MINUSES = (
    tuple(int.from_bytes(character.encode(), "little") for character in characters)
    for characters in ("\xa0\u2028\u2029\u202f\u3000", "\xad\u200b\ufeff", "-−–")
)


class Layout(NamedTuple):
    elements: np.ndarray
    blocks: np.ndarray
    text: np.ndarray  # UTF-8, which blocks point into
    summary: np.ndarray  # the page's title and descriptions


def lay_out(page: np.ndarray, tokens: np.ndarray) -> Layout:
    elements, blocks = np.empty(len(tokens) + 1, ELEMENT), np.empty(len(tokens) + 1, BLOCK)
    elements[:1] = 0
    # An entity can be a fifth longer than its name, and a tag adds at most a byte.
    text, summary = np.empty(len(page) * 5 // 4 + len(tokens) + 8, np.uint8), np.empty(4096, np.uint8)
    innermost = np.zeros(v.KINDS, np.int32)
    n_elements, n_blocks, n_summary = _lay_out(
        page, tokens, v.lookup_table(), innermost, elements, blocks, text, summary
    )
    return Layout(elements[:n_elements], blocks[:n_blocks], text, summary[:n_summary])


@helper
def _entity(page: np.ndarray, start: int, end: int, table: np.ndarray) -> tuple[int, int]:
    """What the "&" at `start` stands for, as UTF-8 bytes packed low first, and the position after it."""
    packed, after = _AMPERSAND, start + 1
    if start + 2 >= end or page[start + 1] != _HASH:
        name = v.ENTITY
        for at in range(start + 1, min(end, start + 34)):
            name = mix(name, page[at] + 0)
            found = look_up(table, name)
            if found:
                packed, after = found, at + 1
            if page[at] == _SEMICOLON or page[at] < 48:
                break
        return packed, after
    base = 16 if page[start + 2] | 32 == 120 else 10
    at = first = start + (3 if base == 16 else 2)
    code = 0
    while at < end:
        digit = page[at] - 48 if page[at] <= 57 else (page[at] | 32) - 87 if page[at] >= 65 else -1
        if not 0 <= digit < base:
            break
        code, at = min(code * base + digit, 0x110000), at + 1
    if at == first:
        return packed, after
    after = at + 1 if at < end and page[at] == _SEMICOLON else at
    if code < 160:
        return code if code < 128 else look_up(table, v.CODE_POINT + code), after
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        code = 0xFFFD
    extra = 1 if code < 0x800 else 2 if code < 0x10000 else 3
    packed = 0
    for _ in range(extra):
        packed, code = packed << 8 | 0x80 | code & 63, code >> 6
    return packed << 8 | (0xFF80 >> extra) & 255 | code, after


@helper
def _character(page: np.ndarray, at: int, end: int, table: np.ndarray) -> tuple[int, int]:
    """The character or entity at `at`, packed likewise, and the position after it."""
    packed = page[at] + 0
    if packed == _AMPERSAND:
        return _entity(page, at, end, table)
    length = min(1 + (packed >= 0xC0) + (packed >= 0xE0) + (packed >= 0xF0), end - at)
    for index in range(1, length):
        packed |= (page[at + index] + 0) << 8 * index
    return packed, at + length


@helper
def _copy_text(
    page: np.ndarray, at: int, end: int, table: np.ndarray, out: np.ndarray, start: int, size: int, verbatim: bool
) -> int:
    """Appends text to the block `out[start:size]`, with entities read and spaces collapsed. Returns the new size."""
    while at < end:
        packed = page[np.uint32(at)] + 0
        if packed == _AMPERSAND or packed >= 0xC0:
            packed, at = _character(page, at, end, table)
            if packed in _SPACES or (packed & 0xFFFF == 0x80E2 and packed >> 16 <= 0x8A):  # U+2000 to U+200A
                packed = _SPACE
            elif packed in _INVISIBLE:
                continue
        else:
            at += 1
        if packed <= _SPACE:
            if verbatim:
                if packed in (_NEWLINE, _TAB, _SPACE):
                    out[size] = packed
                    size += 1
            elif size > start and out[np.uint32(size - 1)] != _SPACE and packed:
                out[np.uint32(size)] = _SPACE
                size += 1
        elif packed < 128:
            out[np.uint32(size)] = packed
            size += 1
        else:
            while packed:
                out[size] = packed & 255
                size, packed = size + 1, packed >> 8
    return size


@helper
def _finish(block: Any, text: np.ndarray, end: int) -> bool:
    """Trims a block, keeping the indentation of its first line. Returns whether anything is left."""
    while end > block.start and text[end - 1] <= _SPACE:
        end -= 1
    at = block.start + 0
    while at < end and text[at] <= _SPACE:
        at += 1
        if text[at - 1] == _NEWLINE:
            block.start = at
    block.end = end
    return end > block.start


@helper
def _closed_by(token: Any, elements: np.ndarray, innermost: np.ndarray, top: int) -> int:
    """The open element that a tag ends, or 0. Nothing but its own end tag reaches out of a table."""
    kind = token.kind
    target = innermost[kind] + 0
    if not token.closing:
        if kind == v.ITEM:
            target = target if target > max(innermost[v.BULLETS], innermost[v.NUMBERS]) else 0
        elif kind in (v.TERM, v.HEADING):
            target = target if target == elements[top].box else 0
        elif kind not in (v.CELL, v.ROW, v.LINK):
            target = 0
        if target <= innermost[v.TABLE] and token.block and elements[elements[top].box].kind == v.PARAGRAPH:
            target = elements[top].box
    return target if target >= innermost[v.TABLE] else 0


@helper
def _open(token: Any, elements: np.ndarray, innermost: np.ndarray, top: int, new: int) -> None:
    element, parent, kind = elements[new], elements[top], token.kind
    element.kind, element.parent, element.depth = kind, top, parent.depth + 1
    element.outer, innermost[kind] = innermost[kind], new
    element.hints = token.hints | parent.hints & v.NEVER
    element.path, element.shape = mix(mix(parent.path, kind + 0), token.style + 0), mix(parent.shape, kind + 0)
    element.box = new if token.block else parent.box
    element.inline_hints = 0 if token.block else parent.inline_hints | token.hints
    # Hidden blocks are left to the model, since tabs, accordions and whole streamed pages start out hidden.
    element.silent = (element.hints & v.NEVER | element.inline_hints & (v.HIDDEN | v.UNSPOKEN)) != 0
    element.list_depth = parent.list_depth + (kind == v.ITEM)
    element.next_number, element.group, element.number = token.number if kind == v.NUMBERS else 0, 0, 0
    if kind == v.ITEM:
        element.group = max(innermost[v.BULLETS], innermost[v.NUMBERS])
    elif kind == v.ROW:
        element.group = innermost[v.TABLE]
    elif kind == v.CELL and innermost[v.ROW] > innermost[v.TABLE]:
        element.group = innermost[v.ROW]
    if element.group:
        element.number = elements[element.group].next_number
        elements[element.group].next_number += min(max(token.number, 1), 16) if kind == v.CELL else 1


@helper
def _joint(page: np.ndarray, tokens: np.ndarray, index: int, last: int, table: np.ndarray) -> int:
    """The byte that belongs between text ending in `last` and the text at `index`, or 0."""
    token, before = tokens[index], tokens[index - 1]
    if before.kind == v.TEXT or before.closing or before.void:
        return 0
    first = page[token.start] + 0
    after_word = 48 <= last <= 57 or 97 <= last <= 122 or last == 41
    if before.kind == v.SUPERSCRIPT:  # or 10<sup>3</sup> would read 103
        exponent = 48 <= first <= 57 or _character(page, token.start + 0, token.end + 0, table)[0] in _MINUSES
        letter = token.end - token.start == 1 and 97 <= first <= 122
        return _CARET if (after_word or 65 <= last <= 90) and (exponent or letter) else 0
    # Neighbouring inline elements are often set apart by CSS alone: <a>Home</a><a>News</a>.
    apart = index >= 2 and tokens[index - 2].closing and after_word and 65 <= first <= 90
    return _SPACE if apart else 0


@kernel
def _lay_out(
    page: np.ndarray,
    tokens: np.ndarray,
    table: np.ndarray,
    innermost: np.ndarray,
    elements: np.ndarray,
    blocks: np.ndarray,
    text: np.ndarray,
    summary: np.ndarray,
) -> tuple[int, int, int]:
    top = n_blocks = n_summary = size = start = images = tags = last_link = 0
    n_elements, breaks = 1, 2
    for index in range(len(tokens)):
        token, element, block = tokens[index], elements[top], blocks[n_blocks]
        kind, verbatim = token.kind, innermost[v.PRE] > 0
        if kind in (v.TEXT, v.MATH):
            # A formula's source is usually hidden beside its picture.
            if token.start == token.end or (element.silent and (kind == v.TEXT or element.hints & v.NEVER)):
                continue
            before = size
            plain = size > start and not (verbatim or element.inline_hints & v.CODE)
            joint = _joint(page, tokens, index, text[size - 1] + 0, table) if plain else 0
            if joint:
                text[size] = joint
                size += 1
            size = _copy_text(page, token.start + 0, token.end + 0, table, text, start, size, verbatim)
            if size == before:
                continue
            if before == start:
                block.start, block.element, block.preformatted = start, element.box, verbatim
                block.item, block.cell, block.continues = innermost[v.ITEM], innermost[v.CELL], breaks == 1
                block.images, block.tags, block.hints, block.links, block.link_bytes = images, tags, 0, 0, 0
                images = tags = breaks = 0
            block.hints |= element.inline_hints | (v.FORMULA if kind == v.MATH else 0)
            link = innermost[v.LINK]
            if link and elements[link].hints & (v.HAS_TARGET | v.ANCHOR):
                block.link_bytes += size - before
                block.links += link != last_link
                last_link = link
            continue
        if kind == v.SUMMARY:
            end = min(token.end + 0, token.start + (len(summary) - n_summary) // 2 - 8)
            n_summary = _copy_text(page, token.start + 0, end, table, summary, n_summary, n_summary, verbatim)
            if end > token.start:
                summary[n_summary] = _SPACE
                n_summary += 1
            continue

        tags += 1
        images += kind == v.IMAGE
        if (token.block or kind == v.BREAK) and not element.hints & v.NEVER:
            if verbatim and kind != v.PRE:
                if size > start and (kind == v.BREAK or text[size - 1] != _NEWLINE):
                    text[size] = _NEWLINE
                    size += 1
            else:
                n_blocks += size > start and _finish(block, text, size)
                start, breaks = size, breaks + (2 if token.block else 1)
        target = _closed_by(token, elements, innermost, top)
        if target:
            if target < element.box and not token.block and not elements[target].hints & v.NEVER:
                innermost[kind] = elements[target].outer  # as in <a><p></a>: the link ends, the paragraph goes on
            else:
                while top >= target:
                    if innermost[elements[top].kind] == top:
                        innermost[elements[top].kind] = elements[top].outer
                    top = elements[top].parent
        if not (token.closing or token.void):
            _open(token, elements, innermost, top, n_elements)
            top, n_elements = n_elements, n_elements + 1
    n_blocks += size > start and _finish(blocks[n_blocks], text, size)
    return n_elements, n_blocks, n_summary
