"""Text to token ids, always those of the `tokenizers` library, by the fastest route that gives them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
import orjson
import pyarrow as pa
import tokenizers
import xxhash

from curate import storage
from curate.buffers import single, views
from curate.corpus import Corpus, TokenizerRecord, is_corpus
from curate.errors import UserError, suggest
from curate.tokens import fast
from curate.tokens.locate import TOKENIZER_CONFIG
from curate.tokens.reference import Reference

MAX_FILE_BYTES = 256 << 20
END_TOKENS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "<|eos|>", "[EOS]", "[SEP]")


class Encoder:
    """A tokenizer that neither truncates, pads nor adds markers of its own. It starts no threads."""

    def __init__(self, address: str, end_token: str | None = None, name: str = "") -> None:
        self._name = name or address
        tokenizer = _read(address)
        self._end_token = end_token or _default_end_token(address, tokenizer, self._name)
        added = tokenizer.get_added_tokens_decoder()
        if (end_id := tokenizer.token_to_id(self._end_token)) is None:
            hint = suggest(self._end_token, (token.content for token in added.values()))
            raise UserError(f"end_token: '{self._end_token}' is not in the vocabulary of {self._name}. {hint}")
        self._end_id: int = end_id
        if end_id in added and not added[end_id].special:
            tokenizer.add_special_tokens([self._end_token])

        self._json = tokenizer.to_str().encode()
        config = orjson.loads(self._json)
        vocab = config["model"]["vocab"]
        self._vocab_size = (
            max([*added, max(vocab.values(), default=0) if isinstance(vocab, dict) else len(vocab) - 1]) + 1
        )
        self._dtype: Literal["uint16", "uint32"] = "uint16" if self._vocab_size <= 1 << 16 else "uint32"
        self._fingerprint = _fingerprint(config, self._end_id)
        self._reference = Reference(tokenizer, config)
        self._fast = fast.build(config, self._reference, self._vocab_size)

    def record(self) -> TokenizerRecord:
        backends = {"tokenizers": tokenizers.__version__} | ({"gigatoken": version("gigatoken")} if self._fast else {})
        return TokenizerRecord(
            name=self._name,
            fingerprint=self._fingerprint,
            vocab_size=self._vocab_size,
            end_token=self._end_token,
            end_token_id=self._end_id,
            dtype=self._dtype,
            backends=backends,
        )

    def json(self) -> bytes:
        """The tokenizer.json to store beside the ids."""
        return self._json

    def encode(self, text: pa.Array) -> pa.LargeListArray:
        """The ids of each document of a large_string array, ending in the end token."""
        text = single(text)
        doubtful = self._fast.doubtful(text) if self._fast else np.ones(len(text), bool)
        parts = []
        if self._fast and not doubtful.all():
            trusted = text.take(_arrow(np.flatnonzero(~doubtful))) if doubtful.any() else text
            parts.append(_lists(*self._fast.encode(trusted, self._end_id, self._dtype)))
        if doubtful.any() or not parts:
            parts.append(self._encode_by_reference(text.take(_arrow(np.flatnonzero(doubtful)))))
        if len(parts) == 1:
            return parts[0]
        return pa.concat_arrays(parts).take(_arrow(np.argsort(np.argsort(doubtful, kind="stable"))))

    def decode(self, ids: Sequence[int] | np.ndarray) -> str:
        """The text of some ids. An end token among them is spelled out."""
        return self._reference.tokenizer.decode(np.asarray(ids).tolist(), skip_special_tokens=False)

    def _encode_by_reference(self, text: pa.Array) -> pa.LargeListArray:
        ids, ends, end = bytearray(), np.empty(len(text), np.int64), np.array([self._end_id], self._dtype)
        for row, document in enumerate(views(text)):
            ids += self._reference.encode(str(document, "utf-8")).astype(self._dtype).tobytes() + end.tobytes()
            ends[row] = len(ids) // end.itemsize
        return _lists(np.frombuffer(ids, self._dtype), ends)


def _arrow(values: np.ndarray) -> pa.Array:
    # pa.array would import pandas.
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def _lists(ids: np.ndarray, ends: np.ndarray) -> pa.LargeListArray:
    return pa.LargeListArray.from_arrays(_arrow(np.concatenate([[0], ends])), _arrow(ids))


def _read(address: str) -> tokenizers.Tokenizer:
    with storage.reader(address) as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UserError(
            f"{address} is over {MAX_FILE_BYTES >> 20} MB, too large for a tokenizer. Give a tokenizer.json."
        )
    try:
        tokenizer = tokenizers.Tokenizer.from_str(content.decode("utf-8-sig"))
    except Exception as error:  # the library raises the bare class
        raise UserError(f"{address} is not a tokenizer.json of the `tokenizers` library: {error!s:.150}.") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    if getattr(tokenizer.model, "dropout", None):
        tokenizer.model.dropout = None
    return tokenizer


def _default_end_token(address: str, tokenizer: tokenizers.Tokenizer, name: str) -> str:
    folder = os.path.dirname(address)
    if is_corpus(folder) and (record := Corpus.open(folder).manifest.tokenizer):
        return record.end_token
    if storage.exists(settings := f"{folder}/{TOKENIZER_CONFIG}"):
        try:
            configured = storage.read_json(settings).get("eos_token")
        except (ValueError, AttributeError):
            raise UserError(f"{settings} is not a JSON object. Repair it, or set `end_token`.") from None
        if configured:
            return configured["content"] if isinstance(configured, dict) else configured
    added = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    for token in sorted(END_TOKENS, key=lambda token: token not in added):
        if tokenizer.token_to_id(token) is not None:
            return token
    raise UserError(f"{name} does not say which token ends a document. Set `end_token` to one of its tokens.")


def _fingerprint(config: dict[str, Any], end_id: int) -> str:
    """Of what decides the ids. Options that are off are left out, since new versions of the library add more."""

    def essential(value: Any) -> Any:
        if isinstance(value, list):
            return [essential(item) for item in value]
        if isinstance(value, dict):
            kept = {key: item for key, item in value.items() if item and key != "trim_offsets"}
            return {key: item if key in ("vocab", "merges") else essential(item) for key, item in kept.items()}
        return value

    parts = essential({key: config[key] for key in ("normalizer", "pre_tokenizer", "model")})
    added = [(token["id"], token["content"]) if token["special"] else token for token in config["added_tokens"]]
    return xxhash.xxh3_128_hexdigest(orjson.dumps([parts, added, end_id]))
