"""JSON Lines, and JSON files that hold an array of records.

Arrow parses a block of lines against the schema of the lines before it, and is never left to infer: it would turn
strings into dates and long integers into floats. Python's parser supplies that schema, and takes over for a block
that departs from it, at about a third of the speed.
"""

from __future__ import annotations

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from curate.buffers import TEXT
from curate.readers.documents import Records
from curate.readers.reading import MAX_RECORD, MAX_VALUES, TABLE_ROWS, Reading
from curate.readers.schema import MAX_EXACT, MAX_FIELDS, from_values, well_formed
from curate.readers.streams import Block, Stream, as_file
from curate.readers.text import line_starts

MAX_DEPTH = 200
_SCHEMA_LINES = 16
_READ = 1 << 20

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"[\s,\ufeff]*")


class _Drop(str):
    """Stands for a record that cannot be used, and gives the reason."""


def true_format(reading: Reading) -> str:
    """Many published corpora name JSON Lines .json, and some name an array .jsonl."""
    file = as_file(Stream(reading).utf8())
    start = file.peek().removeprefix(codecs.BOM_UTF8).lstrip()[:1]
    if start != b"{" or reading.format == "jsonl":
        return "json" if start == b"[" else reading.format
    lines = filter(bytes.strip, iter(lambda: file.readline(MAX_RECORD), b""))
    return "jsonl" if next(lines).rstrip().endswith(b"}") and next(lines, b"").startswith(b"{") else "json"


def line_records(blocks: Iterable[Block], reading: Reading) -> Iterator[Records]:
    schema = None
    for block in blocks:
        if block.too_large:
            yield _records([_Drop("too_large")], np.array([block.offset]), reading, False)
            continue
        bounds = line_starts(block.content)
        lines = np.flatnonzero(~np.isin(np.frombuffer(block.content, np.uint8)[bounds[:-1]], (10, 13)))
        starts, ends = bounds[lines], bounds[lines + 1]
        for at in range(0, len(lines), TABLE_ROWS):
            part = starts[at : at + TABLE_ROWS], ends[at : at + TABLE_ROWS]
            first = block.offset == at == 0
            if schema is None and len(lines) > 4 * _SCHEMA_LINES:
                step = len(part[0]) // _SCHEMA_LINES
                schema = _schema(_parse_each(block, part[0][::step], part[1][::step], reading.aside(), first))
            records = _parse_columns(block, *part, schema, first) if schema else None
            if records is None:
                records = _parse_each(block, *part, reading, first)
                schema = _schema(records)
            yield records


def _schema(records: Records) -> pa.Schema:
    return pa.schema((name, column.type) for name, column in records.columns.items())


def _parse_columns(
    block: Block, starts: np.ndarray, ends: np.ndarray, schema: pa.Schema, first: bool
) -> Records | None:
    """None unless every line fits the schema exactly."""
    content = pa.py_buffer(block.content)[starts[0] : ends[-1]]
    if (np.frombuffer(block.content, np.uint8)[starts] != ord("{")).any() or (ends - starts).max() > MAX_VALUES:
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(content),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    if len(table) != len(starts) or not all(map(_is_exact, table.columns)):
        return None
    return Records(dict(zip(table.column_names, table.columns, strict=True)), starts + block.offset, first=first)


def _is_exact(column: pa.ChunkedArray) -> bool:
    if pa.types.is_struct(column.type):
        return all(map(_is_exact, column.flatten()))
    if pa.types.is_large_list(column.type):
        return _is_exact(pc.list_flatten(column))
    if column.type not in (pa.int64(), pa.float64()):
        return True
    return all(abs(bound or 0) < MAX_EXACT for bound in pc.min_max(column).as_py().values())


def _parse_each(block: Block, starts: np.ndarray, ends: np.ndarray, reading: Reading, first: bool) -> Records:
    values, positions, checked = [], [], False
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        try:
            line = block.content[start:end].decode()
        except UnicodeDecodeError:
            if not checked:
                reading.require_utf8(block.content)
            line, checked = reading.decode(block.content[start:end]), True
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        try:
            crowded = len(line) > MAX_VALUES and line.count(",") > MAX_VALUES
            value, used = (_Drop("too_large"), len(line)) if crowded else _parse(line, 0)
            problem = "more follows the record" if line[used:].strip(", ") else ""
        except ValueError as error:
            value, problem = None, getattr(error, "msg", "a number is too long").lower().removesuffix(" at")
        if problem or not isinstance(value, dict | str):
            if reading.file.name not in reading.notes.damage:
                what = f"line {_line_number(reading, block.offset + start)} is not a JSON record"
                reading.damaged(
                    f"{what} ({problem or 'no object'})", "Mend it, set `format: json` if records span lines"
                )
            value = _Drop("broken_record")
        values.append(value)
        positions.append(block.offset + start)
    return _records(values, np.array(positions, np.int64), reading, first)


def _line_number(reading: Reading, offset: int) -> int:
    """Costs a second reading of the file so far, which only an error pays."""
    number = 1
    for piece in Stream(reading.aside()).utf8():
        number += piece.count(b"\n", 0, offset)
        if (offset := offset - len(piece)) <= 0:
            break
    return number


def _parse(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        return _Drop("too_deep"), len(text)
    if end - start > 2 * MAX_DEPTH:
        level = [value]
        for _ in range(MAX_DEPTH):
            inner = (each.values() if type(each) is dict else each for each in level if type(each) in (dict, list))
            if not (level := list(chain.from_iterable(inner))):
                return value, end
        return _Drop("too_deep"), end
    return value, end


def _records(values: list[Any], positions: np.ndarray, reading: Reading, first: bool) -> Records:
    rows, drops = values, None
    if set(map(type, values)) != {dict}:
        rows = [
            each if type(each) is dict else {reading.spec.text: each} if type(each) is str else {} for each in values
        ]
        drops = pa.array([each if type(each) is _Drop else None for each in values], TEXT)
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    columns = {}
    if len(names) > MAX_FIELDS:
        uses = Counter(chain.from_iterable(rows))
        needed = {(name or "id").partition(".")[0].lower() for name in (reading.spec.text, reading.spec.id)}
        kept = set(sorted(names, key=lambda name: (name.lower() not in needed, -uses[name]))[: MAX_FIELDS // 4])
        names = [name for name in names if name in kept]
        rest = [{name: value for name, value in row.items() if name not in kept} for row in rows]
        columns["other_fields"] = from_values([json.dumps(row, ensure_ascii=False) if row else None for row in rest])
    columns = {well_formed(name): from_values([row.get(name) for row in rows]) for name in names} | columns
    return Records(columns, positions, drops, first)


def array_records(reading: Reading) -> Iterator[Records]:
    rows: list[Any] = []
    done = size = 0
    for value, length in chain(_values(reading), [(None, -1)]):
        if length >= 0:
            rows.append(value)
            size += length
        if rows and (length < 0 or size >= reading.table_bytes or len(rows) == TABLE_ROWS):
            yield _records(rows, np.arange(done, done + len(rows)), reading, done == 0)
            rows, done, size = [], done + len(rows), 0


def _texts(reading: Reading) -> Iterator[str]:
    file = as_file(Stream(reading).utf8())
    while content := file.read(_READ):
        while (following := file.peek()[:1]) and 0x80 <= following[0] < 0xC0 and len(content) < _READ + 4:
            content += file.read(1)
        yield reading.text(content)


def _values(reading: Reading) -> Iterator[tuple[Any, int]]:
    """The items of top-level arrays, and top-level objects, one at a time with their lengths."""
    texts = _texts(reading)
    text, at, line, in_array, ended = "", 0, 1, False, False
    while True:
        at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        if text[at : at + 1] == "[]"[in_array]:
            at, in_array = at + 1, not in_array
            continue
        try:
            value, end = _parse(text, at)
        except ValueError as error:
            if not ended and len(text) - at <= MAX_RECORD and text.count(",", at) <= MAX_VALUES:
                # Reading more each time keeps a long record from being parsed more than a few times.
                line += text.count("\n", 0, at)
                more = [next(texts, "") for _ in range(min((len(text) - at) // _READ + 1, 16))]
                text, at, ended = "".join([text[at:], *more]), 0, not more[-1]
                continue
            if in_array or at < len(text):
                line += text.count("\n", 0, getattr(error, "pos", at))
                reading.damaged(f"the JSON is cut off, not valid, or too large a record at line {line}", "Mend it")
            return
        if type(value) is _Drop and end == len(text):  # there is no telling where it ends
            reading.damaged(f"a record is nested more than {MAX_DEPTH} levels deep", "Remove it")
            return
        items = [value] if in_array else _unwrapped(value, reading)
        for item in items:
            usable = isinstance(item, dict | str)
            yield item if usable else _Drop("missing_text"), (end - at) // len(items)
        at = end


def _unwrapped(value: Any, reading: Reading) -> list[Any]:
    """The records of {"data": [...]}."""
    if not isinstance(value, dict) or reading.spec.text.partition(".")[0].lower() in map(str.lower, value):
        return [value]
    lists = [each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
    return lists[0] if len(lists) == 1 else [value]
