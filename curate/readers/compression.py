"""gzip, zstd, bz2, xz and lz4 as a flow of bounded pieces.

Compression is recognised by the first bytes, since names and HTTP headers often lie about it. The libraries' file
objects discard what they have decoded when a stream is cut off, so their decompressors are driven directly.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import Any

PIECE = 256 << 10
_HEADER_BYTES = 4096

Codec = Callable[[], Any]  # makes a decompressor with the interface of bz2's


class BadData(Exception):
    def __init__(self, corruption: Exception | None = None) -> None:
        super().__init__(f"the compressed data is corrupt ({corruption})" if corruption else "the file is cut off")
        self.cut_off = corruption is None


def gzip() -> Any:
    from isal import igzip_lib

    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)


def _zstd() -> Any:
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31})  # for zstd --long=31


_CODECS: dict[bytes, Codec] = {
    rb"\x1f\x8b\x08": gzip,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _zstd,
    rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)": lambda: import_module("bz2").BZ2Decompressor(),
    rb"\xfd7zXZ\x00": lambda: import_module("lzma").LZMADecompressor(),
    rb"\x04\x22\x4d\x18": lambda: import_module("lz4.frame").LZ4FrameDecompressor(),
}
_MAGIC = re.compile(b"|".join(b"(%s)" % magic for magic in _CODECS))


def codec_of(head: bytes) -> Codec | None:
    match = _MAGIC.match(head)
    return list(_CODECS.values())[match.lastindex - 1] if match and match.lastindex else None


def at_least(size: int, start: bytes, pieces: Iterator[bytes]) -> bytes:
    """`start`, continued from the pieces until it has that size or they end."""
    while len(start) < size and (piece := next(pieces, None)) is not None:
        start += piece
    return start


def decompress(codec: Codec, stored: Iterable[bytes]) -> Iterator[bytes]:
    """Goes through any number of members or frames, and the zeros that may pad them."""
    member: Any = None
    stored = iter(stored)
    for data in stored:
        while True:
            if member is None:
                if not (data := data.lstrip(b"\0")):
                    break
                # ISA-L misreads a gzip header that arrives in parts.
                member, data = codec(), at_least(_HEADER_BYTES, data, stored)
            try:
                piece, data = member.decompress(data, PIECE), b""
            except MemoryError:
                raise
            except Exception as error:  # each library has a class of its own
                raise BadData(error) from None
            if piece:
                yield piece
            if member.eof:
                member, data = None, member.unused_data or b""
            elif member.needs_input and len(piece) < PIECE:
                break
    if member is not None:
        raise BadData()
