"""Small inputs and corpora for tests of the engine and what stands on it."""

import json
import random
from pathlib import Path

import curate
from curate.demo import prose

BPE = {"tokenize": {"tokenizer": {"train": {"vocab_size": 300}}}}


def articles(count, seed=0):
    rng = random.Random(seed)
    return ["\n".join(prose.paragraphs(rng, rng.choice(list(prose.TOPICS)), 4)) for _ in range(count)]


def write_jsonl(path, documents, prefix="d"):
    """Each document is a text or a row. Ids default to d0, d1, ..."""
    rows = [{"text": each} if isinstance(each, str) else each for each in documents]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({"id": f"{prefix}{index}"} | row) + "\n" for index, row in enumerate(rows)))
    return path


def build(folder, steps, documents, name="corpus", files=1, **options):
    """Runs steps over documents, which are dealt in order into some files."""
    rows = [
        {"id": f"d{index}"} | ({"text": each} if isinstance(each, str) else each)
        for index, each in enumerate(documents)
    ]
    for part in range(files):
        write_jsonl(
            folder / f"{name}-input/{part:03}.jsonl", rows[part * len(rows) // files : (part + 1) * len(rows) // files]
        )
    return curate.run(steps, folder / f"{name}-input", out=folder / name, **{"workers": 1} | options)


def kept(corpus, column="id"):
    return corpus.documents(columns=[column])[column].to_pylist()


def dropped(corpus):
    return {row["id"]: row for row in curate.query(corpus, "FROM dropped").to_pylist()}


def data_files(corpus):
    """Everything that an outside reader would find, by name."""
    root = Path(corpus)
    found = [path for folder in ("documents", "tokens", "dropped") for path in (root / folder).rglob("*")]
    return {
        str(path.relative_to(root)): path.read_bytes() for path in [*found, root / "tokenizer.json"] if path.is_file()
    }


def reused(corpus):
    return {step.name for step in corpus.manifest.steps if step.reused}
