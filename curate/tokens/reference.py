"""Encodes with `tokenizers`, which defines the right ids for every tokenizer.

The library needs over 100 bytes of memory for each byte of text, so a long document goes through it in pieces.
A piece is encoded behind the end of the piece before it, and a cut is taken only where the ids on its left do not
depend on the text on its right.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from tokenizers import Tokenizer

PIECE = 1 << 17
CONTEXT = 512
UNBROKEN = 1 << 21  # only a longer stretch with no end of a word is cut inside one
_WORD_END = re.compile(r"(?<=[^\W\d_])[ \n。，]")


class Reference:
    """Adds no markers, and reads the spellings of special tokens as ordinary text."""

    def __init__(self, tokenizer: Tokenizer, config: dict[str, Any]) -> None:
        self.tokenizer = tokenizer
        tokenizer.encode_special_tokens = True
        self._spelled_out: dict[int, list[int]] = {}
        if config["model"]["type"] == "Unigram":  # such a model finds "</s>" in text as it finds any other piece
            for token in config["added_tokens"]:
                if token["special"] and token["id"] != config["model"]["unk_id"]:
                    letters = map(tokenizer.model.tokenize, token["content"])
                    self._spelled_out[token["id"]] = [each.id for letter in letters for each in letter]

    def encode(self, text: str) -> np.ndarray:
        return np.concatenate([np.array(ids, np.uint32) for ids in self._pieces(text)])

    def _pieces(self, text: str) -> Iterator[list[int]]:
        start = 0
        while True:
            end = self._next_cut(text, start)
            context = max(start - CONTEXT, 0)
            yield self._ids(text[context:end])[len(self._ids(text[context:start])) if start else 0 :]
            if end == len(text):
                return
            start = end

    def _next_cut(self, text: str, start: int) -> int:
        for near in range(start + PIECE, len(text) - CONTEXT, PIECE):
            word_ends = (match.start() for match in _WORD_END.finditer(text, near, near + PIECE))
            anywhere = range(near, near + 32) if near - start >= UNBROKEN else ()
            for cut in chain(islice(word_ends, 32), anywhere):
                left = self._ids(text[cut - CONTEXT : cut])
                if self._ids(text[cut - CONTEXT : cut + CONTEXT])[: len(left)] == left:
                    return cut
        return len(text)

    def _ids(self, text: str) -> list[int]:
        ids = self.tokenizer.encode(text, add_special_tokens=False).ids
        if self._spelled_out and not self._spelled_out.keys().isdisjoint(ids):
            return [each for found in ids for each in self._spelled_out.get(found, [found])]
        return ids
