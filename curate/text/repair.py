"""Repairs text that was UTF-8, read in some other encoding: `â€™` for an apostrophe, `Ã©` for é.

ftfy is the judge, but it reads only a few MB a second. So one regular expression finds the suspect documents, a table
mends the punctuation that makes up nearly all English cases, and ftfy sees the lines with anything else.
"""

from __future__ import annotations

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

# What the bytes that continue a UTF-8 character look like in Windows-1252, 1250 and 1251.
_WESTERN = "\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ"
_CENTRAL = f"{_WESTERN}ŚŤŹśťźˇ˘ŁĄŞŻ˛łąşĽ˝ľż"
_CYRILLIC = f"{_WESTERN}Ђ-Џђ-џЁёҐґ№"
# The syntax is common to RE2 and Python.
SUSPECT = "|".join(
    (
        f"[Â-ßĂĹ][{_CENTRAL}]|[à-ô][{_CENTRAL}]{{2}}|[ÂÃ] |â€|[\x80-\x9f]",
        f"[РС][{_CYRILLIC}][РС][{_CYRILLIC}]|вЂ",
        "‚Ä|√[°-¿Ä-ü†-•]|ΓÇ|├[^─-━ \n]",  # Mac Roman and the DOS code page
    )
)
# The last byte of a closing quote is no character in Windows-1252, so it is often lost. ftfy would guess a dagger.
_CUT_QUOTE = re.compile(f"â€(?![{_CENTRAL}\ufffd])")
_PUNCTUATION = {mark.encode().decode("cp1252"): mark for mark in "‘’“–—…•"} | {"â€\x9d": "”"}
_GARBLED_PUNCTUATION = re.compile("|".join(_PUNCTUATION))


def repair_encoding(text: pa.Array) -> pa.Array:
    garbled = [_CUT_QUOTE.sub("â€\x9d", each) for each in text.to_pylist()]
    mended = [_GARBLED_PUNCTUATION.sub(lambda found: _PUNCTUATION[found[0]], each) for each in garbled]
    for row in pc.indices_nonzero(pc.match_substring_regex(pa.array(mended, text.type), SUSPECT)).to_pylist():
        mended[row] = "\n".join(map(_repair_line, garbled[row].split("\n")))
    return pa.array(mended, text.type)


def _repair_line(line: str) -> str:
    import ftfy

    return ftfy.fix_encoding(line) if not line.isascii() and re.search(SUSPECT, line) else line


def edit_matching(text: pa.Array, pattern: str, edit: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Applies `edit` to the documents that match: searching is several times as fast as replacing."""
    matches = pc.match_substring_regex(text, pattern)
    return pc.replace_with_mask(text, matches, edit(text.filter(matches))) if matches.true_count else text
