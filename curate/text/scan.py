"""What the text kernels are made of: reading UTF-8 a character or eight bytes at a time, and hashing it.

Nothing here checks bounds or validity: callers pass valid UTF-8 and positions inside it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from curate.text.compiling import inline
from curate.text.unicode import LAST, LINE_BREAK, SPACE

U64 = np.uint64
ONES = U64(0x0101010101010101)
HIGH_BITS = U64(0x8080808080808080)
ODD = U64(0x9E3779B97F4A7C15)


def _reader(bits: int, result: Any) -> Any:
    def typer(_context: Any, data: Any, position: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
            address = builder.bitcast(builder.gep(start, [arguments[1]]), ir.IntType(bits).as_pointer())
            return builder.zext(builder.load(address, align=1), ir.IntType(64))

        return result(data, types.int64), generate

    return intrinsic(typer)


byte = _reader(8, types.int64)  # data[position], without the test for a negative position
_eight = _reader(64, types.uint64)


@inline
def eight(data: np.ndarray, position: int, end: int) -> np.uint64:
    """The next eight bytes, the first of them lowest, with zeros from `end` on."""
    if position + 8 <= end:
        return _eight(data, position)
    block = U64(0)
    while end > position:
        end -= 1
        block = block << U64(8) | U64(byte(data, end))
    return block


@inline
def between(block: np.uint64, low: int, high: int) -> np.uint64:
    """The high bit of each byte that is in an ASCII range."""
    seven = block & ~HIGH_BITS
    return (seven + ONES * U64(128 - low)) & ~(seven + ONES * U64(127 - high)) & ~block & HIGH_BITS


@inline
def first_marked(marks: np.uint64) -> int:
    """Which byte is the first with its high bit set; 8 if none is."""
    return int(np.int64(trailing_zeros(marks))) >> 3  # type: ignore[call-arg]


@inline
def character(data: np.ndarray, position: int, end: int) -> tuple[int, int]:
    """The code point at a position and the position after it. From `end` on there are spaces."""
    if position >= end:
        return 32, position + 1
    code = byte(data, position)
    if code < 0x80:
        return code, position + 1
    code = code << 6 | byte(data, position + 1) & 63
    if code < 0xE0 << 6:
        return code & 0x7FF, position + 2
    code = code << 6 | byte(data, position + 2) & 63
    if code < 0xF0 << 12:
        return code & 0xFFFF, position + 3
    return (code << 6 | byte(data, position + 3) & 63) & 0x1FFFFF, position + 4


@inline
def previous(data: np.ndarray, position: int) -> int:
    """Where the character before a position starts."""
    position -= 1
    while byte(data, position) & 0xC0 == 0x80:
        position -= 1
    return position


@inline
def classes(table: np.ndarray, code: int) -> int:
    return np.int64(table[U64(code if code < LAST else LAST)])  # type: ignore[return-value]


@inline
def absorb(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state ^ value) * ODD
    return state ^ state >> U64(32)


@inline
def finish(state: np.uint64) -> np.uint64:
    state *= U64(0xD6E8FEB86659FD93)
    return state ^ state >> U64(29)


@inline
def equal(block: np.uint64, value: int) -> np.uint64:
    """The high bit of each byte that has this value."""
    differs = block ^ ONES * U64(value)
    return ~(((differs & ~HIGH_BITS) + ~HIGH_BITS) | differs) & HIGH_BITS


@inline
def count_marked(marks: np.uint64) -> int:
    return int(np.int64((marks >> U64(7)) * ONES >> U64(56)))


@inline
def line_end(data: np.ndarray, at: int, end: int, table: np.ndarray) -> tuple[int, int]:
    """Where this line ends and the next one starts, as for str.splitlines."""
    while at < end:
        block = eight(data, at, end)
        marks = between(block, 10, 30) | equal(block | ONES * U64(0x20), 0xE2)  # C2 and E2 start the rare breaks
        if not marks:
            at += 8
            continue
        at += first_marked(marks)
        code, after = character(data, at, end)
        if classes(table, code) & LINE_BREAK:
            return at, after + (code == 13 and after < end and byte(data, after) == 10)
        at = after
    return end, end


@inline
def trim(data: np.ndarray, start: int, end: int, table: np.ndarray) -> tuple[int, int]:
    while start < end:
        code, after = character(data, start, end)
        if not classes(table, code) & SPACE:
            break
        start = after
    while end > start and classes(table, character(data, previous(data, end), end)[0]) & SPACE:
        end = previous(data, end)
    return start, end
