import json
import random

import pytest

import curate

LESSON = "cell energy theorem molecule explain equation history evidence chapter students climate orbit"
ADVERT = "buy cheap deal casino click offer discount shipping bonus login sale winner"
PLAIN = "the of and a to in is it that was for on with as"


@pytest.fixture(scope="session")
def rows():
    """Made-up documents whose score, from 0 to 4, is their share of words from lessons."""
    rng = random.Random(0)

    def document(score):
        kinds = rng.choices([PLAIN.split(), LESSON.split(), ADVERT.split()], [4, score, 4 - score], k=60)
        return {"text": " ".join(map(rng.choice, kinds)), "score": score}

    return [document(number % 5) for number in range(150)]


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    def write(rows):
        path = tmp_path_factory.mktemp("labels") / "labels.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


@pytest.fixture(scope="session")
def trained(rows, write, tmp_path_factory):
    return curate.train_classifier(write(rows), label="score", out=tmp_path_factory.mktemp("model") / "quality.model")
