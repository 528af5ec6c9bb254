"""Sources cut into units of work, and units read into tables.

Where a file can be entered in the middle, a unit is a range of it, and the worker reads it. Otherwise `cut` goes
through the file once, in order, and the unit carries its content: bytes for lines and separated text, so that the
workers still do the parsing, and tables for the rest. The price is that one process then sets the pace.
How a source is cut depends on that source alone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import IO, Any, TypeVar

import pyarrow as pa

from curate.buffers import TEXT
from curate.readers import jsons, streams, text
from curate.readers.compression import codec_of
from curate.readers.discovery import File, Source, discover
from curate.readers.documents import Records, to_documents
from curate.readers.reading import TABLE_BYTES, TABLE_ROWS, Reading, Span
from curate.readers.reading import ReadNotes as ReadNotes
from curate.readers.schema import concatenate
from curate.readers.spec import InputSpec
from curate.readers.streams import Block, Stream

MIN_UNIT = 4 << 20
MAX_UNIT = 32 << 20
MAX_ARCHIVE_UNIT = 128 << 20  # as stored; what is left of pages after extraction is far smaller
PAGE_TABLE_BYTES = 64 << 20  # extraction forks once for each table
SAMPLE_UNIT = 1 << 20
EXPANSION = 4  # what compressed text is taken to grow by

_DELIMITED = ("jsonl", "text", "lines", "paragraphs")
_COLUMNAR = ("parquet", "arrow", "corpus")
_ARCHIVES = ("warc", "wet", "arc")
_WHOLE = ("file", "html")

Item = TypeVar("Item")


@dataclass(frozen=True)
class Unit:
    source: Source
    index: int
    stored_bytes: int  # its share of the source as stored
    files: range = range(1)  # which of the source's files
    span: Span | None = None
    content: Block | bytes | None = field(default=None, repr=False)  # bytes are a table in Arrow's stream format
    notes: ReadNotes = field(default_factory=ReadNotes)  # taken while cutting


def cut(source: Source) -> Iterator[Unit]:
    units = _cut(source, _unit_size(source.size), None)
    return (replace(unit, index=index) for index, unit in enumerate(units))


def sample(source: Source, pieces: int) -> list[Unit]:
    """Up to that many small units: spread over the source where it can be entered, and from its start where not."""
    units = islice(_cut(source, SAMPLE_UNIT, pieces), pieces)
    return [replace(unit, index=index) for index, unit in enumerate(units)]


def read(unit: Unit, notes: ReadNotes) -> Iterator[pa.Table]:
    source = unit.source
    notes.counts.update(unit.notes.counts)
    notes.damage.update(unit.notes.damage)
    readings = (_reading(source, source.files[number], notes) for number in unit.files)
    if isinstance(unit.content, bytes):
        tables: Iterable[pa.Table] = [pa.ipc.open_stream(unit.content).read_all()] if unit.content else []
    elif unit.content:
        format = "jsonl" if source.format == "json" else source.format
        tables = _parse_blocks([unit.content], Reading(source.files[0], source.spec, format, notes))
    elif source.format in _WHOLE or (source.format == "text" and not source.spec.separator and source.files[1:]):
        tables = _whole_files(readings, source)
    else:
        tables = chain.from_iterable(_tables(reading, unit.span or Span()) for reading in readings)
    for table in _merged(tables, PAGE_TABLE_BYTES if source.holds_pages else TABLE_BYTES):
        if split := source.spec.split:
            table = table.drop_columns(["split"] if "split" in table.column_names else [])
            table = table.append_column("split", pa.repeat(pa.scalar(split, TEXT), len(table)))
        yield table


def read_all(spec: InputSpec) -> Iterator[pa.Table]:
    """Every document of an input, in this process."""
    for source in discover([spec]):
        yield from read(Unit(source, 0, source.size, range(len(source.files))), ReadNotes())


def read_records(address: str) -> Iterator[pa.Table]:
    """The rows of a file, folder or glob with their own columns, none of which need be `text`."""
    for source in discover([InputSpec(path=address)]):
        for file in source.files:
            reading = _reading(source, file, ReadNotes())
            if reading.format in ("jsonl", "json", "csv", "tsv", *_COLUMNAR):
                yield from (pa.table(records.columns) for records in _records(reading, Span()) if records.columns)
            else:
                yield from read(Unit(replace(source, files=(file,)), 0, file.size), ReadNotes())


def _reading(source: Source, file: File, notes: ReadNotes) -> Reading:
    reading = Reading(file, source.spec, source.format, notes)
    if source.format in ("json", "jsonl"):
        reading.format = jsons.true_format(reading.aside())
    return reading


def _blocks(reading: Reading, span: Span) -> Iterator[Block]:
    return streams.blocks(Stream(reading, span), text.marks(reading), reading.table_bytes)


def _parse_blocks(blocks: Iterable[Block], reading: Reading) -> Iterator[pa.Table]:
    if reading.format == "jsonl":
        return (to_documents(records, reading) for records in jsons.line_records(blocks, reading))
    return text.separated(blocks, reading)


def _records(reading: Reading, span: Span) -> Iterator[Records]:
    if reading.format == "jsonl":
        return jsons.line_records(_blocks(reading, span), reading)
    if reading.format == "json":
        return jsons.array_records(reading)
    from curate.readers import columnar, spreadsheets

    return columnar.records(reading, span) if reading.format in _COLUMNAR else spreadsheets.records(reading)


def _tables(reading: Reading, span: Span) -> Iterator[pa.Table]:
    if reading.format in _DELIMITED:
        return _parse_blocks(_blocks(reading, span), reading)
    if reading.format in _ARCHIVES:
        from curate.readers import warc

        return warc.tables(reading, span)
    return (to_documents(records, reading) for records in _records(reading, span))


def _whole_files(readings: Iterable[Reading], source: Source) -> Iterator[pa.Table]:
    """Many files make one table, since a table for each would cost more than reading it."""
    files: list[text.WholeFile] = []
    size = 0
    for reading in readings:
        file = text.whole_file(reading)
        separated = source.format == "text" and (file[2] == "too_large" or text.END_OF_TEXT.encode() in file[1])
        if files and (separated or size >= TABLE_BYTES):
            yield text.file_table(files, source.format, source.spec.encoding)
            files, size = [], 0
        if separated:
            yield from _tables(reading.aside(), Span())
        else:
            files.append(file)
            size += len(file[1])
    if files:
        yield text.file_table(files, source.format, source.spec.encoding)


def _batched(items: Iterable[Item], weigh: Callable[[Item], float]) -> Iterator[list[Item]]:
    """Runs of items that weigh at most 1 together, or single items that weigh more."""
    batch: list[Item] = []
    total = 0.0
    for item in items:
        weight = weigh(item)
        if batch and total + weight > 1:
            yield batch
            batch, total = [], 0.0
        batch.append(item)
        total += weight
    if batch:
        yield batch


def _merged(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    for batch in _batched(filter(len, tables), lambda table: max(table.nbytes / size, len(table) / TABLE_ROWS)):
        yield batch[0] if len(batch) == 1 else concatenate(batch)


def _unit_size(total: int, largest: int = MAX_UNIT) -> int:
    return min(max(total // 8, MIN_UNIT), largest)


def _spread(items: list[Item], pieces: int | None) -> list[Item]:
    if pieces is None or pieces >= len(items):
        return items
    return [items[index * len(items) // pieces] for index in range(pieces)]


def _cut(source: Source, size: int, pieces: int | None) -> Iterator[Unit]:
    """With `pieces`, only that many of the units, spread evenly."""
    files = source.files
    if len(files) > 1 or source.format in _WHOLE:
        runs = list(_batched(range(len(files)), lambda number: files[number].size / size))
        for run in _spread(runs, pieces):
            yield Unit(source, 0, sum(files[number].size for number in run), range(run[0], run[-1] + 1))
    elif source.size:
        reading = _reading(source, files[0], ReadNotes())
        cutter = _cut_columnar if source.format in _COLUMNAR else _cut_stream
        yield from cutter(source, reading, size, pieces)
    elif source.format in _COLUMNAR:
        yield Unit(source, 0, 0)  # so that reading reports it: even a table with no rows has a footer


def _cut_columnar(source: Source, reading: Reading, size: int, pieces: int | None) -> Iterator[Unit]:
    from curate.readers import columnar

    spans = _spread(columnar.spans(reading, size), pieces)
    for span, memory in spans:
        if memory <= 2 * size:
            yield Unit(source, 0, span.stored_bytes, span=span)
        else:
            units = _in_order(source, reading, span, size, span.stored_bytes / memory)
            yield from islice(units, pieces and -(-pieces // len(spans)))


def _cut_stream(source: Source, reading: Reading, size: int, pieces: int | None) -> Iterator[Unit]:
    total = source.size
    with streams.open_stored(reading.file) as file:
        head = file.read(16)
        codec = codec_of(head)
        if total * (EXPANSION if codec else 1) <= size:
            yield Unit(source, 0, total)
            return
        next_start = _entry_points(file, head, reading)
        if next_start is None:
            size = size if pieces or not codec else _unit_size(total * EXPANSION)
            yield from _in_order(source, reading, Span(stored_bytes=total), size, None)
            return
        if codec:  # a record-compressed archive
            largest = MAX_ARCHIVE_UNIT if source.holds_pages else MAX_UNIT // EXPANSION
            size = size // EXPANSION if pieces else _unit_size(total, largest)
        count = -(-total // size)
        end = 0
        for low, high in _spread(list(pairwise(total * step // count for step in range(count + 1))), pieces):
            if high > end:
                start = end if low <= end else next_start(low) or total
                end = start if start >= high else next_start(high) or total
                if end > start:
                    yield Unit(source, 0, end - start, span=Span(start, end))


def _entry_points(file: IO[bytes], head: bytes, reading: Reading) -> Callable[[int], int | None] | None:
    """A function from any offset to the next one at which a record starts, if the file allows of one."""
    if reading.format in _DELIMITED and not codec_of(head) and not streams.encoding_of(head, reading):
        return partial(streams.find, file, marks=text.marks(reading), limit=reading.file.size)
    if reading.format in ("warc", "wet") and head.startswith(b"\x1f\x8b"):
        from curate.readers import warc

        if warc.record_start(file, 1, min(reading.file.size, MIN_UNIT)):
            return partial(warc.record_start, file, limit=reading.file.size)
    return None


def _in_order(source: Source, reading: Reading, span: Span, size: int, stored_share: float | None) -> Iterator[Unit]:
    """`stored_share` is the stored size of a byte in memory, for formats that are not read from front to back."""
    reading.table_bytes = size if reading.format in _DELIMITED else min(size, TABLE_BYTES) // 2
    if reading.format in _DELIMITED:
        contents: Iterator[Any] = _blocks(reading, span)
    else:
        contents = map(_serialized, _merged(_tables(reading, span), size))
    # Each unit waits for the next, so that the last can take what remains of the stored bytes and the notes.
    unit, left = None, span.stored_bytes
    for content in contents:
        if unit:
            yield unit
            left -= unit.stored_bytes
        used = len(content) * stored_share if stored_share else reading.stored_position - span.stored_bytes + left
        unit = Unit(source, 0, min(int(used), left), content=content)
    yield replace(unit or Unit(source, 0, 0, content=b""), stored_bytes=left, notes=reading.notes)


def _serialized(table: pa.Table) -> bytes:
    """Pickling a slice of a table would copy the whole."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()
