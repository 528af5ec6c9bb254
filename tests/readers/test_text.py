import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.errors import UserError
from curate.readers import streams
from curate.readers.reading import MAX_TEXT

LINE = st.text("ab é中<|", min_size=1, max_size=12).map(lambda line: f"x{line}y")


@pytest.mark.parametrize(
    "between, options",
    [
        ("\n<|endoftext|>\n", {}),
        ("\n", {"format": "lines"}),
        ("\n\n\n", {"format": "paragraphs"}),
        ("\n \n", {"separator": "\\n\\n"}),
        ("\n---\n", {"separator": "\n---\n"}),
    ],
)
@given(
    documents=st.lists(st.lists(LINE, min_size=1, max_size=3), min_size=2, max_size=12),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    store=st.sampled_from([bytes, gzip.compress]),
    unit=st.integers(10, 300),
    piece=st.integers(16, 64),
)
def test_documents_survive_any_cut(read_bytes, between, options, documents, newline, encoding, store, unit, piece):
    texts = [(" " if between == "\n" else "\n").join(lines) for lines in documents]
    content = store(between.join(texts).replace("\n", newline).encode(encoding))
    whole = read_bytes("a.txt", content, **options)
    assert whole["text"] == texts
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "PROBE", piece)
        assert read_bytes("a.txt", content, unit, **options)["text"] == texts


def test_ids_are_offsets_and_blank_stretches_are_no_documents(read_bytes):
    result = read_bytes("a.txt", "one\n\n \n  two\n", format="lines")
    assert (result["id"], result["text"]) == (["a.txt:0", "a.txt:7"], ["one", "  two"])


@pytest.mark.parametrize("count", [1, 100])
def test_a_file_without_the_marker_is_one_document(read, tmp_path, count):
    for number in range(count):
        (tmp_path / f"{number:03}.txt").write_bytes(b"one\r\n\r\ntwo\r\n")
    (tmp_path / "z.txt").write_text("a<|endoftext|>b")
    result = read(tmp_path)
    assert result["text"] == ["one\n\ntwo\n"] * count + ["a", "b"]
    assert result["id"][0] == result["path"][0] == "000.txt"


def test_too_much_text_for_one_document_asks_for_a_format(read_bytes):
    with pytest.raises(UserError, match=r"input\.format=lines"):
        read_bytes("a.txt.gz", gzip.compress(b"line\n" * 2**18) * (MAX_TEXT >> 20))


def test_a_legacy_encoding_must_be_named_but_a_stray_byte_is_counted(read_bytes):
    with pytest.raises(UserError, match=r"a\.txt: the text is not UTF-8.*encoding"):
        read_bytes("a.txt", "Köln".encode("cp1252"))
    assert read_bytes("a.txt", "Köln".encode("cp1252"), encoding="cp1252")["text"] == ["Köln"]
    stray = read_bytes("a.txt", "Köln, Düren ".encode() + b"\xff<|endoftext|>")
    assert (stray["text"], stray.notes.counts) == (["Köln, Düren \ufffd"], {"replaced_characters": 1})


def test_an_unusable_file_in_a_folder_is_a_drop(read, tmp_path):
    files = {"a.py": b"x = 1\n", "b.py": b"# K\xf6ln", "c.py": bytes(100), "d.html": b"<p>K\xf6ln"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    result = read(tmp_path)
    assert result["path"] == list(files)
    assert result["_drop"] == [None, "not_utf8", "not_text", None]
    assert (result["text"][0], result["html"][3]) == ("x = 1\n", files["d.html"])
