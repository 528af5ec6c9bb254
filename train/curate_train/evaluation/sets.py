"""Which held-out text judges a run.

A set is chosen as text, by content hash, so it does not depend on the tokenizer, the seed or the order of files. One
that is larger than `eval_bytes` is cut into passages and sampled, so that no single long document stands for it.
"""

from __future__ import annotations

import os
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import pyarrow as pa
import xxhash

from curate import storage
from curate.buffers import views
from curate.config import missing_path
from curate.corpus import Corpus, is_corpus
from curate.errors import UserError
from curate.mixture.mixture import Mixture
from curate.mixture.slices import Slice
from curate.mixture.sources import digest
from curate.readers.discovery import discover
from curate.readers.spec import InputSpec
from curate.readers.units import read_all
from curate.tokens.encoder import Encoder
from curate_train.evaluation.overlap import seen_in_training
from curate_train.evaluation.rows import EvalRows, lay_out
from curate_train.evaluation.tasks import Item, read_task
from curate_train.experiment import Experiment
from curate_train.records import EvalRecord

READ_FACTOR, POOL_FACTOR = 200, 20  # times eval_bytes: how much is read, and how much is checked against training
PASSAGE = 4096  # characters
TINY_BYTES, TINY_ITEMS = 10_000, 100
CURVE_BYTES = 60_000
CURVE_SHARE = 0.15  # all validations together read this share of a run's tokens, at a third of the cost


@dataclass(frozen=True)
class Held:
    """Documents, or the items of a task."""

    name: str
    path: str
    content: list[Any]
    left_out: int = 0

    @property
    def is_task(self) -> bool:
        return bool(self.content) and isinstance(self.content[0], Item)


def _text(each: str | Item) -> str:
    return each.text if isinstance(each, Item) else each


def _sample(content: Iterable[Any], budget: int) -> list[Any]:
    """The part with the lowest hashes, up to the one that fills the budget."""
    ranked = sorted(content, key=lambda each: xxhash.xxh3_64_intdigest(_text(each).encode()))
    starts = accumulate((len(_text(each).encode()) for each in ranked), initial=0)
    return [each for each, start in zip(ranked, starts, strict=False) if start < budget]


def _cut(content: list[Any], budget: int) -> list[Any]:
    if content and isinstance(content[0], str) and sum(len(text.encode()) for text in content) > budget:
        content = [text[start : start + PASSAGE] for text in content for start in range(0, len(text), PASSAGE)]
    return _sample(content, budget)


def _gather(tables: Iterable[pa.Table], budget: int) -> list[str]:
    texts, size = [], 0
    for table in tables:
        texts += [text for view in views(table["text"]) if (text := str(view, "utf-8")).strip()]
        if (size := size + table["text"].nbytes) > READ_FACTOR * budget:
            break
    return _sample(texts, POOL_FACTOR * budget)


def _corpus_tables(selection: Slice, split: str) -> Iterator[pa.Table]:
    shards = selection.corpus.shards(split)
    for shard in random.Random(0).sample(shards, len(shards)):
        table = selection.corpus.read_documents(shard, ["text"])
        if selection.expressions:
            table = table.filter(selection.copies(shard, selection.corpus.read_tokens(shard)) > 0)
        yield table


def _file_tables(address: str) -> Iterator[pa.Table]:
    for table in read_all(InputSpec(path=address)):
        if "text" not in table.schema.names:
            raise UserError(
                f"{address} holds web pages, not text. Make a corpus of it with `curate run`, and give that."
            )
        yield table


def _stem(address: str) -> str:
    name = address.rstrip("/").rpartition("/")[2]
    return name if storage.is_folder(address) else name.partition(".")[0].strip("*") or name


def _read_path(path: str | os.PathLike[str], budget: int) -> list[Held]:
    """One set, or one for each file of a folder of tasks."""
    address = storage.absolute(path)
    if not storage.is_remote(address) and not storage.exists(address) and not set("*?[") & set(address):
        raise UserError(f"eval: {missing_path(address)}")
    if is_corpus(address):
        corpus = Corpus.open(address)
        split = "validation" if corpus.shards("validation") else "train"
        return [Held(_stem(address), address, _gather(_corpus_tables(Slice(corpus), split), budget))]
    files = [file.address for source in discover([InputSpec(path=address)]) for file in source.files]
    if files and read_task(files[0]):
        return [Held(_stem(file), file, read_task(file) or _gather(_file_tables(file), budget)) for file in files]
    return [Held(_stem(address), address, _gather(_file_tables(address), budget))]


def _source_sets(mixture: Mixture, budget: int) -> list[Held]:
    """The validation split of each source that has one, sliced as the source is."""
    slices = {name: source.selection for name, source in mixture.sources.items() if source.selection}
    return [
        Held(name, each.corpus.path, texts)
        for name, each in slices.items()
        if (texts := _gather(_corpus_tables(each, "validation"), budget))
    ]


def _shared_sets(mixtures: Sequence[Mixture], budget: int) -> list[Held]:
    """The whole validation split of each corpus that every mixture reads."""

    def corpora(mixture: Mixture) -> dict[str, tuple[str, Corpus]]:
        found: dict[str, tuple[str, Corpus]] = {}
        used = [pair for pair, read in zip(mixture.sources.items(), mixture.shares.sum(axis=0), strict=True) if read]
        for name, source in sorted(used, key=lambda pair: bool(mixture.spec.sources[pair[0]].where)):
            if source.corpus and (split := source.corpus.manifest.splits.get("validation")):
                label = _stem(source.corpus.path) if mixture.spec.sources[name].where else name
                found.setdefault(split.fingerprint, (label, source.corpus))
        return found

    first, *others = map(corpora, mixtures)
    return [
        Held(name, corpus.path, _gather(_corpus_tables(Slice(corpus), "validation"), budget))
        for key, (name, corpus) in first.items()
        if all(key in other for other in others)
    ]


@dataclass
class Evals:
    """The sets that judge some experiments, and their rows for each tokenizer and sequence length."""

    sets: list[Held] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    _encoders: dict[str, Encoder] = field(default_factory=dict)
    _rows: dict[object, list[EvalRows]] = field(default_factory=dict)

    @classmethod
    def choose(cls, experiments: Sequence[Experiment], paths: Sequence[Any], *, comparing: bool) -> Evals:
        """From `paths`, else the mixtures' `evals`, else validation splits; less what any of them trains on."""
        evals, mixtures = cls(), [each.mixture for each in experiments]
        budget = max(each.settings.eval_bytes for each in experiments)
        if not paths and len({frozenset(mixture.spec.evals) for mixture in mixtures} - {frozenset()}) > 1:
            evals.notices.append("The mixtures name different evals, so each is judged by all of them.")
        named = dict.fromkeys(map(storage.absolute, paths or [path for each in mixtures for path in each.spec.evals]))
        if named:
            found = [held for path in named for held in _read_path(path, budget)]
        else:
            found = _shared_sets(mixtures, budget) if comparing else _source_sets(mixtures[0], budget)
        seen = evals._seen([_text(each) for held in found for each in held.content], mixtures)
        names: Counter[str] = Counter()
        for held in found:
            names[held.name] += 1
            kept = [each for each in held.content if _text(each) not in seen]
            name = held.name if names[held.name] == 1 else f"{held.name}-{names[held.name]}"
            chosen = replace(held, name=name, content=_cut(kept, budget), left_out=len(held.content) - len(kept))
            evals._add(chosen, required=comparing or bool(named))
        if not evals.sets:
            cause = "These mixtures share no corpus with" if len(mixtures) > 1 else "No source has"
            message = f"{cause} a validation split, so there is no held-out text to judge by."
            if comparing:
                raise UserError(f"{message} Give --eval, or add a `split` step to the pipelines.")
            evals.notices.append(f"{message} Add `evals` to the mixture, or a `split` step to the pipelines.")
        return evals

    def _seen(self, texts: list[str], mixtures: Sequence[Mixture]) -> set[str]:
        seen: set[str] = set()
        for key, mixture in {each.tokenizer.fingerprint: each for each in mixtures}.items():
            alike = [each for each in mixtures if each.tokenizer.fingerprint == key]
            sources = [source for each in alike for source in each.sources.values()]
            seen |= seen_in_training(texts, sources, self._encoder(mixture))
        return seen

    def _add(self, held: Held, required: bool) -> None:
        if not held.content:
            cause = f"all {held.left_out:,} of its documents occur in training" if held.left_out else "it holds no text"
            message = f"The eval '{held.name}' ({held.path}) is empty: {cause}."
            if required:
                raise UserError(f"{message} Give --eval held-out text, such as a corpus built with a `split` step.")
            self.notices.append(message)
            return
        self.sets.append(held)
        size = sum(len(_text(each).encode()) for each in held.content)
        if held.left_out:
            self.notices.append(f"Left out of '{held.name}', as they occur in training: {held.left_out:,} documents.")
        if len(held.content) < TINY_ITEMS if held.is_task else size < TINY_BYTES:
            amount = f"{len(held.content)} items" if held.is_task else f"{size:,} bytes"
            self.notices.append(f"The eval '{held.name}' is tiny ({amount}), so it may not stand for its domain.")

    def _encoder(self, mixture: Mixture) -> Encoder:
        record = mixture.tokenizer
        if record.fingerprint not in self._encoders:
            self._encoders[record.fingerprint] = Encoder(mixture.tokenizer_file, record.end_token)
        return self._encoders[record.fingerprint]

    def _lay_out(self, sets: Iterable[Held], mixture: Mixture) -> list[EvalRows]:
        return [lay_out(held.name, held.content, self._encoder(mixture), mixture.spec.sequence_length) for held in sets]

    def rows(self, mixture: Mixture) -> list[EvalRows]:
        key = mixture.tokenizer.fingerprint, mixture.spec.sequence_length
        if key not in self._rows:
            self._rows[key] = self._lay_out(self.sets, mixture)
        return self._rows[key]

    def curves(self, experiment: Experiment) -> list[EvalRows]:
        """A little of each source's validation split, to be read several times in a run."""
        mixture, validations = experiment.mixture, experiment.settings.validations
        sources = tuple((name, source.fingerprint) for name, source in mixture.sources.items())
        key = sources, mixture.tokenizer.fingerprint, mixture.spec.sequence_length
        if validations and key not in self._rows:
            sets = [
                replace(held, content=_cut(held.content, CURVE_BYTES)) for held in _source_sets(mixture, CURVE_BYTES)
            ]
            self._rows[key] = self._lay_out(sets, mixture) or [each for each in self.rows(mixture) if not each.is_task]
        whole = self._rows[key] if validations else []
        return [rows.thinned(int(CURVE_SHARE * mixture.tokens / validations / len(whole))) for rows in whole]

    def records(self, weights: Sequence[float] | None = None) -> list[EvalRecord]:
        return [
            EvalRecord(
                name=held.name,
                path=held.path,
                kind="cloze" if held.is_task else "text",
                fingerprint=digest(held.content),
                documents=len(held.content),
                bytes=sum(len((each.answers[0] if held.is_task else each).encode()) for each in held.content),
                left_out=held.left_out,
                weight=weights[index] if weights else 1 / len(self.sets),
            )
            for index, held in enumerate(self.sets)
        ]

    def note_changes(self, earlier: Iterable[EvalRecord]) -> None:
        """Flags a set that is not what it was when this folder was last written."""
        before = {record.name: record.fingerprint for record in earlier}
        self.notices += [
            f"The eval '{record.name}' has changed since the last result here, so the two cannot be compared."
            for record in self.records()
            if before.get(record.name, record.fingerprint) != record.fingerprint
        ]
