"""A batch of pages to a column of texts, out of reach of a crashing parser."""

from __future__ import annotations

from functools import cache

import numpy as np
import pyarrow as pa

from curate.batch import Batch
from curate.buffers import unpack, views
from curate.extraction.engines import Extracted, extract_page
from curate.extraction.isolation import map_isolated


@cache
def load(engine: str) -> None:
    """Loads the engine's kernels and modules here, so that each forked child does not."""
    extract_page(np.frombuffer(b"<p>Any page will do.</p>", np.uint8), None, engine, 10)


def extract_batch(batch: Batch, engine: str, max_elements: int) -> tuple[pa.Array, np.ndarray]:
    """Each document's text, and why it has none (or ""). A row without `html` keeps the text that it has."""
    html = batch["html"].cast(pa.large_binary())
    data, offsets = unpack(html)
    rows = np.flatnonzero(html.is_valid().to_numpy(zero_copy_only=False)).tolist()
    charsets = batch["charset"].to_pylist() if "charset" in batch else [None] * len(batch)

    def work(index: int) -> Extracted:
        row = rows[index]
        return extract_page(data[offsets[row] : offsets[row + 1]], charsets[row], engine, max_elements)

    load(engine)
    texts: list[bytes | memoryview] = list(views(batch.text))
    failures = [""] * len(batch)
    for row, page in zip(rows, map_isolated(work, len(rows), Extracted(failure="parser_crash")), strict=True):
        texts[row], failures[row] = page.text, page.failure or ""
        if page.replaced:
            batch.counts["replaced_characters"] += page.replaced
    return pa.array(texts, pa.large_binary()).cast(pa.large_string()), np.array(failures)
