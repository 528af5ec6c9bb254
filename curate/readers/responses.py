"""The page inside a stored HTTP response.

Crawlers often undo chunking or compression and keep the header that announced it, and often cut long bodies short.
So an encoding is undone as far as the bytes bear it out.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress

import brotli

from curate.readers.compression import PIECE, BadData, codec_of, decompress
from curate.readers.reading import MAX_PAGE

_STATUS = re.compile(rb"\s*HTTP/[\d.]+ +(\d{3})")
_HEADER_END = re.compile(rb"\n\r*\n")
_FIELD = re.compile(rb"\n([\w-]+)[ \t]*:[ \t]*([^\r\n]*(?:\r?\n[ \t][^\r\n]*)*)")
_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,8})[ \t]*(?:;[^\r\n]{0,200})?\r?\n")
_CHARSET = re.compile(rb"charset\s*=\s*[\"']?([\w.:-]+)", re.IGNORECASE)
_MARKUP = re.compile(rb"<(?:!doctype\s+html|html|head|body|title|div|p|h1|a|table|script)[\s>]", re.IGNORECASE)
_HTML = (b"text/html", b"application/xhtml+xml")
_UNTOLD = (b"", b"application/octet-stream", b"no-type", b"unknown")


class Unusable(Exception):
    """Carries the reason to drop a record."""


def fields(header: bytes) -> dict[bytes, bytes]:
    """The `Name: value` lines after the first line, by lower-case name."""
    return {name.lower(): value.rstrip() for name, value in _FIELD.findall(header)}


def page(content: bytes, content_type: bytes, identified_type: bytes, is_http: bool) -> tuple[bytes, str | None]:
    """The HTML and the charset that was declared for it."""
    header: dict[bytes, bytes] = {}
    if is_http and (status := _STATUS.match(content)):
        if status[1] not in (b"200", b"203"):
            raise Unusable("http_status")
        end = _HEADER_END.search(content, status.end())
        split = end.end() if end else len(content)
        header, content = fields(content[:split]), content[split:]
        content_type = header.get(b"content-type", b"")
    elif content_type.startswith(b"application/http"):  # a reply with no header, as HTTP/0.9 sends
        content_type = b""
    media_type = re.split(rb"[;, ]", (identified_type or content_type).lower(), maxsplit=1)[0]
    if media_type not in _HTML + _UNTOLD:
        raise Unusable("not_html")
    transfer = header.get(b"transfer-encoding", b"").lower()
    if b"chunked" in transfer:
        content = _dechunk(content)
    for encoding in re.findall(rb"[a-z]+", header.get(b"content-encoding", b"").lower() + b" " + transfer)[:-5:-1]:
        content = _decompress(content, encoding)
    if len(content) > MAX_PAGE:
        raise Unusable("too_large")
    if media_type in _UNTOLD and not _MARKUP.search(content, 0, 1024):
        raise Unusable("not_html")
    charset = _CHARSET.search(content_type)
    return content, charset[1].decode().lower() if charset else None


def is_complete(content: bytes) -> bool:
    """Whether a response has all the body that its own header announces."""
    end = _HEADER_END.search(content) if _STATUS.match(content) else None
    length = fields(content[: end.end()]).get(b"content-length", b"")[:18] if end else b""
    return bool(end and length.isdigit() and 0 < int(length) <= len(content) - end.end())


def _dechunk(content: bytes) -> bytes:
    body, at = bytearray(), 0
    while chunk := _CHUNK.match(content, at):
        at = chunk.end() + int(chunk[1], 16)
        if at == chunk.end():
            return bytes(body)
        body += content[chunk.end() : at]
    return bytes(body) + content[at:]


def _decompress(content: bytes, encoding: bytes) -> bytes:
    if encoding not in (b"gzip", b"deflate", b"br", b"zstd") or not content:
        return content
    pieces, size = [], 0
    with suppress(BadData, brotli.error, zlib.error):
        for piece in _decoded(content, encoding):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_PAGE:
                raise Unusable("too_large")
    if content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") or (not size and _MARKUP.search(content, 0, 1024)):
        return content
    if not size:
        raise Unusable("broken_body")
    return b"".join(pieces)


def _decoded(content: bytes, encoding: bytes) -> Iterator[bytes]:
    if codec := codec_of(content):
        yield from decompress(codec, [content])
    elif encoding == b"br":
        decoder = brotli.Decompressor()
        yield decoder.process(content, output_buffer_limit=PIECE)
        yield from iter(lambda: decoder.process(b"", output_buffer_limit=PIECE), b"")
    elif encoding == b"deflate":  # servers send it with and without the zlib wrapper
        wrapped = content[0] & 15 == 8 and int.from_bytes(content[:2]) % 31 == 0
        yield zlib.decompressobj(15 if wrapped else -15).decompress(content, MAX_PAGE + 1)
