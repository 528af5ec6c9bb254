"""Block lists as sorted arrays of hashes, and URLs hashed the same way.

An entry costs eight bytes and is never a Python object. The price is a false match for one URL in about 10^11 on a
list of ten million. Host names are hashed from the right, so one pass gives the hash of every parent domain.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate import storage
from curate.buffers import unpack
from curate.errors import UserError
from curate.text.compiling import inline, kernel
from curate.text.scan import ODD, U64, absorb, byte, eight

MAX_LINE = 1 << 24
_BLOCK = 1 << 22
_COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "lz4": "lz4"}
_DOT, _SLASH, _HASH, _STAR = b"./#*"
_WWW, _SLASHES = (U64(int.from_bytes(part, "little")) for part in (b"www.", b"//"))
_AFTER_HOST = tuple(b"/?#\\")
_BETWEEN_FIELDS = tuple(b",;\"'^$")
_COMMENTS = tuple(b"#!;[@")


def read_blocks(address: str) -> Iterator[bytes]:
    """A list file in blocks of whole lines."""
    compression = _COMPRESSIONS.get(address.rpartition(".")[2].lower())
    try:
        with storage.reader(address) as file, pa.input_stream(file, compression) as stream:
            rest = b""
            while block := stream.read(_BLOCK):
                if b"\0" in block:
                    raise UserError(f"{address} is not UTF-8 text. Unpack it, or save it as UTF-8.")
                lines, _, rest = (rest + block).replace(b"\r", b"\n").rpartition(b"\n")
                if len(rest) > MAX_LINE:
                    raise UserError(f"{address} has a line over {MAX_LINE >> 20} MB. Put each entry on its own line.")
                yield lines.replace("\ufeff".encode(), b"") if not lines.isascii() else lines
            yield rest.removeprefix("\ufeff".encode())
    except OSError as error:
        raise UserError(f"{address} cannot be read as a list: {error.strerror or error}. Check the file.") from None


def _to_ascii(text: str) -> str:
    """Spells the host of a URL or of a list's entry in Punycode."""

    def encode(host: re.Match[str]) -> str:
        with suppress(UnicodeError):
            return host[0].encode("idna").decode()
        return host[0]

    return re.sub(r"(?:(?<=//)|(?<![^\s,;\"'|*]))[^\s,;\"'|*/:?#^]{1,253}", encode, text)


class BlockList:
    """Domains, which block their subdomains too, and single URLs, whatever their scheme, case or `www.`."""

    def __init__(self, blocks: Iterable[bytes], *, whole_domains: bool) -> None:
        parts = [np.empty(0, U64)]
        for block in blocks:
            if not block.isascii():
                lines = block.split(b"\n")
                block = b"\n".join(
                    line if line.isascii() else _to_ascii(line.decode(errors="replace")).encode() for line in lines
                )
            keys = np.empty(len(block) // 2 + 1, U64)
            parts.append(keys[: _parse(np.frombuffer(block, np.uint8), whole_domains, keys)].copy())
        self.keys = np.concatenate(parts)
        self.keys.sort()

    def __len__(self) -> int:
        return len(self.keys)

    def match(self, urls: pa.Array) -> pa.Array:
        """For each URL, the domain or address that is on the list, or null."""
        if not pc.all(pc.string_is_ascii(urls), min_count=0).as_py():
            urls = pa.array([url if url.isascii() else _to_ascii(url) for url in urls.to_pylist()], pa.large_string())
        data, offsets = unpack(urls)
        spans = np.zeros((len(urls), 2), np.int64)
        _match(data, offsets, self.keys, spans)
        matches = [str(data.data[start:end], "utf-8").lower() if end else None for start, end in spans.tolist()]
        return pa.array(matches, pa.large_string())


@inline
def _parts(data: np.ndarray, start: int, end: int) -> tuple[int, int, int, int]:
    """Where the host starts and ends, and the same for the path with its query, less any closing slash."""
    path = start
    while path < end and byte(data, path) not in _AFTER_HOST:
        path += 1
    if eight(data, path, min(path + 2, end)) == _SLASHES and (path == start or byte(data, path - 1) == 58):
        start = path = path + 2
        while path < end and byte(data, path) not in _AFTER_HOST:
            path += 1
    stop = path
    for at in range(start, path):
        if byte(data, at) == 64:  # after a user name
            start, stop = at + 1, path
        elif byte(data, at) == 58:  # before a port
            stop = at
    while stop > start and byte(data, stop - 1) == _DOT:
        stop -= 1
    last = path
    while last < end and byte(data, last) != _HASH:
        last += 1
    while last > path and byte(data, last - 1) == _SLASH:
        last -= 1
    return start, stop, path, last


@inline
def _hash(state: np.uint64, data: np.ndarray, start: int, end: int) -> np.uint64:
    for at in range(end - 1, start - 1, -1):
        code = byte(data, at)
        state = absorb(state, U64(code + 32 if 65 <= code <= 90 else code))
    return state


@inline
def _page_key(data: np.ndarray, start: int, stop: int, path: int, last: int) -> np.uint64:
    start += 4 * (eight(data, start, min(start + 4, stop)) | U64(0x202020) == _WWW)
    return _hash(_hash(ODD, data, path, last), data, start, stop)


@kernel
def _parse(data: np.ndarray, whole_domains: bool, keys: np.ndarray) -> int:
    """Hashes every field with a dot in it. In a hosts file that includes 0.0.0.0, which does no harm."""
    count = at = 0
    end = len(data)
    while at < end:
        code = byte(data, at)
        if code in _COMMENTS and (code != 59 or at == 0 or byte(data, at - 1) <= 32):
            while at < end and byte(data, at) != 10:
                at += 1
        elif code <= 32 or code == 124 or code in _BETWEEN_FIELDS:
            at += 1
        else:
            start, dots, in_path, hides = at, 0, False, False
            while at < end and byte(data, at) > 32:
                code = byte(data, at)
                # Commas and the like are part of a URL's path, except in a list of domains.
                if code == 34 or (code in _BETWEEN_FIELDS and (whole_domains or not in_path)):
                    break
                in_path |= code == _SLASH and dots > 0
                dots += code == _DOT
                hides |= code == _HASH and byte(data, at - 1) == _HASH  # an ad blocker's rule for part of a page
                at += 1
            start, stop, path, last = _parts(data, start, at)
            dots = 0
            for place in range(start, stop):  # in the host alone: "net." ends a sentence, and is no domain
                dots += byte(data, place) == _DOT
            while start < stop and byte(data, start) in (_DOT, _STAR):
                start += 1
            if dots and start < stop and not hides:
                is_domain = whole_domains and path == last
                keys[count] = (
                    _hash(U64(0), data, start, stop) if is_domain else _page_key(data, start, stop, path, last)
                )
                count += 1
    return count


@inline
def _has(keys: np.ndarray, key: np.uint64) -> bool:
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) >> 1
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low < len(keys) and keys[low] == key


@kernel
def _match(data: np.ndarray, offsets: np.ndarray, keys: np.ndarray, spans: np.ndarray) -> None:
    for index in range(len(spans)):
        start, stop, path, last = _parts(data, offsets[index], offsets[index + 1])
        if start == stop:
            continue
        state, first, final = U64(0), 0, 0
        for at in range(stop - 1, start - 1, -1):
            state = _hash(state, data, at, at + 1)
            if not final and (at == start or byte(data, at - 1) == _DOT) and _has(keys, state):
                first, final = at, stop
        for code in (46, 119, 119, 119):  # www.example.com on the list blocks example.com, but not its subdomains
            state = absorb(state, U64(code))
        if not final and _has(keys, state):
            first, final = start, stop
        if not final and _has(keys, _page_key(data, start, stop, path, last)):
            first, final = start, last if last > path else stop
        spans[index, 0], spans[index, 1] = first, final
