import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import curate
from builders import write_jsonl
from curate.config import parse_count, parse_overrides, presets
from curate.demo import crawl
from curate.pipeline import Pipeline
from curate.reference import steps_markdown

BOMB = "a: &a [1,1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{b}: &{b} [{f'*{a},' * 10}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("steps:\n  - c4\n  - minhsh", [], "line 3: steps.minhsh: unknown step. Did you mean 'minhash'?"),
        (
            "steps:\n  - gopher_quality:\n      min_word: 3",
            [],
            "line 3: steps.gopher_quality.min_word: unknown option. Did you mean 'min_words'?",
        ),
        (
            "steps:\n  - minhash: {threshold: 7}",
            [],
            "line 2: steps.minhash.threshold: should be less than or equal to 1",
        ),
        (
            "steps:\n  - tokenize: {tokenizer: {train: {vocab: 9}}}",
            [],
            "tokenizer.train.vocab: unknown option. Did you mean 'vocab_size'?",
        ),
        ("steps:\n  - minhash:\n    ngram: 3", [], "line 2: steps: one step to a list item"),
        ("step: [c4]", [], "line 1: step: unknown option. Did you mean 'steps'?"),
        ("steps:\n\t- c4", [], "Use spaces, not tabs."),
        ("steps: [c4\n", [], "line 2: not valid YAML"),
        ("steps: [c4]\nsteps: [pii]", [], "line 2: not valid YAML: 'steps' is given twice"),
        ("steps: [keep: 'a >']", [], "is not an SQL condition"),
        ("steps: [tokenize: {tokenizer: {train: {}}}, pii]", [], "Move this step before `tokenize`"),
        ("steps: [tokenize: {tokenizer: {train: {}}}, split]", [], "trained on validation text"),
        ("steps: [minhash: {against: nowhere}]", [], "nowhere does not exist"),
        ("steps: [c4]", ["--set", "c5.policy=false"], "--set c5: p.yaml has no such step"),
        ("steps: [c4]", ["--set", "c4.polisy=false"], "Did you mean 'policy'?"),
        ("steps: [c4]", ["--set", "input.txt=body"], "Did you mean 'text'?"),
        ("steps: [c4]", ["--input", "in.json"], "Did you mean 'in.jsonl'?"),
        ("steps: [c4]", ["--input", "pages.warc.gz"], "Add `extract` before `c4`"),
        ("steps: [c4]", ["--executor", "rey"], "Did you mean 'ray'?"),
        pytest.param(BOMB, [], "more than 1,000,000 values", id="aliases"),
        pytest.param("[" * 5000, [], "nested more than", id="nesting"),
    ],
)
def test_a_mistake_gets_one_line_with_the_fix_before_any_work(cli, tmp_path, text, arguments, message):
    write_jsonl(tmp_path / "in.jsonl", ["text"])
    (tmp_path / "pages.warc.gz").write_bytes(crawl.warc(1))
    (tmp_path / "p.yaml").write_text(text)
    result = cli("run", "p.yaml", "--input", "in.jsonl", "--out", "out", *arguments, status=2, cwd=tmp_path)
    assert message in result.stderr and len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_paths_are_relative_to_the_file_or_else_to_the_working_folder(tmp_path, monkeypatch):
    for folder in (tmp_path, tmp_path / "recipes"):
        write_jsonl(folder / "data", ["x"])
    (tmp_path / "recipes/p.yaml").write_text("input: {path: data, text: body}\nsteps: [url_filter: {domains: data}]")
    monkeypatch.chdir(tmp_path)
    for plan, folder in (
        (Pipeline.load("recipes/p.yaml"), tmp_path / "recipes"),
        (Pipeline.load("recipes/p.yaml", "data", parse_overrides(["url_filter.domains=data"])), tmp_path),
    ):
        assert [plan.inputs[0].path] == list(plan.steps["url_filter"].domains) == [str(folder / "data")]
        assert plan.inputs[0].text == "body"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_loads_and_no_is_norwegian(tmp_path, encoding):
    (tmp_path / "p.yaml").write_bytes(
        "steps:\r\n  - language: {keep: [no]}\r\n  - c4: {policy: no}\r\n".encode(encoding)
    )
    steps = Pipeline.load(tmp_path / "p.yaml").steps
    assert steps["language"].keep[0].startswith("n") and steps["c4"].policy is False


def test_a_repeated_step_has_a_label_of_its_own():
    steps = Pipeline.load([{"keep": "a"}, {"keep": "b"}], overrides={"keep_2.where": "c"}).steps
    assert {label: step.where for label, step in steps.items()} == {"keep": "a", "keep_2": "c"}


@given(st.integers(0, 10**6), st.sampled_from([("k", 10**3), ("M", 10**6), ("B", 10**9), ("T", 10**12)]))
def test_counts_are_exact(thousandths, unit):
    assert parse_count(f"{thousandths // 1000}.{thousandths % 1000:03}{unit[0]}") == thousandths * unit[1] // 1000


@pytest.mark.parametrize("kind", ["pipeline", "mixture"])
def test_the_schema_accepts_every_preset_and_no_unknown_name(kind):
    validator = jsonschema.Draft202012Validator(curate.json_schema(kind))
    for file in presets(f"{kind}s").values():
        validator.validate(settings := yaml.safe_load(file.read_text()))
        assert not validator.is_valid(settings | {"steps": [{"c4": {"typo": 1}}]})


def test_init_writes_a_file_that_loads_and_overwrites_none(cli, tmp_path):
    cli("init", "tinystories", cwd=tmp_path)
    assert "fix_text" in Pipeline.load(tmp_path / "tinystories.yaml").steps
    assert json.loads((tmp_path / ".curate-pipeline.schema.json").read_text())["required"] == ["steps"]
    assert "exists" in cli("init", "tinystories", cwd=tmp_path, status=2).stderr


def test_the_step_reference_is_current():
    assert (Path(__file__).parents[1] / "docs/steps.md").read_text() == steps_markdown(), "run `make docs`"


def test_help_loads_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "curate", "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "score" in result.stdout and "typer" in loaded
    assert not loaded & {"numpy", "pyarrow", "numba", "torch", "pydantic"}
