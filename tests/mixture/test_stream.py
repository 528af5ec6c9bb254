import json
import os
import pickle
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import numbered
from curate import Mixture, UserError, storage
from curate.mixture import slices, stream
from numbered import END

TWO_STAGES = [
    {"name": "first", "tokens": "50%", "weights": {"web": 3, "code": 1}},
    {"name": "second", "tokens": "50%", "ramp": "20%", "sequence_length": 32, "weights": {"web": 1, "code": 1}},
]


def rows(mixture):
    return [row.tolist() for step in range(mixture.steps) for row in mixture.batch(step)["input_ids"]]


def inputs(mixture, source):
    batches = [mixture.batch(step) for step in range(mixture.steps)]
    return [token for b in batches for token in b["input_ids"][np.array(b["source"]) == source, :-1].ravel().tolist()]


def test_a_sequence_is_the_same_alone_and_in_its_batch_and_the_plan_counts_it(mix):
    mixture = mix(stages=TWO_STAGES)
    items = [mixture[index] for index in reversed(range(len(mixture)))][::-1]
    assert [item["input_ids"].tolist() for item in items] == rows(mixture)
    assert [(item["source"], item["sequence"]) for item in items] == list(map(mixture.locate, range(len(mixture))))
    assert Counter(len(item["input_ids"]) for item in items) == {17: 600, 33: 300}
    for name, total in mixture.plan().sources.items():
        assert len(inputs(mixture, name)) == total.tokens
    assert mixture[-1]["input_ids"].tolist() == items[-1]["input_ids"].tolist()
    with pytest.raises(IndexError):
        mixture[len(mixture)]


@pytest.mark.parametrize(
    ("options", "copies"),
    [
        ({}, lambda row: 1),
        ({"where": "score >= 3"}, lambda row: row["score"] >= 3),
        ({"where": "URL LIKE '%site1%' AND n_tokens > 9"}, lambda row: "site1" in row["url"] and len(row["ids"]) > 9),
        ({"where": "score < 2", "upsample": "copies"}, lambda row: (row["score"] < 2) * row["copies"]),
    ],
)
def test_each_epoch_holds_exactly_the_selected_train_tokens(mix, web, options, copies):
    expected = Counter(token for n in range(3) for token in web.tokens(where=lambda row, n=n: copies(row) > n))
    size = expected.total()
    stages = [stage | {"weights": {"part": 1}} for stage in TWO_STAGES]
    mixture = mix(tokens=int(size * 2.6), max_epochs=9, sources={"part": {"path": web.path} | options}, stages=stages)
    tokens = inputs(mixture, "part")
    assert mixture.plan().sources["part"].available == size
    assert Counter(tokens[:size]) == Counter(tokens[size : 2 * size]) == expected
    selected = [name for table in mixture.sources["part"].documents(["id"]) for name in table["id"].to_pylist()]
    assert {token for name in selected for token in web.rows[name]["ids"]} == set(expected)


def test_a_source_of_ten_sequences_supplies_25_only_if_allowed_and_finishes_each_pass_first(tiny):
    settings = {"tokens": 400, "sequence_length": 16, "batch_tokens": 16, "sources": {"tiny": tiny.path}}
    mixture = Mixture.load(settings | {"weights": "uniform"})
    assert mixture.plan().sources["tiny"].epochs == 2.5
    first, second, third = (list(map(tuple, rows(mixture)[start : start + 10])) for start in (0, 10, 20))
    assert len(set(first)) == 10 and set(first) == set(second) and first != second and len(set(third)) == 5
    with pytest.raises(UserError, match=r"'tiny' would be read 2\.5 times, and max_epochs is 2\. .* tokens: 320,"):
        Mixture.load(settings | {"weights": "uniform", "max_epochs": 2})


@pytest.mark.parametrize("where", [None, "score >= 2"])
def test_boundaries_and_the_trace_give_each_token_its_document(mix, web, code, where):
    mixture = mix(
        tokens=48_000, stages=TWO_STAGES, sources={"web": {"path": web.path, "where": where}, "code": code.path}
    )
    documents = web.rows | code.rows
    for step in range(0, mixture.steps, 3):
        batch = mixture.batch(step, boundaries=True)
        for index, ids, segments in zip(mixture.indices(step), batch["input_ids"], batch["segment_ids"], strict=True):
            traced = mixture.trace(index)
            assert np.unique(segments).tolist() == list(range(len(traced)))
            for number, name in enumerate(traced):
                part, whole = ids[segments == number].tolist(), documents[name]["ids"]
                assert part == whole[whole.index(part[0]) :][: len(part)]
            if step < mixture.steps // 2:
                assert np.diff(segments).tolist() == (ids[:-1] == END).tolist()


@pytest.mark.parametrize("world_size", [2, 3, 5])
def test_any_number_of_ranks_shares_out_the_same_global_batch(mix, world_size):
    mixture = mix(stages=TWO_STAGES)
    for step in (0, 49, 50, 99):
        parts = [mixture.batch(step, rank, world_size)["input_ids"] for rank in range(world_size)]
        assert np.concatenate(parts).tolist() == mixture.batch(step)["input_ids"].tolist()
    with pytest.raises(UserError, match="6 sequences of a batch in stage 'second'"):
        mixture.batch(99, 0, 7)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_two_ranks_with_three_workers_each_read_seven_shards_once(mix, web, code):
    data = pytest.importorskip("torch.utils.data")
    mixture = mix(stages=TWO_STAGES, sources={"web": {"path": web.path, "where": "score > 0"}, "code": code.path})
    loaders = [data.DataLoader(mixture, batch_sampler=mixture.sampler(rank, 2, 30), num_workers=3) for rank in (0, 1)]
    assert len(loaders[0]) == 70
    loaded = [row for step in zip(*loaders, strict=True) for batch in step for row in batch["input_ids"].tolist()]
    assert loaded == rows(mixture)[30 * 12 :]
    [shuffled] = data.DataLoader(mixture, batch_sampler=[[5, 300, 4]])
    assert shuffled["input_ids"].tolist() == [rows(mixture)[index] for index in (5, 300, 4)]


def test_a_mixture_that_has_been_read_pickles_small_and_needs_no_torch(mix, web):
    mixture = mix(sources={"web": {"path": web.path, "where": "score > 0"}}, weights="natural")
    expected, pickled = rows(mixture)[77], pickle.dumps(mixture)
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)[77]['input_ids'].tolist(), sorted(sys.modules))"
    printed = subprocess.run([sys.executable, "-c", script], input=pickled, capture_output=True, check=True).stdout
    assert len(pickled) < 20_000
    assert printed.startswith(str(expected).encode()) and b"'torch'" not in printed


@pytest.mark.parametrize("step", [9, 10, 11])
def test_the_step_alone_selects_the_stage(mix, step):
    stages = [{"tokens": 1920, "weights": {"web": 1}}, {"tokens": 1920, "weights": {"code": 1}}]
    straight, restarted = mix(tokens=3840, stages=stages), mix(tokens=3840, stages=stages)
    state = json.loads(json.dumps(straight.state(step)))
    batch = restarted.batch(restarted.resume(state))
    assert batch["input_ids"].tolist() == rows(straight)[step * 12 :][:12]
    assert set(batch["source"]) == {"web" if step < 10 else "code"}


def test_resuming_refuses_a_changed_source_or_past_but_not_a_changed_future(mix, web, code):
    state = mix(stages=TWO_STAGES).state(50)
    with pytest.raises(UserError, match="Source 'web' has changed"):
        mix(stages=TWO_STAGES, sources={"web": {"path": web.path, "where": "score > 0"}, "code": code.path}).resume(
            state
        )
    for change in (
        {"seed": 1},
        {"batch_tokens": 96},
        {"stages": [TWO_STAGES[0] | {"weights": "uniform"}, TWO_STAGES[1]]},
    ):
        with pytest.raises(UserError, match="before step 50 have changed"):
            mix(**{"stages": TWO_STAGES} | change).resume(state)
    assert mix(stages=[TWO_STAGES[0], TWO_STAGES[1] | {"weights": {"code": 1}}]).resume(state) == 50


def test_order_does_not_depend_on_names_places_paths_units_or_unused_sources(mix, web, code, tiny, tmp_path):
    shutil.copytree(code.path, tmp_path / "moved")
    sources = {"z": tiny.path, "b": tmp_path / "moved", "a": {"path": web.path, "where": "true"}}
    for ours, theirs in (
        ({"web": 3, "code": 1}, {"b": "25%", "a": "75%"}),
        ({"web": 1, "code": 1}, {"a": 0.1, "b": 0.1}),
    ):
        one, other = mix(weights=ours), mix(sources=sources, weights=theirs)
        assert rows(one) == rows(other) and one.fingerprint == other.fingerprint
    assert rows(mix(seed=1)) != rows(mix()) and mix(seed=1).fingerprint != mix().fingerprint


def test_prefix_fingerprints_are_equal_exactly_while_the_batches_are(mix):
    first, second = TWO_STAGES
    second = second | {"sequence_length": 16}
    variants = [[first, second], [first, second | {"weights": {"code": 1}}], [first, second | {"sequence_length": 8}]]
    mixtures = [mix(stages=stages) for stages in variants] + [mix(), mix(seed=1), mix().scaled(19_000)]
    batches = [[mixture.batch(step)["input_ids"].tolist() for step in range(60)] for mixture in mixtures]
    shared = []
    for other, theirs in zip(mixtures[1:], batches[1:], strict=True):
        same = [batches[0][:step] == theirs[:step] for step in range(1, 61)]
        assert same == [mixtures[0].prefix_fingerprint(step) == other.prefix_fingerprint(step) for step in range(1, 61)]
        shared.append(sum(same))
    assert min(shared[:2]) >= 50 and shared[3:] == [0, 0]


def test_two_names_for_one_corpus_do_not_read_in_lockstep(mix, web):
    mixture = mix(sources={"a": web.path, "b": web.path}, weights="uniform")
    assert inputs(mixture, "a") != inputs(mixture, "b")
    assert mixture.plan().sources["a"].document_epochs == pytest.approx(19_200 / len(web.tokens()))


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="reads Linux's list of mapped files")
def test_shards_open_when_read_hold_no_descriptor_and_stay_under_the_bound(mix, web, tmp_path, monkeypatch):
    def mapped():
        with open("/proc/self/maps") as maps:
            return maps.read().count(str(tmp_path))

    shutil.copytree(web.path, tmp_path / "web")
    expected = rows(mix(sources={"web": web.path}, weights="natural"))
    monkeypatch.setattr(stream, "MAX_OPEN", 3)
    mixture, descriptors = mix(sources={"web": tmp_path / "web"}, weights="natural"), len(os.listdir("/proc/self/fd"))
    assert mapped() == 0
    assert rows(mixture) == expected
    assert mapped() == 3 and len(os.listdir("/proc/self/fd")) <= descriptors


def test_a_remote_corpus_reads_like_a_local_one(mix, web, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in storage.walk(web.path):
        storage.filesystem("memory://").pipe(f"/mixing/web/{name}", storage.read_bytes(f"{web.path}/{name}"))
    local, remote = (
        mix(sources={"web": {"path": path, "where": "url LIKE '%1%'"}}, weights="natural")
        for path in (web.path, "memory://mixing/web")
    )
    assert rows(remote) == rows(local)


def test_a_large_slice_is_counted_once(mix, web, tmp_path, monkeypatch):
    def size(where):
        return mix(sources={"web": {"path": tmp_path / "web", "where": where}}, weights="natural").sizes["web"]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(slices, "REMEMBER_ABOVE", 100)
    shutil.copytree(web.path, tmp_path / "web")
    counted = size("score > 1")
    shutil.rmtree(tmp_path / "web/tokens")
    assert size("score > 1") == counted
    with pytest.raises(UserError, match="is missing"):
        size("score > 2")


def test_corpora_with_the_same_text_are_sliced_by_their_own_columns(mix, tokenizer, tmp_path):
    built = []
    for name, score in (("a", lambda number: number), ("b", lambda number: -number)):
        (tmp_path / name).mkdir()
        built.append(numbered.build(tmp_path / name / "same", tokenizer, 1, [99] * 40, score=score))
    sources = {name: {"path": each.path, "where": "score > -10"} for name, each in zip("ab", built, strict=True)}
    assert mix(tokens=1920, sources=sources, weights="natural").sizes == {"a": 4000, "b": 1000}


def test_a_random_condition_is_refused_and_not_misread(mix, web):
    with pytest.raises(UserError, match="`where` is random"):
        rows(mix(sources={"web": {"path": web.path, "where": "random() < 0.7"}}, weights="natural"))
