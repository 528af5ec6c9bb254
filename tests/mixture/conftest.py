import pytest

import numbered
from curate import Mixture


@pytest.fixture(scope="session")
def tokenizer(tmp_path_factory):
    return numbered.word_tokenizer(tmp_path_factory.mktemp("words") / "tokenizer.json", 40_000)


@pytest.fixture(scope="session")
def web(tmp_path_factory, tokenizer):
    """About 20,000 tokens in seven shards."""
    folder = tmp_path_factory.mktemp("corpora") / "web"
    return numbered.build(folder, tokenizer, 1, numbered.lengths(700, 60, 0), shards=7, validation=0.05)


@pytest.fixture(scope="session")
def code(tmp_path_factory, tokenizer):
    return numbered.build(tmp_path_factory.mktemp("corpora") / "code", tokenizer, 25_000, numbered.lengths(60, 300, 1))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, tokenizer):
    """Ten sequences of 16 tokens."""
    return numbered.build(tmp_path_factory.mktemp("corpora") / "tiny", tokenizer, 39_000, [19] * 8)


@pytest.fixture(scope="session")
def mix(web, code):
    """Loads a small mixture of web and code, with some settings replaced."""

    def load(**settings):
        base = {"tokens": 19_200, "sequence_length": 16, "batch_tokens": 192}
        base["sources"] = {"web": web.path, "code": code.path}
        return Mixture.load(base | ({} if "stages" in settings else {"weights": {"web": 3, "code": 1}}) | settings)

    return load
