import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import curate
import curate_train
from curate import UserError
from curate.tokens.encoder import Encoder
from curate_train.evaluation.measure import measure
from curate_train.evaluation.rows import encode, lay_out
from curate_train.evaluation.sets import Evals
from curate_train.evaluation.tasks import Item, read_task
from curate_train.experiment import Experiment
from curate_train.training.checkpoints import load_model


@pytest.fixture(scope="module")
def encoder(corpora):
    return Encoder(f"{corpora['a']}/tokenizer.json")


def choose(paths, *mixtures):
    return Evals.choose([Experiment.load(path, None, None) for path in mixtures], paths, comparing=True)


@given(st.lists(st.text(min_size=1, max_size=60), min_size=1, max_size=6), st.integers(1, 40))
def test_every_token_and_byte_of_the_text_counts_once(encoder, texts, length):
    rows = lay_out("text", texts, encoder, length)
    assert rows.ids[:, 1:][rows.scored].tolist() == np.concatenate(encode(encoder, texts)).tolist()
    assert rows.sizes.sum() == len("".join(texts).encode())


@given(st.text(max_size=60), st.text(min_size=1, max_size=60), st.integers(1, 40))
def test_only_the_answer_of_a_task_counts(encoder, context, answer, length):
    rows = lay_out("task", [Item(context, [answer])], encoder, length)
    assert rows.ids[:, 1:][rows.scored].tolist() == encode(encoder, [answer])[0].tolist()


def test_bits_per_byte_are_the_models_own_likelihood(mixture, encoder, tmp_path):
    curate_train.train(mixture(), out=tmp_path / "run")
    model, _ = load_model(tmp_path / "run", torch.device("cpu"))
    text = "abc déf gab"
    ids = torch.tensor([model.end_token_id, *encode(encoder, [text])[0].tolist()])
    nats = torch.nn.functional.cross_entropy(model.logits(model(ids[None, :-1]))[0], ids[1:], reduction="sum").item()
    assert measure(model, lay_out("one", [text], encoder, 32)).bpb == pytest.approx(nats / math.log(2) / 12, rel=1e-4)


def test_evals_come_from_the_option_then_the_mixtures_then_shared_corpora(mixture, corpora):
    def names(paths, *mixtures):
        return [held.name for held in choose(paths, *mixtures).sets]

    plain, other = mixture("plain"), mixture("other", sources={"x": corpora["a"], "y": corpora["junk"]})
    naming = mixture("naming", evals=[corpora["junk"]])
    assert names([corpora["b"]], plain, naming) == ["b"]
    assert names([], plain, naming) == ["junk"]
    assert names([], plain, other) == ["a"]
    with pytest.raises(UserError, match="share no corpus"):
        choose([], plain, mixture("apart", sources={"junk": corpora["junk"]}))


def test_documents_that_any_mixture_trains_on_are_left_out_and_counted(
    mixture, corpora, language, write_jsonl, tmp_path
):
    trained = curate.Corpus.open(corpora["junk"]).documents("train").slice(0, 4).to_pylist()
    fresh, copies = language("abcdefg", 5, seed=9), [row["text"] for row in trained]
    path = write_jsonl(tmp_path / "held.jsonl", [*fresh, *copies[:3], copies[3] + "\n"])
    assert choose([path], mixture()).sets[0].left_out == 0
    evals = choose([path], mixture(), mixture("other", sources={"junk": corpora["junk"]}))
    assert sorted(evals.sets[0].content) == sorted(fresh) and evals.records()[0].left_out == 4
    assert any("4 documents" in each for each in evals.notices) and any("tiny" in each for each in evals.notices)
    sliced = {"junk": {"path": corpora["junk"], "where": f"id != '{trained[1]['id']}'"}}
    assert sorted(choose([path], mixture("sliced", sources=sliced)).sets[0].content) == sorted([*fresh, copies[1]])
    with pytest.raises(UserError, match="all 4 of its documents occur in training"):
        choose([write_jsonl(tmp_path / "seen.jsonl", copies)], mixture("other", sources={"junk": corpora["junk"]}))


def test_an_empty_missing_or_raw_eval_is_refused(mixture, write_jsonl, tmp_path):
    with pytest.raises(UserError, match="is empty"):
        choose([write_jsonl(tmp_path / "blank.jsonl", ["", " "])], mixture())
    (tmp_path / "page.html").write_text("<p>Hello</p>")
    with pytest.raises(UserError, match="web pages, not text"):
        choose([tmp_path / "page.html"], mixture())
    with pytest.raises(UserError, match="does not exist"):
        choose([tmp_path / "absent.jsonl"], mixture())


def test_a_set_depends_on_its_text_alone_and_a_change_is_flagged(mixture, language, write_jsonl, tmp_path):
    texts, path = language("abcdefg", 100, seed=5), tmp_path / "held.jsonl"
    first = curate_train.train(mixture(steps=2), out=tmp_path / "run", evals=[write_jsonl(path, texts)])
    same = curate_train.train(mixture(steps=2), out=tmp_path / "run", evals=[write_jsonl(path, texts[::-1])])
    assert same.eval_sets == first.eval_sets and not any("has changed" in notice for notice in same.notices)
    write_jsonl(path, texts + language("abcdefg", 100, seed=6))
    grown = curate_train.train(mixture(steps=2), out=tmp_path / "run", evals=[path])
    assert grown.evals != first.evals and any("has changed" in notice for notice in grown.notices)


def test_a_model_that_knows_the_language_solves_its_cloze_tasks(mixture, language, write_jsonl, tmp_path):
    halves = [(" ".join(text.split()[:8]), text.split()[8:14]) for text in language("abcdefg", 30, seed=7)]
    cases = [(start, " ".join(rest), " ".join(rest[::-1])) for start, rest in halves]
    (folder := tmp_path / "tasks").mkdir()
    write_jsonl(folder / "choice.jsonl", [{"query": s, "choices": [bad, good], "gold": 1} for s, good, bad in cases])
    write_jsonl(folder / "wrong.jsonl", [{"query": s, "choices": [bad, good], "gold": 0} for s, good, bad in cases])
    write_jsonl(
        folder / "pairs.jsonl", [{"sentence_good": f"{s} {g}", "sentence_bad": f"{s} {b}"} for s, g, b in cases]
    )
    write_jsonl(folder / "ending.jsonl", [{"context": s, "continuation": good.split()[0]} for s, good, _ in cases])
    evals = curate_train.train(mixture(steps=150), out=tmp_path / "run", evals=[folder]).evals
    assert evals["choice"].accuracy > 0.9 and evals["pairs"].accuracy > 0.9 and evals["choice"].chance == 0.5
    assert evals["wrong"].accuracy < 0.1 and evals["wrong"].bpb > evals["choice"].bpb
    assert 0.1 < evals["ending"].accuracy < 0.7  # each word has three successors


@pytest.mark.parametrize("broken", [{"gold": 2}, {"gold": -1}, {"query": None}, {"choices": ["", "b"]}])
def test_a_broken_task_names_its_item(write_jsonl, tmp_path, broken):
    sound = {"query": "q", "choices": ["a", "b"], "gold": 0}
    with pytest.raises(UserError, match="item 2 needs query, choices, gold"):
        read_task(str(write_jsonl(tmp_path / "task.jsonl", [sound, sound | broken])))


def test_every_published_task_reads(shared):
    counts = {path.name.split(".")[0]: len(read_task(str(path))) for path in (shared / "data/evals").iterdir()}
    assert counts["piqa"] == 1838 and counts["blimp_sample"] == 6700 and counts["gsm8k_test"] == 1319
    assert min(counts.values()) > 1000
