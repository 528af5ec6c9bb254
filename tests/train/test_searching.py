import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

import curate
import curate_train
from curate import UserError
from curate.mixture.weights import Limits
from curate_train.records import RunRecord
from curate_train.searching.laws import fit_law
from curate_train.searching.proposals import propose, sample_weights

TRUTHS = {
    "power": lambda p: 2 + (p @ [1, 0.1, 0.01]) ** -0.2,
    "exponential": lambda p: 2 + np.exp(p @ [-2, 0.5, 1]),
}


@pytest.mark.parametrize("form", TRUTHS)
def test_cross_validation_finds_the_true_form(form):
    weights, others = np.random.default_rng(0).dirichlet([0.7] * 3, (2, 30))
    law = fit_law(weights, TRUTHS[form](weights))
    assert law.form.startswith(form)
    assert law.predict(others) == pytest.approx(TRUTHS[form](others), rel=0.02)


@given(st.integers(2, 8), st.floats(1.01, 4), st.integers(0, 99))
def test_samples_and_the_proposal_keep_to_the_epoch_limits(sources, slack, seed):
    random = np.random.default_rng(seed)
    centre, epochs = random.dirichlet([3] * sources), np.eye(sources) + np.eye(sources, k=1)  # neighbours overlap
    limits = Limits(epochs, epochs @ centre * slack)
    tried = sample_weights(centre, limits, 12, seed)
    proposal = propose(lambda weights: -weights[:, 0], tried, limits)
    for weights in (*tried, proposal):
        assert weights.min() >= 0 and weights.sum() == pytest.approx(1) and (epochs @ weights <= limits.room).all()
    assert proposal[0] >= tried[:, 0].max() - 1e-9


def test_the_proposal_is_the_optimum_of_a_known_law():
    limits = Limits(np.eye(3), np.array([0.4, np.inf, np.inf]))
    tried = sample_weights(np.full(3, 1 / 3), limits, 100, 0)
    proposal = propose(lambda weights: -np.log(weights) @ [6, 2, 1], tried, limits)
    assert proposal == pytest.approx([0.4, 0.4, 0.2], abs=0.01)


def test_laws_rank_regmix_from_36_runs(shared):
    def table(name):
        return np.loadtxt(shared / f"data/regmix/{name}_1m.csv", delimiter=",", skiprows=1)[:, 1:]

    weights, losses, others, truth = map(table, ("train_mixture", "train_pile_loss", "test_mixture", "test_pile_loss"))
    correlations = []
    for chosen in np.arange(3 * 36).reshape(3, 36):
        predicted = np.mean([fit_law(weights[chosen], each).predict(others) for each in losses[chosen].T], axis=0)
        correlations.append(spearmanr(predicted, truth.mean(axis=1)).statistic)
    assert np.mean(correlations) >= 0.95


def test_a_search_drops_the_junk_and_checks_itself_on_fresh_seeds(cli, mixture, corpora, tmp_path):
    path = mixture(sources=corpora, weights={"a": 1, "b": 1, "junk": 4}, evals=[corpora["a"], corpora["b"]], steps=30)
    found = json.loads(cli("search", path, "--out", tmp_path / "out", "--seeds", 2, "--workers", 1, "--json").stdout)
    ranks = {each["name"]: each["rank"] for each in found["check"]["mixtures"]}
    assert set(ranks) == {"proposal", "yours", "natural", "uniform", "unimax"} and len(found["trials"]) == 12
    assert found["weights"]["proposal"]["junk"] < 0.15 and ranks["proposal"] == 1 < ranks["yours"]
    assert (found["outcome"] == "won") == (list(ranks.values()).count(1) == 1)
    assert [RunRecord.read(tmp_path / "out" / run).seed for run in found["check"]["mixtures"][0]["runs"]] == [1, 2]
    assert curate.Mixture.load(tmp_path / "out/best.yaml").weights() == pytest.approx(found["weights"][found["best"]])


def test_searching_one_stage_leaves_the_others_shares_them_and_keeps_to_the_caps(mixture, corpora, tmp_path):
    stages = [{"name": "x", "tokens": "80%", "weights": {"a": 1}}, {"name": "y", "weights": {"a": 9, "b": 1}}]
    path = mixture(stages=stages, sources={"a": corpora["a"], "b": {"path": corpora["b"], "fraction": 0.002}})
    found = curate_train.search(path, out=tmp_path / "out", stage="y", runs=6, seeds=1, workers=1)
    assert found.caps["b"] < 0.5 and "uniform" not in found.weights and "uniform" in found.notices[0]
    assert all(each["b"] <= found.caps["b"] for each in [*found.weights.values(), *(t.weights for t in found.trials)])
    assert found.outcome == "tied" and found.best == "yours"  # one seed proves nothing
    assert curate.Mixture.load(tmp_path / "out/best.yaml").weights("x") == {"a": 1, "b": 0}
    assert found.check.trained_tokens <= (2 * 16 + 10 * 4) * 256
    with pytest.raises(UserError, match="no stage 'z'"):
        curate_train.search(path, out=tmp_path / "out", stage="z")
