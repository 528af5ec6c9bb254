"""A page's bytes as UTF-8. Most pages already are, and are checked without being copied."""

from __future__ import annotations

import codecs
import re

import numpy as np
import pyarrow as pa
from resiliparse.parse.encoding import bytes_to_str, detect_encoding, map_encoding_to_html5

from curate.buffers import pack

_META = re.compile(rb"""<(?:meta|\?xml)\s[^<>]{0,200}?(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_HEAD_BYTES = 4096
# Browsers read these labels as the larger character sets that pages really use.
_SUPERSETS = {"gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949", "big5": "big5hkscs", "iso8859-11": "cp874"}
_SEVEN_BIT = {"iso2022_jp"}  # also valid as UTF-8


def to_utf8(page: np.ndarray, charset: str | None) -> tuple[np.ndarray, int]:
    """The read-only UTF-8 bytes, and how many characters could not be decoded and were replaced.

    Legacy text is almost never valid UTF-8 by chance, while pages saved again as UTF-8 often keep their old label.
    So the order is: byte order mark, valid UTF-8, HTTP header, `<meta>`, and only then a guess.
    """
    head = page[:_HEAD_BYTES].tobytes()
    meta = _META.search(head)
    declared = [name for name in (_codec(charset), meta and _codec(meta[1].decode())) if name]
    if b"\0" not in head[:4]:  # markup in UTF-16 starts with one, and a <meta> readable as ASCII is not in UTF-16
        declared = [name for name in declared if not name.startswith("utf-16")]
        if not _SEVEN_BIT.intersection(declared[:1]) and _is_utf8(page):
            return page, 0
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF8)):
        declared = ["utf-8" if head.startswith(codecs.BOM_UTF8) else "utf-16"]
    raw = page.tobytes()
    encoding, *others = declared or [_codec(detect_encoding(raw)) or "utf-8"]
    text = bytes_to_str(raw, encoding, errors="replace", fallback_encodings=others)
    return np.frombuffer(text.encode(), np.uint8), text.count("\ufffd")


def _codec(label: str | None) -> str | None:
    name = map_encoding_to_html5(label.strip("\"' "), fallback_utf8=False) if label else None
    return _SUPERSETS.get(name or "", name)


def _is_utf8(page: np.ndarray) -> bool:
    try:
        pack(page, np.array([0, len(page)])).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
