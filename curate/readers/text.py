"""Plain text, cut by a separator, by line or by paragraph; and files that are one document each.

Documents are found as offsets into a block, so no Python string is made for them. Line ends become \\n.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.buffers import TEXT, byte_lengths
from curate.readers.documents import DROP, as_text, document_table, positional_ids
from curate.readers.reading import MAX_PAGE, MAX_TEXT, TABLE_ROWS, Reading
from curate.readers.streams import Block, Stream

END_OF_TEXT = "<|endoftext|>"
LINE_ENDS = (b"\n", b"\r")
_BLANK_LINES = (b"\n\n", b"\n\r\n", b"\r\r", b"\n \n", b"\n \r\n", b"\n\t\n")


def _separator(reading: Reading) -> str:
    return {"lines": "\n", "jsonl": "\n", "paragraphs": "\n\n"}.get(reading.format) or (
        reading.spec.separator or END_OF_TEXT
    )


def marks(reading: Reading) -> tuple[bytes, ...]:
    """Bytes after which a new document is sure to start."""
    separator = _separator(reading).encode()
    spellings = tuple(dict.fromkeys(separator.replace(b"\n", end) for end in (b"\n", b"\r\n", b"\r")))
    return {b"\n": LINE_ENDS, b"\n\n": _BLANK_LINES}.get(separator, spellings)


def line_starts(content: bytes) -> np.ndarray:
    """Where each line starts, after any byte order mark, and then where the last one ends."""
    end = ord("\n" if b"\n" in content else "\r")
    data, step = np.frombuffer(content, np.uint8), 1 << 18  # in steps, so that the mask stays in the cache
    starts = [np.flatnonzero(data[at : at + step] == end) + at + 1 for at in range(0, len(data), step)]
    bounds = np.concatenate([[3 * content.startswith(codecs.BOM_UTF8)], *starts, [len(data)]])
    return bounds[:-1] if bounds[-2] == bounds[-1] else bounds


def _bounds(content: bytes, separator: str) -> np.ndarray:
    """Where the first document starts, and then where each separator starts and ends, and the end."""
    if separator == "\n\n":
        pattern = rb"\n[ \t\r]*\n" if b"\n" in content else rb"\r[ \t]*\r"
    else:
        pattern = rb"(?:\r\n?|\n)".join(map(re.escape, separator.encode().split(b"\n")))
    spans = chain.from_iterable(map(re.Match.span, re.finditer(pattern, content)))
    return np.fromiter(chain([3 * content.startswith(codecs.BOM_UTF8)], spans, [len(content)]), np.int64)


def _is_binary(content: bytes) -> bool:
    return content.count(0, 0, 4096) > 2 + min(len(content), 4096) // 100


def separated(blocks: Iterable[Block], reading: Reading) -> Iterator[pa.Table]:
    separator = _separator(reading)
    for block in blocks:
        content = block.content
        if block.offset == 0 and _is_binary(content) and "\0" not in separator and not reading.spec.encoding:
            raise reading.error("this is not UTF-8 text. Set the input's `format`, or its `encoding`.")
        unmarked = block.offset == 0 and separator == END_OF_TEXT and separator.encode() not in content
        if unmarked and (block.too_large or len(content) > MAX_TEXT):
            raise reading.error(
                f"no {END_OF_TEXT} in the first {MAX_TEXT >> 20} MB, which is too much for one document. "
                "Set input.format=lines or input.format=paragraphs, or give input.separator."
            )
        if block.too_large:
            ids = positional_ids(reading, np.array([block.offset]))
            yield document_table(ids, pa.array([""], TEXT), {}, pa.array(["too_large"], TEXT))
        elif unmarked:
            yield file_table([whole_text(content, reading, alone=True)], reading.format)
        elif separator == "\n":
            yield from _pieces(block, line_starts(content), 1, reading)
        else:
            yield from _pieces(block, _bounds(content, separator), 2, reading)


def _pieces(block: Block, bounds: np.ndarray, step: int, reading: Reading) -> Iterator[pa.Table]:
    """Every `step`th stretch between bounds as a document, if it is not blank."""
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(block.content)]
    stretches = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)
    for at in range(0, len(stretches), TABLE_ROWS):
        rows = np.arange(at, min(at + TABLE_ROWS, len(stretches)), step)
        part = stretches.slice(at, TABLE_ROWS) if step == 1 else stretches.take(rows)
        try:
            text = part.cast(TEXT)
        except pa.ArrowInvalid:
            reading.require_utf8(block.content)
            text = as_text(part, reading)
        if step == 1:  # a line keeps its indent
            text = pc.ascii_rtrim_whitespace(text)
        else:
            text = pc.ascii_trim_whitespace(text)
            if b"\r" in block.content:
                text = pc.replace_substring(pc.replace_substring(text, "\r\n", "\n"), "\r", "\n")
        filled = byte_lengths(text) > 0
        if not filled.all():
            text, rows = text.filter(filled), rows[filled]
        yield document_table(positional_ids(reading, bounds[rows] + block.offset), text, {}, None)


WholeFile = tuple[str, bytes, str | None]  # name, content, reason to drop


def whole_file(reading: Reading) -> WholeFile:
    stream, page = Stream(reading), reading.format == "html"
    pieces, size = [], 0
    for piece in stream.pieces() if page else stream.utf8():
        if (size := size + len(piece)) > (MAX_PAGE if page else MAX_TEXT):
            return reading.file.name, b"", "too_large"
        pieces.append(piece)
    if stream.cut_off:
        return reading.file.name, b"", "broken_record"
    return (reading.file.name, b"".join(pieces), None) if page else whole_text(b"".join(pieces), reading, alone=False)


def whole_text(content: bytes, reading: Reading, alone: bool) -> WholeFile:
    """One file in a legacy encoding is dropped from among many, and is an error `alone`."""
    name, content = reading.file.name, content.removeprefix(codecs.BOM_UTF8)
    if _is_binary(content):
        return name, b"", "not_text"
    try:
        content.isascii() or content.decode()
    except UnicodeDecodeError:
        if alone:
            reading.require_utf8(content)
        elif reading.is_foreign(content):
            return name, b"", "not_utf8"
        content = reading.decode(content).encode()
    return name, content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content, None


def file_table(files: list[WholeFile], format: str, charset: str | None = None) -> pa.Table:
    names, contents, reasons = zip(*files, strict=True)
    ids, drops, content = pa.array(names, TEXT), pa.array(reasons, TEXT), pa.array(contents, pa.large_binary())
    if format != "html":
        return document_table(ids, content.view(TEXT), {"path": ids}, drops)
    charsets, urls = pa.array([charset] * len(ids), TEXT), pa.nulls(len(ids), TEXT)
    return pa.table({"id": ids, "html": content, "charset": charsets, "url": urls, "path": ids, DROP: drops})
