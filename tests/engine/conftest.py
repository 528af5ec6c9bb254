import pytest
import yaml

import curate
from builders import BPE, articles, data_files, write_jsonl
from curate.demo import crawl

STEPS = ["extract", {"language": "en"}, "gopher_repetition", "gopher_quality", "exact_dedup", "minhash", "pii"]


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    """A pipeline file over three crawl files and two of text, with copies between them."""
    folder = tmp_path_factory.mktemp("recipe")
    texts = articles(60)
    write_jsonl(folder / "input/a.jsonl", texts)
    write_jsonl(folder / "input/b.jsonl", texts[:10] + [f"{text} And so on." for text in texts[10:20]])
    for seed in range(3):
        (folder / f"input/{seed}.warc.gz").write_bytes(crawl.warc(80, seed))
    (folder / "recipe.yaml").write_text(yaml.safe_dump({"input": "input", "steps": [*STEPS, {"split": 0.1}, BPE]}))
    return folder / "recipe.yaml"


@pytest.fixture(scope="session")
def expected(recipe):
    """The recipe's files from one undisturbed worker."""
    return data_files(curate.run(recipe, out=recipe.parent / "expected", workers=1))
