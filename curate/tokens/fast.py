"""Encodes BPEs with gigatoken, many times as fast as the reference and with the same ids.

gigatoken gets a rewritten tokenizer. Special tokens are left out, so their spellings are ordinary text. A marker
ends each document, so that a batch is one buffer. Where a tokenizer splits off single digits, as SmolLM2's does,
each digit becomes an added token, which splits text the same way. Documents on which the two libraries could still
differ are found first and left to the reference.
"""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Iterator
from typing import Any

import gigatoken
import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Regex, normalizers

from curate.buffers import pack, unpack
from curate.tokens.reference import Reference

MARKER = "\ufdd0"  # Unicode will never assign it, so a document that holds one goes to the reference
PIECE_BYTES = 1 << 19
# gigatoken remembers every word that it meets and sets no limit, so it is rebuilt after this many unusual tokens.
CACHE_TOKENS = 12_000_000

_PRINTED = [*range(33, 127), *range(161, 173), *range(174, 256)]
_UNPRINTED = [byte for byte in range(256) if byte not in _PRINTED]
# How a byte-level vocabulary spells each byte.
SPELLING = [chr(byte if byte in _PRINTED else 256 + _UNPRINTED.index(byte)) for byte in range(256)]

# Every splitting pattern that gigatoken has ends a word between a letter and a space, or a Han character and a stop.
_CUT = re.compile(rb"[a-z](?= [a-z])|[\xe5-\xe9][\x80-\xbf]{2}(?=\xe3\x80\x82)|" + MARKER.encode())
_UNASSIGNED = normalizers.Replace(Regex(r"\p{Cn}"), "")
_RECLASSIFIED = "\u0295\U0001171e"  # their general category changed in Unicode 17 and 16
_PROBES = (
    "It's 1234567.89  miles\n\n\tto  7 camelCase/a_b('');  \r\n WE'RE the one    who  ",
    "",
    "  Köln—x²! 東京です。नमस्ते 🙂 Москва\n",
)
_UNSEEN, _SAFE, _DOUBTFUL = range(3)


def _parts(config: dict[str, Any], stage: str) -> list[dict[str, Any]]:
    """A tokenizer's "normalizer" or "pre_tokenizer", as a list."""
    part = config[stage] or {"normalizers": []}
    return part.get("normalizers", part.get("pretokenizers", [part]))


def _plain_added_tokens(config: dict[str, Any]) -> list[dict[str, Any]]:
    return [token for token in config["added_tokens"] if not token["special"]]


def _supports(config: dict[str, Any]) -> bool:
    """Whether a tokenizer has only settings that carry over. gigatoken itself ignores those it does not know."""
    model, added = config["model"], _plain_added_tokens(config)
    splitters, normalizers = _parts(config, "pre_tokenizer"), [each["type"] for each in _parts(config, "normalizer")]
    if (
        model["type"] != "BPE"
        or model["continuing_subword_prefix"]
        or model["end_of_word_suffix"]
        or len({token["normalized"] for token in added}) > 1
        or any(token["single_word"] or token["lstrip"] or token["rstrip"] for token in added)
        or any(_CUT.search(token["content"].encode()) for token in added)
    ):
        return False
    if model["byte_fallback"]:  # from SentencePiece, as Llama 2's and Mistral's are
        only_first = any(each.get("prepend_scheme") == "first" for each in splitters)
        return set(normalizers) <= {"Prepend", "Replace"} and not model["ignore_merges"] and not (only_first and added)
    if not splitters or splitters[-1]["type"] != "ByteLevel" or splitters[-1]["add_prefix_space"]:
        return False
    *first, last = splitters
    if last["use_regex"]:
        splits_alike = not first or (first == [{"type": "Digits", "individual_digits": True}] and not added)
    else:
        splits_alike = bool(first) and all(map(_is_plain_split, first))
    return splits_alike and normalizers in ([], ["NFC"])


def _is_plain_split(splitter: dict[str, Any]) -> bool:
    if splitter["type"] != "Split" or splitter["behavior"] != "Isolated" or splitter["invert"]:
        return False
    # gigatoken reads {1,3}+ as possessive, and the reference as a repetition.
    return "Regex" in splitter["pattern"] and "{1,3}+" not in splitter["pattern"]["Regex"]


def build(config: dict[str, Any], reference: Reference, vocab_size: int) -> Fast | None:
    """None for a tokenizer that only the reference can be trusted with."""
    try:
        fast = Fast(config, reference, vocab_size) if _supports(config) else None
    except RuntimeError:  # such as a splitting pattern that gigatoken does not have
        return None
    return fast if fast and fast.agrees_with(reference) else None


class Fast:
    def __init__(self, config: dict[str, Any], reference: Reference, vocab_size: int) -> None:
        added, model, splitters = _plain_added_tokens(config), config["model"], _parts(config, "pre_tokenizer")
        byte_level = not model["byte_fallback"]
        self._cut = _CUT if byte_level else re.compile(MARKER.encode())
        self._normalizes = byte_level and bool(_parts(config, "normalizer"))
        # The reference skips an added token that overlaps a special token's spelling.
        specials = [re.escape(token["content"]) for token in config["added_tokens"] if token["special"]]
        self._special_pattern = "|".join(specials) if added else ""
        # The reference drops bytes that have no token, and then merges across the gap.
        self._missing_bytes = {byte for byte in range(256) if byte_level and SPELLING[byte] not in model["vocab"]}
        self._verdicts = np.zeros(sys.maxunicode + 1, np.uint8)

        # Ids from `vocab_size` up are stand-ins: the marker, digits of several tokens, then the missing bytes.
        self._marker_id = vocab_size
        self._stands_for: list[np.ndarray] = [np.array([vocab_size])]
        added.append({"content": MARKER, "id": vocab_size})
        if byte_level and splitters[0]["type"] == "Digits":
            splitters = splitters[1:]
            for digit in (each for each in map(chr, range(0x20000)) if unicodedata.category(each)[0] == "N"):
                ids = reference.encode(digit)
                added.append({"content": digit, "id": int(ids[0]) if len(ids) == 1 else self._stand_in(ids)})
        spare = enumerate(sorted(self._missing_bytes), vocab_size + len(self._stands_for))
        splitter = splitters[0] if len(splitters) == 1 else config["pre_tokenizer"]
        if splitter and splitter.get("prepend_scheme") == "first":  # what follows a marker is a first word too
            splitter = splitter | {"prepend_scheme": "always"}
        rewritten = {
            "model": model | {"vocab": model["vocab"] | {SPELLING[byte]: number for number, byte in spare}},
            "normalizer": None if byte_level else config["normalizer"],
            "pre_tokenizer": splitter,
            "added_tokens": added,
        }
        self._json = orjson.dumps(rewritten)
        self._load()

    def agrees_with(self, reference: Reference) -> bool:
        """A last guard against a setting that the two libraries read differently."""
        probes = [probe for probe in _PROBES if self._missing_bytes.isdisjoint(probe.encode())]
        found = self._encode_piece("".join(probe + MARKER for probe in probes).encode())
        return found.tolist() == [each for probe in probes for each in [*reference.encode(probe), self._marker_id]]

    def _stand_in(self, ids: np.ndarray) -> int:
        self._stands_for.append(ids)
        return self._marker_id + len(self._stands_for) - 1

    def _load(self) -> None:
        self._backend, self._cached_tokens = gigatoken.Tokenizer.from_json(self._json), 0

    def doubtful(self, text: pa.Array) -> np.ndarray:
        """For each document, whether only the reference can be trusted with it."""
        data, offsets = unpack(text)
        doubtful, beyond_latin = np.zeros((2, len(text)), bool)
        for start in range(offsets[0], offsets[-1], PIECE_BYTES):
            piece = data[start : min(start + PIECE_BYTES, offsets[-1])]
            leads = np.flatnonzero(piece >= 0xCA) + start  # below U+0280 nothing changes and nothing combines
            hits = [leads[self._are_doubtful(_code_points(data, leads))]]
            hits += [np.flatnonzero(piece == byte) + start for byte in self._missing_in(piece)]
            doubtful[np.searchsorted(offsets, np.concatenate(hits), "right") - 1] = True
            if self._normalizes:
                beyond_latin[np.searchsorted(offsets, leads, "right") - 1] = True
        for row in np.flatnonzero(beyond_latin):
            doubtful[row] |= not unicodedata.is_normalized("NFC", text[row].as_py())
        if self._special_pattern:
            doubtful |= pc.match_substring_regex(text, self._special_pattern).to_numpy(zero_copy_only=False)
        return doubtful

    def _missing_in(self, piece: np.ndarray) -> list[int]:
        content = piece.tobytes() if self._missing_bytes else b""
        return [byte for byte in self._missing_bytes if byte in content]

    def _are_doubtful(self, points: np.ndarray) -> np.ndarray:
        """The libraries have different versions of Unicode, so they may class a recent character differently."""
        for point in set(points[self._verdicts[points] == _UNSEEN].tolist()):
            character = chr(point)
            recent = unicodedata.category(character) == "Cn" or not _UNASSIGNED.normalize_str(character)
            self._verdicts[point] = _DOUBTFUL if recent or character in _RECLASSIFIED else _SAFE
        return self._verdicts[points] == _DOUBTFUL

    def encode(self, text: pa.Array, end_id: int, dtype: str) -> tuple[np.ndarray, np.ndarray]:
        """The ids of documents that are not doubtful, each ending in `end_id`, and where each ends."""
        parts, ends, total = [np.empty(0, dtype)], [np.empty(0, np.int64)], 0
        for piece in _pieces(text, self._cut):
            ids = self._encode_piece(piece)
            markers = np.flatnonzero(ids == self._marker_id)
            parts.append(ids.astype(dtype))
            parts[-1][markers] = end_id
            ends.append(markers + total + 1)
            total += len(ids)
        return np.concatenate(parts), np.concatenate(ends)

    def _encode_piece(self, piece: bytes) -> np.ndarray:
        if self._cached_tokens > CACHE_TOKENS:
            self._load()
        ids = self._backend.encode(piece)
        # A familiar word is about one token in five bytes. Tokens beyond that come from words new to the cache.
        self._cached_tokens += max(len(ids) - len(piece) // 5, len(piece) // 30)
        if len(self._stands_for) == 1 or not len(places := np.flatnonzero(ids > self._marker_id)):
            return ids
        digits = [self._stands_for[number] for number in (ids[places] - self._marker_id).tolist()]
        before = np.repeat(places - np.arange(len(places)), [len(digit) for digit in digits])
        return np.insert(np.delete(ids, places), before, np.concatenate(digits))


def _pieces(text: pa.Array, cuts: re.Pattern[bytes]) -> Iterator[bytes]:
    """The documents, each followed by the marker, in pieces that fit the processor's cache."""
    nothing, marker = pack(np.frombuffer(MARKER.encode(), np.uint8), np.array([0, 0, len(MARKER.encode())]))
    data, offsets = unpack(pc.binary_join_element_wise(text, nothing, marker))
    start, stop = offsets[0], offsets[-1]
    while start < stop:
        cut = cuts.search(data.data, start + PIECE_BYTES, stop)
        end = cut.end() if cut else stop
        yield data[start:end].tobytes()
        start = end


def _code_points(data: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The characters of two to four bytes that start at these places."""
    first, second, third, fourth = (data.take(leads + step, mode="clip").astype(np.int32) for step in range(4))
    tail = (second & 63) << 12 | (third & 63) << 6 | fourth & 63
    short = np.where(first < 0xE0, (first & 31) << 6 | tail >> 12, (first & 15) << 12 | tail >> 6)
    return np.where(first < 0xF0, short, (first & 7) << 18 | tail)
