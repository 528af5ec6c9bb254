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

from curate.buffers import TEXT
from curate.readers import compression, responses
from curate.readers.documents import DROP, as_text, document_table
from curate.readers.reading import MAX_PAGE, MAX_TEXT, TABLE_ROWS, Reading, Span
from curate.readers.streams import PROBE, Stream, as_file, find, unread

_GZIP = b"\x1f\x8b\x08"
_WARC_LINE = re.compile(rb"WARC/\d\.\d+\r*\n")

_ARC_LINE = re.compile(rb"(\w+:.*?) [\da-fA-F.:-]+ (\d{8,}) (\S*)(?: .*)? (\S+?)\r?\n")
_SWALLOWED = re.compile(rb"\r\n\r\n(WARC/\d\.\d+\r\n)")
_BROKEN = "broken_record"
_MAX_HEADER_LINES = 1000
_MAX_REREAD = 256 << 20  # bounds the time that wrong lengths can cost
_KINDS = ("warcinfo", "request", "metadata", "revisit", "continuation", "conversion", "response", "resource", "dns")


@dataclass
class _Record:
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
    stored = file.read(2 * PROBE)
    pieces = compression.decompress(compression.gzip, [stored])
    starts_record = False
    try:
        starts_record = _WARC_LINE.match(next(pieces, b"")) is not None
        return starts_record and all(pieces)
    except compression.BadData as error:
        return starts_record and error.cut_off and len(stored) == 2 * PROBE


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
    if not line.endswith(b"\n") and len(line) < PROBE:
        raise EOFError
    return responses.fields(b"".join(lines))


def _records(reading: Reading, span: Span) -> Iterator[_Record]:
    """After a broken record, reading picks up at the next line that starts one."""
    file, arc = as_file(Stream(reading, span).pieces()), reading.format == "arc"
    limit = MAX_TEXT if reading.format == "wet" else MAX_PAGE + PROBE
    lost, found, reread, last = False, bool(span.start), 0, b"\n"
    while line := file.readline(PROBE):
        if not (last := line).strip():
            continue
        try:
            header = _header(line, file, arc)
        except EOFError:
            lost = found = True
            break
        length = header.get(b"content-length", b"") if header else b""
        found |= header is not None
        if header is None or not length.isdigit() or len(length) > 18:
            if header is not None or not lost:
                yield _Record(header or {}, drop=_BROKEN)
            lost, last = True, line if header is None else b"\n"
            continue
        content, missing = _content(file, int(length), limit)
        after = file.readline(PROBE)
        # Anything but a blank line or a header after the content shows that its length was wrong.
        lost = bool(after.strip()) and not (_ARC_LINE if arc else _WARC_LINE).fullmatch(after[:8192])
        suspect = (lost or missing) and int(length) <= limit and reread < _MAX_REREAD
        if suspect and (swallowed := _SWALLOWED.search(content + after)):
            unread(file, swallowed.string[swallowed.start(1) :])
            lost, missing, reread = True, 0, reread + len(content)
        elif after.strip():
            unread(file, after)
        if missing and not responses.is_complete(content):
            reading.damaged("the file is cut off inside a record")
            yield _Record(header, drop=_BROKEN)
            return
        yield _Record(header, content, _BROKEN if lost else "too_large" if int(length) > limit else None)
    if lost and not found:
        reading.damaged(f"this is not a {reading.format.upper()} file", "Set the input's `format`")
    elif lost and last.strip():
        reading.damaged("the file is cut off inside a record")


def _content(file: IO[bytes], length: int, limit: int) -> tuple[bytes, int]:
    """The content, or only its start if it is past the limit, and how many bytes of it the file lacks."""
    content = file.read(length if length <= limit else PROBE)
    missing = length - len(content)
    while missing and (piece := file.read(min(missing, 16 * PROBE))):
        missing -= len(piece)
    return content, missing


def tables(reading: Reading, span: Span) -> Iterator[pa.Table]:
    rows, size, documents = [], 0, (b"conversion",) if reading.format == "wet" else (b"response", b"resource")
    for position, record in enumerate(_records(reading, span)):
        header = record.header
        kind, url = header.get(b"warc-type", b"").lower(), header.get(b"warc-target-uri", b"").strip(b"<>")
        if record.drop != _BROKEN and (kind not in documents or url.startswith((b"dns:", b"metadata:"))):
            name = "dns" if url.startswith(b"dns:") else kind.decode(errors="replace")
            if kind:
                reading.notes.counts[f"{name if name in _KINDS else 'other'}_records"] += 1
                continue
            record.drop = _BROKEN
        content, charset, drop = record.content, None, record.drop
        if reading.format != "wet" and drop != _BROKEN:
            types = header.get(b"content-type", b""), header.get(b"warc-identified-payload-type", b"")
            try:
                content, charset = responses.page(content, *types, is_http=kind == b"response")
            except responses.Unusable as reason:
                drop = str(reason)
        place = f"{span.start}+{position}" if span.start else position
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
