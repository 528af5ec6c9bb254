"""A page's bytes as UTF-8. Most pages already are, and are checked without being copied."""

from __future__ import annotations

import codecs

import numpy as np
import pyarrow as pa
from resiliparse.parse.encoding import bytes_to_str, detect_encoding, map_encoding_to_html5

from curate.buffers import pack

_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def to_utf8(page: np.ndarray, charset: str | None) -> tuple[np.ndarray, int]:
    """The read-only UTF-8 bytes, and how many characters could not be decoded and were replaced.

    Legacy text is almost never valid UTF-8 by chance, while pages saved again as UTF-8 often keep their old label.
    So valid UTF-8 comes first, then the HTTP header, then `<meta>`, and only then a guess.
    """
    if _is_utf8(page):
        return page, 0
    raw = page.tobytes()
    declared = map_encoding_to_html5(charset, fallback_utf8=False) if charset else None
    found = detect_encoding(raw, from_html_meta=True)
    encoding = "utf-16" if raw.startswith(_BYTE_ORDER_MARKS) else declared or found
    text = bytes_to_str(raw, encoding, errors="replace", fallback_encodings=())
    return np.frombuffer(text.encode(), np.uint8), text.count("\ufffd")


def _is_utf8(page: np.ndarray) -> bool:
    try:
        pack(page, np.array([0, len(page)])).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
