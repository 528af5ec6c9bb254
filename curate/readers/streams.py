"""A file's content in order, in pieces of bounded size, and cut into blocks of whole records."""

from __future__ import annotations

import codecs
import io
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any

from curate import storage
from curate.errors import UserError
from curate.readers.compression import BadData, at_least, codec_of, decompress
from curate.readers.discovery import File
from curate.readers.reading import MAX_RECORD, Reading, Span

PROBE = 64 << 10

_BOMS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def open_stored(file: File) -> IO[bytes]:
    try:
        if storage.is_remote(file.address):
            # The default read-ahead would fetch tens of megabytes to find one line end.
            return storage.filesystem(file.address).open(file.address, "rb", block_size=2 << 20)
        return open(file.address, "rb")
    except (FileNotFoundError, PermissionError) as error:
        raise UserError(f"Cannot read {file.address}: {error.strerror or error}.") from None


def encoding_of(head: bytes, reading: Reading) -> str | None:
    """The encoding to convert from, by byte order mark or as the user named it. None for UTF-8."""
    marked = (name for mark, name in _BOMS.items() if head.startswith(mark))
    encoding = next(marked, None if head.startswith(codecs.BOM_UTF8) else reading.spec.encoding)
    return encoding if encoding and not codecs.lookup(encoding).name.startswith("utf-8") else None


class _Pieces(io.RawIOBase):
    """A file over an iterator of bytes."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self.rest = pieces, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self.rest:
            self.rest = memoryview(next(filter(None, self._pieces), b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size


def as_file(pieces: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Pieces(pieces), PROBE)


def unread(file: Any, content: bytes) -> None:
    """Puts bytes back at the front of a file from `as_file`."""
    buffered = file.read(len(file.peek()))
    file.raw.rest = memoryview(content + buffered + file.raw.rest)


class Stream:
    """The content of a file, or of a range of it that starts where a record does."""

    def __init__(self, reading: Reading, span: Span | None = None) -> None:
        self.reading, self.span = reading, span or Span()
        self.cut_off = False  # salvaged, so the last record is not whole

    def _stored(self) -> Iterator[bytes]:
        reading, end = self.reading, sys.maxsize if self.span.end is None else self.span.end
        try:
            with open_stored(reading.file) as file:
                position = file.seek(self.span.start)
                while piece := file.read(min(PROBE, end - position)):
                    reading.stored_position = position = position + len(piece)
                    yield piece
        except UserError:
            raise
        except Exception as error:  # each store's client has classes of its own
            raise reading.interrupted(error) from error

    def pieces(self) -> Iterator[bytes]:
        stored = self._stored()
        head = next(stored, b"")
        # Only gzip is ever entered in the middle, and no text starts as gzip does.
        codec = codec_of(head[:3] if self.span.start else head)
        stored = chain([head], stored)
        try:
            yield from decompress(codec, stored) if codec else stored
        except BadData as error:
            self.cut_off = True
            self.reading.damaged(str(error))

    def utf8(self) -> Iterator[bytes]:
        """The pieces of a text file. A UTF-8 byte order mark stays, so that offsets hold."""
        pieces = self.pieces()
        head = at_least(len(codecs.BOM_UTF32), b"", pieces)
        pieces = chain([head], pieces)
        encoding = None if self.span.start else encoding_of(head, self.reading)
        if encoding is None:
            yield from pieces
            return
        for text in codecs.iterdecode(pieces, encoding, "replace"):
            if replaced := text.count("\ufffd"):
                self.reading.notes.counts["replaced_characters"] += replaced
            yield text.encode(errors="replace")


@dataclass(frozen=True)
class Block:
    """Whole records. With `too_large`, one record past the size limit, whose bytes were not kept."""

    offset: int
    content: bytes
    too_large: bool = False


def blocks(stream: Stream, marks: Sequence[bytes], size: int) -> Iterator[Block]:
    """Blocks of about `size` bytes, each ending in a mark. Later marks count only in a piece without the first."""
    offset = position = stream.span.start
    held: list[bytes] = []
    tail = b""  # a mark may straddle two pieces
    overlap = max(map(len, marks)) - 1
    last_end = offset

    def take(end: int) -> Block:
        nonlocal offset, held
        rest = _pop(held, position - end)
        block, offset, held = Block(offset, b"".join(held)), end, [rest]
        return block

    for piece in stream.utf8():
        window = tail + piece if tail else piece
        held.append(piece)
        position += len(piece)
        start = position - len(window)
        mark = next((mark for mark in marks if mark in window), None)
        if mark and position - last_end > MAX_RECORD:
            offset = start + window.index(mark) + len(mark)
            yield Block(last_end, b"", too_large=True)
            held = [window[offset - start :]]
        if mark:
            last_end = start + window.rindex(mark) + len(mark)
        if last_end > offset and position - offset >= size:
            yield take(last_end)
        if position - last_end > MAX_RECORD:
            held.clear()
        tail = window[max(len(window) - overlap, last_end - start, 0) :]
    if position - last_end > MAX_RECORD:
        yield Block(last_end, b"", too_large=True)
    elif (end := last_end if stream.cut_off else position) > offset:
        yield take(end)


def _pop(pieces: list[bytes], size: int) -> bytes:
    """Removes and returns the last `size` bytes."""
    popped = []
    while size:
        piece = pieces.pop()
        if len(piece) > size:
            pieces.append(piece[:-size])
        popped.append(piece[-size:])
        size -= len(popped[-1])
    return b"".join(reversed(popped))


def find(file: IO[bytes], offset: int, marks: Sequence[bytes], limit: int) -> int | None:
    """Where the first mark at or after `offset` ends, if that is before `limit`."""
    while offset < limit:
        file.seek(offset)
        window = file.read(PROBE)
        if mark := next((mark for mark in marks if mark in window), None):
            return offset + window.index(mark) + len(mark)
        offset += PROBE - max(map(len, marks)) + 1
    return None
