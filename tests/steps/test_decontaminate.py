import json
import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.batch import Batch
from curate.buffers import TEXT
from curate.errors import UserError
from curate.steps.decontaminate import Decontaminate
from curate.text import benchmarks, overlap
from curate.text.words import split_words
from support import apply_step

LONG = "A farmer sells three crates of pears on Monday and twice as many on Tuesday. How many crates are left?"
SHORT = "Which planet has the longest day in our system?"
ITEMS = [
    {"question": LONG, "answer": "12"},
    {"query": f"Question: {SHORT}", "choices": ["Venus", "the one that is nearest to the sun"], "gold": 0},
    {"query": "Question: What is rust?", "choices": {"text": ["iron that has met damp air", "paint"]}},
]


def benchmark(tmp_path, items=ITEMS, **options):
    (tmp_path / "quiz.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    return Decontaminate(against=tmp_path, **options)


def matched(step, texts):
    """The item that each document is dropped for."""
    batch, reasons = apply_step(step, texts)
    details = batch[step.rules()[0].detail].to_pylist()
    return [detail.partition(":")[0] if reason else None for detail, reason in zip(details, reasons, strict=True)]


def test_thirteen_shared_words_drop_a_document_whatever_their_case_and_spacing(tmp_path):
    words = LONG.split()
    texts = ["Intro. " + ",\n ".join(words[2:15]).upper() + " More.", " ".join(words[2:14]), "", "Unrelated text."]
    assert matched(benchmark(tmp_path), texts) == ["quiz.jsonl, item 1", None, None, None]


def test_a_short_question_matches_whole_or_with_an_answer_but_never_by_a_common_phrase(tmp_path):
    quoted = [SHORT, "What is rust? Iron that has met damp air.", "What is rust?\nAnswer: iron that has met damp air"]
    innocent = ["What is rust? A language.", "Mercury is the one that is nearest to the sun.", "Venus, 12, paint"]
    found = matched(benchmark(tmp_path), quoted + innocent)
    assert found == ["quiz.jsonl, item 2", "quiz.jsonl, item 3", "quiz.jsonl, item 3", None, None, None]


def test_counting_repetition_and_a_shared_template_are_no_evidence(tmp_path):
    template = "Read the following passage with care and then choose the best answer from the list below"
    harmless = [template, " ".join(map(str, range(1, 20))), "ha " * 20]
    items = [{"prompt": f"{template} topic{number}"} for number in range(30)] + [{"prompt": text} for text in harmless]
    assert matched(benchmark(tmp_path, items), [*harmless, items[4]["prompt"]]) == [None] * 3 + ["quiz.jsonl, item 5"]


def test_chinese_needs_twice_as_many_characters(tmp_path):
    question = "下列关于细胞结构和功能的说法正确的是哪一项请结合线粒体与叶绿体的区别加以判断"
    step = benchmark(tmp_path, [{"question": question}])
    assert matched(step, [question[:18] + "甲乙", "题目：" + question[3:33]]) == [None, "quiz.jsonl, item 1"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("quiz.txt", f"\ufeff{LONG}\r\n\r\n{SHORT}\r\n"),
        ("quiz.csv", f"ID;Question\n1;{LONG}\n2;{SHORT}\n"),
        ("quiz.json", json.dumps([{"input": LONG}, {"input": SHORT}])),
    ],
)
def test_other_formats_give_the_same_items(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert matched(Decontaminate(against=tmp_path / name), [SHORT, LONG]) == [f"{name}, item 2", f"{name}, item 1"]


def test_fields_and_max_matches_narrow_the_search(tmp_path):
    assert matched(benchmark(tmp_path, fields="Query"), [LONG, SHORT]) == [None, "quiz.jsonl, item 2"]
    assert matched(benchmark(tmp_path, max_matches=1), [LONG, SHORT]) == ["quiz.jsonl, item 1", None]


def test_a_benchmark_that_could_match_nothing_is_refused(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"nothing in quiz\.jsonl can be matched"):
        benchmark(tmp_path, [{"answer": 3}, {"question": "Why?"}]).warm()
    with pytest.raises(UserError, match="Did you mean 'question'"):
        benchmark(tmp_path, fields="questoin").warm()
    monkeypatch.setattr(benchmarks, "MAX_BYTES", 100)
    with pytest.raises(UserError, match="Give only the test splits"):
        benchmark(tmp_path).warm()


@pytest.mark.parametrize(
    ("name", "advice"), [("quiz.txt", r"not UTF-8\. Save it as UTF-8\.$"), ("quiz.dat", "Give it an ending")]
)
def test_an_unreadable_benchmark_gets_advice_that_applies_to_it(tmp_path, name, advice):
    (tmp_path / name).write_bytes(f"Köln, Düsseldorf: {LONG}".encode("cp1252"))
    with pytest.raises(UserError, match=advice):
        apply_step(Decontaminate(against=tmp_path / name), [])


VOCABULARY = [f"word{letter}" for letter in "abcde"]


@given(st.lists(st.lists(st.sampled_from(VOCABULARY), max_size=30), max_size=8), st.integers(1, 40))
def test_matches_equal_a_plain_search_and_never_span_documents(documents, block):
    passages = [random.Random(seed).sample(VOCABULARY, 3 + seed % 3) for seed in range(20)]
    runs = {tuple(words[start : start + 4]) for words in passages for start in range(max(len(words) - 3, 1))}
    text = pa.array(map(" ".join, passages), TEXT)
    items = np.arange(len(passages))
    index = overlap.PassageIndex({"file": overlap.Passages(text, items, items >= 0, len(items))}, 4, 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlap, "BLOCK", block)
        counts, _ = index.search(*Batch.of(list(map(" ".join, documents))).derived(split_words).content())
    assert counts.tolist() == [
        sum(tuple(words[start : start + size]) in runs for size in (3, 4) for start in range(len(words) - size + 1))
        for words in documents
    ]


def test_real_items_are_found_and_real_prose_is_kept(shared):
    def rows(name):
        return list(map(json.loads, pa.input_stream(shared / f"data/{name}.jsonl.zst").read().splitlines()))

    step = Decontaminate(against=shared / "data/evals")
    for name, field in ("gsm8k_test", "question"), ("hellaswag_val_2k", "query"), ("lambada_openai", "context"):
        planted = [f"Some page. {row[field]} The end." for row in rows(f"evals/{name}")[:5]]
        assert matched(step, planted) == [f"{name}.jsonl.zst, item {number}" for number in range(1, 6)]
    assert not any(matched(step, [row["text"] for row in rows("text/wikipedia")]))
