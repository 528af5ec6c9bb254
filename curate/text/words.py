"""One pass over UTF-8 gives two readings of a text, both as hashes.

*Words* are runs of letters and digits, lower-cased, for comparing texts. They are simple on purpose: no change of
case or punctuation moves them, and stored classifiers depend on them. *Tokens* are what the published rule sets
count: they keep their case, marks are tokens too, and "U.S." or a URL is one. They follow spaCy's English tokenizer,
from the characters around each mark alone; the price is a few of its exceptions, such as emoticons and units.

Without spaces to go by, a word is one Han character, a run of one kana, or Thai, Lao, Khmer or Burmese letters up to
a vowel or tone sign. These are not the dictionary's words, but the same text is always cut in the same places.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from curate.buffers import unpack
from curate.text.compiling import inline, kernel
from curate.text.scan import (
    HIGH_BITS,
    ODD,
    U64,
    absorb,
    between,
    byte,
    character,
    classes,
    eight,
    finish,
    first_marked,
    previous,
)
from curate.text.unicode import (
    ALONE,
    CLOSES,
    COMBINING,
    DIGIT,
    HAN,
    LETTER,
    LOWER_SHIFT,
    OPENS,
    PUNCTUATION,
    SCRIPT,
    SOUTHEAST_ASIAN,
    SPACE,
    UPPER,
    characters,
)

# A token is a uint64: its length in characters, three flags, and a hash in the other bits.
LENGTH = U64((1 << 24) - 1)
HAS_LETTER = U64(1 << 24)
NOT_PUNCTUATION = U64(1 << 25)
UNSPACED = U64(1 << 26)  # of a script without spaces
_FLAGS = HAS_LETTER | NOT_PUNCTUATION | UNSPACED
_HASH = ~(LENGTH | _FLAGS)

_DOT, _COMMA, _HYPHEN, _APOSTROPHE, _SLASH, _PLUS = b".,-'/+"
_ARITHMETIC = tuple(b"+-*^")
_INFIXES = tuple(map(ord, "-~–—/:<=>"))


def _packed(words: str) -> np.ndarray:
    return np.array([int.from_bytes(word.encode(), "little") for word in words.split()], U64)


_ABBREVIATIONS = _packed(
    "Mr Mrs Ms Dr Prof St Mt Jr Gen Gov Sen Rep Rev Adm Messrs Inc Ltd Co co Corp Bros vs "
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec "
    "Ala Ariz Ark Calif Colo Conn Del Fla Ga Ill Ind Kan Ky La Mass Md Mich Minn Miss Mo Mont Neb Nev Okla Ore Pa "
    "Tenn Va Wash Wis"
)
_CLITICS = _packed("s t d m ll re ve S")


@dataclass(frozen=True)
class Words:
    """Document `i` has `hashes[starts[i]:ends[i]]` and `tokens[token_starts[i]:token_ends[i]]`."""

    hashes: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    tokens: np.ndarray
    token_starts: np.ndarray
    token_ends: np.ndarray

    def select(self, rows: np.ndarray) -> Words:
        return replace(
            self,
            starts=self.starts[rows],
            ends=self.ends[rows],
            token_starts=self.token_starts[rows],
            token_ends=self.token_ends[rows],
        )

    def content(self) -> tuple[np.ndarray, np.ndarray]:
        """The uint64 hashes of the words, and n + 1 int64 offsets into them from zero. Do not write to them."""
        offsets = np.zeros(len(self.starts) + 1, np.int64)
        np.cumsum(self.ends - self.starts, out=offsets[1:])
        if offsets[-1] == len(self.hashes):
            return self.hashes, offsets
        edges = np.concatenate(([0], np.column_stack((self.starts, self.ends)).ravel(), [len(self.hashes)]))
        return self.hashes[np.repeat(np.arange(len(edges) - 1) % 2 == 1, np.diff(edges))], offsets


def split_words(text: pa.Array) -> Words:
    """Use as `batch.derived(split_words)`, so that steps share the result."""
    data, offsets = unpack(text)
    # Room for the worst case. Only the pages that get written to take memory.
    size = int(offsets[-1] - offsets[0])
    hashes, tokens = np.empty(size // 2 + len(offsets), U64), np.empty(size + 1, U64)
    words_at, tokens_at = np.zeros((2, len(offsets)), np.int64)
    _split(data, offsets, characters(), hashes, words_at, tokens, tokens_at)
    return Words(hashes[: words_at[-1]], words_at[:-1], words_at[1:], tokens, tokens_at[:-1], tokens_at[1:])


@inline
def _word(data: np.ndarray, at: int, end: int, table: np.ndarray, script: int) -> tuple[int, np.uint64, np.uint64]:
    """Reads the word that starts here. Returns where it ends, its hash, and its token."""
    state = capitals = letters = U64(0)
    length = 0
    full = False  # it takes combining marks but no more letters
    while True:
        block = eight(data, at, end)
        ascii_letters = between(block | U64(0x2020202020202020), 97, 122)
        run = first_marked(~(ascii_letters | between(block, 48, 57)) & HIGH_BITS)
        if run and not script:
            mask = ~U64(0) >> U64(64 - 8 * run)
            small = block | ascii_letters >> U64(2)
            state = absorb(state, small & mask)
            capitals = capitals * ODD + ((small ^ block) & mask)
            letters |= ascii_letters & mask
            length += run
            at += run
            if run == 8:
                continue
        code, after = character(data, at, end)
        if code < 128:
            within_number = code in (_DOT, _COMMA) and 48 <= byte(data, at - 1) <= 57
            if not (within_number and after < end and 48 <= byte(data, after) <= 57):
                break
        kind = classes(table, code)
        if kind & COMBINING:
            full = script == HAN or (script == SOUTHEAST_ASIAN and code != 0x17D2 and code != 0x1039)  # stackers
        elif code >= 128:
            if full or not kind & (LETTER | DIGIT) or kind & SCRIPT != script:
                break
            full = script == HAN
        state = absorb(state, ~U64(code ^ kind >> LOWER_SHIFT))  # inverted: never equal to a block of ASCII
        capitals = capitals * ODD + U64(kind >> LOWER_SHIFT)
        letters |= U64(kind & LETTER)
        length += 1
        at = after
    state = finish(state)
    flags = NOT_PUNCTUATION | (HAS_LETTER if letters else U64(0)) | (UNSPACED if script else U64(0))
    return at, state, (state ^ (capitals ^ capitals >> U64(32)) * ODD) & _HASH | flags | U64(length) & LENGTH


@inline
def _among(words: np.ndarray, data: np.ndarray, start: int, stop: int) -> bool:
    if stop - start > 6:
        return False
    block = eight(data, start, stop)
    found = False
    for index in range(len(words)):
        found |= words[index] == block
    return found


@inline
def abbreviated(data: np.ndarray, start: int, dot: int) -> bool:
    """Whether a full stop belongs to the letters before it, as in "J." or "Dr.". The text begins at `start`."""
    first = dot
    while first > start and dot - first < 7 and 97 <= byte(data, first - 1) | 32 <= 122:
        first -= 1
    before = byte(data, first - 1) if first > start else 32
    if first == dot or before >= 128 or before == _APOSTROPHE or 48 <= before <= 57:
        return False
    return dot - first == 1 or _among(_ABBREVIATIONS, data, first, dot)


@inline
def _splits_inside(code: int, before: int, following: int, after: int) -> bool:
    """Whether a mark between characters of these classes is a token of its own. `following` is the next character."""
    if code == _DOT:
        return before & (LETTER | UPPER) == LETTER and after & UPPER != 0
    if code == _COMMA:
        return before & after & LETTER != 0
    if before & DIGIT and (after & DIGIT or following == _HYPHEN):
        return code in _ARITHMETIC
    return code in _INFIXES and before & (LETTER | DIGIT) != 0 and after & LETTER != 0


@kernel
def _split(
    data: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    hashes: np.ndarray,
    words_at: np.ndarray,
    tokens: np.ndarray,
    tokens_at: np.ndarray,
) -> None:
    n_words = n_tokens = U64(0)
    for document in range(len(offsets) - 1):
        start, end = offsets[document], offsets[document + 1]
        at = start
        is_open = False  # the last token goes on if the next piece lets it
        address = False  # in a URL or a host name, where marks split nothing
        closers_end, trailing = start, False  # remembered, so that a long run of marks is read once
        while at < end:
            code, after = character(data, at, end)
            kind = classes(table, code)
            if kind & SPACE:
                at = after
                is_open = address = False
                continue
            if kind & (LETTER | DIGIT):
                after, hashes[n_words], token = _word(data, at, end, table, kind & SCRIPT)
                n_words += U64(1)
                stays_open = not kind & SCRIPT
                joins = is_open and stays_open
            else:
                following, beyond = character(data, after, end)
                following_kind = classes(table, following)
                length = 1
                joins = stays_open = False
                if code == following and code in (_DOT, _HYPHEN):
                    while after < end and byte(data, after) == code:
                        after += 1
                    length = after - at
                    if code == _HYPHEN and not classes(table, character(data, after, end)[0]) & LETTER:
                        joins, stays_open = is_open, True
                elif kind & ALONE:
                    pass
                elif not is_open:
                    stays_open = not (kind & OPENS or (code == _PLUS and not following_kind & DIGIT))
                else:
                    if at >= closers_end:
                        closers_end, beyond, next_kind = after, beyond, following_kind
                        while next_kind & (CLOSES | ALONE):
                            closers_end = beyond
                            next_code, beyond = character(data, beyond, end)
                            next_kind = classes(table, next_code)
                        trailing = next_kind & (SPACE | SCRIPT) != 0
                    before = classes(table, character(data, previous(data, at), end)[0])
                    if trailing and kind & CLOSES:
                        joins = code == _DOT and abbreviated(data, start, at)
                    elif trailing and before & DIGIT and (kind & OPENS or code == _PLUS):
                        pass
                    elif (code == _APOSTROPHE or code == 0x2019) and following_kind & LETTER:
                        clitic_end = after
                        while clitic_end < end and 97 <= byte(data, clitic_end) | 32 <= 122:
                            clitic_end += 1
                        joins, stays_open = not _among(_CLITICS, data, after, clitic_end), True
                    else:
                        address |= code == following == _SLASH or (
                            code == _DOT
                            and following_kind & (LETTER | UPPER) == LETTER
                            and tokens[n_tokens - U64(1)] & LENGTH > 1
                        )
                        joins = stays_open = address or not _splits_inside(code, before, following, following_kind)
                token = finish(absorb(U64(length) << U64(32), U64(code))) & _HASH | U64(length) & LENGTH
                if not kind & PUNCTUATION:
                    token |= NOT_PUNCTUATION
            if joins:
                n_tokens -= U64(1)
                last = tokens[n_tokens]
                token = (last * ODD + token) & _HASH | (last | token) & _FLAGS | (last + token) & LENGTH
            tokens[n_tokens] = token
            n_tokens += U64(1)
            at, is_open = after, stays_open
            if at < end and byte(data, at) == 32:
                at += 1
                is_open = address = False
        words_at[document + 1], tokens_at[document + 1] = n_words, n_tokens
