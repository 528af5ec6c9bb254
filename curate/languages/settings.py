"""FineWeb-2's per-language files, and the options of every step whose rules depend on the language."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Literal

import yaml
from pydantic import Field, NonNegativeFloat

from curate import storage
from curate.config import Config, Count, ExistingPath, Fraction, Settings
from curate.errors import UserError
from curate.languages.codes import LanguageCode, canonical, spellings
from curate.steps.base import Rule, Step


class LanguageFile(Settings):
    """The keys of `configs/{language}_{Script}.yml` in FineWeb-2. One that is left out keeps the step's own value."""

    language_score: NonNegativeFloat | None = None
    dup_line_frac: NonNegativeFloat | None = None
    top_n_grams: tuple[tuple[int, float], ...] = ()
    dup_n_grams: tuple[tuple[int, float], ...] = ()
    line_punct_thr: NonNegativeFloat | None = None
    new_line_ratio: NonNegativeFloat | None = None
    min_avg_word_length: NonNegativeFloat | None = None
    max_avg_word_length: NonNegativeFloat | None = None
    max_non_alpha_words_ratio: NonNegativeFloat | None = None
    stopwords: list[str] | None = None


FileValue = Callable[[LanguageFile], float | None]
Limit = tuple[str, str, Literal["<", ">"], float | None, FileValue | None]
Share = Annotated[Fraction, Field(ge=0, le=1)]
Amount = Annotated[Count, Field(ge=0)]


def list_files(address: str | None) -> dict[str, str]:
    """The per-language files at an address, by language, without opening them."""
    if address is None:
        return {}
    paths = [address]
    if storage.is_folder(address):
        paths = [f"{address}/{name}" for name in storage.walk(address) if name.lower().endswith((".yml", ".yaml"))]
    # Two files can name one language, as `swh` and `swa` do: the later in the alphabet wins.
    files = {language: path for path in paths if (language := canonical(_stem(path)))}
    if not files:
        raise UserError(f"{address}: per_language needs YAML files named for their language, such as deu_Latn.yml.")
    return files


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _read(path: str) -> LanguageFile:
    # libyaml, because FineWeb-2 has 1,900 of these files; its base loader leaves the stop word "no" as text.
    try:
        data = yaml.load(storage.read_bytes(path), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError:
        data = Config.load(path, "pipelines").data  # words the error
    return Config({}, path).validate(LanguageFile, data)


class PerLanguageStep(Step):
    """A step that reads FineWeb-2's files."""

    per_language: ExistingPath | None = None
    """A FineWeb-2 settings file such as `deu_Latn.yml`, or a folder of them. For documents in its language, a file's
    values replace this step's own, except where a rule is switched off with null."""

    def check(self, earlier: Sequence[Step]) -> list[str]:
        list_files(self.per_language)
        return []

    def warm(self) -> None:
        self.rules()  # reads the files, so that a mistake in one stops the run before any work
        super().warm()

    @cached_property
    def files(self) -> dict[str, LanguageFile]:
        """The settings under each way that a `language` column may spell their language."""
        files: dict[str, LanguageFile] = {}
        for path in list_files(self.per_language).values():
            files |= dict.fromkeys(spellings(_stem(path)), _read(path))
        return files

    def thresholds(self, value: FileValue) -> dict[str, float | None]:
        # In FineWeb-2's files, zero switches a rule off.
        return {language: value(file) or None for language, file in self.files.items() if value(file) is not None}


class RuleSet(PerLanguageStep):
    """A set of rules that can each be switched off with null, and whose thresholds can depend on the language."""

    language: LanguageCode | None = None
    """The language of every document. By default it comes from the `language` column."""

    def check(self, earlier: Sequence[Step]) -> list[str]:
        languages = list_files(self.per_language)
        if languages and self.language and self.language not in languages:
            raise UserError(f"per_language: {self.per_language} has no file for '{self.language}'. Add or remove it.")
        if languages and not self.language and not any(step.name == "language" for step in earlier):
            return [f"{self.name}: per_language applies only to documents that come with a `language` column."]
        return []

    def limits(self, *limits: Limit) -> list[Rule]:
        """Rules from their fields and, last, where FineWeb-2's files keep the threshold, if they do."""
        rules = []
        for reason, column, drops_if, threshold, value in limits:
            if threshold is not None:
                by_language = self.thresholds(value) if value else {}
                if self.language:
                    threshold, by_language = by_language.get(self.language, threshold), {}
                rules.append(Rule(reason, column, drops_if, threshold, by_language))
        return rules
