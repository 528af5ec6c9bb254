"""The step that holds documents out for validation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from curate.config import Fraction
from curate.errors import UserError
from curate.steps.base import Rule, Step

if TYPE_CHECKING:
    from curate.engine.exchange import Resolver


class Split(Step):
    """Holds out a validation split, and removes training copies of its documents.

    A document's split follows from the hash of its text or page as it was read, so it is the same in every corpus.
    """

    name = "split"
    main_option = "validation"

    validation: Fraction = Field(0.01, ge=0, lt=1)
    """The share of documents to hold out."""
    min_documents: int = Field(2, ge=0)
    """If the share gives fewer than this, the next documents in hash order join them, up to half the corpus."""
    from_input: bool | None = None
    """True follows the input's `split` column, and false ignores it. By default, what it holds out stays held out."""

    def check(self, earlier: Sequence[Step]) -> list[str]:
        if any(step.name == "tokenize" and not step.measures for step in earlier):
            raise UserError("the tokenizer would be trained on validation text. Move `split` before `tokenize`.")
        return []

    def rules(self) -> list[Rule]:
        return [Rule("copy_of_validation", "_survivor", "set")]

    def resolver(self) -> Resolver:
        from curate.resolvers.splitting import Splitting

        return Splitting(self.validation, self.min_documents, self.from_input)
