import inspect
import json
import multiprocessing
import sys
import textwrap

import gigatoken
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from curate.buffers import TEXT
from curate.errors import UserError
from curate.tokens import fast, reference
from curate.tokens.encoder import Encoder

FAST = ["gpt2", "smollm2", "roberta", "trained", "qwen", "llama", "mistral"]
PARTS = [
    *" \n\t\r'.!/▁aA1²٣。東のé🙂\0\x04\x1c\x85\xa0\u3000\u200d\u0301\u0323\u07fd\u0295\ufdd0\U000323b0\U00011de0",
    *("  ", "'s", "'LL", "the", "of", "234", "नमस्ते", "<think>", "<|endoftext|>", "</s>", "[SEP]", "<0x0A>"),
]
documents = st.lists(st.lists(st.sampled_from(PARTS) | st.text(max_size=2), max_size=12).map("".join), max_size=12)
LONG = inspect.getsource(textwrap) + "東京は大きい。" * 400 + " " * 700 + "1234567" * 200


def encode(encoder, texts):
    return encoder.encode(pa.array(texts, TEXT)).to_pylist()


def saved(tmp_path, tokenizer):
    (tmp_path / "tokenizer.json").write_text(tokenizer if isinstance(tokenizer, str) else tokenizer.to_str(), "utf-8")
    return str(tmp_path / "tokenizer.json")


def word_tokenizer(vocab):
    tokenizer = Tokenizer(models.WordLevel(vocab, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


@pytest.mark.parametrize("name", [*FAST, "bert"])
def test_ids_equal_the_reference_on_unusual_unicode(loaded, name):
    encoder, expected = loaded(name)
    assert ("gigatoken" in encoder.record().backends) == (name in FAST)

    @given(documents)
    def check(texts):
        assert encode(encoder, texts) == expected(texts)

    check()


@pytest.mark.parametrize("name", ["gpt2", "smollm2", "trained"])
def test_ids_equal_the_reference_on_75_languages(loaded, shared, name):
    encoder, expected = loaded(name)
    lines = pa.input_stream(shared / "data/langid/sentences.jsonl.zst").read().splitlines()
    texts = [json.loads(line)["text"] for line in lines[::10]]
    assert encode(encoder, texts) == expected(texts)


def test_every_character_that_is_trusted_splits_as_in_the_reference(loaded):
    """Fails when an upgrade of either library brings a version of Unicode that classes a character anew."""
    characters = [chr(point) for point in range(sys.maxunicode // 5) if not 0xD800 <= point < 0xE000]
    doubtful = loaded("trained")[0]._fast.doubtful(pa.array(characters, TEXT))
    trusted = "".join(character for character, doubt in zip(characters, doubtful, strict=True) if not doubt)
    assert len(trusted) > 130_000
    expected = [len(word) for word, _ in pre_tokenizers.ByteLevel(False).pre_tokenize_str(trusted)]
    assert [len(word) for word in gigatoken.pretokenizer(trusted.encode())] == expected


@pytest.mark.parametrize("name", [*FAST, "bert", "t5"])
def test_cutting_long_documents_and_renewing_the_cache_change_no_id(loaded, monkeypatch, name):
    encoder, expected = loaded(name)
    monkeypatch.setattr(fast, "PIECE_BYTES", 300)
    monkeypatch.setattr(fast, "CACHE_TOKENS", 5000)
    monkeypatch.setattr(reference, "PIECE", 900)
    texts = [LONG, "", LONG + "\ufdd0", "short"]
    assert encode(encoder, texts) == expected(texts)


def test_the_reference_never_gets_a_whole_book_even_without_spaces(loaded, monkeypatch):
    encoder, expected = loaded("bert")
    monkeypatch.setattr(reference, "PIECE", 1000)
    monkeypatch.setattr(reference, "UNBROKEN", 3000)
    sizes, ids = [], reference.Reference._ids
    monkeypatch.setattr(reference.Reference, "_ids", lambda self, text: sizes.append(len(text)) or ids(self, text))
    texts = ["word " * 4000 + "x" * 20_000 + " end"]
    assert encode(encoder, texts) == expected(texts)
    assert max(sizes) < 5000


@pytest.mark.parametrize("name", ["gpt2", "trained"])
def test_decoding_gives_back_the_text(loaded, name):
    encoder = loaded(name)[0]

    @given(documents)
    def check(texts):
        assert [encoder.decode(ids[:-1]) for ids in encode(encoder, texts)] == texts

    check()


@pytest.mark.parametrize("name", [*FAST, "bert", "t5"])
def test_a_quoted_end_token_is_ordinary_text_also_after_reloading(loaded, tmp_path, name):
    first = loaded(name)[0]
    record = first.record()
    second = Encoder(saved(tmp_path, first.json().decode()), record.end_token)
    assert second.record().fingerprint == record.fingerprint
    quoted = f"It ends in {record.end_token} here."
    for encoder in first, second:
        for ids in encode(encoder, [quoted, quoted + "\ufdd0"]):  # the second goes to the reference
            assert ids.index(record.end_token_id) == len(ids) - 1


def test_stored_truncation_padding_markers_and_dropout_are_ignored(loaded, tokenizer_file, tmp_path):
    tokenizer = Tokenizer.from_file(tokenizer_file("trained"))
    tokenizer.enable_truncation(512)
    tokenizer.enable_padding(length=512)
    tokenizer.model.dropout = 0.5
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A <s>", special_tokens=[("<s>", 7)])
    encoder, (plain, expected) = Encoder(saved(tmp_path, tokenizer)), loaded("trained")
    texts = ["twenty tokens or so", LONG, LONG + "\ufdd0"]
    assert encode(encoder, texts) == expected(texts)
    assert json.loads(encoder.json())["truncation"] is json.loads(encoder.json())["padding"] is None
    assert encoder.record().fingerprint == plain.record().fingerprint


@pytest.mark.parametrize(
    "change",
    [
        {"normalizer": {"type": "Lowercase"}},
        {"pre_tokenizer": None},
        {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}},
        {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True, "use_regex": True}},
    ],
)
def test_settings_that_the_fast_library_would_misread_go_to_the_reference(loaded, tmp_path, change):
    plain = loaded("trained")[0]
    record = Encoder(saved(tmp_path, json.dumps(json.loads(plain.json()) | change))).record()
    assert list(record.backends) == ["tokenizers"]
    assert record.fingerprint != plain.record().fingerprint


@pytest.mark.parametrize(("highest", "dtype"), [(65_535, "uint16"), (65_536, "uint32"), (70_000, "uint32")])
def test_the_width_follows_the_highest_id_added_tokens_included(tmp_path, highest, dtype):
    tokenizer = word_tokenizer({"?": 0} | {f"w{number}": number for number in range(1, highest)})
    tokenizer.add_special_tokens(["</s>"])
    encoder = Encoder(saved(tmp_path, tokenizer))
    ids = encoder.encode(pa.array([f"w{highest - 1}"], TEXT))
    assert ids.to_pylist() == [[highest - 1, highest]]
    assert ids.type == pa.large_list(pa.from_numpy_dtype(np.dtype(dtype)))
    assert (encoder.record().dtype, encoder.record().vocab_size) == (dtype, highest + 1)


def test_the_end_token_is_the_given_one_then_the_configured_one_then_a_known_one(tmp_path):
    path = saved(tmp_path, word_tokenizer({"?": 0, "</s>": 1, "STOP": 2, "END": 3}))
    assert Encoder(path).record().end_token_id == 1
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": {"content": "STOP"}}')
    assert Encoder(path).record().end_token_id == 2
    assert Encoder(path, "END").record().end_token_id == 3


def test_an_end_token_outside_the_vocabulary_is_refused(tmp_path):
    path = saved(tmp_path, word_tokenizer({"?": 0}))
    with pytest.raises(UserError, match="Set `end_token`"):
        Encoder(path)
    with pytest.raises(UserError, match="'<eod>' is not in the vocabulary"):
        Encoder(path, "<eod>")


@pytest.mark.parametrize("content", ["", "{}", "not json"])
def test_a_file_that_is_no_tokenizer_is_named(tmp_path, content):
    with pytest.raises(UserError, match=r"tokenizer\.json is not a tokenizer"):
        Encoder(saved(tmp_path, content))


def test_a_slice_of_an_array_encodes_as_its_own_rows(loaded):
    encoder, expected = loaded("trained")
    texts = ["\ufdd0", "one", "", "two \ufdd0", "three", "\ufdd0"]
    assert encoder.encode(pa.array(texts, TEXT)[1:5]).to_pylist() == expected(texts[1:5])


def test_an_encoder_used_before_a_fork_works_after_it(loaded):
    encoder, expected = loaded("trained")
    texts = [LONG, "\ufdd0 to the reference"]
    encode(encoder, texts)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(encode(encoder, texts) != expected(texts))
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
