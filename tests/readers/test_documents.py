import json

import pytest

from curate.errors import UserError


def test_a_missing_column_lists_those_that_exist(read_bytes):
    line = '{"body": "a", "meta": {"key": 1}}'
    with pytest.raises(UserError, match=r"a\.jsonl: no column 'text'.* body, meta\.key.*input\.text"):
        read_bytes("a.jsonl", line)
    with pytest.raises(UserError, match=r"no column 'uid'.*input\.id"):
        read_bytes("a.jsonl", line, text="body", id="uid")
    with pytest.raises(UserError, match="'meta' holds struct"):
        read_bytes("a.jsonl", line, text="meta")
    assert read_bytes("a.jsonl", line, text="body", id="meta.key")["id"] == ["1"]


def test_clashing_names_are_renamed_and_no_value_is_lost(read_bytes):
    row = {"body": "a", "text": 1, "html": 2, "_hash": 3, "Score": 4, "score": 5, "input_text": 6, "": 7, "ID": 8}
    assert read_bytes("a.jsonl", json.dumps(row | {"metadata": {"url": "u"}}), text="body").rows == [
        {
            "id": "8",
            "text": "a",
            "url": "u",
            "metadata": {"url": "u"},
            "input_text_2": 1,
            "input_html": 2,
            "input_hash": 3,
            "Score_2": 4,
            "score": 5,
            "input_text": 6,
            "unnamed": 7,
        }
    ]


def test_a_row_without_an_id_gets_its_place(read_bytes):
    content = '{"id": "x", "text": "a"}\n{"id": "", "text": "a"}\n{"text": "a"}\n'
    assert read_bytes("a.jsonl", content)["id"] == ["x", "a.jsonl:25", "a.jsonl:49"]


def test_a_split_is_carried_unless_the_input_names_one(read_bytes):
    line = '{"text": "a", "Split": "dev"}'
    assert read_bytes("a.jsonl", line)["split"] == ["dev"]
    assert read_bytes("a.jsonl", line, split="validation")["split"] == ["validation"]
