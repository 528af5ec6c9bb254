"""Names for results, made from everything that decides them: content, settings and code. Never from a file's path."""

from __future__ import annotations

import functools
import os
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import orjson
import xxhash
from pydantic import BaseModel

from curate import storage
from curate.config import Address
from curate.corpus import Corpus, is_corpus
from curate.readers.discovery import Source
from curate.steps.base import Step

_LIBRARIES = ("ftfy", "langcodes", "pyarrow", "pycld2", "resiliparse", "stopwordsiso", "tokenizers", "trafilatura")


def fingerprint(*parts: Any) -> str:
    return xxhash.xxh3_128_hexdigest(orjson.dumps(parts, default=repr, option=orjson.OPT_NON_STR_KEYS))


@functools.cache
def code_fingerprint() -> str:
    """Of curate itself and the libraries that shape documents, so that an upgrade leaves nothing stale."""
    package = Path(__file__).parents[1]
    files = sorted([*package.glob("*.py"), *package.glob("[!_]*/*.*")])
    versions = {}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return fingerprint([_hash_file(str(path)) for path in files], versions)


def _hash_file(address: str) -> str:
    digest = xxhash.xxh3_128()
    with open(address, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


class Fingerprinter:
    """Hashes each local file once, and remembers the result by its size and times. A remote file counts by ETag."""

    def __init__(self, memory: str) -> None:
        self._memory = memory
        self._known: dict[str, list[str]] = storage.read_json(memory) if storage.exists(memory) else {}
        self._used: dict[str, list[str]] = {}

    def save(self) -> None:
        if self._used != self._known:
            storage.write_json(self._memory, self._used)

    def _file(self, address: str, stamp: str | None = None) -> str:
        if storage.is_remote(address):
            return stamp or storage.filesystem(address).ukey(address)
        status = os.stat(address)
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        known = self._known.get(address)
        self._used[address] = known if known and known[0] == stamp else [stamp, _hash_file(address)]
        return self._used[address][1]

    def _by_content(self, value: Any) -> Any:
        if isinstance(value, Address):
            address = str(value)
            if not storage.is_folder(address):
                return self._file(address)
            if is_corpus(address):
                return Corpus.open(address).manifest.fingerprint
            return {name: self._file(f"{address}/{name}") for name in storage.walk(address)}
        if isinstance(value, dict | BaseModel):
            return {str(key): self._by_content(item) for key, item in dict(value).items()}
        if isinstance(value, list | tuple):
            return [self._by_content(item) for item in value]
        return sorted(map(repr, value)) if isinstance(value, set | frozenset) else value

    def step(self, step: Step, without: Collection[str] = ()) -> str:
        options = {name: getattr(step, name) for name in type(step).model_fields if name not in without}
        return fingerprint(step.name, self._by_content([options, step.identity()]))

    def sources(self, sources: Sequence[Source]) -> list[str]:
        large = [file for source in sources for file in source.files if file.size > 64 << 20]
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda file: self._file(file.address, file.stamp), large))
        self._known |= {file.address: self._used[file.address] for file in large if file.address in self._used}
        return [
            fingerprint(
                code_fingerprint(),
                source.name,
                source.format,
                source.revision,
                source.spec.model_dump(exclude={"path"}),
                [(file.name, self._file(file.address, file.stamp)) for file in source.files],
            )
            for source in sources
        ]
