import pytest

import numbered
from curate import Mixture


@pytest.fixture(scope="session", params=[9000, 70_000], ids=["16 bits", "32 bits"])
def corpus(request, tmp_path_factory):
    """Three shards whose ids come close to the vocabulary's end."""
    folder = tmp_path_factory.mktemp("corpora")
    tokenizer = numbered.word_tokenizer(folder / "tokenizer.json", request.param)
    return numbered.build(folder / "web", tokenizer, request.param - 8000, numbered.lengths(200, 60, 0), 3, 0.1)


@pytest.fixture(scope="session")
def mixture(corpus):
    sources = {"all": corpus.path, "good": {"path": corpus.path, "where": "score > 2"}}
    stages = [{"name": "a", "tokens": 3200, "weights": ["all"]}, {"name": "b", "tokens": 1600, "weights": "uniform"}]
    return Mixture.load({"sequence_length": 16, "batch_tokens": 64, "sources": sources, "stages": stages})
