import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.errors import UserError


def table(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def test_cells_stay_as_written_unless_a_whole_column_is_numbers(read_bytes):
    result = read_bytes(
        "a.csv", "id,text,zip,score,big\n007,null,01234,1,1\n8,N/A,12345,,9007199254740993\n9,5,,2.5E+00,1\n"
    )
    assert (result["id"], result["text"]) == (["007", "8", "9"], ["null", "N/A", "5"])
    assert (result["zip"], result["score"]) == (["01234", "12345", None], [1, None, 2.5])
    assert result["big"][1] == "9007199254740993"


@given(
    texts=st.lists(st.text('ab é,;\t|"\n', max_size=20), min_size=1, max_size=10),
    delimiter=st.sampled_from(",;\t|"),
    above=st.sampled_from(["", "\ufeff", "Export, January\n\n", "sep=;\n"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    unit=st.integers(20, 400),
)
def test_any_dialect_gives_the_same_texts(read_bytes, texts, delimiter, above, newline, unit):
    rows = [["ID", "Text "], *enumerate(texts), [], ["", ""]]
    content = above + table(rows, delimiter=delimiter, lineterminator=newline)
    assert read_bytes("a.csv", content, unit)["text"] == texts


def test_a_tsv_cell_may_start_with_a_quotation_mark(read_bytes):
    assert read_bytes("a.tsv", 'id\ttext\n1\t"Go," she said.\n2\t"Open\n')["text"] == ['"Go," she said.', '"Open']


@pytest.mark.parametrize("row, cause", [('2,"cut\n', "cut off"), ("2,a,b,c\n", "4 cells"), ("2,cu", "cut off")])
def test_a_broken_row_is_named_unless_salvaged(read_bytes, row, cause):
    content = "id,text,n\n1,a,1\n" + row
    with pytest.raises(UserError, match=rf"a\.csv: the row at line 3 .*{cause}"):
        read_bytes("a.csv", content)
    assert read_bytes("a.csv", content, salvage=True)["_drop"] == [None, "broken_record"]


def test_short_rows_long_cells_and_repeated_names_are_read(read_bytes):
    result = read_bytes("a.csv", table([["n", "text", "n"], [1, "x" * 10**6, 2], [3, "b"], [4]]))
    assert (result["n"], result["n_2"]) == ([1, 3, 4], [2, None, None])
    assert (len(result["text"][0]), result["_drop"]) == (10**6, [None, None, "missing_text"])
