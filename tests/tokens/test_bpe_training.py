import inspect
import itertools
import json
import textwrap

import numpy as np
import pyarrow as pa
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from curate.buffers import TEXT
from curate.errors import UserError
from curate.tokens import training
from curate.tokens.training import train_bpe

SOURCE = inspect.getsource(textwrap)


def trained(texts, vocab_size):
    return Tokenizer.from_str(train_bpe([pa.array(texts, TEXT)], vocab_size).decode())


def test_it_compresses_as_well_as_the_reference_trainer_and_prints_nothing(capfd, monkeypatch):
    ours = trained([SOURCE], 800)
    assert capfd.readouterr() == ("", "")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    theirs = Tokenizer(models.BPE())
    theirs.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    theirs.train_from_iterator([SOURCE], trainers.BpeTrainer(vocab_size=799, initial_alphabet=alphabet))
    assert (ours.get_vocab_size(), ours.token_to_id("<|endoftext|>")) == (800, 799)
    assert len(ours.encode(SOURCE)) == pytest.approx(len(theirs.encode(SOURCE)), rel=0.02)


def test_the_same_text_gives_the_same_file_however_it_is_batched():
    lines = pa.array([line[:50].strip() for line in SOURCE.splitlines() if len(line.split()) > 8], TEXT)
    assert train_bpe([lines], 600) == train_bpe([lines], 600) == train_bpe([lines[:0], lines, lines[:0]], 600)


@pytest.mark.parametrize("texts", [[], [""], ["ab ab"], ["\0"]])
def test_tiny_input_gives_a_small_lossless_vocabulary(texts):
    tokenizer = trained(texts, 8192)
    assert 257 <= tokenizer.get_vocab_size() < 262
    assert tokenizer.decode(tokenizer.encode("Köln\0 🙂\r\n").ids) == "Köln\0 🙂\r\n"


def test_unbroken_runs_are_capped():
    letters = np.random.default_rng(0).integers(97, 101, 20_000, np.uint8).tobytes().decode()
    vocab = trained(["a" * 100_000, " " * 100_000, "東" * 30_000, "\xa0 " * 30_000, letters], 2000).get_vocab()
    assert 32 <= max(map(len, vocab)) <= 2 * training.BLOCK + 4


def test_only_a_bounded_sample_of_endless_text_is_read(monkeypatch):
    monkeypatch.setattr(training, "SAMPLE_BYTES", 50_001)
    endless = itertools.repeat(pa.array(["Москва " * 1000], TEXT))
    assert len(json.loads(train_bpe(endless, 262))["model"]["merges"]) == 5


def test_a_vocabulary_smaller_than_the_bytes_is_refused():
    with pytest.raises(UserError, match="need 257"):
        train_bpe([], 100)
