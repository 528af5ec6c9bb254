"""Replaces e-mail addresses, public IP addresses and secret keys with placeholders.

A kernel marks the few places where one could be, and patterns of bounded length judge only those, so time is linear.
The price: text that is dense with addresses, such as a server log, goes at Python's speed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from curate.buffers import pack, unpack
from curate.steps.pii import PLACEHOLDERS
from curate.text.compiling import kernel
from curate.text.pii_patterns import KEY_PREFIXES, find_email, find_ipv4, find_ipv6, find_key, find_url_password

_AT, _IPV4, _IPV6, _KEY = range(4)
_FINDERS = {
    _AT: (("secrets", find_url_password), ("emails", find_email)),
    _IPV4: (("ips", find_ipv4),),
    _IPV6: (("ips", find_ipv6),),
    _KEY: (("secrets", find_key),),
}
_SHORTEST_KEY = 10  # "-----BEGIN"
_SPAN = 1 << 20  # bytes scanned at a time, which bounds the list of candidates

_IN_KEY = np.array([chr(byte).isalnum() or chr(byte) in "_-" for byte in range(128)] + [False] * 128, np.uint8)
_IS_SIGN = np.array([chr(byte) in "@%.:" for byte in range(256)], np.uint8)
_STARTS_KEY = np.zeros((256, 256), bool)
for _prefix in KEY_PREFIXES:
    _STARTS_KEY[_prefix[0], _prefix[1]] = True


@kernel
def _scan(
    data: np.ndarray,
    offsets: np.ndarray,
    row: int,
    start: int,
    stop: int,
    in_key: np.ndarray,
    is_sign: np.ndarray,
    starts_key: np.ndarray,
    found: np.ndarray,
) -> int:
    """Writes the row, position and sort of each candidate that shows in `start:stop`."""
    count = 0
    while start < stop:
        while offsets[row + 1] <= start:
            row += 1
        first, last, run = offsets[row], offsets[row + 1], 0
        while run < _SHORTEST_KEY and start - run > first and in_key[data[start - run - 1]]:
            run += 1
        for at in range(start, min(last, stop)):
            byte = data[np.uint64(at)]
            run = (run + 1) * in_key[byte]
            if not (is_sign[byte] | (run == _SHORTEST_KEY)) or at == first:
                continue
            sort, place = -1, at
            if run:
                place = at - _SHORTEST_KEY + 1
                if starts_key[data[place], data[place + 1]]:
                    sort = _KEY
            elif at + 2 >= last:
                continue
            elif byte == 46:  # the second dot of 1.22.3.4
                if 48 <= data[at - 1] <= 57 and 48 <= data[at + 1] <= 57:
                    left, right = at - 1, at + 1
                    while left > first and at - left < 4 and 48 <= data[left] <= 57:
                        left -= 1
                    while right < last - 1 and right - at < 4 and 48 <= data[right] <= 57:
                        right += 1
                    if data[left] == 46 and data[right] == 46:
                        sort = _IPV4
            elif byte == 58:  # every public IPv6 address starts with 2xxx:
                if at - 4 >= first and data[at - 4] == 50 and data[at + 1] >= 48:
                    sort, place = _IPV6, at - 4
            elif (
                data[at - 1] > 32 and data[at + 1] >= 48 and (byte == 64 or (data[at + 1] == 52 and data[at + 2] == 48))
            ):
                sort = _AT
            if sort >= 0:
                found[count, 0], found[count, 1], found[count, 2] = row, place - first, sort
                count += 1
        start = last
    return count


def _candidates(data: np.ndarray, offsets: np.ndarray) -> Iterator[list[int]]:
    found = np.empty((min(_SPAN, offsets[-1] - offsets[0]), 3), np.int64)
    for start in range(offsets[0], offsets[-1], _SPAN):
        row = int(np.searchsorted(offsets, start, "right")) - 1
        stop = min(start + _SPAN, int(offsets[-1]))
        yield from found[: _scan(data, offsets, row, start, stop, _IN_KEY, _IS_SIGN, _STARTS_KEY, found)].tolist()


def replace(text: pa.Array, placeholders: Mapping[str, str]) -> tuple[pa.Array, np.ndarray, Counter[str]]:
    """The text with the kinds in `placeholders` masked, and the counts by document and by kind."""
    data, offsets = unpack(text)
    memory, masked, copied = data.data, bytearray(), int(offsets[0])
    growth, by_document, by_kind = np.zeros(len(text) + 1, np.int64), np.zeros(len(text), np.int32), Counter[str]()
    spelled = {kind: placeholder.encode() for kind, placeholder in placeholders.items()}
    current = -1
    for row, place, sort in _candidates(data, offsets):
        if row != current:
            current, base = row, int(offsets[row])
            document = memory[base : offsets[row + 1]]
        if base + place < copied:
            continue
        for kind, find in _FINDERS[sort]:
            if kind in spelled and (span := find(document, place)):
                start, end = max(base + span[0], copied), base + span[1]
                if memory[start:end] != spelled[kind]:
                    masked += memory[copied:start]
                    masked += spelled[kind]
                    copied = end
                    growth[row + 1] += len(spelled[kind]) - (end - start)
                    by_document[row] += 1
                    by_kind[kind] += 1
                break
    if by_kind:
        masked += memory[copied : offsets[-1]]
        text = pack(np.frombuffer(masked, np.uint8), offsets - offsets[0] + np.cumsum(growth))
    return text, by_document, by_kind


def mask(text: pa.Array) -> pa.Array:
    """A large_string array with every kind masked by its default placeholder. Nulls stay null."""
    masked = replace(text, PLACEHOLDERS)[0]
    if not text.null_count or masked is text:
        return masked
    import pyarrow.compute as pc

    return pc.if_else(text.is_valid(), masked, text)
