"""The step that filters by SQL."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from curate.errors import UserError
from curate.sql import columns_in, condition_mask
from curate.steps.base import Columns, Rule, Step

if TYPE_CHECKING:
    from curate.batch import Batch


class Keep(Step):
    """Keeps the documents of which an SQL condition is true, such as `keep: "edu >= 1.5"`."""

    name = "keep"
    main_option = "where"
    needs_text = False

    where: str
    """A DuckDB condition over any columns that the input or an earlier step gave. Null counts as false."""

    def check(self, earlier: Sequence[Step]) -> list[str]:
        columns_in(self.where)
        return []

    def warm(self) -> None:
        """The input's columns are not known yet."""

    def measure(self, batch: Batch) -> Columns:
        import numpy as np
        import pyarrow as pa
        import pyarrow.compute as pc

        from curate.batch import has_pages
        from curate.buffers import TEXT
        from curate.ledger import is_scalar

        named = {name.lower() for name in columns_in(self.where)}
        if "text" in named and has_pages(batch.table):
            raise UserError(
                f'keep: "{self.where}" reads the text of pages that have none yet. Move it after `extract`.'
            )
        try:
            kept = condition_mask(batch.table, self.where) if len(batch) else np.ones(0, bool)
        except UserError as error:
            raise UserError(f"keep: {error}") from None
        evidence = [pa.repeat(pa.scalar(f"{self.where} is not true", TEXT), len(batch))]
        for field in batch.table.schema:
            if field.name.lower() in named and is_scalar(field.type):
                values = batch[field.name].cast(TEXT).fill_null("null")
                evidence.append(pc.utf8_replace_slice(values, 0, 0, f"{field.name} = "))
        return {"_fails": ~kept, "_evidence": pc.binary_join_element_wise(*evidence, pa.scalar("; ", TEXT))}

    def rules(self) -> list[Rule]:
        return [Rule("condition", "_fails", "set", detail="_evidence")]
