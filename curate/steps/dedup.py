"""The steps that remove what the corpus already has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from curate.config import ExistingPath, Fraction, OneOrMore
from curate.corpus import Corpus
from curate.steps.base import Rule, Step

if TYPE_CHECKING:
    from curate.engine.exchange import Resolver
    from curate.resolvers.duplicates import Preference

HASHES = 112


class _DocumentDedup(Step):
    against: Annotated[list[ExistingPath], OneOrMore] = Field(default_factory=list)
    """Earlier corpora. A document that duplicates one of theirs goes too."""
    prefer: str | None = None
    """A number or date column: the highest survives, or the lowest for `-column`. By default, the first read."""

    def check(self, earlier: Sequence[Step]) -> list[str]:
        for address in self.against:
            Corpus.open(address)
        return []

    def _preference(self) -> Preference:
        from curate.resolvers.duplicates import Preference

        recipes = [Corpus.open(address).manifest.pipeline["steps"] for address in self.against]
        masked = any("pii" in step for recipe in recipes for step in recipe)
        return Preference(self.name, self.prefer, tuple(map(str, self.against)), masked)


class ExactDedup(_DocumentDedup):
    """Keeps one of the documents with the same text, or the same URL. Adds `cluster_size`."""

    name = "exact_dedup"

    by: Literal["text", "url"] = "text"
    """Text is compared without the white space at its ends; URLs without scheme, fragment and the host's case."""

    @property
    def needs_text(self) -> bool:  # type: ignore[override]
        return self.by == "text"

    def rules(self) -> list[Rule]:
        return [Rule("duplicate", "_survivor", "set")]

    def resolver(self) -> Resolver:
        from curate.resolvers.exact import Exact

        return Exact(self._preference(), self.by)


class MinHash(_DocumentDedup):
    """Removes near-duplicates: documents whose word n-grams resemble a survivor's. Adds `cluster_size`."""

    name = "minhash"

    threshold: Fraction = Field(0.7, gt=0, le=1)
    """A document goes only if its estimated Jaccard similarity to a survivor is at least this."""
    ngram: int = Field(5, ge=1, le=64)
    """Words in a shingle. A shorter document is one shingle."""
    bands: int | None = Field(None, ge=1, le=128)
    """Documents are compared if one band of their signatures is equal. By default 14, or more for a lower threshold."""
    rows: int | None = Field(None, ge=1, le=32)
    """Hashes in a band. By default 8, or fewer for a lower threshold."""

    def banding(self) -> tuple[int, int]:
        """Bands and rows. By default, the longest rows that find a pair at the threshold more often than not."""
        finds = (rows for rows in range(8, 0, -1) if (1 - self.threshold**rows) ** (HASHES // rows) < 0.45)
        rows = self.rows or next(finds, 1)
        return self.bands or HASHES // rows, rows

    def warm(self) -> None:
        from curate.resolvers.near import warm

        warm()

    def rules(self) -> list[Rule]:
        return [Rule("near_duplicate", "_similarity", ">=", self.threshold)]

    def resolver(self) -> Resolver:
        from curate.resolvers.near import Near

        return Near(self._preference(), self.threshold, self.ngram, *self.banding())


class _PassageDedup(Step):
    separator: ClassVar[str]

    min_characters: int = Field(50, ge=1)
    """Shorter ones always stay, such as headings, replies in a dialogue and closing brackets."""
    max_removed: Fraction = Field(0.8, ge=0, lt=1)
    """Drop a document that loses more than this share of its characters."""
    against: Annotated[list[ExistingPath], OneOrMore] = Field(default_factory=list)
    """Earlier corpora, whose text counts as coming first."""

    def rules(self) -> list[Rule]:
        return [Rule("mostly_repeated", f"{self.name}_removed", ">", self.max_removed)]

    def resolver(self) -> Resolver:
        from curate.resolvers.passages import Passages

        return Passages(f"{self.name}_removed", self.separator, self.min_characters, tuple(map(str, self.against)))


class LineDedup(_PassageDedup):
    """Removes each line that has come earlier in the corpus, the same document included."""

    name = "line_dedup"
    separator = "\n"


class ParagraphDedup(_PassageDedup):
    """Removes each paragraph, between blank lines, that has come earlier in the corpus."""

    name = "paragraph_dedup"
    separator = "\n\n"
