"""One uint32 for each code point: its classes in the low bits, and the step to its lower case in the high bits.

The table ships as a file, so that it costs no start-up time and word hashes do not move with Python's version of
Unicode. `python -m curate.text.unicode` writes it again, which can change the hashes of recently added letters.
"""

from __future__ import annotations

import zlib
from functools import cache
from pathlib import Path

import numpy as np

SPACE = 1 << 0
LINE_BREAK = 1 << 1  # as for str.splitlines
LETTER = 1 << 2
DIGIT = 1 << 3
UPPER = 1 << 4
COMBINING = 1 << 5  # accents, vowel signs and joiners: part of the word before them
PUNCTUATION = 1 << 6  # what the Gopher rules do not count as a word
TERMINATOR = 1 << 7  # ends a sentence
OPENS = 1 << 8  # a token of its own before a word
CLOSES = 1 << 9  # a token of its own after a word
ALONE = 1 << 10  # a token of its own anywhere
SCRIPT = 7 << 11  # zero for the scripts that put spaces between words
HAN, HIRAGANA, KATAKANA, SOUTHEAST_ASIAN = (number << 11 for number in range(1, 5))
LOWER_SHIFT = 16
LAST = 0x20000  # stands for every code point from here on, nearly all of them Han

_FILE = Path(__file__).with_name("unicode.zlib")
_AFFIXES = r"""…,:;!?¿؟¡()\[\]{}<>_#*&·।،۔؛٪'"”“`‘´’‚„»«⟦⟧—–"""
_WIDE = "。？！，、；：～「」『』（）〔〕【】《》〈〉"
_CLASSES = {
    SPACE: r"[\s\x1c-\x1f\u0f0b\u1361]",  # Tibetan and Ethiopic write a dot where others leave a space
    LINE_BREAK: r"[\n-\r\x1c-\x1e\x85\u2028\u2029]",
    LETTER: r"\p{L}",
    DIGIT: r"\p{Nd}",
    UPPER: r"\p{Lu}",
    COMBINING: r"[\p{M}\xad\u200c\u200d]",
    PUNCTUATION: rf"[!-/:-@\[-`{{-~\0-\x08\x0b-\x1f\x7f-\x9f«´»–—’“”„…∶━►％．،؛\p{{STerm}}{_WIDE}--〔〕『』]",
    TERMINATOR: r"[\p{STerm}។៕]",
    OPENS: rf"[{_AFFIXES}§%=\p{{Sc}}]",
    CLOSES: rf"[{_AFFIXES}\p{{STerm}}]",
    ALONE: rf"[\p{{So}}…{_WIDE}]",
    HAN: r"[[\p{Han}\p{Yi}]&&\p{L}]",
    HIRAGANA: r"[\p{Hiragana}&&\p{L}]",
    KATAKANA: r"[[\p{Katakana}ーｰﾞﾟ]&&\p{L}]",
    SOUTHEAST_ASIAN: r"[\p{Line_Break=SA}&&\p{L}]",
}


@cache
def characters() -> np.ndarray:
    return np.frombuffer(zlib.decompress(_FILE.read_bytes()), "<u4")


def _build() -> np.ndarray:
    import regex

    everything = "".join(map(chr, range(LAST + 1)))
    table = np.zeros(LAST + 1, "<u4")
    for flag, pattern in _CLASSES.items():
        for run in regex.finditer(f"(?V1){pattern}+", everything):
            table[run.start() : run.end()] |= flag
    for code, character in enumerate(everything):
        # By way of the capital, so that the two small sigmas are one letter.
        capital = character.upper()
        small = (capital if len(capital) == 1 else character).lower()[0]
        table[code] |= (ord(small) ^ code) << LOWER_SHIFT
    return table


if __name__ == "__main__":
    _FILE.write_bytes(zlib.compress(_build().tobytes(), 9))
