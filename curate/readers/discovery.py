"""From what the user typed to an ordered list of sources, by names and sizes alone.

This runs on every run, unchanged ones too, so it opens no data file and imports neither Arrow nor NumPy. The price
is that a file's format comes from its name or from `format`, never from its content.
"""

from __future__ import annotations

import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import xxhash

from curate import storage
from curate.config import missing_path
from curate.corpus import MANIFEST, Corpus, is_corpus
from curate.errors import UserError, suggest
from curate.readers import hub
from curate.readers.selection import format_of, is_hidden, select
from curate.readers.spec import InputSpec

SMALL_FILE = 1 << 20
MANY_FILES = 64
GROUP_FILES = 1024  # a group ends after this many files on average, or after this many bytes
GROUP_BYTES = 8 << 20


@dataclass(frozen=True, slots=True)
class File:
    address: str
    name: str
    size: int
    stamp: str  # changes whenever the content does


@dataclass(frozen=True)
class Source:
    """One file, or a group of small files of one format."""

    spec: InputSpec
    format: str
    files: tuple[File, ...]
    revision: str | None = None  # the Hub commit that the files belong to
    skipped: tuple[str, ...] = ()  # on an input's first source: what its folder holds that is not read

    @property
    def name(self) -> str:
        return self.files[0].name + (f" and {len(self.files) - 1} more" if self.files[1:] else "")

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def holds_pages(self) -> bool:
        return self.format in ("warc", "arc", "html")


def discover(specs: Sequence[InputSpec], exclude: str = "") -> list[Source]:
    """The sources of all inputs, as listed and then by path. Nothing in the folder `exclude`, and no file twice."""
    inputs = [_find(spec, storage.absolute(exclude) if exclude else "") for spec in specs]
    # A file that two inputs cover goes to the one that gives it a split, or else to the first.
    owners: dict[tuple[str, str], int] = {}
    for number in sorted(range(len(specs)), key=lambda number: specs[number].split is None):
        for file in (file for source in inputs[number] for file in source.files):
            owners.setdefault((file.address, specs[number].text), number)
    sources: list[Source] = []
    names: set[str] = set()
    for number, found in enumerate(inputs):
        owned = [[file for file in each.files if owners[file.address, each.spec.text] == number] for each in found]
        # Names become ids, so two inputs that both hold "part-0.jsonl" must not share them.
        prefix = f"input{number + 1}/" if any(file.name in names for files in owned for file in files) else ""
        skipped = found[0].skipped if found else ()
        for source, files in zip(found, owned, strict=True):
            if files:
                files = [replace(file, name=prefix + file.name) for file in files] if prefix else files
                names.update(file.name for file in files)
                sources.append(replace(source, files=tuple(files), skipped=skipped))
                skipped = ()
    return sources


def _find(spec: InputSpec, exclude: str) -> list[Source]:
    try:
        return _Input(spec, exclude).sources()
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or spec.path}: {error.strerror or error}.") from None
    except Exception as error:  # each store's client has classes of its own
        if isinstance(error, UserError) or not storage.is_remote(spec.path):
            raise
        raise UserError(f"Cannot read {spec.path}: {error}. Check the address and your credentials.") from None


@dataclass
class _Input:
    spec: InputSpec
    exclude: str

    def sources(self) -> list[Source]:
        spec, path = self.spec, self.spec.path
        if path.startswith(("http://", "https://")):
            raise UserError(f"{path}: download it first, or give an s3:// or hf:// address.")
        if spec.format == "hub" or (spec.format is None and hub.is_dataset(path)):
            return self._hub()
        if spec.config:
            raise UserError(f"{path}: `config` chooses part of a Hub data set. Remove it, or add `format: hub`.")
        if self._excluded(path):
            raise UserError(f"The input {path} lies in the output folder. Choose another folder for --out.")
        if storage.is_folder(path):
            if spec.format == "corpus" or is_corpus(path):
                return self._corpus(path, os.path.basename(path))
            return self._choose(path, list(self._below(path)), whole_folder=True)
        if storage.exists(path):
            return self._group([(self._format(path), _file(path, os.path.basename(path)))], spec)
        if not glob.has_magic(path):
            raise UserError(missing_path(path))
        root = re.split(r"/[^/]*[*?[]", path, maxsplit=1)[0]
        return self._choose(root, list(self._matches(path)), whole_folder=path.endswith(("/*", "/**")))

    def _format(self, path: str) -> str:
        if format := format_of(path, self.spec):
            return format
        raise UserError(
            f"{path}: cannot tell the format from the name. Set the input's `format`, such as "
            "--set input.format=jsonl (or warc, parquet, csv, text, lines, file). Unpack a tar or zip file first."
        )

    def _excluded(self, address: str) -> bool:
        return bool(self.exclude) and f"{address}/".startswith(f"{self.exclude}/")

    def _matches(self, pattern: str) -> Iterator[tuple[str, Any]]:
        if storage.is_remote(pattern):
            listing = storage.filesystem(pattern).glob(pattern, detail=True)
            matches = {f"{pattern.partition('://')[0]}://{name}": entry for name, entry in listing.items()}
        else:
            matches = dict.fromkeys(glob.iglob(pattern, recursive=True))
        for address, entry in matches.items():
            if self._excluded(address):
                continue
            if not (entry["type"] == "directory" if entry else os.path.isdir(address)):
                yield address, entry
            elif "**" not in pattern:  # which matches the folder's files by itself
                yield from self._below(address)

    def _below(self, folder: str, parents: frozenset[str] = frozenset()) -> Iterator[tuple[str, Any]]:
        """The files below a folder, each with its entry in a remote listing. A hidden folder counts as one file."""
        if storage.is_remote(folder):
            for name, entry in storage.filesystem(folder).find(folder, detail=True).items():
                if not name.endswith("/") and not self._excluded(address := f"{folder.partition('://')[0]}://{name}"):
                    yield address, entry
            return
        real = os.path.realpath(folder)
        if real in parents or (self.exclude and real == os.path.realpath(self.exclude)):
            return
        for entry in os.scandir(folder):
            if entry.is_dir() and not is_hidden(entry.name):
                yield from self._below(entry.path, parents | {real})
            else:
                yield entry.path, None

    def _choose(self, root: str, listing: list[tuple[str, Any]], whole_folder: bool) -> list[Source]:
        entries = {address[len(root) + 1 :]: entry for address, entry in listing}
        manifests = sorted(os.path.dirname(name) for name in entries if name.endswith(f"/{MANIFEST}"))
        corpora = [folder for folder in manifests if is_corpus(f"{root}/{folder}")]
        inside = tuple(f"{folder}/" for folder in corpora)
        names = sorted(name for name in entries if not name.startswith(inside))
        readable = (name for name in names if format_of(name, self.spec) and not is_hidden(name))
        files = {name: _file(f"{root}/{name}", name, entries[name]) for name in readable}
        formats = select({name: file.size for name, file in files.items()}, self.spec, whole_folder)
        sources = self._group([(format, files[name]) for name, format in formats.items()], self.spec)
        sources += [source for folder in corpora for source in self._corpus(f"{root}/{folder}", folder)]
        skipped = tuple(_printable(name) for name in names if name not in formats)
        if not sources:
            visible = next((name for name in skipped if not is_hidden(name)), None)
            hint = f"Set the input's `format` to read files such as {visible}." if visible else "Check the path."
            raise UserError(f"{self.spec.path} has no files to read. {hint}")
        return [replace(sources[0], skipped=skipped), *sources[1:]]

    def _corpus(self, path: str, name: str) -> list[Source]:
        splits = Corpus.open(path).manifest.splits
        if self.spec.split not in (None, *splits):
            raise UserError(f"{path} has no split '{self.spec.split}'. {suggest(str(self.spec.split), splits)}")
        return [
            Source(self.spec.model_copy(update={"split": split}), "corpus", (file,))
            for split, part in splits.items()
            if self.spec.split in (None, split)
            for file in (_file(f"{path}/{shard.documents}", f"{name}/{shard.documents}") for shard in part.shards)
        ]

    def _hub(self) -> list[Source]:
        dataset = hub.resolve(self.spec)
        sources = []
        for split, addresses in dataset.splits.items():
            entries = hub.entries(addresses)
            files = [_file(address, dataset.name_of(address), entries.get(address)) for address in addresses]
            spec = self.spec.model_copy(update={"split": split})
            sources += self._group([(dataset.format, file) for file in files], spec)
        return [replace(source, revision=dataset.revision) for source in sources]

    def _group(self, files: list[tuple[str, File]], spec: InputSpec) -> list[Source]:
        """Whether a group ends at a file depends on that file alone, so a new file disturbs only its own group."""
        many = sum(file.size < SMALL_FILE for _, file in files) > MANY_FILES
        groups: list[tuple[str, list[File]]] = []
        unfinished: dict[str, list[File]] = {}
        for format, file in files:
            if file.size >= SMALL_FILE or not (many or format in ("file", "html")):
                groups.append((format, [file]))
                continue
            if format not in unfinished:
                groups.append((format, unfinished.setdefault(format, [])))
            unfinished[format].append(file)
            if xxhash.xxh32_intdigest(file.name.encode()) / 2**32 < 1 / GROUP_FILES + file.size / GROUP_BYTES:
                del unfinished[format]
        return [Source(spec, format, tuple(group)) for format, group in groups]


def _printable(name: str) -> str:
    """A file name may hold bytes that are not UTF-8; an id may not."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _file(address: str, name: str, entry: dict[str, Any] | None = None) -> File:
    if storage.is_remote(address):
        entry = entry or storage.filesystem(address).info(address)
        tags = (entry[key] for key in ("ETag", "etag", "blob_id", "LastModified", "mtime", "created") if key in entry)
        return File(address, name, entry["size"], f"{entry['size']}:{next(tags, '')}")
    status = os.stat(address)
    if not stat.S_ISREG(status.st_mode):
        raise UserError(f"{address} is not a regular file, and inputs are read more than once. Save it to a file.")
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    return File(address, _printable(name), status.st_size, stamp)
