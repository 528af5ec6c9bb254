"""The step that scores documents with a quality classifier."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Protocol

from pydantic import BeforeValidator, Field, field_validator

from curate.classifiers.locate import Located, locate
from curate.config import Address, Fraction, PathOrName
from curate.errors import UserError
from curate.steps.base import Columns, Rule, Step

if TYPE_CHECKING:
    import numpy as np

    from curate.batch import Batch
    from curate.engine.exchange import Resolver

_RESERVED = ("id", "text", "url", "html", "charset", "split", "language", "input_ids", "n_bytes", "n_tokens")


class Scorer(Protocol):
    def score(self, batch: Batch) -> np.ndarray: ...


class Classify(Step):
    """Scores each document with a model, and can keep the best. With no threshold it only adds the column."""

    name = "classify"
    main_option = "model"
    memoize_without = frozenset({"min_score", "top_fraction"})

    model: PathOrName
    """A file from `curate classifier train`, a fastText file, or a sequence classifier's folder or Hub name."""
    label: Annotated[str, BeforeValidator(lambda value: str(value))] | None = None
    """For a model with several labels, the one whose probability is the score."""
    column: str = "quality"
    """The name of the score's column."""
    min_score: float | None = None
    """Drop documents that score below this."""
    top_fraction: Annotated[Fraction, Field(gt=0, le=1)] | None = None
    """Keep only this share of the documents that reach the step, such as 10%."""

    @field_validator("column")
    @classmethod
    def _check_column(cls, column: str) -> str:
        if column.lower() in _RESERVED or column.startswith("_") or not column.isidentifier():
            raise ValueError(f"'{column}' is taken, or is not a plain name. Use one such as 'edu'.")
        return column

    @cached_property
    def _located(self) -> Located:
        return locate(self.model)

    @cached_property
    def _scorer(self) -> Scorer:
        kind, address = self._located.kind, self._located.address
        if kind == "linear":
            from curate.classifiers.linear import LinearModel

            return LinearModel.load(address)
        if kind == "fasttext":
            from curate.classifiers.fasttext_model import FastTextModel

            return FastTextModel(address, self.label, self.model)
        from curate.classifiers.transformer_model import TransformerModel

        return TransformerModel(address, self.label, self.model)

    def check(self, earlier: Sequence[Step]) -> list[str]:
        if self._located.kind == "linear" and self.label is not None:
            raise UserError(f"label: {self.model} gives one score and has no labels. Remove the option.")
        if any(isinstance(step, Classify) and step.column.lower() == self.column.lower() for step in earlier):
            raise UserError(f"column: an earlier `classify` already writes '{self.column}'. Choose another name.")
        return []

    def identity(self) -> Any:
        # A Hub model's place in the cache ends in its commit and its file.
        return None if isinstance(self.model, Address) else self._located.address.rpartition("/snapshots/")[2]

    def measure(self, batch: Batch) -> Columns:
        return {self.column: self._scorer.score(batch)}

    def rules(self) -> list[Rule]:
        rules = [] if self.min_score is None else [Rule("low_score", self.column, "<", self.min_score)]
        return rules if self.top_fraction is None else [*rules, Rule("below_top_fraction", "_below_top", "set")]

    def resolver(self) -> Resolver | None:
        if self.top_fraction is None:
            return None
        from curate.resolvers.top_fraction import TopFraction

        return TopFraction(self.column, self.top_fraction)
