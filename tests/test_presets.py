import json

import pytest

import curate
from builders import articles, kept, write_jsonl
from curate.demo import crawl
from curate.tokens.encoder import Encoder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A crawl, and a classifier to stand in for the published ones, which are too large for a test."""
    folder = tmp_path_factory.mktemp("presets")
    (folder / "crawl.warc.gz").write_bytes(crawl.warc(150))
    labels = write_jsonl(folder / "labels.jsonl", [{"text": text, "good": "oven" in text} for text in articles(200)])
    curate.train_classifier(labels, label="good", out=folder / "model")
    return folder


def decodes_exactly(corpus):
    encoder = Encoder(corpus.file("tokenizer.json"))
    ids = [ids for shard in corpus.shards() for ids in corpus.read_tokens(shard)["input_ids"].to_pylist()]
    return [encoder.decode(each[:-1]) for each in ids] == kept(corpus, "text")


@pytest.mark.parametrize("preset", ["fineweb", "fineweb-2", "fineweb-edu", "dclm"])
def test_a_web_preset_cleans_a_crawl_and_records_that_it_blocks_no_site(folder, preset):
    model = {"classify.model": folder / "model", "classify.label": None, "classify.min_score": 0.0001}
    overrides = model if preset in ("fineweb-edu", "dclm") else {}
    corpus = curate.run(preset, folder / "crawl.warc.gz", out=folder / preset, overrides=overrides)
    text = "".join(kept(corpus, "text"))
    assert "Buy the best" not in text and "Privacy policy" not in text and ".example with your" not in text
    assert set(corpus.manifest.splits) == {"train", "validation"} and decodes_exactly(corpus)
    assert "no domain block list" in corpus.manifest.notices[0]


def test_a_missing_model_is_an_error_and_not_a_skipped_step(folder):
    with pytest.raises(curate.UserError, match="does not exist"):
        curate.run("dclm", folder / "crawl.warc.gz", out=folder / "none", overrides={"classify.model": "./no/such.bin"})


def test_tinystories_repairs_before_it_dedups(tmp_path):
    stories = ["Tom didnâ€™t know.", "Tom didn’t know.", "\x00", *articles(9)]
    (tmp_path / "stories.txt").write_text("\n<|endoftext|>\n".join(stories))
    corpus = curate.run("tinystories", tmp_path / "stories.txt", out=tmp_path / "out")
    assert sorted(kept(corpus, "text")) == sorted([stories[1], *stories[3:]]) and decodes_exactly(corpus)


def test_code_reads_a_repository_with_its_html_as_source(tmp_path):
    files = {"app.py": "def main():\n    return render('page')\n" * 3, "page.html": "<p>Hello there</p>\n"}
    (tmp_path / "repo").mkdir()
    for name, text in (files | {"app.min.js": "a=1;" * 400}).items():
        (tmp_path / "repo" / name).write_text(text)
    corpus = curate.run("code", tmp_path / "repo", out=tmp_path / "out")
    assert dict(zip(kept(corpus), kept(corpus, "text"), strict=True)) == files


def test_real_pages_and_stories_decode_exactly(cli, shared, tmp_path):
    cli("run", "tinystories", "--input", shared / "data/stories/tinystories.txt", "--out", tmp_path / "stories")
    web = ["--input", shared / "data/web/pages-00000.warc.gz", "--set", f"tokenize.tokenizer={tmp_path / 'stories'}"]
    result = json.loads(cli("run", "fineweb", *web, "--out", tmp_path / "web", "--json").stdout)
    assert result["documents_in"] == 300 and 80 < result["documents_out"] < 200
    corpora = [curate.Corpus.open(tmp_path / name) for name in ("stories", "web")]
    assert all(map(decodes_exactly, corpora)) and {corpus.manifest.tokenizer.vocab_size for corpus in corpora} == {8192}
