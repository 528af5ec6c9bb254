import os

import pyarrow.compute as pc
import pytest

import curate
from builders import articles, build, dropped, kept, reused, write_jsonl


def tidy(text, id, limit: int = 5):
    """Shows each kind of result."""
    return {"d0": True, "d1": False, "d2": curate.Drop("rude"), "d3": text[:limit], "d4": {"mood": "calm"}}.get(id)


def test_a_function_keeps_drops_rewrites_and_adds_columns(tmp_path):
    corpus = build(tmp_path, [{tidy: {"limit": 2}}], ["some text"] * 6, files=3, workers=2)
    assert kept(corpus, "text") == ["some text", "so", "some text", "some text"]
    assert kept(corpus, "mood") == [None, None, "calm", None]
    assert {name: (row["step"], row["reason"]) for name, row in dropped(corpus).items()} == {
        "d1": ("tidy", "rejected"),
        "d2": ("tidy", "rude"),
    }


def test_a_batch_function_gives_columns_or_a_mask(tmp_path):
    def measure(batch):
        return {"size": pc.utf8_length(batch.text)}

    assert kept(build(tmp_path, [measure, lambda batch: pc.greater(batch["size"], 1)], ["a", "bb"])) == ["d1"]


def test_a_change_to_a_step_or_to_what_it_imports_is_recomputed(tmp_path):
    write_jsonl(tmp_path / "in.jsonl", ["a", "b", "c"])
    (tmp_path / "p.yaml").write_text("input: in.jsonl\nsteps:\n  - mine:choose")

    def run(comparison, letter):
        (tmp_path / "letters.py").write_text(f"WANTED = '{letter}'")
        (tmp_path / "mine.py").write_text(
            f"from letters import WANTED\ndef choose(text): return text {comparison} WANTED"
        )
        return curate.run(tmp_path / "p.yaml", out=tmp_path / "out")

    assert [kept(run(*each), "text") for each in (("==", "a"), ("!=", "a"), ("!=", "b"))] == [
        ["a"],
        ["b", "c"],
        ["a", "c"],
    ]
    assert reused(run("!=", "b")) == {"read", "choose"}


def test_a_closure_counts_by_the_values_that_it_holds(tmp_path):
    def only(letter):
        return lambda text: text == letter

    assert [kept(build(tmp_path, [only(letter)], ["a", "b"])) for letter in "ab"] == [["d0"], ["d1"]]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda txet: True, "Did you mean 'text'"),
        (lambda text: 3, "returned 3"),
        (lambda text: {}[text], r"document 'd0' \(.*test_custom.py, line \d+\): KeyError"),
        (lambda batch: {"x": [1, 2]}, "a value of 'x' for each document"),
        ({tidy: {"limt": 2}}, "Did you mean 'limit'"),
        ("nowhere:step", "no module 'nowhere'"),
    ],
)
def test_a_mistake_in_a_step_is_named(tmp_path, step, message):
    with pytest.raises(curate.UserError, match=message):
        build(tmp_path, [step], ["text"])


def test_an_installed_package_registers_a_step_by_entry_point(cli, tmp_path):
    (tmp_path / "loud-1.0.dist-info").mkdir()
    (tmp_path / "loud-1.0.dist-info/METADATA").write_text("Name: loud\nVersion: 1.0\n")
    (tmp_path / "loud-1.0.dist-info/entry_points.txt").write_text("[curate.steps]\nshout = loud:shout\n")
    (tmp_path / "loud.py").write_text("def shout(text):\n    'In capitals.'\n    return text.upper()")
    (tmp_path / "p.yaml").write_text(f"input: {write_jsonl(tmp_path / 'in.jsonl', ['hey'])}\nsteps: [shout]")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}
    cli("run", tmp_path / "p.yaml", "--out", tmp_path / "out", env=environment)
    assert kept(curate.Corpus.open(tmp_path / "out"), "text") == ["HEY"]
    assert "In capitals." in cli("steps", env=environment).stdout


def test_datatrove_filters_and_formatters_run_as_steps(tmp_path):
    steps = [{"datatrove": {"block": "RegexFilter", "options": {"regex_exp": "spam"}}}, {"datatrove": "PIIFormatter"}]
    corpus = build(tmp_path, steps, ["spam", "Ask bob@mail.org", *articles(1)])
    assert kept(corpus, "text")[0] == "Ask email@example.com" and dropped(corpus)["d0"]["step"] == "datatrove"
    with pytest.raises(curate.UserError, match="Did you mean 'RegexFilter'"):
        build(tmp_path, [{"datatrove": "RegexFiltr"}], ["x"])
