"""The account of a run: as a table with remarks for people, and as JSON for programs."""

from __future__ import annotations

from typing import Any

from curate import console
from curate.console import short_bytes, short_count, short_time
from curate.corpus import Corpus, Manifest

SURPRISING_SHARE = 0.25  # of a step's documents, dropped by one rule
FEW_DOCUMENTS = 20


def as_json(corpus: Corpus) -> dict[str, Any]:
    shown = {"documents_in", "documents_out", "tokens", "steps", "notices", "incomplete_inputs", "sample"}
    return {"path": corpus.path} | corpus.manifest.model_dump(include=shown, exclude={"steps": {"__all__": {"rules"}}})


def surprises(manifest: Manifest) -> list[str]:
    """The rules that drop so much that they deserve a look."""
    remarks = []
    for step in manifest.steps:
        conditions = {
            r.reason: f" ({r.column.lstrip('_')} {r.drops_if} {r.threshold:g})" for r in step.rules if r.threshold
        }
        for reason, count in step.dropped.items():
            if count >= FEW_DOCUMENTS and count > SURPRISING_SHARE * step.documents_in:
                share = count / step.documents_in
                remarks.append(
                    f"{step.name} drops {share:.0%} of what reaches it as {reason}{conditions.get(reason, '')}."
                )
    return remarks


def print_summary(corpus: Corpus) -> None:
    manifest = corpus.manifest
    rows = []
    for step in manifest.steps:
        kept = f"{step.documents_out / step.documents_in:.1%}" if step.documents_in else ""
        main = [f"{reason} {count:,}" for reason, count in list(step.dropped.items())[:2]]
        reasons = ", ".join(main + ["..."] * (len(step.dropped) > 2))
        time = "reused" if step.reused else short_time(step.seconds)
        rows.append(
            (
                step.name,
                f"{step.documents_in:,}",
                f"{step.documents_out:,}",
                kept,
                short_bytes(step.bytes_out),
                time,
                reasons,
            )
        )
    console.table(("step", ">in", ">out", ">kept", ">size", ">time", "dropped as"), rows)
    for remark in surprises(manifest):
        console.say(f"look: {remark} The report has examples.")
    for file, damage in manifest.incomplete_inputs.items():
        console.say(f"salvaged: {file}: {damage}")
    splits = ", ".join(f"{split.n_documents:,} {name}" for name, split in manifest.splits.items()) or "no"
    tokens = f" and {manifest.tokens:,} tokens" if manifest.tokenizer else ""
    console.say(f"{corpus.path}: {splits} documents{tokens}. See report.html there.")
    if full := manifest.sample:
        tokens = f" and {short_count(full['tokens'])} tokens" if manifest.tokenizer else ""
        console.say(
            f"This is a sample. The full run would read about {short_count(full['documents_in'])} documents and keep "
            f"at most {short_count(full['documents_out'])}{tokens}, in {short_time(full['core_seconds'])} of one "
            f"core, with {short_bytes(full['corpus_bytes'])} of corpus and {short_bytes(full['cache_bytes'])} of cache."
        )
