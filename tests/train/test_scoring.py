import json

import pytest

import curate_train
from curate import UserError
from curate_train.experiment import Experiment
from curate_train.records import read_metrics
from curate_train.scoring.proxies import replicate


def score(*mixtures, **options):
    return curate_train.score(mixtures, **{"out": mixtures[0].parent / "score", "workers": 1} | options)


def by_name(record):
    return {each.name: each for each in record.mixtures}


def anneal(mixture, share):
    stages = [
        {"name": "stable", "tokens": "80%", "weights": {"a": 1, "b": 1}},
        {"name": "anneal", "tokens": "20%", "weights": {"a": 100 - share, "b": share}},
    ]
    return mixture(f"anneal-{share}", stages=stages)


def test_a_copy_ties_junk_loses_and_a_domain_gains_from_its_own_data(mixture, corpora):
    record = score(
        mixture("clean", steps=40),
        mixture("copy", steps=40, seed=1),
        mixture("junk", steps=40, sources=corpora, weights={"a": 20, "b": 50, "junk": 30}),
        mixture("more-b", steps=40, weights={"a": 1, "b": 4}),
    )
    found = by_name(record)
    assert found["clean"].seeds != found["copy"].seeds and found["clean"].rank == found["copy"].rank == 1
    assert found["junk"].rank > 1 and found["junk"].interval[0] > found["clean"].interval[1]
    assert found["clean"].evals["b"] - found["more-b"].evals["b"] > record.smallest_gaps["b"]
    assert [each.name for each in record.evals] == ["a", "b"]  # not the junk, which only one mixture reads


def test_the_command_prints_the_cost_and_the_contract_and_workers_change_nothing(cli, mixture, tmp_path):
    paths = anneal(mixture, 10), anneal(mixture, 90)
    result = cli("score", *paths, "--out", tmp_path / "pool", "--seeds", 2, "--workers", 2, "--weight", "a=3", "--json")
    printed = json.loads(result.stdout)["mixtures"]
    assert result.stderr.startswith("Expected cost: 4 runs") and (tmp_path / "pool/report.html").exists()
    assert [each["name"] for each in printed] == ["anneal-10", "anneal-90"]
    for each, alone in zip(printed, score(*paths, seeds=2, weights={"a": 3}).mixtures, strict=True):
        assert each["bpb"] == alone.bpb == pytest.approx(0.75 * each["evals"]["a"] + 0.25 * each["evals"]["b"])
        assert each["rank"] >= 1 and each["interval"][0] < each["bpb"] < each["interval"][1]


def test_five_anneals_cost_under_half_and_equal_separate_runs(mixture, tmp_path):
    paths = [anneal(mixture, share) for share in (10, 30, 50, 70, 90)]
    record = score(*paths, seeds=1)
    assert record.trained_tokens == (0.8 + 5 * 0.2) * record.tokens
    branched, alone = by_name(record)["anneal-70"], curate_train.train(paths[3], out=tmp_path / "alone")
    assert branched.evals == {name: each.bpb for name, each in alone.evals.items()}
    assert read_metrics(tmp_path / "score" / branched.runs[0]) == read_metrics(tmp_path / "alone")


def test_only_what_is_new_is_trained(mixture, corpora):
    first, second, third = anneal(mixture, 10), anneal(mixture, 90), mixture(weights={"a": 1, "b": 9})
    assert score(first, seeds=2).trained_tokens == 2 * 20 * 256
    assert score(first, second, seeds=2).trained_tokens == 2 * 4 * 256
    assert score(first, second, third, seeds=2).trained_tokens == 2 * 20 * 256
    more = score(first, second, third, seeds=2, evals=[corpora["a"], corpora["junk"]])
    assert more.trained_tokens == 0 and list(more.mixtures[0].evals) == ["a", "junk"]
    assert score(first, seeds=1, overrides={"train.decay": 0.1}).trained_tokens == 20 * 256


def test_other_budgets_settings_and_tokenizers_are_compared_only_on_request(mixture, build, language):
    retokenized = {"a": build("small-vocabulary", language("abcdefg", 1200), tokenizer={"train": {"vocab_size": 270}})}
    evals = [retokenized["a"]]
    others = {
        "tokens": mixture("longer", steps=30),
        "train.optimizer": mixture("adamw", train={"optimizer": "adamw"}),
        "tokenizer": mixture("retokenized", sources=retokenized),
    }
    for difference, other in others.items():
        with pytest.raises(UserError, match=rf"{difference} \(mix: .*--ablation"):
            score(mixture(), other, seeds=1, evals=evals)
    record = score(mixture(), *others.values(), seeds=1, ablation=True, evals=evals)
    assert {each.split()[0] for each in record.differences} == set(others)


def test_a_diverged_mixture_is_reported_and_never_ranked(mixture):
    record = score(mixture("wild", train={"learning_rate": 30}), mixture("calm"), seeds=2, ablation=True)
    assert [(each.name, each.rank) for each in record.mixtures] == [("calm", 1), ("wild", None)]
    assert record.mixtures[1].bpb is None and record.mixtures[1].findings[0].kind == "diverged"


def test_a_proxy_keeps_the_stages_and_the_repeats_and_flags_a_thin_source(mixture):
    stages = [{"name": "x", "tokens": "75%", "weights": {"a": 1}}, {"name": "y", "tokens": "25%", "weights": {"b": 1}}]
    path = mixture(stages=stages, steps=800)
    full = Experiment.load(path, None, None).mixture.plan()
    record = score(path, tokens="5120", seeds=2)
    plan = record.mixtures[0].plan
    assert [stage["tokens"] for stage in plan["stages"]] == [3840, 1280]
    assert plan["sources"]["a"]["epochs"] == pytest.approx(full.sources["a"].epochs, rel=0.05)
    assert any("'a' is cut to under 50 sequences" in notice for notice in record.notices)


def test_a_frontier_mixture_scales_to_a_proxy_with_enough_steps():
    proxy = replicate(Experiment.load("smollm3", None, None), 0, 2_000_000).mixture
    assert proxy.tokens == pytest.approx(2e6, rel=0.01) and 256 <= proxy.steps < 1024
    assert len(proxy.stages) == 3 and proxy.stages[0].batch_size >= 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": 0}, "--seeds"),
        ({"tokens": "lots"}, "--tokens"),
        ({"weights": {"c": 1}}, "no such eval"),
        ({"weights": {"a": float("nan")}}, "at least 0"),
        ({"overrides": {"train.early_stopping": 2}}, "fully decayed"),
        ({"executor": "slurm"}, "unknown executor"),
    ],
)
def test_bad_options_are_refused(mixture, options, message):
    with pytest.raises(UserError, match=message):
        score(mixture(), **options)


def test_ray_gives_the_same_scores(mixture, tmp_path, monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    paths = anneal(mixture, 10), anneal(mixture, 90)
    assert score(*paths, seeds=1, executor="ray", out=tmp_path / "ray").mixtures == score(*paths, seeds=1).mixtures
