"""The `language` step."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field, field_validator

from curate.config import Address, OneOrMore, PathOrName
from curate.errors import UserError, suggest
from curate.languages import identify
from curate.languages.codes import UNKNOWN, LanguageCode
from curate.languages.settings import PerLanguageStep, Share
from curate.steps.base import Columns, Rule, Step

if TYPE_CHECKING:
    from curate.batch import Batch

_MODELS = ("cld2", "lid.176", "glotlid")


class Language(PerLanguageStep):
    """Identifies each document's language, and keeps the languages that you name.

    Adds `language`, the shortest ISO 639 code or `und`, and `language_score`. Later rules go by that column.
    """

    name: ClassVar = "language"
    main_option: ClassVar = "keep"
    memoize_without: ClassVar = frozenset({"keep", "min_score", "per_language"})

    keep: Annotated[list[LanguageCode], OneOrMore, Field(min_length=1)] | None = None
    """Languages to keep; all by default. `en`, `eng` and `eng_Latn` mean the same."""
    model: PathOrName = "cld2"
    """`cld2` (built in), `lid.176` (a 131 MB download), `glotlid` (1.7 GB), or the path of a fastText model."""
    min_score: Share | None = 0.65
    """The lowest score to keep: CLD2's share of the text in that language, or fastText's probability."""

    @field_validator("keep", mode="before")
    @classmethod
    def _split_at_commas(cls, keep: object) -> object:
        return keep.split(",") if isinstance(keep, str) else keep

    @field_validator("model")
    @classmethod
    def _known_model(cls, model: str) -> str:
        if isinstance(model, Address):
            return model
        if model.lower() not in _MODELS:
            raise ValueError(f"'{model}' is neither a file nor a model. {suggest(model, _MODELS)}")
        return model.lower()

    @cached_property
    def _identifier(self) -> identify.Identifier:
        return identify.load(self.model)

    def check(self, earlier: Sequence[Step]) -> list[str]:
        if self.model == "cld2":  # the others are too slow to load on an unchanged run
            self._check_keep()
        return super().check(earlier)

    def warm(self) -> None:
        self._check_keep()
        super().warm()

    def _check_keep(self) -> None:
        known = {UNKNOWN, *self._identifier.languages.values()}
        for language in self.keep or ():
            if language not in known:
                base = language.partition("-")[0]
                fix = f"Keep '{base}', or use" if base in known else "Use"
                other = "another model" if self.model == "glotlid" else "model: glotlid"
                raise UserError(f"language.keep: {self.model} never answers '{language}'. {fix} {other}.")

    def measure(self, batch: Batch) -> Columns:
        import numpy as np
        import pyarrow as pa

        from curate.buffers import views

        languages, scores = self._identifier.identify(views(batch.text))
        return {"language": pa.array(languages, pa.large_string()), "language_score": np.array(scores, np.float32)}

    def derive(self, batch: Batch) -> Columns:
        import pyarrow as pa
        import pyarrow.compute as pc

        if self.keep is None:
            return {}
        return {"_other_language": pc.invert(pc.is_in(batch["language"], pa.array(self.keep, pa.large_string())))}

    def rules(self) -> list[Rule]:
        rules = [Rule("other_language", "_other_language", "set", detail="language")] if self.keep else []
        if self.min_score is not None:
            by_language = self.thresholds(lambda file: file.language_score)
            rules.append(Rule("low_language_score", "language_score", "<", self.min_score, by_language, "language"))
        return rules
