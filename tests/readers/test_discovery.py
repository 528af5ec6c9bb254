import os
import subprocess
import sys

import pytest
from pydantic import ValidationError

import curate
from curate.errors import UserError
from curate.readers.discovery import discover
from curate.readers.spec import InputSpec


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("x" * (1000 if name.endswith(".py") else 100))
    return folder


def names(*specs, exclude=""):
    specs = [spec if isinstance(spec, InputSpec) else InputSpec(path=spec) for spec in specs]
    return [file.name for source in discover(specs, str(exclude)) for file in source.files]


@pytest.mark.parametrize(
    "read, skipped",
    [
        (["a.JSONL.gz", "b/c.parquet"], [".git", "LICENSE", "README.md", "dataset_info.json", "get.py", "logo.png"]),
        (["README.md", "src/a.py", "src/b.c"], ["package.json", "src/__pycache__", "tests/rows.csv"]),
        (["README.md", "guide.md"], []),
        (["a.txt", "notes.md"], ["LICENSE.txt"]),
    ],
)
def test_a_folder_is_a_data_set_or_a_source_tree_and_says_what_it_skips(tmp_path, read, skipped):
    sources = discover([InputSpec(path=make(tmp_path, *read, *skipped))])
    assert sorted(file.name for source in sources for file in source.files) == read
    assert list(sources[0].skipped) == skipped


def test_a_glob_or_a_format_overrules_the_guess(tmp_path):
    make(tmp_path, "a.jsonl", "get.py", "deep/b.py", "c.dat")
    assert names(tmp_path / "**/*.py") == ["deep/b.py", "get.py"]
    assert names(InputSpec(path=tmp_path, format="JSONL")) == ["a.jsonl"]
    assert names(InputSpec(path=tmp_path, format="file")) == ["a.jsonl", "c.dat", "deep/b.py", "get.py"]


def test_no_file_is_read_twice_or_from_the_output(tmp_path):
    make(tmp_path, "b.jsonl", "a[1].jsonl", "out/documents/x.parquet")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert names(tmp_path / "b.jsonl", tmp_path, exclude=tmp_path / "out") == ["b.jsonl", "a[1].jsonl"]
    assert names(tmp_path / "a[1].jsonl") == ["a[1].jsonl"]
    with pytest.raises(UserError, match="output folder"):
        names(tmp_path / "out", exclude=tmp_path / "out")


def test_a_validation_file_inside_a_training_folder_keeps_its_split(tmp_path):
    make(tmp_path, "a.jsonl", "b.jsonl")
    sources = discover([InputSpec(path=tmp_path), InputSpec(path=tmp_path / "b.jsonl", split="validation")])
    assert [(source.name, source.spec.split) for source in sources] == [("a.jsonl", None), ("b.jsonl", "validation")]


def test_names_are_distinct_and_printable(tmp_path):
    make(tmp_path, "a/x.jsonl", "b/x.jsonl", os.fsdecode(b"c/\xff.md"))
    assert names(*(tmp_path / each for each in "abc")) == ["x.jsonl", "input2/x.jsonl", "\\xff.md"]


@pytest.mark.parametrize(
    "path, message",
    [("crawl.jsnol", "Did you mean 'crawl.jsonl'"), ("a.dat", "format"), ("empty", "no files"), ("*.warc", "no files")],
)
def test_a_bad_path_gets_the_fix(tmp_path, path, message):
    (make(tmp_path, "crawl.jsonl", "a.dat") / "empty").mkdir()
    with pytest.raises(UserError, match=message):
        names(tmp_path / path)


@pytest.mark.parametrize("option, message", [({"format": "parqet"}, "'parquet'"), ({"encoding": "zip"}, "cp1252")])
def test_a_bad_option_gets_the_fix(option, message):
    with pytest.raises(ValidationError, match=message):
        InputSpec(path="a", **option)


def test_a_new_file_disturbs_one_group(tmp_path):
    make(tmp_path, *(f"{number}.md" for number in range(3000)))
    before = set(discover([InputSpec(path=tmp_path)]))
    after = set(discover([InputSpec(path=make(tmp_path, "1500b.md"))]))
    assert 1 < len(before) < 30
    assert len(before - after) == 1


def test_discovery_imports_neither_arrow_nor_numpy(tmp_path):
    code = (
        "import sys; from curate.readers.discovery import *; discover([InputSpec(path=sys.argv[1])]);"
        "assert not {'pyarrow', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, make(tmp_path, "a.parquet")], check=True)


def test_an_earlier_corpus_reads_as_its_documents(read, tmp_path):
    (tmp_path / "a.txt").write_text("<|endoftext|>".join(f"story {number}" for number in range(200)))
    pipeline = tmp_path / "pipeline.yaml"
    pipeline.write_text("input: a.txt\nsteps:\n  - split: {validation: 0.2}\n")
    corpus = curate.run(pipeline, out=tmp_path / "corpora/first", workers=1)
    for path in corpus.path, tmp_path / "corpora":
        result = read(path)
        assert result["text"] == corpus.documents()["text"].to_pylist()
        assert set(result["split"]) == {"train", "validation"}
        assert "_key" not in result.rows[0]
        assert result["_hash"] == corpus.documents()["_hash"].to_pylist()
    assert read(corpus.path, split="validation")["id"] == corpus.documents("validation")["id"].to_pylist()
