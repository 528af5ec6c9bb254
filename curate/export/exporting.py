"""Chooses the writer for a source and a format, and replaces an earlier export only when the new one is whole.

Files are written to a staging folder inside the output and then moved, so the disk briefly holds both exports.
`export.json` lists the files, which is how the next export tells ours from the user's.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from curate import console, folders, hub, storage
from curate.corpus import SPLITS, TOKENIZER, Corpus, TokenizerRecord
from curate.errors import UserError, require, suggest
from curate.export.tokens import WRITERS, Part
from curate.mixture.mixture import Mixture
from curate.mixture.schedule import Stage
from curate.mixture.slices import token_arrays
from curate.tokens.locate import TOKENIZER_CONFIG

FORMATS = (*WRITERS, "parquet", "hf")
FLAT_FORMATS = ("llmc", "nanogpt")
RECORD, RECORD_VERSION = "export.json", 1
STAGED = ".staged"
CHUNK_TOKENS = 1 << 21

Advance = Callable[[float], None]


@contextmanager
def _replacing(out: str, record: dict[str, Any]) -> Iterator[str]:
    """Yields a folder whose files then take the place of the last export's."""
    staged = f"{out}/{STAGED}"
    with folders.claim(out, "export"):
        storage.remove(staged, storage.walk(staged))
        try:
            yield staged
            present = set(storage.walk(out))
            record["files"] = [name for name in storage.walk(staged) if name != folders.MARKER]
            ours = present.intersection(storage.read_json(f"{out}/{RECORD}")["files"] if RECORD in present else ())
            for name in sorted(present.intersection(record["files"]) - ours):
                raise UserError(f"{out}/{name} is not from an export. Move it, or choose another --out.")
            storage.write_json(f"{staged}/{RECORD}", record)
            storage.remove(out, sorted(ours))
            for name in (RECORD, *record["files"]):
                storage.move(f"{staged}/{name}", f"{out}/{name}")
        finally:
            storage.remove(out, [f"{STAGED}/{name}" for name in storage.walk(staged)])
            if not storage.is_remote(out):
                for empty, _, _ in os.walk(staged, topdown=False):
                    os.rmdir(empty)


def _write_tokenizer(file: str, tokenizer: TokenizerRecord, folder: str) -> None:
    storage.write_bytes(f"{folder}/{TOKENIZER}", storage.read_bytes(file))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": tokenizer.end_token}
    storage.write_json(f"{folder}/{TOKENIZER_CONFIG}", settings)


def _tokenizer_name(tokenizer: TokenizerRecord, out: str) -> str:
    """What nanotron will pass to `AutoTokenizer.from_pretrained`."""
    return tokenizer.name if hub.is_name(tokenizer.name) else out


def _split_of(corpora: Sequence[Corpus], split: str, tokenizer: TokenizerRecord, advance: Advance) -> Part:
    shards = [(corpus, shard) for corpus in corpora for shard in corpus.shards(split)]

    def chunks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for corpus, shard in shards:
            ids, offsets = token_arrays(corpus.read_tokens(shard))
            yield ids, np.diff(offsets)
            advance(len(ids))

    return Part(split, sum(shard.n_tokens for _, shard in shards), chunks(), tokenizer)


def _export_corpus(corpus: Corpus, format: str, out: str) -> dict[str, Any]:
    manifest, tokenizer = corpus.manifest, corpus.manifest.tokenizer
    if format in WRITERS and tokenizer is None:
        raise UserError(f"{corpus.path} has no tokens. Add a `tokenize` step to its pipeline, or use --format parquet.")
    splits = {name: {"documents": s.n_documents, "tokens": s.n_tokens} for name, s in manifest.splits.items()}
    record = _record(format, "corpus", manifest.fingerprint, manifest.tokens, tokenizer) | {"splits": splits}
    size = sum(shard.n_tokens or shard.n_bytes for shard in corpus.shards())
    with _replacing(out, record) as folder, console.progress("Exporting", size) as advance:
        if tokenizer:
            _write_tokenizer(corpus.file(TOKENIZER), tokenizer, folder)
        if tokenizer and format in WRITERS:
            for split in manifest.splits:
                WRITERS[format](_split_of([corpus], split, tokenizer, advance), folder, _tokenizer_name(tokenizer, out))
        else:
            from curate.export.tables import write_documents
            from curate.report.card import card

            write_documents(corpus, f"{folder}/documents" if format == "hf" else folder, format != "hf", advance)
            if format == "hf":
                storage.write_bytes(f"{folder}/README.md", card(corpus).encode())
    if format in FLAT_FORMATS and SPLITS[1] not in splits:
        console.say("note: this trainer also wants a validation file. Add a `split` step to the corpus's pipeline.")
    return record


def _batches(
    mixture: Mixture, stages: Sequence[Stage], boundaries: bool, advance: Advance
) -> Iterator[tuple[str, Any]]:
    for stage in stages:
        end, rows = stage.first_sequence + stage.sequences, max(1, CHUNK_TOKENS // stage.sequence_length)
        for start in range(stage.first_sequence, end, rows):
            batch = mixture.read(start, min(start + rows, end), boundaries=boundaries)
            yield stage.name, batch
            advance(len(batch["source"]) * stage.sequence_length)


def _export_mixture(mixture: Mixture, format: str, out: str, stage: str | None) -> dict[str, Any]:
    if format == "hf":
        raise UserError("--format hf is for a corpus or a training run. For a mixture, use --format parquet.")
    stages = mixture.stages[mixture.stages_named(stage)]
    if format not in ("megatron", "parquet") and len({each.sequence_length for each in stages}) > 1:
        names = ", ".join(each.name for each in stages)
        raise UserError(
            f"{format} files have one sequence length, and these stages do not: {names}. Export each with --stage."
        )
    for name, source in mixture.spec.sources.items():
        if f"{source.path}/".startswith(f"{out}/"):
            raise UserError(f"{out} holds the source '{name}'. Choose another --out.")
    mixture.read(0, 1)  # refuses a source without data before a folder is made
    tokenizer, tokens = mixture.tokenizer, sum(each.tokens for each in stages)
    record = _record(format, "mixture", mixture.fingerprint, tokens, tokenizer)
    record["batch_tokens"] = mixture.spec.batch_tokens
    record["stages"] = [
        {"name": s.name, "sequences": s.sequences, "sequence_length": s.sequence_length} for s in stages
    ]
    with _replacing(out, record) as folder, console.progress("Exporting", tokens) as advance:
        _write_tokenizer(mixture.tokenizer_file, tokenizer, folder)
        batches = _batches(mixture, stages, format == "parquet", advance)
        if format == "parquet":
            from curate.export.tables import write_sequences

            write_sequences(batches, folder)
            return record
        chunks = (
            (ids.ravel(), np.full(len(ids), ids.shape[1])) for ids in (batch["input_ids"] for _, batch in batches)
        )
        parts = [Part("train", tokens, chunks, tokenizer, mixture.spec.batch_tokens)]
        if format in FLAT_FORMATS:  # these trainers do not start without a validation file
            corpora = {each.corpus.path: each.corpus for each in mixture.sources.values() if each.corpus}
            parts.append(_split_of(list(corpora.values()), "validation", tokenizer, lambda _: None))
        for part in parts:
            if part.tokens:
                WRITERS[format](part, folder, _tokenizer_name(tokenizer, out))
    return record


def _record(format: str, kind: str, fingerprint: str, tokens: int, tokenizer: TokenizerRecord | None) -> dict[str, Any]:
    described = tokenizer.model_dump(exclude={"name", "backends"}) if tokenizer else None  # a name may be a local path
    return {
        "format_version": RECORD_VERSION,
        "format": format,
        "of": kind,
        "fingerprint": fingerprint,
        "tokens": tokens,
        "tokenizer": described,
    }


def _export_run(run: str, format: str, out: str) -> dict[str, Any]:
    if format != "hf":
        raise UserError(f"{run} is a training run, which has one format. Use --format hf.")
    require("torch", "train")
    from curate_train.export import export_hf

    record = {"format_version": RECORD_VERSION, "format": format, "of": "run"}
    with _replacing(out, record) as folder:
        export_hf(run, folder)
    return record


def export_as(
    source: str | os.PathLike[str] | Corpus | Mixture,
    format: str,
    out: str | os.PathLike[str],
    *,
    stage: str | None = None,
    overrides: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Writes a corpus, a mixture in training order, or a training run's model. Returns what export.json holds.

    `format` is megatron, nanotron, llmc, nanogpt, parquet or hf. `stage` and `overrides` are for a mixture.
    """
    format, folder = format.lower(), storage.absolute(out)
    if format not in FORMATS:
        raise UserError(f"--format: unknown format '{format}'. {suggest(format, FORMATS)}")
    if isinstance(source, Mixture):
        return _export_mixture(
            Mixture.load(source.to_dict(), overrides) if overrides else source, format, folder, stage
        )
    address = storage.absolute(source)
    if not storage.is_folder(address):
        return _export_mixture(Mixture.load(source, overrides), format, folder, stage)
    if stage or overrides:
        raise UserError(f"--stage and --set are for a mixture file, and {address} is a folder. Leave them out.")
    if storage.exists(f"{address}/run.json"):
        return _export_run(address, format, folder)
    return _export_corpus(Corpus.open(address), format, folder)
