import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.text.words import LENGTH, split_words

TEXTS = st.lists(st.text(max_size=40) | st.text("ab Z9.,-'/é中あก้\n", max_size=40), max_size=6)


def split(*texts):
    return split_words(pa.array(texts, pa.large_string()))


def words(text):
    return split(text).content()[0].tolist()


def token_lengths(text):
    found = split(text)
    return (found.tokens[: found.token_ends[0]] & LENGTH).tolist()


def test_hashes_never_change_because_stored_classifiers_hold_them():
    assert words("The 3.14 internationalization Größe 中 カタカナ") == [
        0x28BD703468F4BFAF,
        0x74E5BF0F325257B8,
        0xF066DA946DCC8196,
        0x2A6048B352DF9AF3,
        0x3CE8E574D6C468A1,
        0xB4A228C86E0C14A5,
    ]


def test_case_spacing_and_punctuation_make_no_difference():
    assert words("Don’t STOP—the U.S. ΟΔΟΣ, École!") == words("don't  stop\nthe u s οδος école")


def test_different_numbers_are_different_words():
    hashes = words("1 2 12 21 1.2 1,2 2024 2025")
    assert len(hashes) == len(set(hashes)) == 8


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("我们是GPT学生", "我 们 是 GPT 学 生"),
        ("コーヒーを飲みます", "コーヒー を 飲 みます"),
        ("ภาษาไทยเป็นภาษาที่ดี", "ภาษาไทยเป็ นภาษาที่ ดี"),
        ("हिन्दी भाषा।", "हिन्दी भाषा"),
    ],
)
def test_scripts_are_cut_into_short_words_and_never_at_a_vowel_sign(text, pieces):
    assert words(text) == words(pieces)
    assert len(words(text)) == len(pieces.split())


@pytest.mark.parametrize(
    "tokens",
    [
        '"|Hello|,|" Dr. Smith said|.',
        "well|-|known (|see e.g. U.S. law|)|...",
        "$|3.50 or 10|% of 1990|-|2000",
        "see https://example.com/a-b/c or me@example.com|.",
        "John|'s O'Brien end|.|Next",
    ],
)
def test_tokens_are_cut_where_spacy_cuts_them(tokens):
    assert token_lengths(tokens.replace("|", "")) == [len(token) for token in re.split("[| ]", tokens)]


@given(st.text("abcXYZ019 \n-!é", max_size=80))
def test_words_are_equal_exactly_when_their_letters_are(text):
    expected, hashes = re.findall(r"\w+", text.lower()), words(text)
    assert len(hashes) == len(expected)
    assert len(set(zip(expected, hashes, strict=True))) == len(set(expected)) == len(set(hashes))


@given(st.text(max_size=60).filter(lambda text: not set(text) & set("\u0f0b\u1361")))
def test_tokens_cover_every_character_but_spaces(text):
    assert sum(token_lengths(text)) == len("".join(text.split()))


@given(TEXTS, st.data())
def test_a_document_is_split_alike_whatever_surrounds_it(texts, data):
    rows = np.array(sorted(data.draw(st.sets(st.sampled_from(range(len(texts)))))) if texts else [], np.int64)
    selected = split_words(pa.array(["padding", *texts], pa.large_string())[1:]).select(rows)
    hashes, offsets = selected.content()
    assert (offsets[0], offsets[-1], len(offsets)) == (0, len(hashes), len(rows) + 1)
    for index, row in enumerate(rows):
        alone = split(texts[row])
        assert hashes[offsets[index] : offsets[index + 1]].tolist() == words(texts[row])
        tokens = selected.tokens[selected.token_starts[index] : selected.token_ends[index]]
        assert tokens.tolist() == alone.tokens[: alone.token_ends[0]].tolist()


def test_every_bit_of_the_hashes_is_well_mixed():
    hashes = split(" ".join(map(str, range(50_000)))).content()[0]
    assert len(np.unique(hashes)) == 50_000
    assert np.abs(np.unpackbits(hashes.view(np.uint8)).reshape(-1, 64).mean(axis=0) - 0.5).max() < 0.01
