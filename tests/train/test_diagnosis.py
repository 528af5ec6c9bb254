import random
import string

import pytest

import curate
import curate_train
from curate import UserError
from curate_train.records import read_metrics


def kinds(run):
    return [finding.kind for finding in run.findings]


def test_a_healthy_run_raises_nothing_even_when_a_stage_drops_a_source(mixture, tmp_path):
    stages = [{"name": name, "tokens": "50%", "weights": {name: 1}} for name in "ab"]
    run = curate_train.train(mixture(stages=stages, steps=400, train={"validations": 10}), out=tmp_path / "run")
    curve = [metric.validation["a"] for metric in read_metrics(tmp_path / "run") if metric.validation]
    assert curve[-1] > min(curve) + 0.5 and run.plan["sources"]["a"]["epochs"] > 1  # forgotten, not overfitted
    assert (run.status, run.findings, run.spikes) == ("finished", [], [])


def test_a_model_that_is_too_small_is_named(mixture, tmp_path):
    path = mixture(steps=300, batch_tokens=1024, train={"width": 4, "heads": 1, "validations": 10})
    assert kinds(curate_train.train(path, out=tmp_path / "run")) == ["too_small"]


def test_overfitting_is_named_and_early_stopping_keeps_the_best_weights(mixture, corpora, tmp_path):
    sources = {"a": {"path": corpora["a"], "fraction": 0.02}}
    path = mixture(steps=200, sources=sources, max_epochs=None, train={"validations": 10})
    whole = curate_train.train(path, out=tmp_path / "whole")
    assert kinds(whole) == ["overfitting"] and "'a'" in whole.findings[0].title
    stopped = curate_train.train(path, out=tmp_path / "stopped", overrides={"train.early_stopping": 2})
    curve = [metric.validation["a"] for metric in read_metrics(tmp_path / "stopped") if metric.validation]
    assert (
        stopped.status == "stopped_early" and stopped.steps < whole.steps and curve.index(min(curve)) == len(curve) - 3
    )
    assert stopped.evals["a"].loss < (curve[-1] + min(curve)) / 2 < whole.evals["a"].loss


def test_noisy_batches_are_named(mixture, tmp_path):
    run = curate_train.train(mixture(steps=200, batch_tokens=32), out=tmp_path / "run")
    assert kinds(run) == ["noisy"] and "batch_tokens=512" in run.findings[0].remedy


@pytest.mark.parametrize("rate", [30, 1e30])
def test_a_diverged_run_stops_keeps_no_model_and_can_be_tried_again(mixture, tmp_path, rate):
    run = curate_train.train(mixture(steps=100, train={"learning_rate": rate}), out=tmp_path / "run")
    assert (run.status, kinds(run), run.evals) == ("diverged", ["diverged"], {}) and run.steps < 100
    with pytest.raises(UserError, match="diverged"):
        curate_train.generate(tmp_path / "run")
    assert curate_train.train(mixture(), out=tmp_path / "run").status == "finished"


def test_divergence_is_caught_when_every_stage_is_short(mixture, tmp_path):
    stages = [{"name": name, "tokens": "50%", "weights": "uniform"} for name in "xy"]
    path = mixture(stages=stages, steps=24, train={"learning_rate": 30})
    assert curate_train.train(path, out=tmp_path / "run").status == "diverged"


def test_a_spike_lists_the_documents_of_its_batch(mixture, build, language, tmp_path):
    texts = language("abcdefg", 1000, seed=1)
    texts[200] = "".join(random.Random(0).choices(string.punctuation + string.ascii_uppercase, k=64))
    path = mixture(sources={"a": build("spiky", texts, validation=0)}, steps=320)
    run = curate_train.train(path, out=tmp_path / "run")
    stream = curate.Mixture.load(path)
    assert run.spikes
    for spike in run.spikes:
        names = {document.id for document in spike.documents}
        assert "spiky-200" in names and names == {
            name for row in stream.indices(spike.step - 1) for name in stream.trace(row)
        }
