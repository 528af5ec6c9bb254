"""The `length` step."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import model_validator

from curate.languages.settings import Amount
from curate.steps.base import Columns, Rule, Step

if TYPE_CHECKING:
    from curate.batch import Batch


class Length(Step):
    """Drops empty and blank documents, and those outside a range of lengths. Adds `n_characters`."""

    name: ClassVar = "length"

    min_characters: Amount | None = None
    """Fewest characters."""
    max_characters: Amount | None = None
    """Most characters."""

    @model_validator(mode="after")
    def _range_is_not_empty(self) -> Self:
        if self.max_characters is not None and (self.min_characters or 1) > self.max_characters:
            raise ValueError("max_characters is too low to keep anything. Raise it, or set it to null for no limit.")
        return self

    def measure(self, batch: Batch) -> Columns:
        import pyarrow.compute as pc

        return {
            "n_characters": pc.utf8_length(batch.text).cast("int32"),
            "_empty": pc.invert(pc.match_substring_regex(batch.text, r"[^\pZ\p{Cc}\p{Cf}]")),
        }

    def rules(self) -> list[Rule]:
        rules = [Rule("empty", "_empty", "set")]
        if self.min_characters is not None:
            rules.append(Rule("too_short", "n_characters", "<", self.min_characters))
        if self.max_characters is not None:
            rules.append(Rule("too_long", "n_characters", ">", self.max_characters))
        return rules
