"""One build from start to finish: warm up, read, run the passes, write the manifest, commit."""

from __future__ import annotations

import uuid
from collections.abc import Sequence

from curate import __version__
from curate.corpus import SPLITS, Corpus, Manifest, RuleRecord, Split, StepRecord
from curate.engine import sampling
from curate.engine.commit import STAGED, commit
from curate.engine.fingerprints import fingerprint
from curate.engine.flow import Decide, Job, Measure
from curate.engine.passes import Passes, leading_labels
from curate.engine.pieces import Piece
from curate.engine.reading import Reading, ingest, listing, read_sources
from curate.engine.run import Request
from curate.engine.tally import Tally
from curate.engine.writing import files_of
from curate.executors import open_executor
from curate.pipeline import READ
from curate.steps.base import ITS_VALUE, Step
from curate.steps.tokenize import Tokenize


def build(request: Request) -> Corpus:
    steps, sources = request.pipeline.steps, [source for _, source in request.sources]
    pages = any(source.holds_pages for source in sources)
    for step in steps.values():
        if pages or step.name != "extract":
            step.warm()
    job = Job(request.out, steps, request.memo_fingerprints)
    leading = leading_labels(steps, pages)
    operations = tuple(operation(label) for label in leading for operation in (Measure, Decide))
    opening = [(label, request.step_fingerprints[label]) for label in leading]
    sample = sampling.draw(sources, request.sample) if request.sample else None
    with open_executor(request.executor, 1 if sample else request.workers, job) as executor:
        passes = Passes(job, executor, request.step_fingerprints, may_be_empty=sample is not None)
        if sample:
            # Under a name of its own each time: the projection needs to see the work done.
            first = ingest(job, uuid.uuid4().hex, [sample.documents], operations, sample.notes)
        else:
            readings = [Reading(fingerprint(name, opening), source, operations) for name, source in request.sources]
            first = read_sources(job, executor, readings, " to ".join([READ, *leading[-1:]]))
            passes.in_use |= {listing(reading.name) for reading in readings}
        passes.begin(first)
        for label in list(steps)[len(leading) :]:
            passes.add(label)
        written = passes.finish(mask_excerpts=request.pipeline.has("pii"))

    tokenize = steps.get("tokenize")
    encoder = tokenize.encoder(passes.answers.get("tokenize")) if isinstance(tokenize, Tokenize) else None
    splits = _splits(written)
    manifest = Manifest(
        curate_version=__version__,
        fingerprint=request.fingerprint,
        pipeline=request.pipeline.resolved(),
        inputs=[
            {"name": source.name, "format": source.format, "files": len(source.files), "bytes": source.size}
            | {"fingerprint": name}
            for name, source in request.sources
        ],
        notices=request.notices,
        incomplete_inputs={file: damage for piece in first for file, damage in piece.damage.items()},
        documents_in=passes.tallies[READ].documents_in,
        documents_out=sum(split.n_documents for split in splits.values()),
        tokens=sum(split.n_tokens for split in splits.values()),
        steps=[_record(label, steps.get(label), passes.tallies[label]) for label in (READ, *steps)],
        tokenizer=encoder.record() if encoder else None,
        splits=splits,
        dropped=[piece.ledger for piece in written if piece.ledger],
    )
    if sample:
        files = [f"{job.cache}/{STAGED}/{name}" for piece in written for name in files_of(piece)]
        cache = [f"{job.cache}/{name}" for name in passes.in_use if name.startswith("pieces/")]
        manifest.sample = sample.project(manifest, passes.tallies, files, cache)
    return commit(request.out, manifest, encoder.json() if encoder else None, passes.in_use)


def _splits(written: Sequence[Piece]) -> dict[str, Split]:
    by_split = {split: [piece.shards[split] for piece in written if split in piece.shards] for split in SPLITS}
    return {
        split: Split(fingerprint=fingerprint([(shard.documents, shard.tokens) for shard in shards]), shards=shards)
        for split, shards in by_split.items()
        if shards
    }


def _record(label: str, step: Step | None, tally: Tally) -> StepRecord:
    rules = [rule for rule in step.rules() if rule.reason != ITS_VALUE] if step else []
    return StepRecord(
        name=label,
        documents_in=tally.documents_in,
        documents_out=tally.documents_out,
        bytes_in=tally.bytes_in,
        bytes_out=tally.bytes_out,
        dropped=dict(sorted(tally.dropped.items(), key=lambda entry: (-entry[1], entry[0]))),
        seconds=round(tally.seconds, 3),
        reused=not tally.computed,
        counts={name: count for name, count in sorted(tally.counts.items()) if count},
        rules=[RuleRecord.model_validate(rule, from_attributes=True) for rule in rules],
    )
