import os
import shutil

import curate
from builders import BPE, articles, build, data_files, dropped, kept, reused, write_jsonl


def test_an_unchanged_run_reuses_everything_even_without_its_cache(tmp_path):
    first = build(tmp_path, ["minhash", BPE], articles(10))
    shutil.rmtree(tmp_path / "corpus/.cache")
    assert reused(first) == set()
    assert reused(build(tmp_path, ["minhash", BPE], articles(10))) == {"read", "minhash", "tokenize"}


def test_a_new_threshold_reuses_reading_extraction_and_models_and_leaves_nothing_stale(recipe, tmp_path):
    stricter = {"gopher_quality.min_words": 300, "language.min_score": 0.5}
    before = data_files(curate.run(recipe, out=tmp_path / "out"))
    again = curate.run(recipe, out=tmp_path / "out", overrides=stricter)
    assert reused(again) == {"read", "extract", "language"}
    assert data_files(again) == data_files(curate.run(recipe, out=tmp_path / "fresh", overrides=stricter)) != before


def test_a_model_scores_only_the_documents_that_it_has_not_seen(tmp_path):
    texts = articles(20)
    steps = [[{"length": {"min_characters": least}}, "language"] for least in (1200, 1, 1300)]
    assert ["language" in reused(build(tmp_path, each, texts)) for each in steps] == [False, False, True]


def test_only_an_added_file_is_read_and_dedup_covers_old_and_new(tmp_path):
    (tmp_path / "spy.py").write_text(f"def note(id):\n    print(id, file=open({str(tmp_path / 'seen')!r}, 'a'))\n")
    (tmp_path / "p.yaml").write_text("input: in\nsteps: ['spy:note', exact_dedup]")
    write_jsonl(tmp_path / "in/b.jsonl", ["old", "shared"], "b")
    curate.run(tmp_path / "p.yaml", out=tmp_path / "out")
    (tmp_path / "seen").unlink()
    write_jsonl(tmp_path / "in/a.jsonl", ["shared", "new"], "a")
    corpus = curate.run(tmp_path / "p.yaml", out=tmp_path / "out")
    assert (tmp_path / "seen").read_text().split() == ["a0", "a1"]
    assert kept(corpus) == ["a0", "a1", "b0"] and dropped(corpus)["b1"]["duplicate_of"] == "a0"


def test_an_input_changed_under_the_same_name_size_and_time_is_read_again(tmp_path):
    file = write_jsonl(tmp_path / "in.jsonl", ["aaa"])
    curate.run([], file, out=tmp_path / "out")
    times = file.stat()
    os.utime(write_jsonl(file, ["bbb"]), ns=(times.st_atime_ns, times.st_mtime_ns))
    assert kept(curate.run([], file, out=tmp_path / "out"), "text") == ["bbb"]


def test_a_file_that_a_step_names_counts_by_its_content(tmp_path):
    pages = [{"text": "x", "url": f"https://{host}.example/"} for host in "ab"]
    for blocked, left in (("a", "d1"), ("b", "d0")):
        (tmp_path / "list.txt").write_text(f"{blocked}.example\n")
        assert kept(build(tmp_path, [{"url_filter": {"domains": str(tmp_path / "list.txt")}}], pages)) == [left]


def test_a_changed_tokenizer_is_applied_again(tmp_path):
    counts = []
    for size in (260, 400):
        build(tmp_path, [{"tokenize": {"tokenizer": {"train": {"vocab_size": size}}}}], articles(5), "trained")
        counts.append(build(tmp_path, [{"tokenize": str(tmp_path / "trained")}], articles(5, 1)).manifest.tokens)
    assert counts[0] > counts[1]


def test_a_deleted_shard_or_a_spoilt_cache_is_built_again(tmp_path):
    corpus = build(tmp_path, ["exact_dedup", BPE], articles(10), files=2)
    before = data_files(corpus)
    os.remove(corpus.file(corpus.shards()[0].tokens))
    for piece in (tmp_path / "corpus/.cache/pieces").iterdir():
        piece.write_bytes(b"")
    assert data_files(build(tmp_path, ["exact_dedup", BPE], articles(10), files=2)) == before


def test_a_users_own_files_in_a_corpus_survive_a_rebuild(tmp_path):
    build(tmp_path, [], ["one"])
    notes = tmp_path / "corpus/documents/train/notes.parquet"
    notes.write_text("mine")
    build(tmp_path, [], ["two"])
    assert notes.read_text() == "mine"
