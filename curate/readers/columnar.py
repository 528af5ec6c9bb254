"""Parquet and Arrow files, which are cut between their own row groups and batches."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curate import storage
from curate.readers.compression import codec_of
from curate.readers.documents import Records
from curate.readers.reading import TABLE_ROWS, Reading, Span
from curate.readers.schema import storable
from curate.readers.streams import Stream, as_file, open_stored


@contextmanager
def _opened(reading: Reading) -> Iterator[Any]:
    name = "Arrow" if reading.format == "arrow" else "Parquet"
    with open_stored(reading.file) as file:
        compressed = codec_of(file.read(16))
        file.seek(0)
        try:
            if compressed:  # rare, and both formats need to seek
                yield pa.BufferReader(as_file(Stream(reading).pieces()).read())
            else:
                yield file if storage.is_remote(reading.file.address) else pa.OSFile(reading.file.address)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            # Arrow reports bad bytes as a bare OSError too.
            if isinstance(error, OSError | MemoryError) and (type(error) is not OSError or error.errno):
                raise reading.interrupted(error) from error
            reading.damaged(f"not a sound {name} file ({str(error).strip().splitlines()[0][:120]})")


def _arrow_batches(file: Any, span: Span) -> Iterator[pa.RecordBatch]:
    indexed = file.read(6) == b"ARROW1"
    file.seek(0)
    if indexed:
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        batches = map(reader.get_batch, range(reader.num_record_batches)[span.start : span.end])
    else:
        batches = pa.ipc.open_stream(file)
    for batch in batches:
        batch.validate(full=True)  # Arrow trusts a file's offsets, and a wrong one would crash the process
        yield batch


def _parquet_batches(file: Any, span: Span, size: int) -> Iterator[pa.RecordBatch]:
    reader = pq.ParquetFile(
        file, buffer_size=1 << 20, pre_buffer=False, binary_type=pa.large_binary(), page_checksum_verification=True
    )
    for index in range(reader.num_row_groups)[span.start : span.end]:
        group = reader.metadata.row_group(index)
        # A dictionary-encoded text is stored once however often it repeats, so the rows are capped as well.
        rows = min(max(1, group.num_rows * size // max(1, group.total_byte_size)), 2048)
        for batch in reader.iter_batches(rows, [index], use_threads=False):
            for column in batch.columns:  # bad UTF-8 in the others is replaced later
                column.validate(full=pa.types.is_nested(column.type))
            yield batch


def records(reading: Reading, span: Span) -> Iterator[Records]:
    row, size = span.first_row, reading.table_bytes
    with _opened(reading) as file:
        for batch in _arrow_batches(file, span) if reading.format == "arrow" else _parquet_batches(file, span, size):
            reading.stored_position = file.tell()
            storable(pa.struct(batch.schema))  # decodes the names of nested fields, which may be corrupt
            step = min(max(1, len(batch) * 2 * size // max(1, batch.nbytes)), TABLE_ROWS)
            for at in range(0, len(batch), step):
                part = batch.slice(at, step)
                yield Records.of(part.schema.names, part.columns, np.arange(row, row + len(part)), row == 0)
                row += len(part)


def spans(reading: Reading, size: int) -> list[tuple[Span, int]]:
    """Runs of row groups or batches, each with its size in memory: about `size`, unless one alone is larger."""
    parts: list[tuple[int, int]] = []  # rows and bytes
    aside, whole = reading.aside(), [(Span(stored_bytes=reading.file.size), reading.file.size)]
    with _opened(aside) as file:
        if reading.format != "arrow":
            metadata = pq.read_metadata(file)
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            parts = [(group.num_rows, group.total_byte_size) for group in groups]
        elif file.read(6) == b"ARROW1":
            file.seek(0)
            parts = [(len(batch), batch.nbytes) for batch in _arrow_batches(file, Span())]
    if not parts:
        return whole
    rows, sizes = (np.cumsum([0, *column]).tolist() for column in zip(*parts, strict=True))
    stored = [reading.file.size * each // max(1, sizes[-1]) for each in sizes[:-1]] + [reading.file.size]
    found, start = [], 0
    for end in range(1, len(parts) + 1):
        if end == len(parts) or sizes[end + 1] - sizes[start] > size:
            found.append((Span(start, end, stored[end] - stored[start], rows[start]), sizes[end] - sizes[start]))
            start = end
    return found
