"""What a step is: it measures documents into columns, and its rules compare those columns with thresholds.

The engine does the dropping, so every drop gets a reason, a value and a threshold in the ledger.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from curate.config import Settings

if TYPE_CHECKING:
    from curate.batch import Batch
    from curate.engine.exchange import Resolver

Columns = dict[str, Any]  # name to a NumPy or Arrow array with a value for each document
ITS_VALUE = "*"  # as a rule's reason: the string in the rule's column is the reason


@dataclass(frozen=True)
class Rule:
    """Drops a document when `column drops_if threshold` holds; "set" means true, or any string. Nulls pass."""

    reason: str
    column: str
    drops_if: Literal["<", "<=", ">", ">=", "set"]
    threshold: float | None = None
    by_language: Mapping[str, float | None] = field(default_factory=dict)  # by the `language` column; None: off
    detail: str | None = None  # a string column that the ledger quotes, such as the blocked domain


class Step(Settings):
    """A step's fields are its YAML options, and its docstring is its entry in `curate steps`."""

    name: ClassVar[str]
    main_option: ClassVar[str | None] = None  # lets YAML say `step: value`
    needs_text: ClassVar[bool] = True  # False if it can run on pages before `extract`
    checkpoint: ClassVar[bool] = False  # store the documents after it: its work is slow or its schema unknown
    # Set for a model that reads only `text`: its columns are stored for each document and survive changes to
    # earlier steps, and to the options named here, which `measure` must not read.
    memoize_without: ClassVar[frozenset[str] | None] = None

    def check(self, earlier: Sequence[Step]) -> list[str]:
        """Runs before any work, on unchanged runs too, so it is quick. Raises `UserError`; returns notices."""
        return []

    def identity(self) -> Any:
        """What else besides the options decides the result, as JSON data. An `Address` counts by its content."""
        return None

    def warm(self) -> None:
        """Loads models and kernels once, before workers fork. A step that uses threads or a GPU overrides it."""
        from curate.batch import Batch

        self.measure(Batch.of([]))

    def measure(self, batch: Batch) -> Columns:
        """New or replaced columns, `text` included; the same names and types for any batch, an empty one too.

        A name that starts with `_` is for this step's rules alone and is not kept.
        """
        return {}

    @property
    def spelling(self) -> str:
        """How a pipeline file names it."""
        return self.name

    @property
    def measures(self) -> bool:
        return type(self).measure is not Step.measure

    def derive(self, batch: Batch) -> Columns:
        """More columns, from the measured batch. Never memoized, so it may read the options in `memoize_without`."""
        return {}

    def rules(self) -> list[Rule]:
        """In order: the first that holds is a document's reason."""
        return []

    def resolver(self) -> Resolver | None:
        """For a step that needs the whole corpus: the part that runs between `measure` and `rules`."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        # Loaded models stay behind: a worker on another machine loads its own.
        return super().__getstate__() | {"__dict__": {name: getattr(self, name) for name in type(self).model_fields}}
