import numpy as np
import pytest

from curate.extraction.decoding import to_utf8

RUSSIAN = "Москва — столица России, город федерального значения и крупнейший по численности населения город страны."


def decode(raw, charset=None):
    page, replaced = to_utf8(np.frombuffer(raw, np.uint8), charset)
    return page.tobytes().decode(), replaced


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("Köln", "latin-1", "ISO-8859-1"),
        ("“Köln” €", "cp1252", "latin1"),
        ("Łódź", "iso8859-2", "iso-8859-2"),
        ("Мир", "koi8-r", "KOI8-R"),
        ("朱镕基𠀀", "gb18030", "gb2312"),
        ("①髙橋", "cp932", "Shift_JIS"),
        ("똠방각하", "cp949", "euc-kr"),
        ("日本語", "iso2022_jp", "iso-2022-jp"),
    ],
)
@pytest.mark.parametrize(
    "head",
    [
        "",
        "<meta charset={}>",
        "<!--" + " " * 2000 + '--><META http-equiv="Content-Type" content="text/html; charset={}">',
        '<?xml version="1.0" encoding="{}"?>',
    ],
    ids=["header", "meta", "late-meta", "xml"],
)
def test_a_short_page_is_read_as_it_declares(text, codec, label, head):
    page = f"{head.format(label)}<p>{text}"
    assert decode(page.encode(codec), None if head else label) == (page, 0)


def test_the_header_outranks_the_meta_tag_unless_it_cannot_be_right():
    assert decode("<meta charset=latin1>Мир".encode("cp1251"), "windows-1251")[0].endswith("Мир")
    assert decode("<meta charset=latin1>Köln".encode("latin-1"), "utf-8") == ("<meta charset=latin1>Köln", 0)


@pytest.mark.parametrize("label", ["iso-8859-1", "utf-16", "nonsense"])
def test_a_page_saved_again_as_utf8_is_not_read_by_its_old_label(label):
    page = f"<meta charset={label}>Köln"
    assert decode(page.encode(), label) == (page, 0)


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_outranks_everything(codec):
    assert decode("\ufeff<p>Köln".encode(codec), "latin1") == ("<p>Köln", 0)


def test_an_undeclared_encoding_is_guessed():
    assert decode(RUSSIAN.encode("cp1251")) == (RUSSIAN, 0)


def test_a_page_cut_within_a_character_loses_only_that_character():
    assert decode("<p>Köln, Mü".encode()[:-1], "utf-8") == ("<p>Köln, M\ufffd", 1)
