"""Makes staged files the corpus, and clears away what is no longer part of it.

New files go in beside the old ones, under other names, and replacing the manifest switches from one build to the
next. Every move can be repeated, so a run that is killed anywhere in here is finished by the next.
"""

from __future__ import annotations

import glob
import re
from collections.abc import Collection

from curate import storage
from curate.corpus import MANIFEST, TOKENIZER, Corpus, Manifest, is_corpus

STAGED = "staged"
FILE_HASHES = "hashes.json"
CARD, REPORT = "README.md", "report.html"
_DATA_FOLDERS = ("documents", "tokens", "dropped")
_OUR_NAMES = re.compile(r"(\w+/)?\d{6,}-[0-9a-f]{16}\.(parquet|arrow)")  # a user's own files are left alone


def _data_files(manifest: Manifest) -> set[str]:
    shards = [shard for split in manifest.splits.values() for shard in split.shards]
    return {name for shard in shards for name in (shard.documents, shard.tokens) if name} | set(manifest.dropped)


def _present(out: str) -> set[str]:
    found = ((folder, name) for folder in _DATA_FOLDERS for name in storage.walk(f"{out}/{folder}"))
    return {f"{folder}/{name}" for folder, name in found if _OUR_NAMES.fullmatch(name)}


def _tidy(corpus: Corpus) -> None:
    storage.remove(corpus.path, sorted(_present(corpus.path) - _data_files(corpus.manifest)))
    if not storage.is_remote(corpus.path):
        storage.remove(corpus.path, glob.glob(".*.partial", root_dir=corpus.path))
    if not storage.exists(corpus.file(CARD)):
        from curate.report.card import write_card

        write_card(corpus)
    if not storage.exists(corpus.file(REPORT)):
        from curate.report import write_report

        write_report(corpus.path)


def unchanged(out: str, fingerprint: str) -> Corpus | None:
    """The corpus in a folder, if it is whole and was built from the same input and settings."""
    if not is_corpus(out):
        return None
    corpus = Corpus.open(out)
    manifest = corpus.manifest
    if manifest.fingerprint != fingerprint or _data_files(manifest) - _present(out):
        return None
    if manifest.tokenizer and not storage.exists(corpus.file(TOKENIZER)):
        return None
    _tidy(corpus)
    for step in manifest.steps:
        step.reused, step.seconds = True, 0.0
    return corpus


def commit(out: str, manifest: Manifest, tokenizer: bytes | None, cache_in_use: Collection[str]) -> Corpus:
    corpus, cache = Corpus(out, manifest), f"{out}/.cache"
    old_tokenizer = storage.read_bytes(corpus.file(TOKENIZER)) if storage.exists(corpus.file(TOKENIZER)) else None
    # All that takes space is written first, so that a full disk leaves the last corpus whole.
    storage.write_bytes(f"{cache}/{STAGED}/{MANIFEST}", manifest.model_dump_json(indent=2).encode())
    if tokenizer:
        storage.write_bytes(f"{cache}/{STAGED}/{TOKENIZER}", tokenizer)
    for name in sorted(_data_files(manifest) - _present(out)):
        storage.move(f"{cache}/{STAGED}/{name}", corpus.file(name))
    outdated = [CARD, REPORT]
    if tokenizer != old_tokenizer:
        outdated += [MANIFEST, TOKENIZER]  # no manifest may ever stand beside another build's tokenizer
    storage.remove(out, [name for name in outdated if storage.exists(corpus.file(name))])
    if tokenizer and tokenizer != old_tokenizer:
        storage.move(f"{cache}/{STAGED}/{TOKENIZER}", corpus.file(TOKENIZER))
    storage.move(f"{cache}/{STAGED}/{MANIFEST}", corpus.file(MANIFEST))
    _tidy(corpus)
    if manifest.sample is None:  # a sample must not sweep away an interrupted full run
        storage.remove(
            cache, [name for name in storage.walk(cache) if name != FILE_HASHES and name not in cache_in_use]
        )
    return corpus
