"""Which files of a folder are its documents.

A downloaded data set comes with a README, metadata and scripts; a source tree comes with JSON settings and CSV
fixtures. Each would spoil the other's corpus, so a folder is taken as one or the other. That is a guess from names
and sizes: whatever it leaves out is reported, and a glob or `format` overrules it.
"""

from __future__ import annotations

import re

from curate.readers.spec import CODE, EXTENSIONS, InputSpec, extension_of

_HIDDEN = re.compile(r"(^|/)(\.|(__pycache__|__MACOSX|node_modules)(/|$))")
_PAPERWORK = re.compile(
    r"(^|/)((readme|licen[cs]e|copying|notice|changelog|citation|requirements|robots|checksums|(md5|sha\d+)sums?)"
    r"(\.(md|rst|txt))?|(dataset_infos?|dataset_dict|state|manifest|metadata|stats)\.json|_success)$",
    re.IGNORECASE,
)
_CODE = frozenset(CODE.split())
_DOCUMENTS = ("file", "html", "text")
_ONLY_DATA = ("warc", "wet", "arc", "jsonl", "parquet", "arrow")  # formats that settings never come in
# The formats by extension that a stated format also reads.
_ALIKE = {"lines": "text", "paragraphs": "text", "jsonl": "json", "json": "jsonl", "csv": "tsv", "tsv": "csv"}


def is_hidden(name: str) -> bool:
    return _HIDDEN.search(name) is not None


def format_of(name: str, spec: InputSpec) -> str | None:
    implied = EXTENSIONS.get(extension_of(name))
    if spec.format:
        return "wet" if (spec.format, implied) == ("warc", "wet") else spec.format
    return "text" if spec.separator and implied in (None, "file") else implied


def select(sizes: dict[str, int], spec: InputSpec, whole_folder: bool) -> dict[str, str]:
    """The format of each file to read. What a glob matches is all read, if its format is known."""
    names = list(sizes)
    if whole_folder and spec.format != "file":
        names = _of_format(names, spec.format) if spec.format else _documents(sizes, bool(spec.separator))
    return {name: format for name in names if (format := format_of(name, spec))}


def _of_format(names: list[str], format: str) -> list[str]:
    names = [name for name in names if not _PAPERWORK.search(name)]
    return [
        name for name in names if EXTENSIONS.get(extension_of(name)) in (format, _ALIKE.get(format, format))
    ] or names


def _documents(sizes: dict[str, int], separated: bool) -> list[str]:
    extensions = {name: extension_of(name) for name in sizes}
    formats = {name: EXTENSIONS[extension] for name, extension in extensions.items() if extension in EXTENSIONS}
    if separated and not any(format != "file" for format in formats.values()):
        return [name for name in sizes if not _PAPERWORK.search(name)]
    code = {name for name in formats if extensions[name] in _CODE}
    data = [name for name, format in formats.items() if format != "file" and not _PAPERWORK.search(name)]
    code_outweighs = sum(sizes[name] for name in code) > sum(sizes[name] for name in data)
    only_data = any(formats[name] in _ONLY_DATA for name in data)
    if not data or len(code) > len(data) + 10 or (code_outweighs and not only_data):
        return [name for name, format in formats.items() if format in _DOCUMENTS]
    return [name for name in formats if name not in code and not _PAPERWORK.search(name)]
