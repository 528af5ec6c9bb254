"""What the user says about an input, and the format that a file's name implies."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from curate.config import AnyPath, Settings
from curate.errors import suggest

Format = Literal[
    "warc", "wet", "arc", "jsonl", "json", "parquet", "arrow", "csv", "tsv",
    "text", "lines", "paragraphs", "file", "html", "hub", "corpus",
]  # fmt: skip

PROSE = "md markdown mdx rst adoc tex org"
CODE = (
    "asm bash bat c cc cjs clj cmake cpp cs css cu cuh cxx d dart el elm erl ex exs f f90 fs go gradle groovy h hh "
    "hpp hs java jl js jsx kt kts lean lisp lua m ml mjs mm nim nix pas php pl pm proto ps1 pxd py pyi pyx r rb rkt "
    "rs s scala scm scss sh sol sql sv svelte swift tcl tf toml ts tsx v vb vhd vue yaml yml zig zsh "
    "dockerfile makefile"
)
EXTENSIONS = {
    extension: format
    for format, extensions in {
        "warc": "warc wat",
        "wet": "wet",
        "arc": "arc",
        "jsonl": "jsonl ndjson jsonlines",
        "json": "json",
        "parquet": "parquet pq parq",
        "arrow": "arrow arrows feather ipc",
        "csv": "csv",
        "tsv": "tsv tab",
        "text": "txt text",
        "html": "html htm xhtml",
        "file": f"{PROSE} {CODE}",
    }.items()
    for extension in extensions.split()
}
_COMPRESSED = re.compile(r"\.(gz|gzip|zst|zstd|bz2|xz|lz4)$")


def extension_of(name: str) -> str:
    """In lower case, and without the ending that compression adds."""
    return _COMPRESSED.sub("", name.rpartition("/")[2].lower()).rpartition(".")[2]


def _format_name(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    known, name = get_args(Format), value.strip(" .").lower()
    if name not in known and name not in EXTENSIONS:
        raise ValueError(f"unknown format '{value}'. {suggest(name, known)}")
    return name if name in known else EXTENSIONS[name]


def _encoding_name(name: str) -> str:
    try:
        "x".encode(name)
    except LookupError:
        raise ValueError(f"unknown encoding '{name}'. Use a name such as utf-8, cp1252 or shift_jis.") from None
    return name


def _unescape(separator: str) -> str:
    """A shell or single-quoted YAML leaves \\n as two characters."""
    return separator.replace("\\r", "\r").replace("\\n", "\n").replace("\\t", "\t").replace("\r\n", "\n")


class InputSpec(Settings):
    path: AnyPath
    """A file, a folder, a glob, an s3:// or hf:// address, or an earlier corpus."""
    format: Annotated[Format | None, BeforeValidator(_format_name)] = None
    """How to read the files. By default each file's extension decides."""
    text: str = Field(default="text", min_length=1)
    """The field that holds the text. Dots reach into nested fields."""
    id: str | None = Field(default=None, min_length=1)
    """The field that holds the id. By default `id` if there is one, or else the file's name and the position."""
    separator: Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_unescape)] | None = None
    """What stands between the documents of a text file, or between the cells of a CSV file."""
    encoding: Annotated[str, AfterValidator(_encoding_name)] | None = None
    """Of text, JSON and CSV files. By default UTF-8, and a file that plainly is not gets refused."""
    split: str | None = Field(default=None, min_length=1)
    """Marks the documents as `train` or `validation`. Of a Hub data set or a corpus, reads that split alone."""
    config: str | None = None
    """The configuration (subset) of a Hub data set."""
    salvage: bool = False
    """Read what can be read of a damaged file, and record the damage, where the default is to stop."""
