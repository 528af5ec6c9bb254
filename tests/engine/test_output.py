import json
import shutil

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer

import curate
from builders import BPE, articles, build, data_files, dropped, kept, write_jsonl
from curate.engine import exchange, reading


@pytest.fixture(scope="module")
def corpus(recipe, expected):
    return curate.Corpus.open(recipe.parent / "expected")


def test_eight_workers_write_the_same_bytes_as_one(recipe, expected, tmp_path):
    assert data_files(curate.run(recipe, out=tmp_path / "out", workers=8)) == expected


def test_many_partitions_and_merged_files_change_nothing(recipe, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(exchange, "PARTITION_BYTES", 3000)
    monkeypatch.setattr(exchange, "FAN_IN", 2)
    assert data_files(curate.run(recipe, out=tmp_path / "out", workers=1)) == expected


def test_moved_input_gives_the_same_bytes(recipe, expected, tmp_path):
    shutil.copytree(recipe.parent / "input", tmp_path / "elsewhere")
    assert data_files(curate.run(recipe, tmp_path / "elsewhere", out=tmp_path / "out")) == expected


def test_every_document_is_kept_or_has_a_reason(corpus):
    rows = curate.query(corpus, "SELECT step, reason, count(*) AS n FROM dropped GROUP BY ALL").to_pylist()
    steps, flowing = corpus.manifest.steps, 3 * 80 + 80
    assert {(r["step"], r["reason"]): r["n"] for r in rows} == {
        (s.name, r): n for s in steps for r, n in s.dropped.items()
    }
    for step in steps:
        assert step.documents_in == flowing
        flowing -= sum(step.dropped.values())
    assert flowing == len(corpus.documents()) == corpus.manifest.documents_out
    assert {"language", "gopher_repetition", "exact_dedup", "minhash"} <= {row["step"] for row in rows}


def test_shards_decode_to_their_documents_without_our_code(corpus):
    tokenizer = Tokenizer.from_file(corpus.file("tokenizer.json"))
    for shard in corpus.shards():
        tokens = pa.ipc.open_file(pa.memory_map(corpus.file(shard.tokens))).read_all()
        documents = pq.read_table(corpus.file(shard.documents))
        assert tokens.schema.field("input_ids").type == pa.large_list(pa.uint16())
        assert tokens["id"] == documents["id"] and tokens["language"] == documents["language"]
        for ids, size, text in zip(
            *(column.to_pylist() for column in (tokens["input_ids"], tokens["n_bytes"], documents["text"])), strict=True
        ):
            assert tokenizer.decode(ids, skip_special_tokens=False) == text + "<|endoftext|>"
            assert size == len(text.encode())


def test_polars_duckdb_and_datasets_open_a_corpus(corpus, tmp_path):
    import datasets

    sizes = {name: split.n_documents for name, split in corpus.manifest.splits.items()}
    assert len(polars.read_ipc(corpus.file("tokens/train/*.arrow"))) == sizes["train"]
    assert duckdb.read_parquet(corpus.file("documents/*/*.parquet")).shape[0] == sum(sizes.values())
    loaded = datasets.load_dataset(corpus.path, cache_dir=tmp_path)
    assert {name: len(split) for name, split in loaded.items()} == sizes


def test_the_card_gives_the_recipe_and_no_local_path(corpus, recipe):
    card = (recipe.parent / "expected/README.md").read_text()
    assert "gopher_quality" in card and f"{corpus.manifest.documents_out} documents kept" in card
    assert str(recipe.parent) not in card


def test_files_with_different_columns_get_one_schema(tmp_path):
    rows = [
        {"text": "a", "x": None},
        {"text": "b", "x": 1, "y": 2},
        {"text": "c", "x": {"k": 1}},
        {"text": "d", "y": 0.5},
    ]
    corpus = build(tmp_path, [{"keep": "y IS NULL OR y > 1"}], rows, files=4)
    assert [value and json.loads(value) for value in kept(corpus, "x")] == [None, 1, {"k": 1}]
    assert dropped(corpus)["d3"]["detail"] == "y IS NULL OR y > 1 is not true; y = 0.5"


def test_identical_files_and_colliding_ids_stay_apart(tmp_path):
    inputs = [write_jsonl(tmp_path / name / "same.jsonl", ["one", "two"]) for name in "ab"]
    assert kept(curate.run([], inputs, out=tmp_path / "all")) == ["d0", "d1", "d0", "d1"]
    corpus = curate.run(["exact_dedup"], inputs, out=tmp_path / "once")
    assert kept(corpus, "cluster_size") == [2, 2]
    assert [fate.kept for fate in curate.why(corpus, "d0")] == [True, False]


def test_a_large_unit_becomes_several_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "PIECE_ROWS", 7)
    corpus = build(tmp_path, ["exact_dedup"], [f"text {index % 20}" for index in range(30)])
    assert len(corpus.shards()) == 3
    assert kept(corpus) == [f"d{index}" for index in range(20)]


def test_a_step_that_keeps_nothing_is_an_error(tmp_path):
    with pytest.raises(curate.UserError, match="gopher_quality kept none of its 2 documents"):
        build(tmp_path, ["gopher_quality", "minhash", BPE], ["short", ""])
    assert not (tmp_path / "corpus/manifest.json").exists()


def test_pii_masks_the_ledger_and_the_report_too(tmp_path):
    straddling = "x " * 195 + "someone.private@mail.org"
    corpus = build(
        tmp_path,
        [{"length": {"min_characters": 600}}, "pii"],
        ["Ask someone.private@mail.org", straddling, *articles(1)],
    )
    assert [row["excerpt"][:9] for row in dropped(corpus).values()] == ["Ask email", "x x x x x"]
    assert "someone" not in str(dropped(corpus)) + (tmp_path / "corpus/report.html").read_text()


def test_a_sample_spreads_over_the_input_and_projects_the_whole(tmp_path):
    texts = articles(2000)
    sample = build(tmp_path, [BPE], texts, files=10, sample=100)
    assert len(kept(sample)) == 100
    assert {int(name[1:]) // 200 for name in kept(sample)} == set(range(10))
    full = build(tmp_path, [BPE], texts, files=10).manifest
    assert full.sample is None
    assert sample.manifest.sample["documents_in"] == pytest.approx(2000, rel=0.05)
    assert sample.manifest.sample["tokens"] == pytest.approx(full.tokens, rel=0.1)


def test_a_sample_may_keep_nothing_and_leaves_a_full_corpus_alone(tmp_path):
    before = data_files(build(tmp_path, [], articles(20)))
    sample = build(tmp_path, [{"keep": "false"}, "minhash", "line_dedup", "split", BPE], articles(20), sample=5)
    assert (sample.manifest.documents_out, len(dropped(sample))) == (0, 5)
    assert data_files(tmp_path / "corpus") == before


def test_a_newer_format_is_refused(tmp_path):
    manifest = tmp_path / "corpus/manifest.json"
    build(tmp_path, [], ["text"])
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(curate.UserError, match="format version 99"):
        curate.Corpus.open(manifest.parent)
