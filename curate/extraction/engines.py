"""One page to its main text, by our extractor or another. Nothing is remembered from page to page."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from curate.extraction.decoding import to_utf8
from curate.extraction.features import describe
from curate.extraction.layout import Layout, lay_out
from curate.extraction.lexer import tokenize
from curate.extraction.maths import with_tex
from curate.extraction.model import Model, load_model
from curate.extraction.render import render

MAX_BYTES = 64 << 20
MAX_DEPTH = 2_000  # for the other engines, whose parsers take quadratic time in depth


class Extracted(NamedTuple):
    text: bytes = b""
    replaced: int = 0  # characters that could not be decoded
    failure: str | None = None


def extract_page(html: np.ndarray, charset: str | None, engine: str, max_elements: int) -> Extracted:
    if len(html) > MAX_BYTES:
        return Extracted(failure="too_large")
    page, replaced = to_utf8(html, charset)
    layout = parse(page, max_elements)
    if layout is None:
        return Extracted(failure="too_many_elements")
    if engine == "curate":
        text = main_text(layout, load_model())
    elif layout.elements["depth"].max() > MAX_DEPTH:
        return Extracted(failure="too_deep")
    else:
        try:
            text = {"trafilatura": _trafilatura, "resiliparse": _resiliparse}[engine](str(page.data, "utf-8")).encode()
        except (RecursionError, ValueError):
            return Extracted(failure="parser_crash")
    return Extracted(text, replaced, None if text.strip() else "no_text")


def parse(page: np.ndarray, max_elements: int) -> Layout | None:
    """The layout of a UTF-8 page, or None if it has too many elements."""
    tokens = tokenize(page, max_elements)
    return None if tokens is None else lay_out(with_tex(page, tokens), tokens)


def main_text(layout: Layout, model: Model) -> bytes:
    if not len(layout.blocks):
        return b""
    description = describe(layout)
    return render(layout, description, model.score(description))


def _trafilatura(html: str) -> str:
    import trafilatura

    # FineWeb's settings, less `deduplicate`, which counts text over every page that the process has seen.
    return trafilatura.extract(html, favor_precision=True, include_comments=False, deduplicate=False) or ""


def _resiliparse(html: str) -> str:
    from resiliparse.extract.html2text import extract_plain_text

    return extract_plain_text(html, main_content=True, alt_texts=False)
