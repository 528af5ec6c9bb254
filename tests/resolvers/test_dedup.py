import json
import random

import numpy as np
import pyarrow as pa
import pytest
from datasketch import MinHash as Oracle
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import curate
from builders import articles, build, dropped, kept
from curate.buffers import TEXT
from curate.engine import exchange
from curate.engine.shuffle import Shuffle, write_part
from curate.executors import open_executor
from curate.resolvers.components import as_edges, components
from curate.steps.dedup import MinHash
from curate.text import minhash
from curate.text.words import split_words


def words(start, stop):
    return " ".join(f"w{number}" for number in range(start, stop))


def shingles(text):
    hashes = split_words(pa.array([text], TEXT)).content()[0].tolist()
    return set(zip(*(hashes[shift:] for shift in range(5)), strict=False))


def jaccard(one, other):
    one, other = shingles(one), shingles(other)
    return len(one & other) / len(one | other)


def estimate(one, other, size=112):
    signatures = minhash.signatures(*split_words(pa.array([one, other], TEXT)).content(), 5, size)
    return (signatures[0] == signatures[1]).mean()


@pytest.mark.parametrize("step", ["exact_dedup", "minhash"])
@pytest.mark.parametrize("files", [1, 3])
def test_short_texts_do_not_share_a_signature(tmp_path, step, files):
    corpus = build(tmp_path, [step], ["red fox", "blue owl", "red fox"], files=files)
    assert kept(corpus) == ["d0", "d1"] and kept(corpus, "cluster_size") == [2, 1]
    assert dropped(corpus)["d2"]["duplicate_of"] == "d0"


def test_minhash_ignores_case_and_marks_but_not_numbers(tmp_path):
    texts = ["The Score was 3 to 1.", "the score WAS 3 to 1", "The score was 4 to 2.", "?!", "..."]
    assert kept(build(tmp_path, ["minhash"], texts)) == ["d0", "d2", "d3", "d4"]


def test_a_chain_loses_only_documents_close_to_a_survivor(tmp_path):
    texts = [words(10 * link, 10 * link + 300) for link in range(60)]
    corpus = build(tmp_path, ["minhash"], texts, files=7)
    survivors = set(kept(corpus))
    assert 6 <= len(survivors) <= 20 and sum(kept(corpus, "cluster_size")) == 60
    for name, row in dropped(corpus).items():
        pair = texts[int(name[1:])], texts[int(row["duplicate_of"][1:])]
        assert row["duplicate_of"] in survivors and row["value"] == estimate(*pair) >= 0.7 and jaccard(*pair) > 0.5


def planted_losses(tmp_path, texts):
    """Plants an edited copy of each text. Returns, for each pair, its exact similarity and whether one went."""
    rng, copies = random.Random(0), []
    for index, text in enumerate(texts):
        tokens = text.split()
        for _ in range(int(len(tokens) * (rng.uniform(0, 0.017) if index % 3 else rng.uniform(0.07, 0.12)))):
            tokens[rng.randrange(len(tokens))] = f"x{rng.random()}"
        copies.append(" ".join(tokens))
    gone = dropped(build(tmp_path, ["minhash"], texts + copies, files=5))
    lost = [f"d{len(texts) + index}" in gone for index in range(len(texts))]
    return np.array(list(map(jaccard, texts, copies))), np.array(lost)


@pytest.mark.parametrize("real", [False, True])
def test_close_pairs_lose_a_member_and_distant_pairs_do_not(tmp_path, request, real):
    texts = articles(900)
    if real:
        lines = pa.input_stream(request.getfixturevalue("shared") / "data/text/wikipedia.jsonl.zst").read().splitlines()
        texts = [json.loads(line)["text"] for line in lines[:3000]]
    similarity, lost = planted_losses(tmp_path, texts)
    assert (similarity >= 0.85).sum() > 500 and (similarity < 0.5).sum() > 150
    assert lost[similarity >= 0.85].mean() >= 0.99 and not lost[similarity < 0.5].any()


def test_long_documents_estimate_within_sampling_error_as_datasketch_does():
    one, other = words(0, 100_004), words(25_000, 125_004)
    oracles = [Oracle(1024), Oracle(1024)]
    for oracle, text in zip(oracles, (one, other), strict=True):
        oracle.update_batch([str(shingle).encode() for shingle in shingles(text)])
    assert estimate(one, other, 1024) == pytest.approx(0.6, abs=0.05)
    assert estimate(one, other, 1024) == pytest.approx(oracles[0].jaccard(oracles[1]), abs=0.07)


def test_estimates_are_unbiased_with_the_spread_of_independent_hashes():
    errors = np.array([estimate(words(n, n + 104), words(n + 25, n + 129)) - 0.6 for n in range(0, 80_000, 200)])
    assert abs(errors.mean()) < 0.008 and errors.std() == pytest.approx((0.6 * 0.4 / 112) ** 0.5, rel=0.12)


def test_a_threshold_chooses_the_bands():
    assert [MinHash(threshold=each).banding() for each in (0.9, 0.7, 0.5)] == [(14, 8), (14, 8), (28, 4)]


def test_a_crowd_of_near_copies_leaves_one(tmp_path):
    corpus = build(tmp_path, ["minhash"], [f"{words(0, 60)} n{index}" for index in range(20_000)], files=4)
    assert kept(corpus, "cluster_size") == [20_000]


@pytest.mark.parametrize("step", ["exact_dedup", "minhash"])
@pytest.mark.parametrize(("prefer", "survivor"), [("score", "d1"), ("-score", "d2"), ("date", "d3")])
def test_the_preferred_copy_survives(tmp_path, step, prefer, survivor):
    rows = [(None, None), (9, "2020-01-01"), (1, "2021-05-01T10:00:00Z"), (9, "2021-05-01T09:00:00-03:00")]
    corpus = build(
        tmp_path, [{step: {"prefer": prefer}}], [{"text": "same", "score": s, "date": d} for s, d in rows], files=2
    )
    assert kept(corpus) == [survivor] and {row["duplicate_of"] for row in dropped(corpus).values()} == {survivor}


def test_cluster_sizes_add_up_over_steps_and_why_follows_the_chain(tmp_path):
    corpus = build(tmp_path, ["exact_dedup", "minhash"], [words(0, 99), words(0, 100), words(0, 100)])
    assert kept(corpus, "cluster_size") == [3]
    (fate,) = curate.why(corpus, "d2")
    assert (fate.survivor.id, fate.survivor.survivor.id, fate.survivor.survivor.kept) == ("d1", "d0", True)


@pytest.mark.parametrize("step", ["exact_dedup", "minhash"])
def test_copies_of_an_earlier_corpus_go_even_where_it_was_masked(tmp_path, step):
    earlier = build(tmp_path, ["pii"], ["other", "Write to anna@mail.org now"], "earlier")
    corpus = build(
        tmp_path, [{step: {"against": earlier.path}}], ["Write to anna@mail.org now", "new", "other", "other"]
    )
    assert kept(corpus) == ["d1"]
    assert [row["duplicate_of"] for row in dropped(corpus).values()] == ["d1", "d0", "d0"]
    assert curate.why(corpus, "d0")[0].survivor.corpus == earlier.path


def test_urls_match_across_scheme_and_host_case_and_missing_ones_never_do(tmp_path):
    urls = ["https://A.example/Page#top", "http://a.example/Page", "https://a.example/page", None, None]
    corpus = build(tmp_path, [{"exact_dedup": {"by": "url"}}], [{"text": "x", "url": url} for url in urls])
    assert kept(corpus) == ["d0", "d2", "d3", "d4"]


@pytest.mark.parametrize(("step", "gap"), [("line_dedup", "\n"), ("paragraph_dedup", "\n\n")])
@pytest.mark.parametrize("files", [1, 3])
def test_a_passage_stays_only_where_it_came_first(tmp_path, step, gap, files):
    a, b, c = (words(start, start + 20) for start in (0, 100, 200))
    corpus = build(tmp_path, [step], [gap.join(each) for each in ([a, "}", b, a], [c, "}", b], [a, c])], files=files)
    assert kept(corpus, "text") == [gap.join([a, "}", b]), gap.join([c, "}"])]
    assert dropped(corpus)["d2"]["reason"] == "mostly_repeated" and dropped(corpus)["d2"]["excerpt"].startswith(a)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60)).filter(lambda e: e[0] != e[1]), min_size=1, max_size=60)
)
def test_components_across_partitions_equal_scipys(tmp_path_factory, edges):
    folder, ends = tmp_path_factory.mktemp("graph"), np.array(edges, np.uint64)
    tables = [as_edges(*ends[start : start + 2].T) for start in range(0, len(ends), 2)]
    graph = Shuffle([write_part(f"{folder}/in{index}", table) for index, table in enumerate(tables)], tables[0].schema)
    with pytest.MonkeyPatch.context() as patch, open_executor("local", 1) as executor:
        patch.setattr(exchange, "PARTITION_BYTES", 300)
        members = components(exchange.Exchange("", str(folder), executor, [], 0), graph).read()
    labels = connected_components(coo_array((np.ones(len(edges)), ends.T.astype(int)), (61, 61)))[1]
    expected = {node: list(labels).index(labels[node]) for edge in edges for node in edge}
    assert dict(zip(members["slot"].to_pylist(), members["root"].to_pylist(), strict=True)) == expected
