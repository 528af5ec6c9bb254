import json
import shutil

import pytest

import curate
import numbered
from curate import Mixture, UserError
from curate.config import presets

BASE = """\
tokens: 19200
sequence_length: 16
batch_tokens: 192
sources:
  web: web
  good: {path: web, where: "score >= 2"}
stages:
  - {name: stable, tokens: 80%, weights: {web: 1}}
  - {name: decay, tokens: 20%, weights: {web: 1, good: 1}}
evals: [web]
train: {optimizer: muon, layers: 2}
"""


@pytest.fixture
def base(web, tmp_path):
    (tmp_path / "web").symlink_to(web.path)
    (tmp_path / "base.yaml").write_text(BASE)
    return tmp_path / "base.yaml"


@pytest.mark.parametrize("stages", ["{decay: {weights: {good: 1}}}", "[{name: decay, weights: {good: 1}}]"])
def test_a_variant_changes_only_what_it_names_and_keeps_its_parents_paths(base, web, stages):
    variant = base.parent / "variants/strict.yaml"
    variant.parent.mkdir()
    variant.write_text(
        f"extends: ../base.yaml\nstages: {stages}\nsources: {{good: {{where: score = 4}}}}\ntrain: {{layers: 3}}"
    )
    mixture = Mixture.load(variant)
    assert mixture.name == "strict" and mixture.shares.tolist() == [[1, 0], [0, 1]]
    assert mixture.sizes["good"] == len(web.tokens(where=lambda row: row["score"] == 4))
    assert mixture.spec.train == {"optimizer": "muon", "layers": 3} and mixture.spec.evals == [str(base.parent / "web")]
    assert mixture.prefix_fingerprint(80) == Mixture.load(base).prefix_fingerprint(80)


def test_weights_or_a_whole_list_of_stages_replace_the_parents_stages(base):
    assert Mixture.load({"extends": base, "weights": {"good": 1}}).shares.tolist() == [[0, 1]]
    stages = [{"name": "decay", "tokens": "100%", "weights": {"web": 1}}]
    assert Mixture.load({"extends": base, "stages": stages}).shares.tolist() == [[1, 0]]


def test_a_bare_name_extends_the_file_beside_it_before_the_preset(tmp_path):
    (tmp_path / "ramp.yaml").write_text("extends: ramp\nseed: 5")
    (tmp_path / "variant.yaml").write_text("extends: ramp\ntokens: 1M")
    assert Mixture.load(tmp_path / "variant.yaml").spec.seed == 5
    (tmp_path / "ramp.yaml").write_text("extends: variant.yaml")
    with pytest.raises(UserError, match="no loop"):
        Mixture.load(tmp_path / "variant.yaml")


def test_overrides_reach_into_stages_and_sources_and_their_paths_are_from_the_working_folder(base, code, monkeypatch):
    monkeypatch.chdir(code.path)
    overrides = {"stages.decay.weights.good": 3, "sources.web.where": "score > 0", "sources.good.path": "."}
    mixture = Mixture.load(base, overrides | {"train.layers": 4})
    assert mixture.weights("decay") == {"web": 0.25, "good": 0.75} and mixture.spec.train["layers"] == 4
    assert mixture.sources["good"].corpus.path == code.path and mixture.spec.sources["web"].where == "score > 0"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("good: 1}", "god: 1}", "line 9: .*'god' in stage 'decay' is not a source. Did you mean 'good'?"),
        ("tokens: 20%", "tokens: 15%", r"line 7: stages: stable 80% \+ decay 15% come to 18,240 tokens, 95.00%"),
        ("tokens: 20%", "tokens: 0.2", "line 9: stages.tokens: 0.2 is neither a count"),
        ("tokens: 20%", "tokens: 20%, ramp: 30%", "longer than stage 'decay'"),
        ("tokens: 80%", "tokens: 80%, ramp: 1%", "'stable' has no stage before it"),
        ("tokens: 20%", "tokens: 20%, sequence_length: 100", "192 is no multiple of 100.* 'decay'. Try 200"),
        ("tokens: 19200", "tokens: 200", "stage 'decay' is shorter than a batch"),
        ("name: decay", "name: stable", "two stages are called 'stable'"),
        ("tokens: 19200\n", "", "tokens: this option is required"),
        ("tokens: 19200", "tokens: 19200\nweights: natural", "either `weights`"),
        ("sequence_length", "seq_length", "line 2: seq_length: unknown option. Did you mean 'sequence_length'?"),
        ("{web: 1}", "{web: 0}", "line 8: .*no weight is above zero"),
        ("{web: 1}", "{web: -1}", "line 8: stages.weights.web: should be greater"),
        ("{web: 1}", "{web: .nan}", "line 8: stages.weights.web: should be a finite"),
        ("{web: 1}", "{web: 0.85, good: 15%}", "only some weights have a % sign"),
        ("{web: 1}", "unimix", "Did you mean 'unimax'?"),
        ("{web: 1}", "temperature", r"Write it like \{temperature: 2\}"),
        ("evals: [web]", "groups: {g: [wbe]}", "line 10: .*'wbe' in group 'g' is not a source"),
        ("evals: [web]", "groups: {web: [good]}", "has this name already"),
        ("good: 1}}", "g: 1}}\ngroups: {g: {h: 1}, h: {g: 1}}", "groups contain themselves"),
        ("score >= 2", "score > 9", "line 6: sources.good: 'good' is empty"),
        ("score >= 2", "scor > 2", "line 6: sources.good: .* no column 'scor'. Did you mean 'score'?"),
        ("score >= 2", "score >=", "line 6: sources.good: .* is not an SQL condition"),
        ('where: "score >= 2"', "upsample: score / 2", "line 6: sources.good: `upsample` must be a whole number"),
        ("web: web\n", "web: wbe\n", "line 5: sources.web: .*wbe does not exist"),
        ("web: web\n", "web: base.yaml\n", "line 5: sources.web: .* neither a finished corpus"),
        ("web: web\n", "web: {}\n", "line 5: sources.web: give the `path`"),
    ],
)
def test_a_mistake_is_named_with_its_line(base, old, new, message):
    assert old in BASE
    base.write_text(BASE.replace(old, new))
    with pytest.raises(UserError, match=rf"base\.yaml.*{message}"):
        Mixture.load(base)


def test_sources_need_tokens_from_one_tokenizer(mix, web, tmp_path):
    other = numbered.build(tmp_path / "other", numbered.word_tokenizer(tmp_path / "small.json", 500), 1, [9] * 9)
    with pytest.raises(
        UserError, match=r"sources.code: 'code' and 'web' have different tokenizers.*tokenize.tokenizer="
    ):
        mix(sources={"web": web.path, "code": other.path})
    plain = curate.run({"steps": ["exact_dedup"]}, tmp_path / "other-0.jsonl", out=tmp_path / "plain", workers=1)
    with pytest.raises(UserError, match=r"sources.code: .* has no tokens"):
        mix(sources={"web": web.path, "code": plain})


def test_a_size_is_enough_to_plan_but_not_to_read(mix, web):
    mixture = mix(sources={"web": {"path": web.path, "tokens": 5}, "code": {"path": "not/yet", "tokens": "1.3T"}})
    assert mixture.sizes == {"web": len(web.tokens()), "code": 13 * 10**11}
    assert "'code' is planned by its stated size" in mixture.plan().notices[0]
    with pytest.raises(UserError, match="Source 'code' has only a size"):
        mixture[0]


@pytest.mark.parametrize("name", presets("mixtures"))
def test_every_shipped_mixture_plans_with_no_data_as_a_preset_and_as_a_copy(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = Mixture.load(name).plan()
    assert sum(source.tokens for source in plan.sources.values()) == plan.tokens > 0
    assert Mixture.load(shutil.copy(presets("mixtures")[name], tmp_path)).plan() == plan


def test_the_command_prints_the_plan_as_json_or_draws_it(cli, base, web):
    plan = json.loads(cli("plan", base, "--json", "--set", "tokens=38400").stdout)
    size = len(web.tokens())
    assert plan["tokens"] == 38_400 and [stage["name"] for stage in plan["stages"]] == ["stable", "decay"]
    assert [stage["sources"]["good"]["tokens"] for stage in plan["stages"]] == [0, 3840]
    assert [plan["sources"]["web"][key] for key in ("available", "tokens", "epochs")] == [size, 34_560, 34_560 / size]
    assert "·" * 32 + "█" * 8 in cli("plan", base).stdout
    assert "max_epochs is 4" in cli("plan", base, "--set", "tokens=1M", status=2).stderr
