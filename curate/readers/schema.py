"""One schema for tables that disagree, with nothing lost.

Types only widen: null, then booleans, integers and floats, and text when nothing narrower holds both. So no schema
is ever guessed from early rows. The price is that one odd row turns its whole column into text.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from curate.buffers import TEXT, single
from curate.errors import UserError

MAX_FIELDS = 256  # a wider or deeper value is kept as JSON text
MAX_LEVELS = 12
MAX_EXACT = 2**53  # floats, and so most JSON tools, round integers past this


def unify(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, in order of first appearance. Names that differ only by case are one column, as in SQL."""
    fields: dict[str, tuple[str, pa.DataType]] = {}
    previous = None
    for schema in schemas:
        if previous is None or not schema.equals(previous):
            for field in schema:
                name, known = fields.get(field.name.lower(), (field.name, pa.null()))
                fields[name.lower()] = name, _widen(known, field.type)
        previous = schema
    return pa.schema(fields.values())


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table in a schema that `unify` gave for it."""
    if table.schema.equals(schema):
        return table
    present = {name.lower(): column for name, column in zip(table.column_names, table.columns, strict=True)}
    columns = []
    for field in schema:
        try:
            columns.append(convert(present.get(field.name.lower(), pa.nulls(len(table))), field.type))
        except pa.ArrowInvalid as error:
            raise UserError(f"The inputs disagree on the type of '{field.name}': {error}. Give it one type.") from None
    return pa.Table.from_arrays(columns, schema=schema)


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    schema = unify(table.schema for table in tables)
    return pa.concat_tables(conform(table, schema) for table in tables)


def _widen(a: pa.DataType, b: pa.DataType) -> pa.DataType:
    if a == b or types.is_null(b):
        return a
    if types.is_null(a):
        return b
    if all(types.is_boolean(t) or types.is_integer(t) or types.is_floating(t) for t in (a, b)):
        if types.is_floating(a) or types.is_floating(b):
            return TEXT if pa.uint64() in (a, b) else pa.float64()
        return TEXT if pa.uint64() in (a, b) else pa.int64()
    if types.is_struct(a) and types.is_struct(b):
        fields = {field.name: field.type for field in a}
        fields |= {field.name: _widen(fields.get(field.name, pa.null()), field.type) for field in b}
        return pa.struct(fields) if len(fields) <= MAX_FIELDS else TEXT
    if _is_list(a) and _is_list(b):
        return pa.large_list(_widen(a.value_type, b.value_type))
    return TEXT


def _is_list(type: pa.DataType) -> bool:
    return isinstance(type, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and not types.is_map(type)


def storable(type: pa.DataType, level: int = 0) -> pa.DataType:
    """The type in which a column is carried: one that Parquet holds, with 64-bit offsets."""
    if isinstance(type, pa.BaseExtensionType):
        return storable(type.storage_type, level)
    if types.is_dictionary(type):
        return storable(type.value_type, level)
    if types.is_struct(type) and 0 < type.num_fields <= MAX_FIELDS and level < MAX_LEVELS:
        return pa.struct([(field.name, storable(field.type, level + 1)) for field in type])
    if _is_list(type) and level < MAX_LEVELS:
        return pa.large_list(storable(type.value_type, level + 1))
    if types.is_binary(type) or types.is_binary_view(type) or types.is_large_binary(type):
        return pa.large_binary()
    if types.is_float16(type):
        return pa.float32()
    plain = types.is_primitive(type) or types.is_decimal(type) or types.is_fixed_size_binary(type)
    return type if plain and not types.is_interval(type) else TEXT


def convert(column: pa.Array | pa.ChunkedArray, type: pa.DataType) -> pa.Array | pa.ChunkedArray:
    if column.type == type:
        return column
    array = single(column)
    if isinstance(array, pa.ExtensionArray):
        return convert(array.storage, type)
    if types.is_dictionary(array.type):
        return convert(array.dictionary, type).take(array.indices)
    if types.is_null(array.type):
        return pa.nulls(len(array), type)
    if types.is_struct(type):
        present = dict(zip(array.type.names, array.flatten(), strict=True))
        children = [convert(present.get(field.name, pa.nulls(len(array))), field.type) for field in type]
        return pa.StructArray.from_arrays(children, fields=list(type), mask=array.is_null())
    if types.is_large_list(type):
        ends = pc.cumulative_sum(pc.list_value_length(array).cast(pa.int64()).fill_null(0))
        offsets = pa.concat_arrays([pa.array([0]), ends])
        return pa.LargeListArray.from_arrays(offsets, convert(array.flatten(), type.value_type), mask=array.is_null())
    try:
        return array.cast(type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if type != TEXT:
            raise
        return _json_text(array.to_pylist())


def from_values(values: list[Any], level: int = 0) -> pa.Array:
    """Parsed JSON values as a column, by the rules of `unify`."""
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values))
    if kinds == {str}:
        return _strings(values)
    if kinds == {bool}:
        return pa.array(values, pa.bool_())
    if kinds <= {bool, int, float} and not any(type(value) is int and abs(value) > MAX_EXACT for value in values):
        numbers = [int(value) if type(value) is bool else value for value in values] if bool in kinds else values
        return pa.array(numbers, pa.float64() if float in kinds else pa.int64())
    if kinds in ({dict}, {list}) and level < MAX_LEVELS:
        missing = pa.array([value is None for value in values], pa.bool_())
        filled = [value or {} for value in values]
        inner = list(chain.from_iterable(filled))
        if kinds == {list}:
            offsets = pa.array(accumulate(map(len, filled), initial=0), pa.int64())
            return pa.LargeListArray.from_arrays(offsets, from_values(inner, level + 1), mask=missing)
        names = dict.fromkeys(inner)
        if not names:
            return pa.nulls(len(values))
        if len(names) <= MAX_FIELDS:
            children = [from_values([value.get(name) for value in filled], level + 1) for name in names]
            return pa.StructArray.from_arrays(children, list(map(well_formed, names)), mask=missing)
    return _json_text(values)


def _json_text(values: list[Any]) -> pa.Array:
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode
    return _strings([value if value is None or isinstance(value, str) else encode(value) for value in values])


def well_formed(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot hold."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _strings(values: list[str | None]) -> pa.Array:
    try:
        return pa.array(values, TEXT)
    except UnicodeEncodeError:
        return pa.array([value and well_formed(value) for value in values], TEXT)
