import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from curate import UserError, train_classifier
from curate.batch import Batch
from curate.classifiers import examples
from curate.classifiers.linear import LinearModel


def scores(model, rows):
    return LinearModel.load(model.model).score(Batch.of([row["text"] for row in rows]))


def test_scores_are_on_the_scale_of_the_labels(trained, rows):
    assert np.abs(scores(trained, rows) - [row["score"] for row in rows]).mean() < 0.4
    assert (trained.documents, trained.held_out, trained.threshold) == (150, 150, 3)
    assert trained.auc > 0.95 and trained.spearman > 0.9
    assert [(cut.label, cut.share) for cut in trained.cuts] == [(1, 0.8), (2, 0.6), (3, 0.4), (4, 0.2)]


def test_held_out_figures_are_at_chance_for_random_labels_even_if_texts_repeat(write, tmp_path):
    rng = random.Random(1)
    noise = [{"text": " ".join(f"w{rng.randrange(900)}" for _ in range(30)), "y": n % 2} for n in range(200)]
    result = train_classifier(write(noise * 3), label="y", out=tmp_path / "m")
    assert (result.documents_read, result.documents) == (600, 200)
    assert 0.35 < result.auc < 0.65


def test_names_booleans_and_two_corpora_give_the_same_probabilities(rows, write, tmp_path):
    good, bad = [row for row in rows if row["score"] > 2], [row for row in rows if row["score"] < 2]
    both = write([row | {"meta": {"kind": "HQ" if row in good else "cc"}, "ok": row in good} for row in bad + good])
    models = [
        train_classifier(both, label="ok", out=tmp_path / "a"),
        train_classifier(both, label="meta.kind", good="hq", out=tmp_path / "b"),
        train_classifier(positive=write(good), negative=[write(bad + good[:5])], out=tmp_path / "c"),
    ]
    first, *others = (scores(model, bad + good) for model in models)
    assert 0 < first[: len(bad)].mean() < 0.1 < 0.9 < first[len(bad) :].mean() < 1
    assert all(np.allclose(first, other, atol=1e-3) for other in others)


def test_a_spreadsheet_with_gaps_trains_the_same_model(trained, rows, tmp_path):
    lines = ["\ufeffBody;Score", *(f"{row['text']}; {row['score']}" for row in rows), "no label;", "nor this;N/A", ";3"]
    (tmp_path / "labels.csv").write_bytes("\r\n".join(lines).encode())
    result = train_classifier(tmp_path / "labels.csv", label="score", text="body", out=tmp_path / "m")
    assert result.documents_unusable == 3
    assert Path(result).read_bytes() == Path(trained).read_bytes()


def test_past_the_limit_the_same_sample_is_kept_in_any_order(rows, write, monkeypatch):
    monkeypatch.setattr(examples, "MAX_DOCUMENTS", 40)

    def sample(parts):
        paths = [str(write(part)) for part in parts]
        return sorted(examples.read_examples(paths, "text", lambda table: np.ones(len(table)), 1, Counter()).hashes)

    assert len(sample([rows])) == 40
    assert sample([rows]) == sample([rows[start : start + 15] for start in range(135, -1, -15)])
    monkeypatch.setattr(examples, "MAX_ENTRIES", 300)
    assert 5 < len(sample([rows])) < 15


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"label": "scor"}, "Did you mean 'score'"),
        ({}, {}, "Give LABELS with --label"),
        ({}, {"label": "score", "text": "body"}, "Choose with --text NAME"),
        ({}, {"label": "score", "threshold": 9}, "does not divide the labels"),
        ({"score": 2}, {"label": "score"}, "the same label"),
        ({"score": "2,5"}, {"label": "score"}, "holds '2,5', which is not a number"),
        ({"score": [1]}, {"label": "score"}, "Name a single value"),
        ({"text": "same"}, {"label": "score"}, "1 distinct documents are too few"),
        ({"text": ""}, {"label": "score"}, "no document has both"),
    ],
)
def test_bad_input_gets_the_fix_and_writes_nothing(rows, write, tmp_path, change, options, message):
    with pytest.raises(UserError, match=message):
        train_classifier(write([row | change for row in rows]), out=tmp_path / "m", **options)
    assert not (tmp_path / "m").exists()


def test_a_file_that_is_not_a_classifier_is_never_overwritten(rows, write):
    labels = write(rows)
    with pytest.raises(UserError, match="exists and is not a classifier"):
        train_classifier(labels, label="score", out=labels)


def test_the_command_prints_its_figures(cli, trained, rows, write, tmp_path):
    result = cli("classifier", "train", write(rows), "--label", "score", "--out", tmp_path / "m", "--json")
    assert json.loads(result.stdout)["auc"] == pytest.approx(trained.auc, abs=0.005)


def test_real_human_labels_are_learned(cli, shared, tmp_path):
    labels = shared / "data/quality/dclm_human.jsonl.zst"
    output = cli("classifier", "train", labels, "--label", "label", "--out", tmp_path / "m").stdout
    assert float(output.split("AUC ")[1].split()[0]) > 0.86
