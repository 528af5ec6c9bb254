import json
import subprocess
import sys

import fasttext
import numpy as np
import pytest
from pydantic import ValidationError

import curate
from curate.errors import UserError
from curate.steps.classify import Classify
from support import apply_step

LESSON, ADVERT = "students explain the energy of a cell\nin the chapter", "click to buy a cheap deal\non sale"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"  # like FineWeb-Edu's, a BERT with one output


def scores(texts, **options):
    return apply_step(Classify(**options), texts)[0]["quality"].to_numpy()


def test_min_score_drops_what_is_below_it(trained):
    batch, reasons = apply_step(Classify(model=trained, column="edu", min_score=2), [LESSON, ADVERT])
    assert reasons == [None, "low_score"]
    assert batch["edu"][0].as_py() > 2 > batch["edu"][1].as_py()


def test_top_fraction_keeps_the_best_of_the_whole_corpus(cli, trained, rows, write, tmp_path):
    steps = [{"classify": {"model": trained.model, "top_fraction": "20%"}}]
    (tmp_path / "best.yaml").write_text(
        json.dumps({"input": [str(write(rows[:70])), str(write(rows[70:]))], "steps": steps})
    )
    cli("run", tmp_path / "best.yaml", "--out", tmp_path / "out", "--workers", 2)
    kept = curate.Corpus.open(tmp_path / "out").documents()["quality"].to_pylist()
    assert sorted(kept) == sorted(scores([row["text"] for row in rows], model=trained))[-30:]


def test_mistakes_are_refused_before_any_work(trained, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    for options, message in [
        ({"model": tmp_path / "notes.txt"}, "is not a classifier"),
        ({"model": tmp_path}, "no readable config.json"),
        ({"model": "edu.model"}, "edu.model does not exist"),
        ({"model": trained, "label": "hq"}, "has no labels"),
    ]:
        with pytest.raises(UserError, match=message):
            Classify(**options).check([])
    with pytest.raises(UserError, match="already writes 'quality'"):
        Classify(model=trained).check([Classify(model=trained)])
    with pytest.raises(ValidationError, match="'text' is taken"):
        Classify(model=trained, column="text")


@pytest.fixture(scope="module")
def fasttext_file(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fasttext")
    lines = (f"__label__{'hq' if row['score'] > 2 else 'cc'} {row['text']}\n" for row in rows)
    (folder / "train.txt").write_text("".join(lines))
    # Each of ten threads fills a tenth of fastText's first matrix. They stay out of this process, which forks.
    train = "import fasttext as f; f.train_supervised('train.txt', epoch=60, lr=0.5, thread=10).save_model('m.bin')"
    subprocess.run([sys.executable, "-c", train], cwd=folder, check=True, capture_output=True)
    return folder / "m.bin"


def test_fasttext_scores_are_the_probability_of_the_label(fasttext_file):
    good = scores([LESSON, ADVERT, "", f"</s> {LESSON}"], model=fasttext_file)
    labels, probabilities = fasttext.load_model(str(fasttext_file)).predict(LESSON.replace("\n", " "))
    assert (labels[0], probabilities[0]) == ("__label__hq", pytest.approx(good[0], abs=1e-4))
    assert good[1] < 0.5 < good[0] == good[3]
    assert scores([LESSON, ADVERT], model=fasttext_file, label="CC") == pytest.approx(1 - good[:2], abs=1e-3)
    with pytest.raises(UserError, match="no label 'best'"):
        Classify(model=fasttext_file, label="best").warm()


@pytest.mark.parametrize("size", [10, 200, -100])
def test_a_cut_off_fasttext_file_is_refused(fasttext_file, tmp_path, size):
    (tmp_path / "cut.bin").write_bytes(fasttext_file.read_bytes()[:size])
    with pytest.raises(UserError, match=r"cut\.bin is cut off"):
        Classify(model=tmp_path / "cut.bin").warm()


def test_a_fasttext_model_with_many_labels_needs_one_named(shared):
    model = shared / "models/lid.176.ftz"
    assert scores(["Das ist ein deutscher Satz.", "This is not."], model=model, label="de").round().tolist() == [1, 0]
    with pytest.raises(UserError, match="Set `label`"):
        Classify(model=model).warm()


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


def library_logits(transformers, name, texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    return np.array(
        [model(**tokenizer(text, truncation=True, return_tensors="pt")).logits[0].tolist() for text in texts]
    )


def test_a_hub_regression_scores_as_the_library_does_one_at_a_time(transformers):
    try:
        Classify(model=RERANKER).check([])
    except UserError:
        pytest.skip(f"needs {RERANKER} from the Hub")
    texts = [ADVERT, LESSON * 300, "", LESSON]
    assert scores(texts, model=RERANKER) == pytest.approx(library_logits(transformers, RERANKER, texts)[:, 0], abs=1e-3)


def test_a_local_classifier_gives_a_labels_probability_and_one_without_a_head_is_refused(transformers, tmp_path):
    vocab = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *dict.fromkeys(f"{LESSON} {ADVERT}".split())]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    labels = dict(enumerate(["Low", "Medium", "High"]))
    config = transformers.BertConfig(vocab_size=len(vocab), id2label=labels, initializer_range=0.5, **sizes)
    transformers.set_seed(0)
    transformers.BertForSequenceClassification(config).save_pretrained(tmp_path)
    transformers.BertTokenizer(vocab={word: number for number, word in enumerate(vocab)}).save_pretrained(tmp_path)
    odds = np.exp(library_logits(transformers, tmp_path, [LESSON, "buy"]))
    assert scores([LESSON, "buy"], model=tmp_path, label="high") == pytest.approx(odds[:, 2] / odds.sum(1), abs=1e-4)
    with pytest.raises(UserError, match="Choose from: high, low, medium"):
        Classify(model=tmp_path).warm()
    warm = f"import sys, curate.steps.classify as c; c.Classify(model={str(tmp_path)!r}, label='low').warm()"
    subprocess.run([sys.executable, "-c", f"{warm}; assert 'torch' not in sys.modules"], check=True)
    transformers.BertModel(config).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="not a sequence classifier"):
        Classify(model=tmp_path).check([])
