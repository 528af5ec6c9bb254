import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate import Mixture, UserError

SIZES = {"web": {"tokens": "900M"}, "python": {"tokens": "90M"}, "rust": {"tokens": "10M"}}


def sized(**settings):
    return Mixture.load({"tokens": "30M", "sequence_length": 100, "batch_tokens": 1000, "sources": SIZES} | settings)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ({"web": 6, "rust": 2}, [6, 0, 2]),
        ("natural", [90, 9, 1]),
        ("Uniform", [1, 1, 1]),
        ({"temperature": 2}, [90**0.5, 3, 1]),
        ({"temperature": 0.001, "over": ["python", "rust"]}, [0, 1, 0]),
        ({"web": "85%", "code": "15%"}, [85, 13.5, 1.5]),
        ({"web": 85, "code": "15%"}, [85, 13.5, 1.5]),
        ({"nested": 1, "rust": 1}, [2, 1.8, 4.2]),
    ],
)
def test_weights_become_shares_of_the_tokens(weights, expected):
    plan = sized(weights=weights, groups={"code": ["python", "rust"], "nested": {"web": 1, "code": 1}}).plan()
    delivered = [source.tokens for source in plan.sources.values()]
    assert delivered == pytest.approx(np.array(expected) / sum(expected) * 30e6, abs=100)


def test_unimax_is_as_even_as_the_cap_allows_in_a_group_too():
    def tokens(**settings):
        return [source.tokens / 1e6 for source in sized(tokens="1B", **settings).plan().sources.values()]

    assert tokens(weights="unimax") == [600, 360, 40]
    assert tokens(weights="unimax", max_epochs=None) == pytest.approx([1000 / 3] * 3)
    code = {"by": "unimax", "over": ["python", "rust"]}
    assert tokens(weights={"web": 8, "code": 2}, groups={"code": code}) == [800, 160, 40]
    stages = [{"tokens": "50%", "weights": {"web": 94, "rust": 6}}, {"tokens": "50%", "weights": "unimax"}]
    assert tokens(stages=stages) == [470 + 245, 245, 40]


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=12), st.floats(0.01, 0.95))
def test_unimax_never_passes_the_cap(sizes, part):
    sources = {f"s{n}": {"tokens": size + 500} for n, size in enumerate(sizes)}
    tokens = max(1000, int(4 * sum(sizes) * part))
    plan = sized(tokens=tokens, batch_tokens=100, sources=sources, weights="unimax").plan()
    most = max(source.tokens for source in plan.sources.values())
    for source in plan.sources.values():
        assert source.epochs <= 4
        assert source.tokens >= min(most, 4 * source.available) - 100


def test_the_largest_weight_that_a_refusal_shows_fits_and_a_larger_one_does_not():
    def load(**weights):
        stages = [{"tokens": "80%", "weights": ["web"]}, {"name": "decay", "ramp": "10%", "weights": weights}]
        return sized(tokens="1B", stages=stages)

    with pytest.raises(UserError, match=r"'rust' would be read 9 times.* fits is 26\.6% in stage 'decay'") as refusal:
        load(web=40, rust=60)
    weight = float(re.search(r"rust: ([\d.]+)\)", str(refusal.value))[1])
    assert 3.97 < load(web=40, rust=weight).plan().sources["rust"].epochs <= 4
    with pytest.raises(UserError):
        load(web=40, rust=weight * 1.01)


def test_epochs_add_up_for_documents_that_slices_share_and_for_no_others(mix, web):
    def load(first, second):
        sources = {"a": {"path": web.path, "where": first}, "b": {"path": web.path, "where": second}}
        return mix(tokens=38_400, sources=sources, weights="uniform")

    apart = load("score < 2", "score > 2").plan().sources
    assert all(2 < source.epochs == source.document_epochs < 3 for source in apart.values())
    with pytest.raises(UserError, match=r"would be read 4\.\d+ times \([ab] 2\.\d+ \+ [ab] 2\.\d+\)"):
        load("score < 2", "score IN (1, 4)")


def test_copies_count_as_epochs(mix, web):
    with pytest.raises(UserError, match=r"would be read 4\.\d+ times \(web 4\.\d+, 3 copies each\)"):
        mix(tokens=48_000, sources={"web": {"path": web.path, "upsample": "copies"}}, weights="natural")


def test_baselines_and_caps_respect_overlaps_and_the_other_stages(mix, web, code):
    sources = {"web": web.path, "good": {"path": web.path, "where": "score = 4"}, "code": code.path}
    stages = [{"name": "a", "tokens": "50%", "weights": ["web"]}, {"name": "b", "weights": {"web": 1, "code": 1}}]
    mixture = mix(tokens=76_800, sources=sources, stages=stages)
    sizes = np.array(list(mixture.sizes.values()))
    assert mixture.weights() == {"web": 0.75, "good": 0, "code": 0.25}
    assert list(mixture.weights(by="natural").values()) == pytest.approx(sizes / sizes.sum())
    for stage in (None, "b"):
        plan = mixture.with_weights(mixture.weights(stage, "unimax"), stage).plan()
        assert 3.98 < plan.sources["good"].document_epochs <= 4.01
    cap = mixture.weight_caps("b")["good"]
    assert mixture.with_weights({"good": cap, "code": 1 - cap}, "b").weights("a") == mixture.weights("a")
    with pytest.raises(UserError, match="max_epochs"):
        mixture.with_weights({"good": cap + 0.01, "code": 0.99 - cap}, "b")


def test_groups_that_unfold_without_end_are_refused():
    groups = {f"g{level}{n}": {f"g{level + 1}{m}": 1 for m in "abcd"} for level in range(15) for n in "abcd"}
    with pytest.raises(UserError, match="unfold to over 10,000"):
        sized(groups=groups | {f"g15{n}": ["web"] for n in "abcd"}, weights={"g0a": 1})
