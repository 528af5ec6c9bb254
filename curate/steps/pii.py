"""Masking of personal data and secrets."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from curate.config import OneOrMore
from curate.steps.base import Columns, Step

if TYPE_CHECKING:
    from curate.batch import Batch

Kind = Literal["emails", "ips", "secrets"]
# The two addresses are reserved for examples, so they belong to nobody.
PLACEHOLDERS = {"emails": "email@example.com", "ips": "192.0.2.1", "secrets": "<SECRET>"}


class Pii(Step):
    """Replaces e-mail addresses, public IP addresses and secret keys with fixed placeholders.

    Version numbers, section numbers and code are left alone. `pii_masked` counts the replacements in a document.
    """

    name = "pii"
    main_option = "kinds"

    kinds: Annotated[list[Kind], OneOrMore] = Field(default=["emails", "ips", "secrets"], min_length=1)
    """What to mask."""
    placeholders: dict[Kind, str] = Field(default={})
    """Other text for a kind than email@example.com, 192.0.2.1 and <SECRET>."""

    def warm(self) -> None:
        from curate.batch import Batch

        self.measure(Batch.of(["."]))

    def measure(self, batch: Batch) -> Columns:
        from curate.text.pii import replace

        chosen: dict[str, str] = {kind: self.placeholders.get(kind, PLACEHOLDERS[kind]) for kind in self.kinds}
        text, by_document, by_kind = replace(batch.text, chosen)
        batch.counts.update(by_kind)
        return {"text": text, "pii_masked": by_document}
