"""The rule kernels against the published definitions, written out in plain Python."""

import re
from collections import Counter

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from curate.text.c4 import CURLY_BRACKET, LOREM_IPSUM, clean_lines
from curate.text.census import count_characters, count_tokens, stop_table
from curate.text.layout import measure_layout
from curate.text.repetition import SIZES, repeated_characters
from curate.text.words import split_words


def column(texts):
    return pa.array(["padding", *texts], pa.large_string())[1:]


def documents(*pieces, size=30):
    return st.lists(st.lists(st.sampled_from(pieces), max_size=size).map("".join), max_size=4)


def repeats(items):
    return [item for index, item in enumerate(items) if item in items[:index]]


def ngram_characters(words, n):
    grams = [tuple(words[start : start + n]) for start in range(len(words) - n + 1)]
    if n < 5:
        return sum(len(" ".join(gram)) * count for gram, count in Counter(grams).most_common(1))
    seen, total, start = set(), 0, 0
    while start < len(grams):
        repeated = grams[start] in seen
        seen.add(grams[start])
        total += repeated * len("".join(grams[start]))
        start += n if repeated else 1
    return total


@settings(max_examples=200)
@given(documents("a ", "A ", "bcd ", "é ", "a bcd a a bcd é ", size=60))
def test_repeated_ngrams_match_their_definition(texts):
    expected = [[ngram_characters(text.split(), n) for text in texts] for n in SIZES]
    assert repeated_characters(split_words(column(texts))).tolist() == expected


@settings(max_examples=300)
@given(documents("\n", "\n", "\n\n", "one two", "é" * 15, ".", "...", "…", "#", "- ", "•", " ", "?", "“"))
def test_line_counts_match_their_definition(texts):
    layout = measure_layout(column(texts))
    for row, text in enumerate(texts):
        lines = text.splitlines()
        filled = [line for line in lines if line.strip()]
        paragraphs = [each for each in re.split("\n\n+", text.strip("\n")) if each]
        pieces = re.split("\n+", text) if text else []
        assert {name: layout[name][row] for name in layout.counts.dtype.names} == {
            "characters": len(text),
            "hashes": text.count("#"),
            "ellipses": text.count("...") + text.count("…"),
            "breaks": text.count("\n"),
            "lines": len(lines),
            "longest_line": max(map(len, lines), default=0),
            "bullet_lines": sum(line.strip().startswith(("-", "•")) for line in lines),
            "ellipsis_lines": sum(line.strip().endswith(("...", "…")) for line in lines),
            "pieces": len(pieces),
            "duplicate_pieces": len(repeats(pieces)),
            "duplicate_piece_characters": len("".join(repeats(pieces))),
            "paragraphs": len(paragraphs),
            "duplicate_paragraphs": len(repeats(paragraphs)),
            "duplicate_paragraph_characters": len("".join(repeats(paragraphs))),
            "filled_lines": len(filled),
            "punctuated_lines": sum(line.endswith((".", "?")) for line in filled),
            "short_lines": sum(len(line) <= 30 for line in filled),
            "duplicate_line_characters": len("".join(repeats(filled))),
        }


@given(documents("\n", "\n\n", "A line.", "x", " "))
def test_crlf_changes_no_count(texts):
    windows = measure_layout(column([text.replace("\n", "\r\n") for text in texts]))
    assert windows.counts.tolist() == measure_layout(column(texts)).counts.tolist()


def c4(text, punctuation):
    kept, verdicts = [], []
    for original in text.splitlines():
        line = re.sub(r"\[\d*]|\[edit]|\[citation needed]", "", original.strip())
        if len(original.split()) < 3 or max(map(len, original.split())) > 30:
            continue
        if punctuation and (line.endswith("...") or not line.endswith((".", '"'))):
            continue
        if "lorem ipsum" in line.lower():
            verdicts.append(LOREM_IPSUM)
        elif "javascript" in line.lower():
            continue
        elif "{" in line:
            verdicts.append(CURLY_BRACKET)
        elif re.search("terms of use|(privacy|cookie) policy|use(s| of|) cookies", line.lower()):
            continue
        kept.append(line)
    return "\n".join(kept).strip(), [*verdicts, -1][0]


PHRASES = "Lorem Ipsum|JavaScript|{|terms of use|Privacy policy|cookie policy|uses cookies|use of cookies|use cookies"
PIECES = '\n|\r\n|\u2028|\x85|\xa0| |a b c|one é two |.|...|"|[12]|[]|[|[edit]|[citation needed]|[citation|java|script'


@settings(max_examples=400)
@given(documents(*PHRASES.split("|"), *PIECES.split("|") * 2, size=16), st.booleans())
def test_c4_leaves_the_text_that_its_rules_describe(texts, punctuation):
    cleaned, found = clean_lines(column(texts), [True] * 4, True, punctuation, 3, 30)
    assert list(zip(cleaned.to_pylist(), found["verdict"], strict=True)) == [c4(text, punctuation) for text in texts]


def test_sentences_end_at_marks_but_not_at_abbreviations_numbers_or_ellipses():
    texts = ['One. "Two!" Three? Four', "Dr. J. Smith paid 3.50 at a.com... then left.", "你好。再见！好", "A b.\nC d."]
    assert clean_lines(column(texts), [True] * 4, True, False, 0, 99)[1]["sentences"].tolist() == [4, 1, 3, 2]


@given(documents("a", "É", "7", " ", "\n", "\xa0", "-", "ж"))
def test_character_counts_match_pythons(texts):
    kinds = str.isupper, str.isdigit, str.isalpha
    expected = [(len(text), len(text.split()), *(sum(map(kind, text)) for kind in kinds)) for text in texts]
    assert count_characters(column(texts)).tolist() == expected


@given(documents(*(f"w{number} " for number in range(0, 900, 30)), "W0 ", "! ", "12 "))
def test_token_counts_match_pythons(texts):
    stops = {f"w{number}" for number in range(450)}
    counts = count_tokens(split_words(column(texts)), stop_table(stops))
    for row, tokens in zip(counts.tolist(), map(str.split, texts), strict=True):
        words, hits = [token for token in tokens if token != "!"], [token for token in tokens if token in stops]
        assert row == (len(words), len("".join(words)), len(words) - words.count("12"), 0, len(hits), len(set(hits)))
