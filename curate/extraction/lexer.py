"""Cuts HTML into tags and runs of text, in one pass and without building strings.

Most of a page is scripts, styles and attribute values, and those are skipped with memchr. A tag's attributes are
boiled down on the spot to a set of hints and a hash of its class.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from curate.extraction import vocabulary as v
from curate.extraction.vocabulary import helper, look_up, mix
from curate.text.compiling import kernel

TOKEN = np.dtype(
    [
        ("hints", np.int64),
        ("start", np.int32),
        ("end", np.int32),
        ("style", np.int32),  # a hash of the class attribute, less its digits
        ("number", np.int16),  # colspan, or where a numbered list starts
        ("kind", np.uint8),
        ("closing", np.bool_),
        ("block", np.bool_),
        ("void", np.bool_),
    ],
    align=True,
)
_LESS, _GREATER, _SLASH, _EQUALS, _DASH, _BANG, _QUESTION, _HASH, _QUOTE, _APOSTROPHE = b"<>/=-!?#\"'"
_SPACE = 32
_NONE, _HIDDEN, _DISPLAY, _VISIBILITY = (v.hashed(0, word) for word in (b"none", b"hidden", b"display", b"visibility"))


def tokenize(page: np.ndarray, max_elements: int) -> np.ndarray | None:
    """The page's tokens, or None if it has too many."""
    tokens = np.empty(min(len(page) // 2, 4 * max_elements) + 4, TOKEN)
    count = _tokenize(page, v.lookup_table(), max_elements, np.zeros(v.KINDS, np.bool_), tokens)
    return tokens[:count] if count >= 0 else None


@intrinsic
def _memchr(_: Any, address: Any, byte: Any, length: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, size = cgutils.voidptr_t, cgutils.intp_t
        prototype = ir.FunctionType(pointer, [pointer, cgutils.int32_t, size])
        function = cgutils.get_or_insert_function(builder.module, prototype, "memchr")
        return builder.ptrtoint(builder.call(function, [builder.inttoptr(arguments[0], pointer), *arguments[1:]]), size)

    return types.intp(types.intp, types.int32, types.intp), generate


@helper
def _find(page: np.ndarray, byte: int, at: int) -> int:
    """The next position of a byte, or the page's length."""
    base = np.intp(page.ctypes.data)
    found: int = _memchr(base + at, byte, max(len(page) - at, 0))  # type: ignore[call-arg]
    return found - base if found else len(page)


@helper
def _lower(byte: int) -> int:
    return byte + 32 if 65 <= byte <= 90 else byte + 0


@helper
def _ends_name(byte: int) -> bool:
    return byte <= _SPACE or byte in (_GREATER, _SLASH)


@helper
def _comment_end(page: np.ndarray, at: int) -> int:
    """The position after a comment, doctype or processing instruction that starts at `at`."""
    end = _find(page, _GREATER, at)
    if at + 3 < len(page) and page[at + 2] == _DASH and page[at + 3] == _DASH:
        while end < len(page) and not (page[end - 2] == _DASH and (page[end - 1] == _DASH or page[end - 1] == _BANG)):
            end = _find(page, _GREATER, end + 1)
    return end + 1


@helper
def _end_tag(page: np.ndarray, at: int, name: int, length: int) -> int:
    """Where the next end tag with the name found at `name` starts, or the page's length."""
    at = _find(page, _LESS, at)
    while at + length + 2 < len(page):
        if page[at + 1] == _SLASH:
            same = 0
            while same < length and page[at + 2 + same] | 32 == page[name + same] | 32:
                same += 1
            if same == length and _ends_name(page[at + 2 + length]):
                return at
        at = _find(page, _LESS, at + 1)
    return len(page)


@helper
def _name_hints(page: np.ndarray, start: int, end: int, table: np.ndarray) -> tuple[int, int]:
    """The hints in a list of names such as "post-body sideBar", and a hash of its letters."""
    hints, style, word, name, previous = 0, 0, v.WORD, v.CLASS_NAME, 0
    for at in range(start, end + 1):
        byte = page[np.uint32(at)] + 0 if at < end else _SPACE
        lower = _lower(byte)
        letter = 97 <= lower <= 122
        if word != v.WORD and (not letter or (lower != byte and previous >= 97)):
            hints |= look_up(table, word)
            style = mix(style, word)
            word = v.WORD
        if letter:
            word = mix(word, lower)
        if byte > _SPACE and byte != 59:  # ";" ends the type in "math/tex; mode=display"
            name = mix(name, lower)
        else:
            hints |= look_up(table, name)
            name = v.CLASS_NAME
        previous = byte
    return hints, style


@helper
def _style_hides(page: np.ndarray, start: int, end: int) -> bool:
    word = previous = 0
    for at in range(start, end + 1):
        lower = page[at] | 32 if at < end else 0
        if 97 <= lower <= 122 or lower == _DASH:
            word = mix(word, lower)
        elif word:
            if (previous == _DISPLAY and word == _NONE) or (previous == _VISIBILITY and word == _HIDDEN):
                return True
            previous, word = word, 0
    return False


@helper
def _read_attributes(page: np.ndarray, at: int, table: np.ndarray, token: Any) -> int:
    """Fills in what the attributes say, and returns the position of the tag's ">" or the page's length."""
    size = len(page)
    while at < size and page[at] != _GREATER:
        if _ends_name(page[at]):
            at += 1
            continue
        name = v.ATTRIBUTE
        while at < size and not _ends_name(page[np.uint32(at)]) and page[np.uint32(at)] != _EQUALS:
            name = mix(name, page[np.uint32(at)] | 32)
            at += 1
        while at < size and page[at] <= _SPACE:
            at += 1
        start = end = at
        if at < size and page[at] == _EQUALS:
            at += 1
            while at < size and page[at] <= _SPACE:
                at += 1
            if at < size and (page[at] == _QUOTE or page[at] == _APOSTROPHE):
                start, end = at + 1, _find(page, page[at] + 0, at + 1)
                at = min(end + 1, size)
            else:
                start = at
                while at < size and page[at] > _SPACE and page[at] != _GREATER:
                    at += 1
                end = at
        role = look_up(table, name)
        first = page[start] + 0 if start < end else 0
        if role >= v.NAMES:
            hints, style = _name_hints(page, start, end, table)
            if role == v.CLASS:
                token.style = style >> 32
            # An id is often a heading's own words, and must not silence it.
            token.hints |= hints if role == v.CLASS else hints & ~(v.NEVER | v.UNSPOKEN)
        elif role == v.HIDES or (role == v.STYLE and _style_hides(page, start, end)):
            token.hints |= v.HIDDEN
        elif role == v.ARIA_HIDDEN and first == 116:  # "true"
            token.hints |= v.UNSPOKEN
        elif role == v.HREF:
            token.hints |= v.ANCHOR if first == _HASH else v.HAS_TARGET
        elif role == v.CONTENT and token.kind == v.META:
            token.start, token.end = start, end
        elif role == v.NUMBER:
            token.number = 0
            while start < end and 48 <= page[start] <= 57 and token.number < 1000:
                token.number = token.number * 10 + page[start] - 48
                start += 1
    return at


@kernel
def _tokenize(page: np.ndarray, table: np.ndarray, max_elements: int, unclosed: np.ndarray, tokens: np.ndarray) -> int:
    size = len(page)
    count = elements = at = text = 0
    while text < size:
        if elements > max_elements or count + 2 > len(tokens):
            return -1
        start = _find(page, _LESS, at)
        second = page[start + 1] + 0 if start + 1 < size else 0
        name = start + 2 if second == _SLASH else start + 1
        is_tag = name < size and 97 <= page[name] | 32 <= 122
        if start < size and not (is_tag or second in (_BANG, _QUESTION, _SLASH)):
            at = start + 1
            continue
        if start > text:
            token = tokens[count]
            token.kind, token.start, token.end, token.closing, token.block = v.TEXT, text, start, False, False
            count += 1
        if not is_tag:
            at = text = _comment_end(page, start)
            continue

        at, key, hint_key = name, v.TAG, v.TAG_HINT
        while at < size and not _ends_name(page[np.uint32(at)]):
            key, hint_key = mix(key, page[np.uint32(at)] | 32), mix(hint_key, page[np.uint32(at)] | 32)
            at += 1
        length, tag = at - name, look_up(table, key)
        token = tokens[count]
        token.kind = tag & 255 if tag else v.UNKNOWN + (key >> 32) % (v.KINDS - v.UNKNOWN)
        token.closing, token.block, token.void = second == _SLASH, tag & v.BLOCK != 0, tag & v.VOID != 0
        token.hints, token.style, token.number, token.start, token.end = look_up(table, hint_key), 0, 1, start, start
        at = _read_attributes(page, at, table, token)
        if at >= size:
            break
        self_closed = page[at - 1] == _SLASH and token.kind != v.LINK and not token.block
        token.void |= self_closed
        at = text = at + 1
        elements += not token.closing

        if tag & (v.RAW | v.FOREIGN):
            if token.closing or self_closed or unclosed[token.kind]:
                continue
            end = _end_tag(page, at, name, length)
            if end == size and tag & v.FOREIGN:
                unclosed[token.kind] = True  # and do not search again, which would take quadratic time
                continue
            if token.kind == v.SUMMARY:
                token.start = at
            token.end, token.void = end, True
            at = text = _find(page, _GREATER, end) + 1
        if token.hints & v.FORMULA and (token.kind == v.SCRIPT or token.kind == v.IMAGE) and not token.closing:
            token.end = token.end if token.kind == v.SCRIPT else at
            token.kind = v.MATH
        elif token.kind == v.META and token.hints & (v.TITLE | v.DESCRIPTION):
            token.kind = v.SUMMARY
        count += 1
    return count
