"""The step that turns pages into text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from curate.steps.base import Columns, Rule, Step

if TYPE_CHECKING:
    from curate.batch import Batch


class Extract(Step):
    """Replaces each web page with its main text. Documents that are already text pass through."""

    name = "extract"
    needs_text = False
    checkpoint = True

    engine: Literal["resiliparse"] = "resiliparse"
    """The extractor."""

    def measure(self, batch: Batch) -> Columns:
        import numpy as np

        if "html" not in batch:
            return {"text": batch.text, "_no_text": np.zeros(len(batch), bool)}
        from curate.extraction.pages import extract_batch

        text, empty = extract_batch(batch, self.engine)
        return {"text": text, "html": None, "charset": None, "_no_text": empty}

    def rules(self) -> list[Rule]:
        return [Rule("no_text", "_no_text", "set")]
