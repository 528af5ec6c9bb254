import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.errors import UserError
from curate.readers.reading import MAX_RECORD, MAX_TEXT
from curate.readers.units import read_records


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@given(texts=st.lists(st.text(), min_size=1, max_size=20), unit=st.integers(50, 2000), ascii=st.booleans())
def test_texts_and_ids_do_not_depend_on_cutting_or_compression(read_bytes, texts, unit, ascii):
    texts = texts * 8
    content = "".join(json.dumps({"text": text}, ensure_ascii=ascii) + "\n" for text in texts).encode()
    whole = read_bytes("a.jsonl", content)
    assert whole["text"] == texts
    assert len(set(whole["id"])) == len(texts)
    assert read_bytes("a.jsonl", content, unit).rows == whole.rows
    assert read_bytes("a.jsonl", gzip.compress(content), unit).rows == whole.rows


@pytest.mark.parametrize("unit", [None, 40_000])
def test_a_field_may_be_null_then_text_then_an_object(read_bytes, unit):
    values = [None] * 10_000 + ["plain"] * 2000 + [{"a": 1}] * 2000
    result = read_bytes("a.jsonl", lines({"text": "t", "extra": value} for value in values), unit)
    assert result["extra"] == [None] * 10_000 + ["plain"] * 2000 + ['{"a":1}'] * 2000


@pytest.mark.parametrize("odd", [2**53 + 1, -(2**63) + 1, 10**30 + 1])
@pytest.mark.parametrize("usual", [1, 0.5])
def test_long_integers_keep_their_digits_and_dates_their_spelling(read_bytes, usual, odd):
    rows = [{"text": "t", "date": "2020-01-02", "inner": {"n": [usual]}} for _ in range(200)]
    rows[101]["inner"] = {"n": [odd]}
    result = read_bytes("a.jsonl", lines(rows))
    assert result["inner"][101] == {"n": [str(odd)]}
    assert set(result["date"]) == {"2020-01-02"}


@pytest.mark.parametrize(
    "line, text, drop",
    [
        (rb'{"text": "half \ud83d of a pair"}', "half \ufffd of a pair", None),
        (rb'{"text": "half \udc00 of a pair"}', "half \ufffd of a pair", None),
        ('{"text": "éé '.encode() + b'\xff"}', "éé \ufffd", None),
        (b'{"text": "raw\ttab", "n": NaN}', "raw\ttab", None),
        (b'  {"text": "a", "text": "b"}  ', "b", None),
        (b'"a bare string"', "a bare string", None),
        (b'{"text": null}', "", "missing_text"),
        (b"{}", "", "missing_text"),
        (b'{"text": "a", "n": %s}' % (b"[" * 300 + b"]" * 300), "", "too_deep"),
        (b'{"text": "a", "n": %s}' % (b"[" * 100_000 + b"]" * 100_000), "", "too_deep"),
        (b'{"text": "a", "n": [%s0]}' % (b"0," * 4_100_000), "", "too_large"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_odd_line_among_plain_ones_is_read_or_dropped_alone(read_bytes, line, text, drop):
    plain = b'{"text": "plain"}\n'
    result = read_bytes("a.jsonl", plain * 101 + line + b"\n" + plain * 100)
    assert result["text"] == ["plain"] * 101 + [text] + ["plain"] * 100
    assert result["_drop"][101] == drop


@pytest.mark.parametrize("line", ['{"text": "cut', "5", '{"text": "a"} x', '{"text": "a"}{"text": "b"}'])
@pytest.mark.parametrize("unit", [None, 500])
def test_a_broken_line_is_named_unless_salvaged(read_bytes, line, unit):
    content = '{"text": "a"}\n' * 101 + line + '\n{"text": "b"}\n'
    with pytest.raises(UserError, match=r"a\.jsonl: line 102 is not a JSON record"):
        read_bytes("a.jsonl", content, unit)
    salvaged = read_bytes("a.jsonl", content, unit, salvage=True)
    assert salvaged["_drop"] == [None] * 101 + ["broken_record", None]
    assert "line 102" in salvaged.notes.damage["a.jsonl"]


@pytest.mark.parametrize("size", [MAX_TEXT + 1, MAX_RECORD + (1 << 20)])
def test_an_oversized_line_is_dropped_and_its_neighbours_are_read(read_bytes, size):
    members = [b'{"text": "a"}\n{"text": "', b"x" * (size % 2**20), b'"}\n{"text": "b"}\n']
    start, rest, end = map(gzip.compress, members)
    result = read_bytes("a.jsonl.gz", start + gzip.compress(b"x" * 2**20) * (size >> 20) + rest + end)
    assert (result["text"], result["_drop"]) == (["a", "", "b"], [None, "too_large", None])


ROWS = [{"id": number, "text": f"Köln {number}"} for number in range(3)]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2).encode("utf-8-sig"),
        lines(ROWS).replace("\n", "\r\n \r\n").encode("utf-8-sig"),
        lines(ROWS).encode("utf-16"),
        lines(ROWS).rstrip(),
    ],
)
def test_every_layout_gives_the_same_rows(read_bytes, name, content):
    assert read_bytes(name, content).rows == [{**row, "id": str(row["id"])} for row in ROWS]


def test_records_may_be_wrapped_or_follow_each_other(read_bytes):
    texts = [row["text"] for row in ROWS]
    assert read_bytes("a.json", json.dumps({"version": 1, "data": ROWS}))["text"] == texts
    assert read_bytes("a.json", "".join(json.dumps(row, indent=1) for row in ROWS))["text"] == texts


def test_a_large_array_is_read_in_parts_and_its_cut_is_noticed(read_bytes):
    texts = [f"{number} " + "中" * 3000 for number in range(300)]
    content = json.dumps([{"text": text} for text in texts], ensure_ascii=False).encode()
    result = read_bytes("a.json", content, unit=500_000)
    assert len(result.units) > 3
    assert (result["text"], result["id"][-1]) == (texts, "a.json:299")
    for end in (-1, -5000):
        with pytest.raises(UserError, match="cut off"):
            read_bytes("a.json", content[:end])


def test_fields_that_differ_in_every_row_do_not_become_columns(read_bytes):
    result = read_bytes("a.jsonl", lines({f"k{n}": n, "text": "t", "map": {f"k{n}": n}} for n in range(1000)))
    assert len(result.rows[0]) < 100
    assert json.loads(result["other_fields"][999]) == json.loads(result["map"][999]) == {"k999": 999}


def test_records_need_no_text_column(tmp_path):
    rows = [{"query": "q", "choices": ["a", "b"], "gold": 1}] * 100
    (tmp_path / "a.jsonl").write_text(lines(rows))
    assert [row for table in read_records(str(tmp_path)) for row in table.to_pylist()] == rows
