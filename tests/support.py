"""Helpers that tests of several packages share."""

from curate.batch import Batch
from curate.ledger import judge


def apply_step(step, texts, **columns):
    """Runs a per-batch step. Returns the measured batch, and each document's drop reason or None."""
    batch = Batch.of(texts, **columns)
    step.check([])
    measured = batch.with_columns(step.measure(batch))
    measured = measured.with_columns(step.derive(measured))
    rules = step.rules()
    return measured, [rules[index].reason if index >= 0 else None for index in judge(measured, rules).rule]
