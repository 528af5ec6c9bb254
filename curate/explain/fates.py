"""`curate why`: one document's fate, from the ledger."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

from curate import ledger
from curate.corpus import Corpus, is_corpus
from curate.errors import UserError
from curate.explain.views import attach, connect, rows

MAX_MATCHES = 20
_LOOSELY = "trim(regexp_replace(lower({}), '^\\s*(https?://)?(www\\.)?', ''), '<>/ ')"


@dataclass
class Fate:
    id: str
    url: str | None
    kept: bool
    excerpt: str
    split: str | None = None
    step: str | None = None
    reason: str | None = None
    measure: str | None = None
    value: float | None = None
    drops_if: str | None = None
    threshold: float | None = None
    detail: str | None = None
    duplicate_of: str | None = None
    survivor: Fate | None = None  # which a later step may have dropped in its turn
    corpus: str | None = None  # set for a survivor in an earlier corpus
    columns: dict[str, Any] = field(default_factory=dict)


def comparison(measure: str | None, value: float | None, drops_if: str | None, threshold: float | None) -> str:
    """Such as "words 31 < 50", with enough digits to tell the two apart."""
    if value is None or threshold is None:
        return ""
    digits = next((digits for digits in range(3, 9) if f"{value:.{digits}g}" != f"{threshold:.{digits}g}"), 3)
    shown = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.{digits}g}"
    return f"{measure} {shown} {drops_if or 'against'} {threshold:,g}"


class _Search:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.connection = corpus, connect()
        attach(self.connection, corpus)
        self.has_url = "url" in self.connection.sql("FROM documents").columns

    def find(self, condition: str, *parameters: Any) -> list[Fate]:
        """`{url}` in the condition stands for the URL, which not every corpus has."""
        found = []
        for view, url in (("_documents", "url::VARCHAR" if self.has_url else "NULL::VARCHAR"), ("_dropped", "url")):
            # Keys first, so that text is read only from the files that hold a match.
            keys = f"SELECT _key FROM {view} WHERE {condition.replace('{url}', url)} ORDER BY _key LIMIT {MAX_MATCHES}"
            for match in rows(self.connection, keys, *parameters):
                (row,) = rows(self.connection, f"FROM {view} WHERE _key = {match['_key']}")
                found.append(self._kept(row) if view == "_documents" else self._dropped(row))
        return found

    def _kept(self, row: dict[str, Any]) -> Fate:
        excerpt = row.pop("text")[: ledger.EXCERPT_CHARACTERS]
        return Fate(row.pop("id"), row.pop("url", None), True, excerpt, row.pop("split"), columns=_numbers(row))

    def _dropped(self, row: dict[str, Any]) -> Fate:
        given = {name: row.pop(name) for name in ledger.SCHEMA.names if name in Fate.__dataclass_fields__}
        fate = Fate(kept=False, columns=_numbers(row), **given)
        rules = [rule for step in self.corpus.manifest.steps if step.name == fate.step for rule in step.rules]
        same = (rule for rule in rules if (rule.reason, rule.column.removeprefix("_")) == (fate.reason, fate.measure))
        fate.drops_if = next((rule.drops_if for rule in same), None)
        if fate.duplicate_of is not None:
            fate.survivor = next(iter(self.find(f"_key = {row['_survivor_key']}")), None) or self._earlier(fate)
        return fate

    def _earlier(self, fate: Fate) -> Fate | None:
        position = [step.name for step in self.corpus.manifest.steps].index(str(fate.step)) - 1
        (options,) = self.corpus.manifest.pipeline["steps"][position].values()
        for address in filter(is_corpus, options.get("against", [])):
            for survivor in _Search(Corpus.open(address)).find("id = $1", fate.duplicate_of):
                survivor.corpus = address
                return survivor
        return None


def _numbers(row: dict[str, Any]) -> dict[str, Any]:
    short = {
        name: value for name, value in row.items() if isinstance(value, int | float | str) and len(str(value)) < 100
    }
    return {name: value for name, value in short.items() if not name.startswith("_")}


def why(corpus: str | os.PathLike[str], id_or_url: str) -> list[Fate]:
    """What became of a document. Ids and URLs can repeat, so there may be several."""
    search = _Search(Corpus.open(corpus))
    loosely = " OR ".join(f"{_LOOSELY.format(column)} = {_LOOSELY.format('$1')}" for column in ("id", "{url}"))
    if found := search.find("id = $1 OR {url} = $1", id_or_url) or search.find(loosely, id_or_url):
        return found
    near = search.find("contains(id, $1) OR contains({url}, $1)", id_or_url)
    hint = f"Did you mean '{near[0].url if id_or_url in (near[0].url or '') else near[0].id}'?" if near else ""
    raise UserError(
        f"{search.corpus.path} read no document with the id or URL '{id_or_url}'. {hint or 'Search with `curate sql`.'}"
    )
