"""The step that turns pages into text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from curate.errors import require
from curate.steps.base import Columns, Rule, Step

if TYPE_CHECKING:
    from curate.batch import Batch

_REASONS = ("too_large", "too_many_elements", "too_deep", "parser_crash", "no_text")


class Extract(Step):
    """Replaces each web page with its main text. Documents that are already text pass through."""

    name = "extract"
    main_option = "engine"
    needs_text = False
    checkpoint = True

    engine: Literal["curate", "trafilatura", "resiliparse"] = "curate"
    """`curate` is the fastest and most accurate. `trafilatura` is FineWeb's choice, and `resiliparse` DCLM's."""
    max_elements: int = Field(300_000, ge=1, le=10_000_000)
    """A page with more elements than this is dropped."""

    def check(self, earlier: Sequence[Step]) -> list[str]:
        if self.engine == "trafilatura":
            require("trafilatura", "trafilatura")
        return []

    def warm(self) -> None:
        from curate.extraction.pages import load

        load(self.engine)

    def measure(self, batch: Batch) -> Columns:
        import numpy as np

        text, failures = batch.text, np.full(len(batch), "")
        if "html" in batch and batch["html"].null_count < len(batch):
            from curate.extraction.pages import extract_batch

            text, failures = extract_batch(batch, self.engine, self.max_elements)
        pages = {"html": None, "charset": None} if "html" in batch else {}
        return {"text": text, **pages, **{f"_{reason}": failures == reason for reason in _REASONS}}

    def rules(self) -> list[Rule]:
        return [Rule(reason, f"_{reason}", "set") for reason in _REASONS]
