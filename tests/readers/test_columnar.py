import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curate.errors import UserError
from curate.readers.units import read_records

TEXTS = [f"document {number} " * 10 for number in range(2000)]


def stored(table, kind, rows):
    file = io.BytesIO()
    if kind == "parquet":
        pq.write_table(table, file, row_group_size=rows)
    else:
        with (pa.ipc.new_file if kind == "feather" else pa.ipc.new_stream)(file, table.schema) as writer:
            writer.write_table(table, rows)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["parquet", "feather", "arrow"])
@pytest.mark.parametrize("rows", [50, 2000])
def test_a_table_is_cut_whatever_its_groups(read_bytes, kind, rows):
    result = read_bytes(f"a.{kind}", stored(pa.table({"text": TEXTS}), kind, rows), unit=40_000)
    assert len(result.units) > 5
    assert result["text"] == TEXTS
    assert result["id"] == [f"a.{kind}:{row}" for row in range(2000)]


@pytest.mark.parametrize("kind", ["parquet", "feather", "arrow"])
def test_a_cut_off_table_is_an_error_unless_salvaged(read_bytes, kind):
    content = stored(pa.table({"text": TEXTS}), kind, 50)
    with pytest.raises(UserError, match=rf"a\.{kind}: not a sound"):
        read_bytes(f"a.{kind}", content[: len(content) // 2])
    salvaged = read_bytes(f"a.{kind}", content[: len(content) // 2], salvage=True)
    assert list(salvaged.notes.damage) == [f"a.{kind}"]
    assert salvaged["text"] == TEXTS[: len(salvaged.rows)]


def test_unusual_types_are_carried_in_ones_that_parquet_holds(read_bytes):
    columns = {
        "text": pa.array(["é é".encode() + b"\xff", None]),
        "label": pa.array(["a", "b"]).dictionary_encode(),
        "view": pa.array(["a", None], pa.string_view()),
        "pair": pa.array([[1, 2], None], pa.list_(pa.int8(), 2)),
        "map": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())),
        "empty": pa.array([{}, None], pa.struct([])),
    }
    result = read_bytes("a.arrow", stored(pa.table(columns), "arrow", 2))
    first = {"text": "é é\ufffd", "label": "a", "view": "a", "pair": [1, 2], "map": '[["k",1]]', "empty": "{}"}
    assert result.rows[0] == {"id": "a.arrow:0", **first, "_drop": None}
    assert result["_drop"][1] == "missing_text"


def test_every_real_parquet_file_reads(read, shared):
    for path in (shared / "data/formats/parquet").iterdir():
        expected = pq.read_table(path)
        assert sum(map(len, read_records(str(path)))) == len(expected)
        if flat := [field.name for field in expected.schema if not pa.types.is_nested(field.type)]:
            assert len(read(path, text=flat[-1]).rows) == len(expected)


@pytest.mark.parametrize("kind", ["parquet", "feather", "arrow"])
def test_a_changed_byte_gives_sound_tables_or_a_message(read_bytes, kind):
    content = stored(pa.table({"text": ["a", "b"] * 5, "meta": [{"tags": ["x"]}, None] * 5}), kind, 5)
    refused = 0
    for at in range(0, len(content), 5):
        try:
            read_bytes(f"a.{kind}", content[:at] + b"\xff" + content[at + 1 :])
        except UserError:
            refused += 1
    assert refused > 20
