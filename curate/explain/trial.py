"""`curate why PIPELINE FILE`: what each step would do to a document. It goes on past a drop, to show the rest too."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from curate import ledger
from curate.batch import Batch, has_pages
from curate.corpus import Corpus, is_corpus
from curate.engine.reading import admit
from curate.errors import UserError
from curate.explain.fates import comparison
from curate.pipeline import Pipeline, PipelineSource
from curate.readers.units import read_all
from curate.steps.base import Step

MAX_DOCUMENTS = 10


@dataclass
class Outcome:
    step: str
    reasons: dict[str, str] = field(default_factory=dict)  # every rule that would drop it, with its comparison
    measured: dict[str, Any] = field(default_factory=dict)
    characters_changed: int | None = None  # None if the text is untouched
    needs_corpus: bool = False


@dataclass
class Trial:
    id: str
    kept: bool
    steps: list[Outcome]
    text: str  # as the last step leaves it


def _try_step(label: str, step: Step, batch: Batch) -> tuple[Outcome, Batch]:
    columns = step.measure(batch)
    measured = batch.with_columns(columns)
    measured = measured.with_columns(step.derive(measured))
    outcome = Outcome(label, needs_corpus=step.resolver() is not None)
    for name in columns:
        if name in measured and name != "text" and not name.startswith("_"):
            outcome.measured[name] = measured[name][0].as_py()
    before, after = batch.text[0].as_py(), measured.text[0].as_py()
    outcome.characters_changed = len(after) - len(before) if after != before else None
    for rule in step.rules():
        if rule.column in measured and (verdict := ledger.judge(measured, [rule])).rule[0] >= 0:
            entry = ledger.describe_drops(measured, [rule], verdict, label, batch.text).to_pylist()[0]
            evidence = comparison(entry["measure"], entry["value"], rule.drops_if, entry["threshold"])
            outcome.reasons.setdefault(entry["reason"], evidence or entry["detail"] or "")
    return outcome, measured


def try_pipeline(
    pipeline: PipelineSource, file: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
) -> list[Trial]:
    """For the first few documents in a file. `pipeline` may also be a corpus, whose recipe is then used."""
    if isinstance(pipeline, str | os.PathLike) and is_corpus(os.fspath(pipeline)):
        pipeline = {"steps": Corpus.open(pipeline).manifest.pipeline["steps"]}
    plan = Pipeline.load(pipeline, file, overrides)
    table = next((table for table in read_all(plan.inputs[0]) if len(table)), None)
    if table is None:
        raise UserError(f"{os.fspath(file)} holds no text.")
    if has_pages(table) and not plan.has("extract"):
        raise UserError(f"{os.fspath(file)} holds web pages, and the pipeline has no `extract` step. Add it.")
    documents, trials = admit(table.slice(0, MAX_DOCUMENTS), 0), []
    for row in range(len(documents)):
        batch, outcomes = documents.select(np.array([row])), []
        for label, step in plan.steps.items():
            outcome, batch = _try_step(label, step, batch)
            outcomes.append(outcome)
        kept = not any(outcome.reasons for outcome in outcomes)
        trials.append(Trial(batch["id"][0].as_py(), kept, outcomes, batch.text[0].as_py()))
    return trials
