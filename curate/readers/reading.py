"""What every format shares while it reads one file: the limits, the notes, and the rule for damage and encodings."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

from curate.errors import RunError, UserError
from curate.readers.discovery import File
from curate.readers.spec import InputSpec

MAX_TEXT = 32 << 20  # the worst document of this size keeps a worker under 1 GB
MAX_PAGE = 16 << 20
MAX_RECORD = 2 * MAX_TEXT  # as stored, with escapes and other fields
MAX_VALUES = 4_000_000  # in one JSON or CSV record, as told by its delimiters: each becomes a Python object
TABLE_BYTES = 8 << 20
TABLE_ROWS = 1 << 18

_ASCII = bytes(range(128))


@dataclass
class ReadNotes:
    counts: Counter[str] = field(default_factory=Counter)  # records that are not documents, replaced characters
    damage: dict[str, str] = field(default_factory=dict)  # salvaged file to the first thing wrong with it


@dataclass(frozen=True)
class Span:
    """Part of a file, in its format's own measure: bytes, row groups or batches. The default is the whole."""

    start: int = 0
    end: int | None = None
    stored_bytes: int = 0
    first_row: int = 0


@dataclass
class Reading:
    file: File
    spec: InputSpec
    format: str
    notes: ReadNotes
    table_bytes: int = TABLE_BYTES
    stored_position: int = 0  # how far into the file as stored the reading has come

    def aside(self) -> Reading:
        """For a look at bytes that will be read again, so that nothing is noted twice."""
        return replace(self, notes=ReadNotes())

    def error(self, message: str) -> UserError:
        return UserError(f"{self.file.address}: {message}")

    def interrupted(self, error: Exception) -> RunError:
        """For a failure of the disk or the network, which must never be salvaged as damage."""
        return RunError(f"Reading {self.file.address} failed: {error}. Run again to resume.")

    def damaged(self, what: str, fix: str = "Get a whole copy") -> None:
        """Returns only when the user asked to salvage."""
        if not self.spec.salvage:
            raise self.error(f"{what}. {fix}, or read what is sound with --set input.salvage=true.")
        self.notes.damage.setdefault(self.file.name, what)

    def decode(self, content: bytes, encoding: str = "utf-8") -> str:
        """Replaces and counts bytes that make no character."""
        text = content.decode(encoding, "replace")
        if "\ufffd" in text:
            self.notes.counts["replaced_characters"] += len(text) - len(content.decode(encoding, "ignore"))
        return text

    def is_foreign(self, content: bytes) -> bool:
        """Whether this is in an encoding that the user has not named, as opposed to UTF-8 with a few bad bytes."""
        if self.spec.encoding:
            return False
        bad = len(content) - len(content.decode(errors="ignore").encode())
        return 2 * bad > len(content.translate(None, _ASCII))

    def require_utf8(self, content: bytes) -> None:
        if self.is_foreign(content):
            self.damaged("the text is not UTF-8", "Name its encoding, such as --set input.encoding=cp1252")

    def text(self, content: bytes) -> str:
        try:
            return content.decode()
        except UnicodeDecodeError:
            self.require_utf8(content)
            return self.decode(content)
