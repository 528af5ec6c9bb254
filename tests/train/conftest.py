import json
import random

import pytest
import torch

import curate

SMALL = {"layers": 1, "heads": 2, "width": 32, "eval_bytes": 4000, "validations": 2, "precision": "fp32"}


def invent(language, count, seed=0):
    """Documents in a made-up language in which each word has three likely successors."""
    grammar, writer = random.Random(language), random.Random(f"{language}{seed}")
    words = ["".join(grammar.choices(language, k=grammar.randint(2, 5))) for _ in range(40)]
    following = {word: grammar.sample(words, 3) for word in words}
    texts = []
    for _ in range(count):
        text = [writer.choice(words)]
        for _ in range(writer.randint(20, 60)):
            text.append(writer.choice(following[text[-1]]))
        texts.append(" ".join(text))
    return texts


def write_rows(path, rows):
    path.write_text("".join(json.dumps({"text": row} if isinstance(row, str) else row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def write_jsonl():
    return write_rows


@pytest.fixture(scope="session")
def language():
    return invent


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Makes a corpus of some texts under a tokenizer that all such corpora share."""
    folder = tmp_path_factory.mktemp("corpora")
    sample = write_rows(folder / "sample.jsonl", invent("abcdefg", 200) + invent("pqrstuv", 200))
    shared = curate.run(
        [{"tokenize": {"tokenizer": {"train": {"vocab_size": 500}}}}], sample, out=folder / "t", workers=1
    )

    def corpus(name, texts, validation=0.1, tokenizer=shared.path):
        steps = [{"split": {"validation": validation}}] * bool(validation) + [{"tokenize": {"tokenizer": tokenizer}}]
        rows = [{"id": f"{name}-{number}", "text": text} for number, text in enumerate(texts)]
        return curate.run(steps, write_rows(folder / f"{name}.jsonl", rows), out=folder / name, workers=1).path

    return corpus


@pytest.fixture(scope="session")
def corpora(build):
    first = invent("abcdefg", 1200)
    shuffled = [" ".join(random.Random(text).sample(text.split(), len(text.split()))) for text in first]
    return {"a": build("a", first), "b": build("b", invent("pqrstuv", 1200)), "junk": build("junk", shuffled)}


@pytest.fixture
def mixture(corpora, tmp_path):
    """Writes a mixture file for a very small model, 20 steps long unless told otherwise."""

    def write(name="mix", train=None, steps=20, **changes):
        settings = {"sequence_length": 32, "batch_tokens": 256, "sources": {key: corpora[key] for key in "ab"}}
        settings |= {"train": SMALL | (train or {})} | ({} if "stages" in changes else {"weights": "uniform"}) | changes
        path = tmp_path / f"{name}.yaml"
        path.write_text(json.dumps({"tokens": steps * settings["batch_tokens"]} | settings))
        return path

    return write
