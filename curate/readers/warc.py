"""Web archives: WARC, its text extracts (WET), and the older ARC.

All three are a header that gives a length, followed by that many bytes. They are framed here because the libraries
either lack ARC, or stop at a broken header, or pass over a cut-off end in silence. It costs some 15 µs a record.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
from isal import isal_zlib

from curate.readers import responses
from curate.readers.documents import DROP, as_text, document_table
from curate.readers.reading import MAX_PAGE, MAX_TEXT, TABLE_ROWS, Reading, Span
from curate.readers.schema import TEXT
from curate.readers.streams import PROBE, Stream, as_file, find

_GZIP = b"\x1f\x8b\x08"
_WARC_LINE = re.compile(rb"WARC/\d\.\d+\r?\n")
_ARC_LINE = re.compile(rb"(\w+:.*?) [\da-fA-F.:-]+ (\d{8,}) (\S*)(?: .*)? (\S+?)\r?\n")
_MAX_HEADER_LINES = 1000
_KINDS = ("warcinfo", "request", "metadata", "revisit", "continuation", "conversion", "response", "resource")


@dataclass
class _Record:
    position: int  # counted from the start of the span
    header: dict[bytes, bytes]
    content: bytes = b""
    drop: str | None = None


def record_start(file: IO[bytes], offset: int, limit: int) -> int | None:
    """The first gzip member at or after `offset` that starts a WARC record."""
    while (end := find(file, offset, [_GZIP], limit)) is not None:
        offset = end
        if _members_follow(file, end - len(_GZIP)):
            return end - len(_GZIP)
    return None


def _members_follow(file: IO[bytes], offset: int) -> bool:
    # A crawled .warc.gz can lie verbatim inside a record, but deflate interrupts verbatim bytes every 64 kB.
    file.seek(offset)
    rest = file.read(2 * PROBE)
    try:
        if not _WARC_LINE.match(isal_zlib.decompressobj(31).decompress(rest, 16)):
            return False
        at_end = len(rest) < 2 * PROBE
        while len(rest) > (0 if at_end else 100):
            member = isal_zlib.decompressobj(31)
            member.decompress(rest)
            if at_end and not member.eof:
                return False
            rest = member.unused_data
    except isal_zlib.error:
        return False
    return True


def _header(line: bytes, file: IO[bytes], arc: bool) -> dict[bytes, bytes] | None:
    """The header that starts at this line, in WARC's terms; None if none does."""
    if arc:
        if not (match := _ARC_LINE.fullmatch(line[:8192])):
            return None
        url, date, content_type, length = match.groups()
        return {
            b"warc-type": b"warcinfo" if url.startswith(b"filedesc:") else b"response",
            b"warc-target-uri": url,
            b"warc-date": re.sub(rb"^(....)(..)(..)(..)(..)(..).*", rb"\1-\2-\3T\4:\5:\6Z", date),
            b"content-type": content_type,
            b"content-length": length,
        }
    if not _WARC_LINE.fullmatch(line):
        return None
    lines = [line]
    while len(lines) < _MAX_HEADER_LINES and (line := file.readline(PROBE)).strip():
        lines.append(line)
    return responses.fields(b"".join(lines))


def _records(reading: Reading, span: Span) -> Iterator[_Record]:
    """After a broken header, reading picks up at the next line that starts a record."""
    stream = Stream(reading, span)
    file = as_file(stream.pieces())
    limit = MAX_TEXT if reading.format == "wet" else MAX_PAGE + PROBE
    position, lost, arc = 0, False, reading.format == "arc"
    while line := file.readline(PROBE):
        if not line.strip():
            continue
        header = _header(line, file, arc)
        length = header.get(b"content-length", b"") if header else b""
        if header is None or not length.isdigit() or len(length) > 18:
            if header is not None or not lost:
                yield _Record(position, header or {}, drop="broken_record")
                position += 1
            lost = True
            continue
        record, missing, lost = _Record(position, header), int(length), False
        if missing <= limit:
            record.content = file.read(missing)
            missing -= len(record.content)
        else:
            record.content, record.drop = file.read(PROBE), "too_large"
            missing -= len(record.content)
            while missing and (piece := file.read(min(missing, 16 * PROBE))):
                missing -= len(piece)
        if missing:
            reading.damaged("the file is cut off inside a record")
            record.drop = "broken_record"
        yield record
        position += 1
    if lost and position == 1:
        reading.damaged(f"this is not a {reading.format.upper()} file", "Set the input's `format`")
    elif lost:
        reading.damaged("the file is cut off, or ends in something other than a record")


def tables(reading: Reading, span: Span) -> Iterator[pa.Table]:
    rows, size, documents = [], 0, (b"conversion",) if reading.format == "wet" else (b"response", b"resource")
    for record in _records(reading, span):
        header = record.header
        kind, url = header.get(b"warc-type", b"").lower(), header.get(b"warc-target-uri", b"").strip(b"<>")
        if record.drop != "broken_record" and (kind not in documents or url.startswith((b"dns:", b"metadata:"))):
            name = "dns" if url.startswith(b"dns:") else kind.decode(errors="replace")
            if kind:
                reading.notes.counts[f"{name if name in (*_KINDS, 'dns') else 'other'}_records"] += 1
                continue
            record.drop = "broken_record"
        content, charset, drop = record.content, None, record.drop
        if reading.format != "wet" and drop != "broken_record":
            types = header.get(b"content-type", b""), header.get(b"warc-identified-payload-type", b"")
            try:
                content, charset = responses.page(content, *types, is_http=kind == b"response")
            except responses.Unusable as reason:
                drop = str(reason)
        place = f"{span.start}+{record.position}" if span.start else record.position
        identifier = header.get(b"warc-record-id") or f"{reading.file.name}:{place}".encode()
        rows.append((identifier, url or None, header.get(b"warc-date"), b"" if drop else content, charset, drop))
        size += len(content)
        if size >= reading.table_bytes or len(rows) == TABLE_ROWS:
            yield _table(rows, reading)
            rows, size = [], 0
    if rows:
        yield _table(rows, reading)


def _table(rows: list[tuple], reading: Reading) -> pa.Table:
    *labels, content, charsets, drops = (pa.array(column, pa.large_binary()) for column in zip(*rows, strict=True))
    ids, urls, dates = (as_text(column, reading) for column in labels)
    if reading.format == "wet":
        return document_table(ids, as_text(content, reading), {"url": urls, "date": dates}, drops.view(TEXT))
    columns = {"id": ids, "html": content, "charset": charsets.view(TEXT), "url": urls, "date": dates}
    return pa.table({**columns, DROP: drops.view(TEXT)})
