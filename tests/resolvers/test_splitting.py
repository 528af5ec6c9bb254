import random

import pytest

import curate
from builders import BPE, build, dropped, kept, write_jsonl
from curate.resolvers.top_fraction import TopFraction


def held_out(corpus, column="id"):
    return set(corpus.documents("validation", [column])[column].to_pylist())


def test_a_document_has_the_same_split_in_every_corpus(tmp_path):
    texts = [f"Story {number}, by teller{number}@mail.org" for number in range(2000)]
    whole = build(tmp_path, [{"split": "10%"}], texts)
    edited = build(tmp_path, [{"keep": "id < 'd15'"}, "pii", {"split": 0.1}], texts, "edited", files=3)
    again = curate.run([{"split": 0.1}], edited, out=tmp_path / "again")
    assert 160 < len(held_out(whole)) < 240
    assert held_out(edited) == held_out(again) == held_out(whole) & set(kept(edited)) != set()


@pytest.mark.parametrize(("count", "share", "wanted"), [(58, 0.001, 2), (2, 0.01, 1), (1, 0.99, 0), (58, 0, 0)])
def test_a_small_corpus_gets_both_splits_where_it_can(tmp_path, count, share, wanted):
    corpus = build(tmp_path, [{"split": share}], [f"book {number}" for number in range(count)])
    assert len(held_out(corpus)) == wanted and len(kept(corpus)) == count


def test_an_inputs_own_splits_hold_and_training_copies_go(tmp_path):
    train = write_jsonl(tmp_path / "train.jsonl", ["one", "leaked\n", "three"], "t")
    valid = write_jsonl(tmp_path / "valid.jsonl", ["leaked", "two"], "v")
    inputs = [{"path": train, "split": "train"}, {"path": valid, "split": "validation"}]
    for steps, reason in ((["split"], "copy_of_validation"), (["exact_dedup", "split"], "duplicate")):
        corpus = curate.run(steps, inputs, out=tmp_path / "out")
        assert held_out(corpus) == {"v0", "v1"}
        assert [(row["id"], row["reason"], row["duplicate_of"]) for row in dropped(corpus).values()] == [
            ("t1", reason, "v0")
        ]


def test_a_split_column_is_followed_on_request_and_an_odd_name_is_refused(tmp_path):
    rows = [{"text": name, "split": name} for name in ("Train", "DEV", "test")]
    assert held_out(build(tmp_path, [{"split": {"from_input": True}}], rows)) == {"d1", "d2"}
    with pytest.raises(curate.UserError, match="named 'other'"):
        build(tmp_path, [{"split": {"from_input": True}}], [*rows, {"text": "x", "split": "other"}])


def test_by_default_an_inputs_test_rows_never_reach_training_unless_they_are_all(tmp_path):
    rows = [{"text": f"row {number}", "split": "test" if number < 50 else "train"} for number in range(400)]
    tests = {f"d{number}" for number in range(50)}
    by_hash = held_out(build(tmp_path, [{"split": {"validation": 0.1, "from_input": False}}], rows))
    assert held_out(build(tmp_path, [{"split": 0.1}], rows)) == by_hash | tests != by_hash
    assert held_out(build(tmp_path, [{"split": 0.1}], rows[:50])) == by_hash & tests


def test_the_tokenizer_learns_nothing_from_validation_text(tmp_path):
    rows = [{"text": "hello there " * 50, "split": "train"}, {"text": "zqzq " * 500, "split": "validation"}]
    build(tmp_path, [{"split": {"from_input": True}}, BPE], rows)
    vocabulary = (tmp_path / "corpus/tokenizer.json").read_text()
    assert "hello" in vocabulary and "zq" not in vocabulary


class Top(curate.Step):
    name = "top"

    def rules(self):
        return [curate.Rule("low", "_below_top", "set")]

    def resolver(self):
        return TopFraction("score", 0.3)


def test_a_top_fraction_is_exact_through_ties_and_signs(tmp_path):
    scores = random.Random(0).choices([-2.5, -0.1, 0.0, 0.5, 3.0], k=200)
    corpus = build(tmp_path, [Top()], [{"text": "x", "score": score} for score in scores], files=4)
    assert sorted(kept(corpus, "score")) == sorted(scores)[-60:]
