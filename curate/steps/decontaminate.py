"""The step that removes documents which quote a benchmark."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from curate.config import ExistingPath, OneOrMore
from curate.readers.advice import without_input_options
from curate.steps.base import Columns, Rule, Step

if TYPE_CHECKING:
    from curate.batch import Batch
    from curate.text.overlap import PassageIndex


class Decontaminate(Step):
    """Drops documents that share a run of words with a benchmark. The ledger names the file and the item.

    Case, punctuation and spacing do not matter. `benchmark_matches` counts the shared runs.
    """

    name = "decontaminate"
    main_option = "against"

    against: Annotated[list[ExistingPath], OneOrMore] = Field(min_length=1)
    """Benchmark files or folders, in any input format. Each row is an item, as is each line of a text file."""
    fields: Annotated[list[str], OneOrMore] = Field(default=[])
    """The columns to look for. By default, all that hold text."""
    ngram: int = Field(13, ge=3, le=100)
    """How many words in a row make a match."""
    min_words: int = Field(8, ge=3, le=100)
    """A question shorter than `ngram` matches as a whole, if it has this many words alone or with an answer."""
    max_matches: int = Field(0, ge=0)
    """Drop a document with more matches than this."""

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if "min_words" in self.model_fields_set and self.min_words > self.ngram:
            raise ValueError(f"min_words ({self.min_words}) is above ngram ({self.ngram}). Lower it.")
        return self

    @without_input_options()
    def check(self, earlier: Sequence[Step]) -> list[str]:
        from curate.readers.discovery import discover
        from curate.readers.spec import InputSpec

        skipped = [
            name for source in discover([InputSpec(path=path) for path in self.against]) for name in source.skipped
        ]
        return (
            [f"decontaminate: {len(skipped)} files are not read as benchmarks, such as {skipped[0]}."]
            if skipped
            else []
        )

    @cached_property
    def _index(self) -> PassageIndex:
        from curate.text.benchmarks import index_benchmarks

        return index_benchmarks(self.against, self.fields, self.ngram, min(self.min_words, self.ngram))

    def measure(self, batch: Batch) -> Columns:
        from curate.text.words import split_words

        matches, items = self._index.search(*batch.derived(split_words).content())
        return {"benchmark_matches": matches, "_benchmark_item": items}

    def rules(self) -> list[Rule]:
        return [Rule("benchmark_overlap", "benchmark_matches", ">", self.max_matches, detail="_benchmark_item")]
