import hashlib
import json
import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.errors import UserError
from curate.languages import identify
from curate.languages.codes import canonical
from curate.steps.language import Language
from prose import ENGLISH, PROSE
from support import apply_step

# With under ten threads, fastText leaves part of its matrix uninitialised.
TRAIN = """
import fasttext, sys
model = fasttext.train_supervised(sys.argv[1], epoch=200, lr=1.0, dim=10, thread=10, verbose=0)
model.save_model(sys.argv[2])
"""


@pytest.fixture(scope="module")
def small_model(tmp_path_factory):
    """A real fastText model with GlotLID's kind of label."""
    folder = tmp_path_factory.mktemp("model")
    labels = {"en": "eng_Latn", "fr": "fra_Latn", "hi": "hin_Deva"}
    lines = [f"__label__{labels[code]} {line}\n" for code in labels for line in PROSE[code].splitlines()]
    (folder / "train.txt").write_text("".join(lines * 20), "utf-8")
    subprocess.run([sys.executable, "-c", TRAIN, folder / "train.txt", folder / "model.bin"], check=True)
    return folder / "model.bin"


@pytest.fixture(params=["cld2", "small", "lid.176"])
def model(request):
    if request.param == "lid.176":
        return request.getfixturevalue("shared") / "models/lid.176.ftz"
    return request.getfixturevalue("small_model") if request.param == "small" else "cld2"


@pytest.mark.parametrize(
    ("language", "spellings"),
    [
        ("en", "en EN eng eng_Latn en-GB en_US"),
        ("de", "de deu ger deu_Latn"),
        ("zh", "zh zho cmn cmn_Hani zh-Hant zh-CN"),
        ("no", "no nb nob_Latn"),
        ("he", "he iw heb_Hebr"),
        ("ar", "ar arb_Arab"),
        ("ko", "kor_Hang"),
        ("hi-Latn", "hin_Latn"),
        (None, "xx english 12 zzp"),
    ],
)
def test_every_spelling_of_a_language_is_one_code(language, spellings):
    assert {canonical(code) for code in spellings.split()} == {language}


def test_cld2_names_each_language():
    measured, reasons = apply_step(Language(), list(PROSE.values()))
    assert measured["language"].to_pylist() == list(PROSE)
    assert not any(reasons)


@pytest.mark.parametrize("keep", ["fr", "fra", ["fra_Latn"], "hi, fr"])
def test_keep_is_mapped_to_the_models_own_labels(model, keep):
    assert apply_step(Language(keep=keep, model=model), [PROSE["fr"], ENGLISH])[1] == [None, "other_language"]


def test_an_english_heading_does_not_hide_french_lines(model):
    text = "The river and the old town\n" + PROSE["fr"].replace(". ", ".\n") * 4
    measured, reasons = apply_step(Language(keep="fr", model=model), [text])
    assert (reasons, measured.text.to_pylist()) == ([None], [text])


def test_blank_text_has_no_language(model):
    measured, reasons = apply_step(Language(model=model), ["", " \n"])
    assert measured["language"].to_pylist() == ["und", "und"]
    assert reasons == ["low_language_score"] * 2


def test_a_text_that_changes_language_gets_a_low_score():
    assert apply_step(Language(), [ENGLISH * 300 + PROSE["fr"] * 300])[1] == ["low_language_score"]


def test_gibberish_has_no_language():
    gibberish = " ".join(
        hashlib.md5(bytes([seed])).hexdigest().translate(str.maketrans("0123456789", "ghjk mpqrs"))
        for seed in range(40)
    )
    assert apply_step(Language(), [gibberish])[1] == ["low_language_score"]


@given(st.text(max_size=20) | st.sampled_from(["\0", "\x85", "\ufdd0", "\uffff", "\U0010fffe", "<"]))
def test_no_character_upsets_cld2(odd):
    assert (
        apply_step(Language(keep="en"), [f"{ENGLISH[:200]} {odd}", f"{odd} {ENGLISH}" + ENGLISH * 9])[1] == [None] * 2
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "xx"}, "not a language code"),
        ({"keep": "German"}, "Did you mean 'de'"),
        ({"keep": "jp"}, "Did you mean 'ja'"),
        ({"model": "lid176"}, "Did you mean 'lid.176'"),
    ],
)
def test_unknown_codes_and_models_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Language(**options)


def test_a_language_that_the_model_lacks_is_refused_before_any_work(small_model):
    with pytest.raises(UserError, match=r"cld2 never answers 'sr-Latn'\. Keep 'sr'"):
        Language(keep="srp_Latn").check([])
    with pytest.raises(UserError, match="never answers 'de'"):
        Language(keep="de", model=small_model).warm()


def test_a_file_that_is_no_model_is_named(tmp_path):
    (tmp_path / "lid.bin").write_text("<html>Not found</html>")
    with pytest.raises(UserError, match=r"lid\.bin is cut off, or is not a fastText model"):
        Language(model=tmp_path / "lid.bin").warm()


def test_a_fineweb_2_file_sets_its_languages_score(tmp_path):
    (tmp_path / "fra_Latn.yml").write_text("language_score: 0.999\n")
    assert apply_step(Language(per_language=tmp_path), [PROSE["fr"], ENGLISH])[1] == ["low_language_score", None]


def test_a_download_is_cached_only_with_the_right_checksum(small_model, tmp_path, monkeypatch):
    source = tmp_path / "lid.176.bin"
    source.write_bytes(small_model.read_bytes())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(identify, "LID_176_URL", source.as_uri())
    with pytest.raises(UserError, match="wrong checksum"):
        Language(model="lid.176").warm()
    assert not list((tmp_path / "cache/curate").iterdir())
    monkeypatch.setattr(identify, "LID_176_SHA256", hashlib.sha256(source.read_bytes()).hexdigest())
    Language(model="lid.176").warm()
    source.unlink()
    assert apply_step(Language(keep="en", model="lid.176"), [ENGLISH])[1] == [None]


def test_cld2_is_right_on_most_single_sentences(shared):
    rows = list(map(json.loads, pa.input_stream(shared / "data/langid/sentences.jsonl.zst").read().splitlines()))
    found = apply_step(Language(), [row["text"] for row in rows])[0]["language"].to_pylist()
    assert sum(canonical(row["lang"]) == code for row, code in zip(rows, found, strict=True)) > 0.94 * len(rows)
