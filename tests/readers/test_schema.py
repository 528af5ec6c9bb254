import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.errors import UserError
from curate.readers.schema import TEXT, concatenate, conform, from_values, unify

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e6, 1e6) | st.text("ab", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner, max_size=3),
    max_leaves=6,
)


def holds(found, value):
    """Whether what was stored still says the value: as itself, or as JSON text, with nulls for absent fields."""
    if isinstance(found, str) and not isinstance(value, str):
        found = json.loads(found)
    if isinstance(value, dict):
        return all(holds((found or {}).get(name), item) for name, item in value.items())
    if isinstance(value, list):
        return len(found) == len(value) and all(map(holds, found, value))
    return found == value


@given(st.lists(st.lists(VALUES, min_size=1, max_size=4), min_size=1, max_size=4))
def test_no_value_is_lost_however_types_conflict(parts):
    table = concatenate([pa.table({"value": from_values(values)}) for values in parts])
    table.validate(full=True)
    pq.write_table(table, io.BytesIO())
    values = [value for part in parts for value in part]
    assert all(holds(*pair) for pair in zip(table["value"].to_pylist(), values, strict=True))


@pytest.mark.parametrize(
    "a, b, both",
    [
        (pa.null(), pa.int8(), pa.int8()),
        (pa.bool_(), pa.int32(), pa.int64()),
        (pa.int64(), pa.float32(), pa.float64()),
        (pa.uint64(), pa.int64(), TEXT),
        (pa.timestamp("s"), TEXT, TEXT),
        (pa.large_binary(), TEXT, TEXT),
    ],
)
def test_types_widen_the_same_in_either_order(a, b, both):
    schemas = [pa.schema([("value", a)]), pa.schema([("value", b)])]
    assert unify(schemas).types == unify(schemas[::-1]).types == [both]


def test_columns_keep_their_order_and_meet_across_letter_case():
    table = concatenate([pa.table({"b": [1], "Score": [1]}), pa.table({"a": [2], "score": [2]})])
    assert list(table.to_pydict().items()) == [("b", [1, None]), ("Score", [1, 2]), ("a", [None, 2])]
    assert conform(table, table.schema) is table


def test_a_typed_integer_is_never_rounded_into_a_float():
    with pytest.raises(UserError, match="'n'"):
        concatenate([pa.table({"n": [2**53 + 1]}), pa.table({"n": [0.5]})])
