"""`curate diff`: the documents whose fate differs between two corpora, grouped by rule."""

from __future__ import annotations

import os
from dataclasses import dataclass

from curate.corpus import Corpus
from curate.explain.views import attach, connect, rows

# A document is the same in both if its id and its content as read are; `copy` tells repeats of that pair apart.
_FATES = """
    SELECT *, row_number() OVER (PARTITION BY id, _hash ORDER BY _key) AS copy FROM (
        SELECT id, _hash, _key, 'kept' AS fate, split::VARCHAR AS split, hash(text) AS content FROM {0}_documents
        UNION ALL SELECT id, _hash, _key, step || ': ' || reason, NULL, NULL FROM {0}_dropped
    )"""
_CHANGES = f"""
    SELECT before, after, count(*) AS documents, min(id, $1) AS ids FROM (
        SELECT id,
            CASE WHEN a.split != b.split THEN 'kept in ' || a.split ELSE coalesce(a.fate, 'not read') END AS before,
            CASE WHEN a.split != b.split THEN 'kept in ' || b.split
                 WHEN a.content != b.content THEN 'kept with other text'
                 ELSE coalesce(b.fate, 'not read') END AS after
        FROM ({_FATES.format("a")}) a FULL JOIN ({_FATES.format("b")}) b USING (id, _hash, copy)
    ) GROUP BY ALL ORDER BY documents DESC, before, after"""


@dataclass
class Change:
    before: str  # "kept", "not read", or "STEP: REASON"
    after: str
    documents: int
    ids: list[str]  # the first few


@dataclass
class Difference:
    unchanged: int
    changes: list[Change]


def diff(before: str | os.PathLike[str], after: str | os.PathLike[str], ids: int = 100) -> Difference:
    """Which documents changed fate and by which rule, with up to `ids` ids for each change."""
    connection = connect()
    attach(connection, Corpus.open(before), "a")
    attach(connection, Corpus.open(after), "b")
    groups = [Change(**row) for row in rows(connection, _CHANGES, ids)]
    unchanged = sum(group.documents for group in groups if group.before == group.after)
    return Difference(unchanged, [group for group in groups if group.before != group.after])
