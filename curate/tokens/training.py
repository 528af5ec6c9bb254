"""Trains a byte-level BPE, split as GPT-2's is, on a bounded sample.

gigatoken learns the merges, in a process of its own: it prints as it works and starts a pool of threads that would
deadlock a later fork. Its memory follows the size of the distinct words, so long runs are cut, and a sample with
too many distinct words is thinned.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterable

import numpy as np
import orjson
import pyarrow as pa
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from curate.buffers import unpack
from curate.errors import RunError, UserError
from curate.tokens.fast import SPELLING

END_TOKEN = "<|endoftext|>"
SAMPLE_BYTES = 64 << 20
MIN_VOCAB_SIZE = 257
BLOCK = 64  # no word in training, and so no token, is longer than two of these


def train_bpe(texts: Iterable[pa.Array], vocab_size: int) -> bytes:
    """The tokenizer.json of a BPE trained on the first `SAMPLE_BYTES`. Little text gives a smaller vocabulary."""
    if vocab_size < MIN_VOCAB_SIZE:
        raise UserError(f"vocab_size is {vocab_size}, but the bytes and the end token need {MIN_VOCAB_SIZE}. Raise it.")
    sample = bytearray()
    for text in texts:
        sample += _with_breaks(text, SAMPLE_BYTES - len(sample)).data
        if len(sample) >= SAMPLE_BYTES:
            break
    vocab = {spelling: byte for byte, spelling in enumerate(SPELLING)}
    merges = []
    for pair in _learn_merges(sample, vocab_size - 1):
        left, right = ("".join(SPELLING[byte] for byte in bytes.fromhex(part)) for part in pair)
        if left + right not in vocab:
            vocab[left + right] = len(vocab)
            merges.append((left, right))
    tokenizer = Tokenizer(models.BPE(vocab, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([END_TOKEN])
    return tokenizer.to_str().encode()


def _with_breaks(text: pa.Array, limit: int) -> np.ndarray:
    """The first bytes of a batch, with a zero after each document and inside each run that lacks a word break."""
    data, offsets = unpack(text)
    end = min(offsets[-1], offsets[0] + limit)
    while end < offsets[-1] and data[end] & 0xC0 == 0x80:
        end -= 1
    content = data[offsets[0] : end]
    blocks = content[: len(content) // BLOCK * BLOCK].reshape(-1, BLOCK)
    after = blocks[:, 1:]  # 0xC2, 0xE2 and 0xE3 may begin another kind of space
    word_starts = (blocks[:, :-1] == 32) & (after > 32) & (after != 0xC2) & (after | 1 != 0xE3)
    cuts = np.flatnonzero(~word_starts.any(axis=1)) * BLOCK + BLOCK - 1
    for _ in range(3):
        cuts -= content[cuts] & 0xC0 == 0x80
    return np.insert(content, np.concatenate([cuts, offsets[1:][offsets[1:] <= end] - offsets[0]]), 0)


def _learn_merges(sample: bytearray, vocab_size: int) -> list[tuple[str, str]]:
    command = [sys.executable, "-P", os.path.join(os.path.dirname(__file__), "merges.py"), str(vocab_size)]
    child = subprocess.run(command, input=sample, capture_output=True, env=os.environ | {"RAYON_NUM_THREADS": "1"})
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip()[-300:]
        raise RunError(f"Training the tokenizer stopped with status {child.returncode}. {cause}")
    return orjson.loads(child.stdout.splitlines()[-1])
