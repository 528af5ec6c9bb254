"""What each source of a mixture holds. Opening one reads a manifest or file headers, and no tokens.

A source is a row of segments. A segment is a token file, or the selected documents of one shard; the further copies of
upsampled documents are further segments, after all the first ones, so that copies are far apart.
"""

from __future__ import annotations

import functools
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from curate import storage
from curate.config import Config, missing_path
from curate.corpus import SPLITS, TOKENIZER, Corpus, Shard, TokenizerRecord, is_corpus
from curate.errors import UserError
from curate.mixture import token_files
from curate.mixture.segments import Segment, Selection
from curate.mixture.slices import Slice, survey, token_arrays
from curate.mixture.spec import MixtureSpec, SourceSpec
from curate.tokens.locate import locate

if TYPE_CHECKING:
    import pyarrow as pa


def digest(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(repr(parts).encode())


@dataclass(eq=False)
class Source:
    """A corpus's train split or a slice of it, token files, or (with no segments) only a size."""

    tokens: int  # in one epoch, copies included
    fingerprint: str  # of the content
    selection: Slice | None = None
    files: Sequence[token_files.TokenFile] = field(default=(), repr=False)
    segments: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int64), repr=False)  # copy, shard, tokens
    tokenizer: TokenizerRecord | None = None
    tokenizer_file: str | None = None

    @property
    def corpus(self) -> Corpus | None:
        return self.selection.corpus if self.selection else None

    def documents(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The selected documents, once each and a shard at a time. Token files have none to give."""
        if (selection := self.selection) is None:
            return
        for shard in selection.train.shards:
            table = selection.corpus.read_documents(shard, columns)
            if selection.expressions:
                table = table.filter(selection.copies(shard, selection.corpus.read_tokens(shard)) > 0)
            yield table

    def open(self, index: int) -> Segment:
        copy, number, size = self.segments[index].tolist()
        if self.selection:
            path, segment = self.selection.corpus.path, _open_shard(self.selection, number, copy)
        else:
            path = self.files[number].path
            tokens, offsets = self.files[number].open()
            segment = Segment(tokens, offsets, lambda row: f"{os.path.basename(path)}:{row}")
        if segment.size != size:
            raise UserError(f"{path} has changed since the mixture was loaded, or `where` is random. Load it again.")
        return segment


def _open_shard(selection: Slice, number: int, copy: int) -> Segment:
    shard = selection.train.shards[number]
    batch = _on_disk(selection.corpus, shard).read_tokens(shard)
    (tokens, offsets), ids = token_arrays(batch), batch.column("id")
    segment = Segment(tokens, offsets.data, lambda row: ids[row].as_py())
    return Selection(segment, selection.copies(shard, batch) > copy) if selection.expressions else segment


def _on_disk(corpus: Corpus, shard: Shard) -> Corpus:
    """Only a local file can be mapped, so a remote shard is copied to the cache folder when first read."""
    if not storage.is_remote(corpus.path) or shard.tokens is None:
        return corpus
    folder = digest(corpus.path, corpus.manifest.fingerprint, corpus.manifest.splits["train"].fingerprint)
    local = Corpus(f"{storage.user_cache()}/shards/{folder}", corpus.manifest)
    if not storage.exists(local.file(shard.tokens)):
        with storage.reader(corpus.file(shard.tokens)) as remote, storage.writer(local.file(shard.tokens)) as copy:
            shutil.copyfileobj(remote, copy, 8 << 20)
    return local


def _open_corpus(path: str) -> Corpus:
    corpus = Corpus.open(path)
    if corpus.manifest.tokenizer is None:
        raise UserError(f"{path} has no tokens. Add a `tokenize` step to its pipeline and run it again.")
    if not any(shard.n_tokens for shard in corpus.shards("train")):
        raise UserError(f"{path} is empty: its train split has no documents. Build it again, or remove the source.")
    return corpus


@functools.lru_cache(maxsize=8)
def _read_tokenizer(file: str, content_hash: int) -> TokenizerRecord:
    from curate.tokens.encoder import Encoder

    return Encoder(file).record()


def _without_corpus(spec: SourceSpec) -> Source:
    paths = token_files.find(spec.path) if spec.path else []
    if not paths:
        if spec.path and storage.exists(spec.path):
            raise UserError(
                f"{spec.path} is neither a finished corpus nor local Megatron (.bin and .idx) or nanotron (.ds) "
                "token files. Build a corpus from it with `curate run`."
            )
        if spec.tokens is None:
            raise UserError(missing_path(spec.path or ""))
        return Source(spec.tokens, digest(spec.tokens))
    if spec.where or spec.upsample:
        raise UserError("token files have no columns for `where` or `upsample`. Remove it, or use a corpus.")
    files = token_files.describe(paths)
    segments = np.array([[0, number, file.n_tokens] for number, file in enumerate(files)], np.int64).reshape(-1, 3)
    source = Source(
        int(segments[:, 2].sum()), digest(*(file.fingerprint for file in files)), files=files, segments=segments
    )
    folder = os.path.dirname(paths[0])
    beside = f"{os.path.dirname(folder) if os.path.basename(folder) in SPLITS else folder}/{TOKENIZER}"
    if named := spec.tokenizer or next(filter(os.path.exists, (f"{folder}/{TOKENIZER}", beside)), None):
        source.tokenizer_file = locate(named)
        source.tokenizer = _read_tokenizer(source.tokenizer_file, hash(storage.read_bytes(source.tokenizer_file)))
        for file in files:
            if file.highest_sampled_id >= source.tokenizer.vocab_size:
                raise UserError(
                    f"{file.path} holds the id {file.highest_sampled_id}, but {named} has only "
                    f"{source.tokenizer.vocab_size}. Give the `tokenizer` that wrote it."
                )
    return source


def _check_tokenizers(sources: dict[str, Source], config: Config) -> None:
    known = [(name, source.tokenizer) for name, source in sources.items() if source.tokenizer]
    named = {file.tokenizer_name: name for name, each in sources.items() for file in each.files if file.tokenizer_name}
    if not known and len(named) > 1:
        (one, first), (other, name) = list(named.items())[:2]
        cause = f"files of '{first}' name the tokenizer {one}, and of '{name}', {other}"
        raise config.error(["sources", name], f"{cause}. If these are the same, give `tokenizer:`.")
    for name, source in sources.items() if known else ():
        first, tokenizer = known[0]
        if source.files and source.tokenizer is None:
            message = f"'{first}' uses {tokenizer.name}. Say which tokenizer wrote these files, with `tokenizer:`."
            raise config.error(["sources", name], message)
        if source.tokenizer and source.tokenizer.fingerprint != tokenizer.fingerprint:
            raise config.error(
                ["sources", name],
                f"'{name}' and '{first}' have different tokenizers ({source.tokenizer.name} and {tokenizer.name}). "
                f"Build '{name}' again with --set tokenize.tokenizer={sources[first].tokenizer_file or tokenizer.name}",
            )


def _open(given: SourceSpec, corpora: dict[str, Corpus]) -> Source:
    if not given.path or not (given.path in corpora or is_corpus(given.path)):
        return _without_corpus(given)
    if given.tokenizer:
        raise UserError("a corpus has a tokenizer of its own, and `tokenizer` is for token files. Remove it.")
    corpus = corpora[given.path] = corpora.get(given.path) or _open_corpus(given.path)
    selection = Slice(corpus, given.where, given.upsample)
    tokenizer, file = corpus.manifest.tokenizer, corpus.file(TOKENIZER)
    return Source(0, selection.train.fingerprint, selection, tokenizer=tokenizer, tokenizer_file=file)


def _count(sources: dict[str, Source], names: list[str], config: Config) -> list[list[int]]:
    """Sizes sources that draw on the same documents, and returns the kinds of document among them."""
    selections = [selection for name in names if (selection := sources[name].selection)]
    if not selections:
        return [[1] * len(names)]
    found = survey(selections, lambda index, error: config.error(["sources", names[index]], str(error)))
    for name, copies, segments in zip(names, found.digests, found.segments, strict=True):
        source = sources[name]
        source.segments = np.array(segments, np.int64).reshape(-1, 3)
        source.tokens = int(source.segments[:, 2].sum())
        source.fingerprint = digest(source.fingerprint, copies)
    return found.kinds


def open_sources(spec: MixtureSpec, config: Config) -> tuple[dict[str, Source], np.ndarray]:
    """The sources, and `repeats[kind, source]`: how often a pass over each reads each kind of document."""
    sources: dict[str, Source] = {}
    corpora: dict[str, Corpus] = {}
    overlapping: dict[object, list[int]] = {}
    for column, (name, given) in enumerate(spec.sources.items()):
        try:
            source = sources[name] = _open(given, corpora)
        except UserError as error:
            raise config.error(["sources", name], str(error)) from None
        shards = [shard.n_documents for shard in source.selection.train.shards] if source.selection else []
        overlapping.setdefault((source.fingerprint, *shards) if shards or source.files else name, []).append(column)
    _check_tokenizers(sources, config)
    names, blocks = list(sources), []
    for columns in overlapping.values():
        kinds = _count(sources, [names[column] for column in columns], config)
        blocks.append(np.zeros((len(kinds), len(sources)), np.uint8))
        blocks[-1][:, columns] = kinds
    for name, source in sources.items():
        if not source.tokens:
            cause = "no document passes its `where` or `upsample`. Loosen that" if source.corpus else "fill its files"
            raise config.error(["sources", name], f"'{name}' is empty: {cause}, or remove the source.")
    return sources, np.concatenate(blocks)
