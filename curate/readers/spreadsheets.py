"""CSV and TSV, as programs and spreadsheets write them.

Python's strict parser is used because it notices a file that ends inside quotes and tolerates short rows, which
Arrow's does not. The price is speed, and that a file is parsed in order, by one process.
"""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.buffers import TEXT
from curate.readers.documents import Records
from curate.readers.reading import MAX_TEXT, MAX_VALUES, Reading
from curate.readers.streams import PROBE, Stream, blocks
from curate.readers.text import LINE_ENDS

_HEAD_LINES = 50
_QUOTE_LINES = 5000
_HEADER_LINE = 1 << 16
# Only what a number would print as: 007, +1 and integers too long for a float stay as written.
_INTEGER = r"0|-?[1-9]\d{0,14}"
_NUMBERS = {
    pa.int64(): _INTEGER,
    pa.float64(): rf"{_INTEGER}|-?(0|[1-9]\d{{0,14}})(\.\d+([eE][-+]?\d\d?)?|[eE][-+]\d\d?)",
}


@dataclass
class _Lines:
    reading: Reading
    unfinished: int = 0  # the number of the last line, if it has no line end

    def __iter__(self) -> Iterator[str]:
        count = 0
        for block in blocks(Stream(self.reading), LINE_ENDS, PROBE):
            crowded = len(block.content) > MAX_VALUES and max(map(block.content.count, b",;\t|")) > MAX_VALUES
            if block.too_large or crowded:
                self.reading.damaged(f"a line at or after line {count + 1} is too large", "Remove it")
                continue
            text = self.reading.text(block.content if block.offset else block.content.removeprefix(codecs.BOM_UTF8))
            lines = io.StringIO(text, newline=None).readlines()
            count += len(lines)
            if lines and not lines[-1].endswith("\n"):
                self.unfinished = count
            yield from lines


def _find_header(head: list[str], reading: Reading) -> tuple[int, str]:
    """Its line and delimiter. It is the first line with the text column, or else the first with several cells."""
    spec = reading.spec
    if spec.separator and len(spec.separator) != 1:
        raise reading.error(f"the `separator` of cells must be one character, not {spec.separator!r}.")
    delimiters = spec.separator or ("\t,;|" if reading.format == "tsv" else ",;\t|")
    candidates = []
    for number, line in enumerate(head):
        for rank, delimiter in enumerate(delimiters):
            with suppress(csv.Error):
                row = next(csv.reader([line[:_HEADER_LINE]], delimiter=delimiter, skipinitialspace=True), [])
                cells = [cell.strip().lower() for cell in row if cell.strip()]
                if cells and not re.match(r"#.* |sep=.$", line):
                    named = spec.text.strip().lower() in cells
                    candidates.append((not named, not named and len(cells) < 2, number, -len(cells), rank))
    *_, number, _, rank = min(candidates, default=(0, 0, 0, 0, 0))
    return number, delimiters[rank]


def _uses_quotes(lines: list[str]) -> bool:
    """In a TSV file, a cell that starts with a quotation mark is often just that."""
    try:
        return all(True for _ in csv.reader(lines, delimiter="\t", strict=True))
    except csv.Error as error:
        return "end of data" in str(error) and len(lines) == _QUOTE_LINES


def _rows(reading: Reading) -> Iterator[tuple[list[Any], bool]]:
    """The header, then each row that is not blank at the header's width, and whether it is broken."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT))
    lines = _Lines(reading)
    rest = iter(lines)
    head = list(islice(rest, _HEAD_LINES))
    skipped, delimiter = _find_header(head, reading)
    head = head[skipped:]
    if delimiter == "\t":
        head += islice(rest, _QUOTE_LINES - len(head))
    quoting: Any = csv.QUOTE_NONE if delimiter == "\t" and not _uses_quotes(head) else csv.QUOTE_MINIMAL
    padded = delimiter != " " and bool(head) and f"{delimiter} " in head[0]
    reader = csv.reader(chain(head, rest), delimiter=delimiter, quoting=quoting, skipinitialspace=padded, strict=True)
    width = 0
    while True:
        line, problem = skipped + reader.line_num + 1, ""
        try:
            row: list[Any] = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            row, problem = [], f"is cut off or has a stray quotation mark ({error})"
        if not problem and not any(map(str.strip, row)):
            continue
        width = width or len(row)
        if len(row) != width:
            if any(map(str.strip, row[width:])):
                problem = f"has {len(row)} cells where the header has {width}"
            elif len(row) < width and skipped + reader.line_num == lines.unfinished:
                problem = problem or "is cut off"
            row = (row + [None] * width)[:width]
        if problem:
            reading.damaged(f"the row at line {line} {problem}", "Mend it")
        if width:
            yield row, bool(problem)


def records(reading: Reading) -> Iterator[Records]:
    found = _rows(reading)
    names, _ = next(found, ([], False))
    rows, broken, done, size = [], [], 0, 0
    for row, is_broken in found:
        rows.append(row)
        broken.append(is_broken)
        size += sum(map(len, filter(None, row))) + 50 * len(row)  # a cell is a Python object until the table is made
        if size >= reading.table_bytes:
            yield _records(names, rows, broken, done, reading)
            rows, broken, done, size = [], [], done + len(rows), 0
    if rows:
        yield _records(names, rows, broken, done, reading)


def _records(names: list[str], rows: list[list[str]], broken: list[bool], done: int, reading: Reading) -> Records:
    as_written = {name.strip().lower() for name in (reading.spec.text, reading.spec.id or "id", "url", "split")}
    columns = [
        (name, pa.array(cells, TEXT) if name.strip().lower() in as_written else _typed(pa.array(cells, TEXT)))
        for name, cells in zip(names, zip(*rows, strict=True), strict=False)
        if name.strip() or any(cells)
    ]
    drops = pc.if_else(pa.array(broken), pa.scalar("broken_record", TEXT), None)
    found = Records.of(
        [name for name, _ in columns], [cells for _, cells in columns], np.arange(len(rows)) + done, not done
    )
    return replace(found, drops=drops)


def _typed(cells: pa.Array) -> pa.Array:
    """Numbers if every filled cell is one, so that `keep` and the classifier can use them. Empty cells are null."""
    filled = pc.if_else(pc.equal(cells, ""), None, cells)
    if filled.null_count == len(cells):
        return pa.nulls(len(cells))
    for type, pattern in _NUMBERS.items():
        if pc.all(pc.match_substring_regex(filled, f"^({pattern})$")).as_py():
            return filled.cast(type)
    return filled
