from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.batch import Batch
from curate.classifiers import features, linear
from curate.classifiers.features import Features
from curate.classifiers.linear import LinearModel
from curate.errors import UserError
from curate.text.words import split_words

STORED = Path(__file__).with_name("version1.model")
texts = st.lists(st.lists(st.sampled_from(["cell", "Buy", "the", "東", "!", "\n", "x1"]), max_size=40).map(" ".join))


def test_a_stored_model_keeps_its_scores():
    """If this fails, users' models have changed meaning: raise FORMAT_VERSION."""
    batch = Batch.of(["The cell has energy, students explain.", "BUY cheap!!! Click 4 a deal", "Köln 東京", ""])
    assert LinearModel.load(str(STORED)).score(batch) == pytest.approx([2.7269, 1.3374, 2.028, 2.0318], abs=1e-4)


@given(texts)
def test_a_score_does_not_depend_on_its_batch(trained, documents):
    model = LinearModel.load(trained.model)
    together = model.score(Batch.of(documents))
    assert together.dtype == np.float32 and np.isfinite(together).all()
    assert together.tolist() == [model.score(Batch.of([text]))[0] for text in documents]


@given(st.lists(st.lists(st.integers(0, 40), max_size=60), max_size=6))
def test_word_features_equal_a_plain_count_when_hashes_collide(documents):
    buckets = [[number << 13 for number in numbers] for numbers in documents]  # all in one slot of the table
    words = np.array([bucket << (64 - features.BITS) for row in buckets for bucket in row], np.uint64)
    found = Features.of(Batch.of([""] * len(buckets)).text, words, np.cumsum([0, *map(len, buckets)]))
    for row, start, end in zip(buckets, found.offsets, found.offsets[1:], strict=False):
        expected = Counter()
        for place, bucket in enumerate(row):
            expected[bucket] += features._PLACE_WEIGHTS[place]
        assert found.columns[start:end].tolist() == list(expected)
        assert found.values[start:end] == pytest.approx(np.log1p(list(expected.values())), rel=1e-4)


def test_a_book_of_distinct_words_is_read_only_so_far():
    text = Batch.of([" ".join(f"w{number}" for number in range(20_000))] * 3).text
    sizes = np.diff(Features.of(text, *split_words(text).content()).offsets)
    assert (sizes > 0.99 * features.MAX_WORDS).all() and (sizes <= features.MAX_WORDS).all()


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:30], lambda b: b[:-900] + b"\1" + b[-899:]])
def test_a_damaged_file_is_named(trained, tmp_path, damage):
    (tmp_path / "m").write_bytes(damage(Path(trained).read_bytes()))
    with pytest.raises(UserError, match="m is damaged"):
        LinearModel.load(str(tmp_path / "m"))


@pytest.mark.parametrize(("name", "value"), [("FORMAT_VERSION", 2), ("_PROBE", "words hashed another way")])
def test_a_model_from_another_version_is_refused(trained, monkeypatch, name, value):
    monkeypatch.setattr(linear, name, value)
    with pytest.raises(UserError, match="another version"):
        LinearModel.load(trained.model)
