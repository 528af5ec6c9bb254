import pytest

from curate import Mixture

STAGES = [
    {"name": "stable", "tokens": 38_400, "weights": {"web": 3, "code": 1}},
    {"name": "decay", "tokens": 19_200, "ramp": 9600, "weights": "unimax"},
]


def seen(mixture, source):
    items = [item for item in mixture.__getitems__(range(len(mixture))) if item["source"] == source]
    return {token for item in items for token in item["input_ids"][:-1].tolist()} - {0}


def test_a_proxy_keeps_the_stages_and_how_often_each_source_repeats(mix):
    full = mix(tokens=57_600, stages=STAGES)
    proxy = full.scaled(5760, seed=3, batch_tokens=32, sequence_length=4)
    assert [(stage.steps, stage.ramp_steps) for stage in proxy.stages] == [(120, 0), (60, 30)]
    assert proxy.batch(0)["input_ids"].shape == (8, 5) and proxy.spec.seed == 3 and proxy.name == full.name
    for name, source in full.plan().sources.items():
        assert proxy.plan().sources[name].epochs == pytest.approx(source.epochs, rel=0.01)
        assert len(seen(proxy, name)) == pytest.approx(len(seen(full, name)) / 10, rel=0.03)


def test_subsets_are_nested_across_mixtures_and_drawn_anew_for_each_seed(mix):
    small = mix(tokens=57_600).scaled(1920, seed=1)
    large = mix(tokens=38_400, weights={"web": 5, "code": 1}).scaled(3840, seed=1)
    assert seen(small, "web") < seen(large, "web")
    assert len(seen(small, "web") & seen(small.with_seed(2), "web")) < len(seen(small, "web")) / 4


def test_proxies_of_anneal_candidates_share_their_beginning(mix):
    base = mix(tokens=57_600, stages=STAGES)
    one, other = (each.scaled(5000, 1, 48) for each in (base, base.with_weights({"web": 1}, "decay")))
    branch = one.stages[1].first_step
    assert one.prefix_fingerprint(branch) == other.prefix_fingerprint(branch)
    assert one.prefix_fingerprint(one.steps) != other.prefix_fingerprint(one.steps)


def test_a_source_cut_to_under_fifty_sequences_is_flagged(mix):
    proxy = mix(tokens=57_600).scaled(3840)
    assert proxy.thin_sources == ["code"] and "'code' is cut to under 50 sequences" in proxy.plan().notices[0]
    assert mix().thin_sources == []


def test_eleven_trillion_tokens_scale_down():
    full = Mixture.load("smollm3")
    proxy = full.scaled(10**9, 0, 8192, 256)
    assert proxy.plan().sources["finemath"].epochs == pytest.approx(full.plan().sources["finemath"].epochs, rel=1e-3)


def test_a_saved_variant_loads_with_the_same_batches_and_settings(mix, web, tmp_path):
    sources = {"no": {"path": web.path, "where": "url <> 'a: #b'"}, "7": {"path": web.path, "upsample": "copies"}}
    base = mix(sources=sources, weights="unimax", groups={"all": ["no", "7"]}, evals=web.path, train={"rate": 1e-5})
    for variant in (base, base.with_weights({"no": 1 / 3, "7": 1e-7}), base.scaled(2000, 5)):
        variant.to_yaml(tmp_path / "best.yaml")
        loaded = Mixture.load(tmp_path / "best.yaml")
        assert (loaded.name, loaded.fingerprint, loaded.spec) == ("best", variant.fingerprint, variant.spec)
