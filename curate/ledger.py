"""Applies a step's rules to measured documents, and words each drop for the ledger."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.batch import Batch
from curate.buffers import TEXT
from curate.steps.base import ITS_VALUE, Rule

EXCERPT_CHARACTERS = 400
SCHEMA = pa.schema(
    {
        **dict.fromkeys(("id", "url", "step", "reason", "measure"), TEXT),
        **dict.fromkeys(("value", "threshold"), pa.float64()),
        **dict.fromkeys(("detail", "duplicate_of", "excerpt"), TEXT),
        "n_bytes": pa.int64(),
        **dict.fromkeys(("_key", "_hash", "_survivor_key"), pa.uint64()),
    }
)
_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


@dataclass(frozen=True)
class Verdicts:
    """For each document: the index of the first rule that drops it or -1, and that rule's value and threshold."""

    rule: np.ndarray
    value: np.ndarray
    threshold: np.ndarray


def _thresholds(batch: Batch, rule: Rule) -> np.ndarray:
    if not rule.by_language or "language" not in batch:
        return np.array(rule.threshold, np.float64)
    languages = batch["language"].cast(TEXT)
    positions = pc.index_in(languages, pa.array(list(rule.by_language), TEXT)).fill_null(-1)
    return np.array([*rule.by_language.values(), rule.threshold], np.float64)[positions.to_numpy()]


def judge(batch: Batch, rules: Sequence[Rule]) -> Verdicts:
    verdicts = Verdicts(np.full(len(batch), -1), np.full(len(batch), np.nan), np.full(len(batch), np.nan))
    for index, rule in reversed(list(enumerate(rules))):
        column = batch[rule.column]
        if rule.drops_if == "set":
            flags = column.fill_null(False) if pa.types.is_boolean(column.type) else column.is_valid()
            drops, values, limits = flags.to_numpy(zero_copy_only=False), np.array(np.nan), np.array(np.nan)
        else:
            values, limits = column.to_numpy(zero_copy_only=False), _thresholds(batch, rule)
            # In the column's own precision, or 3 of 10 as a float32 would be above 0.3.
            exact = limits.astype(values.dtype) if values.dtype.kind == "f" else limits
            drops = _COMPARISONS[rule.drops_if](values, exact)
        verdicts.rule[drops] = index
        np.copyto(verdicts.value, values, where=drops)
        np.copyto(verdicts.threshold, limits, where=drops)
    return verdicts


def is_scalar(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def describe_drops(batch: Batch, rules: Sequence[Rule], verdicts: Verdicts, step: str, text: pa.Array) -> pa.Table:
    """A row for each dropped document: why it went, and the numbers and labels that it had by then."""
    rows = np.flatnonzero(verdicts.rule >= 0)
    which = verdicts.rule[rows]

    def short(column: pa.Array, characters: int) -> pa.Array:
        return pc.utf8_slice_codeunits(column.take(rows).cast(TEXT), 0, characters)

    reason = pa.array([rule.reason for rule in rules], TEXT).take(which)
    detail = pa.nulls(len(rows), TEXT)
    for index in np.unique(which):
        rule = rules[index]
        if rule.reason == ITS_VALUE:
            reason = pc.if_else(which == index, short(batch[rule.column], 100), reason)
        if rule.detail:
            detail = pc.if_else(which == index, short(batch[rule.detail], 500), detail)
    columns = {
        field.name: batch[field.name].take(rows) if is_scalar(field.type) else short(batch[field.name], 100)
        for field in batch.table.schema
        if field.name not in ("text", "n_bytes", "_key") and (is_scalar(field.type) or field.type == TEXT)
    }
    measures = [None if rule.drops_if == "set" else rule.column.removeprefix("_") for rule in rules]
    return pa.table(
        columns
        | {
            "id": batch["id"].take(rows),
            "url": short(batch["url"], 8192) if _is_text(batch, "url") else pa.nulls(len(rows), TEXT),
            "step": pa.repeat(pa.scalar(step, TEXT), len(rows)),
            "reason": reason,
            "measure": pa.array(measures, TEXT).take(which),
            "value": pa.array(verdicts.value[rows], from_pandas=True),
            "threshold": pa.array(verdicts.threshold[rows], from_pandas=True),
            "detail": detail,
            "duplicate_of": batch["_survivor"].take(rows) if "_survivor" in batch else pa.nulls(len(rows), TEXT),
            # With a margin, so that an address cut by the end of the excerpt can still be masked.
            "excerpt": short(text, 2 * EXCERPT_CHARACTERS),
        }
    )


def _is_text(batch: Batch, name: str) -> bool:
    return name in batch and batch[name].type == TEXT
