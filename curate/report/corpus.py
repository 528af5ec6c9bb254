"""What a corpus's report shows. The funnel is exact; the distributions come from a bounded sample of the files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from curate import ledger, storage
from curate.buffers import TEXT
from curate.corpus import Corpus, RuleRecord, StepRecord
from curate.explain.summary import surprises
from curate.report import charts
from curate.report.page import Page

MAX_DOCUMENTS, MAX_PIECES = 300_000, 48  # behind the distributions
MAX_TEXT_BYTES = 8 << 20  # read for examples of kept documents
MAX_RULES, EXAMPLES, CLUSTERS, TOP = 150, 3, 6, 12
_HOST = r"^(?:[A-Za-z][A-Za-z0-9+.-]*://)?(?:[^/@]*@)?(?:www\.)?(?P<host>[^/?#:]+)"


def _position(file: str) -> int:
    return int(os.path.basename(file).partition("-")[0])


def _numbers(table: pa.Table, column: str) -> np.ndarray:
    if column not in table.column_names or not ledger.is_scalar(table[column].type):
        return np.full(len(table), np.nan)
    return table[column].to_numpy().astype(np.float64)


def _example(row: dict[str, Any], value: float | None = None) -> dict[str, Any]:
    text = row["excerpt"] if "excerpt" in row else row["text"][: ledger.EXCERPT_CHARACTERS]
    note = (
        f"duplicates {row['duplicate_of']}"
        if row.get("duplicate_of")
        else row.get("detail")
        if "excerpt" in row
        else ""
    )
    return {"name": str(row.get("url") or row["id"])[:200], "text": text, "value": value, "note": (note or "")[:200]}


class _Sample:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus, manifest = corpus, corpus.manifest
        positions = sorted({*map(_position, [*manifest.dropped, *(shard.documents for shard in corpus.shards())])})
        count = min(len(positions), MAX_PIECES, 1 + len(positions) * MAX_DOCUMENTS // manifest.documents_in)
        chosen = {positions[index * len(positions) // count] for index in range(count)}
        self.shards = [shard for shard in corpus.shards() if _position(shard.documents) in chosen]
        self.step_order = pa.array([step.name for step in manifest.steps], TEXT)
        self.dropped = self._read([file for file in manifest.dropped if _position(file) in chosen])
        self.kept = self._read([shard.documents for shard in self.shards], text=False)
        self.dropped_at = pc.index_in(self.dropped["step"], self.step_order).to_numpy()

    def _read(self, files: Sequence[str], text: bool = True) -> pa.Table:
        tables = []
        for name in files:
            file = pq.ParquetFile(storage.arrow_file(self.corpus.file(name)))
            small = [
                each.name
                for each in file.schema_arrow
                if ledger.is_scalar(each.type) or each.name in ("id", "url", "language")
            ]
            tables.append(file.read(None if text else small, use_threads=False))
        return pa.concat_tables(tables).combine_chunks() if tables else ledger.SCHEMA.empty_table()

    @cached_property
    def readable(self) -> pa.Table:
        """The kept documents whose text is read: those of the first shards, so rows match those of `kept`."""
        count = 1 + np.searchsorted(np.cumsum([shard.n_bytes for shard in self.shards]), MAX_TEXT_BYTES)
        return self._read([shard.documents for shard in self.shards[:count]])

    def rule(self, index: int, step: StepRecord, reason: str, rule: RuleRecord | None) -> dict[str, Any]:
        hit = (self.dropped_at == index) & pc.equal(self.dropped["reason"], reason).to_numpy()
        card: dict[str, Any] = {"step": step.name, "reason": reason, "count": step.dropped.get(reason, 0)}
        card |= {"share": card["count"] / max(step.documents_in, 1), "rule": None, "chart": None, "kept": []}
        if rule is None or rule.threshold is None:
            rows = np.flatnonzero(hit)
            rows = rows[:: max(1, len(rows) // EXAMPLES)][:EXAMPLES]
            return card | {"dropped": [_example(row) for row in self.dropped.take(rows).to_pylist()]}
        measure, kept = rule.column.removeprefix("_"), _numbers(self.kept, rule.column)
        hit &= pc.equal(self.dropped["measure"], measure).fill_null(False).to_numpy()
        values = np.where(hit, _numbers(self.dropped, "value"), _numbers(self.dropped, rule.column))
        elsewhere = values[~hit & (self.dropped_at >= index)]
        series = [
            ("kept", charts.KEPT, kept),
            ("other rules", charts.ELSEWHERE, elsewhere),
            ("this rule", charts.DROPPED, values[hit]),
        ]
        series = [(name, colour, each[np.isfinite(each)]) for name, colour, each in series]
        if any(len(each) for _, _, each in series):
            card["chart"] = charts.histogram(series, measure, rule.threshold)
        if card["count"] and np.isfinite(kept).any():
            card["kept"] = _nearest(self.readable, kept[: len(self.readable)], rule.threshold)
        dropped = _nearest(self.dropped, np.where(hit, values, np.nan), rule.threshold)
        return card | {"rule": f"{measure} {rule.drops_if} {rule.threshold:,g}", "dropped": dropped}

    def rules(self) -> Iterator[dict[str, Any]]:
        for index, step in enumerate(self.corpus.manifest.steps):
            for rule in step.rules:
                if rule.threshold is not None or rule.reason in step.dropped:
                    yield self.rule(index, step, rule.reason, rule)
            declared = {rule.reason for rule in step.rules}
            for reason in [reason for reason in step.dropped if reason not in declared][:TOP]:
                yield self.rule(index, step, reason, None)

    def top(self, column: str, pattern: str | None = None) -> list[dict[str, Any]]:
        """The commonest values, with how many of each were kept and dropped."""
        sides = []
        for table in (self.kept, self.dropped):
            values = table[column] if column in table.column_names else pa.chunked_array([], TEXT)
            values = values.drop_null().combine_chunks() if values.type == TEXT else pa.array([], TEXT)
            sides.append(pc.extract_regex(values, pattern).flatten()[0].drop_null() if pattern else values)
        names, totals = pc.value_counts(pa.concat_arrays(sides)).flatten()
        commonest = np.argsort(-totals.to_numpy(), kind="stable")[:TOP]
        names = names.take(commonest)
        kept = np.bincount(pc.index_in(sides[0], names).drop_null().to_numpy(), minlength=len(names)).tolist()
        rows = zip(names.to_pylist(), kept, totals.take(commonest).to_pylist(), strict=True)
        return [{"name": name[:60], "kept": kept, "total": total} for name, kept, total in rows]

    def lengths(self) -> charts.Chart | None:
        if not self.shards:
            return None
        kept, dropped = _numbers(self.kept, "n_bytes"), _numbers(self.dropped, "n_bytes")
        series = [("kept", charts.KEPT, kept), ("dropped", charts.DROPPED, dropped[dropped > 0])]
        return charts.histogram(series, "bytes of text")


def _nearest(table: pa.Table, values: np.ndarray, threshold: float) -> list[dict[str, Any]]:
    rows = np.flatnonzero(np.isfinite(values))
    rows = rows[np.argsort(np.abs(values[rows] - threshold), kind="stable")[:EXAMPLES]]
    shown = table.select([name for name in table.column_names if name in ("id", "url", "text", *ledger.SCHEMA.names)])
    return [
        _example(row, value) for row, value in zip(shown.take(rows).to_pylist(), values[rows].tolist(), strict=True)
    ]


def _clusters(corpus: Corpus) -> list[dict[str, Any]]:
    """Exact for any size of corpus: the manifest tells which shards hold the largest."""
    found = []
    for shard in sorted(corpus.shards(), key=lambda shard: -shard.largest_cluster)[:CLUSTERS]:
        if shard.largest_cluster > 1:
            sizes = corpus.read_documents(shard, ["cluster_size"])["cluster_size"].fill_null(1).to_numpy()
            found += [(int(sizes[row]), shard, row) for row in np.argsort(-sizes)[:CLUSTERS] if sizes[row] > 1]
    found = sorted(found, key=lambda each: -each[0])[:CLUSTERS]
    shards = {shard.documents: shard for _, shard, _ in found}
    clusters = []
    for shard in shards.values():
        documents = corpus.read_documents(shard)
        rows = [(size, documents.slice(row, 1).to_pylist()[0]) for size, each, row in found if each is shard]
        clusters += [
            _example({name: row.get(name) for name in ("id", "url", "text")}) | {"size": size} for size, row in rows
        ]
    return sorted(clusters, key=lambda cluster: -cluster["size"])


def corpus_page(corpus: Corpus) -> Page:
    manifest, sample = corpus.manifest, _Sample(corpus)
    rules = sorted(sample.rules(), key=lambda card: -card["count"])[:MAX_RULES]
    values = {
        "manifest": manifest,
        "surprises": surprises(manifest),
        "coverage": (len(sample.kept) + len(sample.dropped)) / manifest.documents_in,
        "rules": rules,
        "languages": sample.top("language"),
        "domains": sample.top("url", _HOST),
        "lengths": sample.lengths(),
        "clusters": _clusters(corpus),
        "inputs": sorted(manifest.inputs, key=lambda each: -each["bytes"])[:TOP],
    }
    return Page("corpus.html", os.path.basename(corpus.path), values)
