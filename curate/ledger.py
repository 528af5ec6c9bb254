"""Applies a step's rules to measured documents, and words each drop for the ledger."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curate.batch import Batch
from curate.steps.base import Rule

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
    languages = batch["language"].cast(pa.large_string())
    positions = pc.index_in(languages, pa.array(list(rule.by_language), pa.large_string())).fill_null(-1)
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
