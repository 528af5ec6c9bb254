import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.batch import Batch
from curate.steps.fix_text import FixText
from prose import PROSE


def fix(*texts, **options):
    batch = Batch.of(texts)
    return FixText(**options).measure(batch)["text"].to_pylist(), dict(batch.counts)


def test_garbled_apostrophes_are_repaired_and_counted_and_accents_left_alone():
    texts, counts = fix("Tomâ€™s café", "Zoë’s café", "Itâ€™s â€“ fineâ€¦")
    assert (texts, counts) == (["Tom’s café", "Zoë’s café", "It’s – fine…"], {"mojibake_repaired": 2})


@pytest.mark.parametrize("rest", ["", " she said", "\nNext"])
def test_a_closing_quote_that_lost_its_last_byte_is_a_quote(rest):
    assert fix(f"â€œHi!â€{rest}", f"â€œCafÃ©!â€{rest}")[0] == [f"“Hi!”{rest}", f"“Café!”{rest}"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Größe für Köln", "cp1252"),
        ("It’s 你好 😀", "latin-1"),
        ("Привет, мир", "cp1251"),
        ("Přímý přenos", "cp1250"),
        ("It’s a café", "mac_roman"),
        ("It’s a café", "cp437"),
    ],
)
def test_utf8_read_in_another_encoding_is_restored_beside_correct_lines(text, encoding):
    assert fix(f"naïve 中文\n{text.encode().decode(encoding)}")[0] == [f"naïve 中文\n{text}"]


def test_text_garbled_twice_is_restored():
    assert fix("It’s".encode().decode("cp1252").encode().decode("cp1252"))[0] == ["It’s"]


def test_correct_text_is_unchanged():
    texts = [
        *PROSE.values(),
        "„Gruß“ – IRMÃ E MÃE, “CAFÉ”",
        "Він і Рівне",
        "a &amp; b\t ﬁ Ａ\n\n\n\f",
        "👩‍👧 می‌خواهم",
        "",
    ]
    assert fix(*texts) == (texts, {})


def test_newlines_and_control_characters_are_cleaned():
    texts, counts = fix("\ufeffa\r\nb\rc\u2028d", "\x1b[31mred\x1b[0m\0\x7f")
    assert (texts, counts) == (["a\nb\nc\nd", "red"], {"newlines_fixed": 1, "control_characters_removed": 2})


def test_a_repair_can_be_switched_off():
    assert fix("â€™\r\n", mojibake=None)[0] == ["â€™\n"]
    assert fix("â€™\r\n\0", newlines=False, control_characters=False)[0] == ["’\r\n\0"]


def test_dclms_edits_remove_urls_and_cap_newlines():
    text = "See https://a.org/x?y=1. Or (www.b.org), not main.py.\r\n\r\n\r\nEnd"
    assert fix(text, remove_urls=True, max_newlines=2)[0] == ["See. Or (), not main.py.\n\nEnd"]


@given(st.lists(st.text(max_size=20) | st.text("â€™œÃ©\x9d \r\na", max_size=12), max_size=5))
def test_each_document_is_repaired_on_its_own_and_keeps_no_controls(texts):
    fixed = fix(*texts)[0]
    assert fixed == [fix(text)[0][0] for text in texts]
    assert not set("".join(fixed)) & set("\0\r\x1b\x85\x9d\ufeff")
