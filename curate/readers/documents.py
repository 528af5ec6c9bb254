"""From a file's own columns to documents: `id`, `text`, `_drop`, and the rest under names that cannot clash."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.buffers import TEXT, byte_lengths, single
from curate.readers.reading import MAX_TEXT, Reading
from curate.readers.schema import convert, storable

DROP = "_drop"
_OURS = ("id", "text", "html", "charset")
_KNOWN = ("url", "split")  # carried, but as text and in this spelling, because steps read them

Column: TypeAlias = pa.Array | pa.ChunkedArray


@dataclass(frozen=True)
class Records:
    """Rows with a file's own columns, which have distinct names."""

    columns: dict[str, Column]
    positions: np.ndarray  # in the file: byte offsets or row numbers
    drops: pa.Array | None = None
    first: bool = False  # the start of the file, where a wrong column name is an error

    @classmethod
    def of(cls, names: Sequence[str], columns: Sequence[Column], positions: np.ndarray, first: bool) -> Records:
        named: dict[str, Column] = {}
        for name, column in zip(names, columns, strict=True):
            named[free_name(name, set(map(str.lower, [*names, *named]))) if name in named else name] = column
        return cls(named, positions, first=first)


def positional_ids(reading: Reading, positions: np.ndarray) -> pa.Array:
    parts = pa.scalar(reading.file.name, TEXT), pa.array(positions).cast(TEXT)
    return pc.binary_join_element_wise(*parts, pa.scalar(":", TEXT))


def as_text(column: Column, reading: Reading) -> pa.Array:
    """Any column as valid UTF-8."""
    array = single(convert(column, storable(column.type)))
    if array.type not in (TEXT, pa.large_binary()):
        return convert(array, TEXT)
    content = array.view(pa.large_binary())
    try:
        return content.cast(TEXT)
    except pa.ArrowInvalid:
        return pa.array([value and reading.decode(value) for value in content.to_pylist()], TEXT)


def document_table(ids: pa.Array, text: pa.Array, carried: dict[str, Column], drops: pa.Array | None) -> pa.Table:
    """Adds missing and oversized texts to the drops, and empties the text of whatever is dropped."""
    too_large = byte_lengths(text) > MAX_TEXT
    if text.null_count or too_large.any():
        missing = pc.if_else(text.is_null(), pa.scalar("missing_text", TEXT), None)
        found = pc.if_else(too_large, pa.scalar("too_large", TEXT), missing)
        drops = found if drops is None else pc.coalesce(drops, found)
    if drops is None or drops.null_count == len(drops):
        return pa.table({"id": ids, "text": text, **carried})
    return pa.table({"id": ids, "text": pc.if_else(drops.is_null(), text, pa.scalar("", TEXT)), **carried, DROP: drops})


def _key(name: str) -> str:
    return name.strip().lower()


def _take(columns: dict[str, Column], wanted: str) -> Column | None:
    """Removes the column of that name, in any case. A nested field is returned and stays where it is."""
    if wanted in columns:
        return columns.pop(wanted)
    for name, column in columns.items():
        if _key(name) == _key(wanted):
            return columns.pop(name)
        if pa.types.is_struct(column.type) and _key(wanted).startswith(f"{_key(name)}."):
            fields = dict(zip(column.type.names, single(column).flatten(), strict=True))
            return _take(fields, wanted[len(name) + 1 :])
    return None


def free_name(name: str, taken: set[str]) -> str:
    """The name, numbered if it is taken in any letter case. Takes it."""
    candidate, number = name, 1
    while candidate.lower() in taken:
        number += 1
        candidate = f"{name}_{number}"
    taken.add(candidate.lower())
    return candidate


def _carry(columns: dict[str, Column], reading: Reading) -> dict[str, Column]:
    carried: dict[str, Column] = {}
    for name in _KNOWN:
        if (column := _take(columns, name)) is not None:
            carried[name] = as_text(column, reading)
    for nested in ("metadata.url", "meta.url"):
        if "url" not in carried and (column := _take(columns, nested)) is not None:
            carried["url"] = as_text(column, reading)
    taken = {*_OURS, *_KNOWN}
    # Plain names choose first, so that which one is renamed does not depend on the order of the fields.
    order = sorted(columns, key=lambda name: (name.startswith("_") or _key(name) in taken, name != _key(name), name))
    names = {}
    for name in order:
        plain = name.strip() or "unnamed"
        clashes = plain.lower() in (*_OURS, *_KNOWN) or plain.startswith("_")
        names[name] = free_name(f"input_{plain.lstrip('_')}" if clashes else plain, taken)
    for name, column in columns.items():
        type = storable(column.type)
        carried[names[name]] = as_text(column, reading) if type == TEXT else convert(column, type)
    return carried


def to_documents(records: Records, reading: Reading) -> pa.Table:
    spec, columns, rows = reading.spec, dict(records.columns), len(records.positions)
    internal: dict[str, Column] = {}
    if reading.format == "corpus":
        columns.pop("_key", None)
        internal = {"_hash": columns.pop("_hash")} if "_hash" in columns else {}
    text, ids = _take(columns, spec.text), _take(columns, spec.id or "id")
    for option, name, column in ("text", spec.text, text), ("id", spec.id, ids):
        if name and column is None and records.first and records.columns:
            known = ", ".join(pa.table(records.columns).flatten().column_names[:40])
            raise reading.error(f"no column '{name}'. Its columns are: {known}. Choose with --set input.{option}=NAME.")
    if text is not None and pa.types.is_nested(text.type) and records.first:
        raise reading.error(
            f"'{spec.text}' holds {str(text.type)[:200]}, not text. Choose a field with --set input.text=NAME.FIELD."
        )
    if ids is not None:
        ids = as_text(ids, reading)
        if ids.null_count or not byte_lengths(ids).all():
            ids = pc.if_else(pc.not_equal(ids, "").fill_null(False), ids, positional_ids(reading, records.positions))
    return document_table(
        positional_ids(reading, records.positions) if ids is None else ids,
        pa.nulls(rows, TEXT) if text is None else as_text(text, reading),
        _carry(columns, reading) | internal,
        records.drops,
    )
