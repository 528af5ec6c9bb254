"""A column of pages to a column of texts."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from resiliparse.extract.html2text import extract_plain_text

from curate.batch import Batch
from curate.buffers import unpack
from curate.extraction.decoding import to_utf8
from curate.extraction.isolation import map_isolated


def extract_batch(batch: Batch, engine: str) -> tuple[pa.Array, np.ndarray]:
    data, offsets = unpack(batch["html"])
    rows = np.flatnonzero(batch["html"].is_valid().to_numpy(zero_copy_only=False))
    charsets = batch["charset"].to_pylist() if "charset" in batch else [None] * len(batch)

    def work(index: int) -> str | None:
        row = rows[index]
        page, _ = to_utf8(data[offsets[row] : offsets[row + 1]], charsets[row])
        return extract_plain_text(page.tobytes().decode(), main_content=True)

    texts, empty = batch.text.to_pylist(), np.zeros(len(batch), bool)
    for row, text in zip(rows, map_isolated(work, len(rows), None), strict=True):
        texts[row], empty[row] = text or "", not text
    return pa.array(texts, pa.large_string()), empty
