"""The `url_filter` step."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BeforeValidator, PositiveInt, WrapValidator

from curate.config import Address, ExistingPath
from curate.errors import UserError
from curate.steps.base import Columns, Rule, Step

if TYPE_CHECKING:
    import pyarrow as pa

    from curate.batch import Batch

_FILE_NAME = re.compile(
    r"^(/|~|\.\.?/|(s3|gs|hf|file)://)|^(?!https?://).*\.(txt|[ct]sv|list|hosts|gz|zst|bz2|lz4)$", re.I
)
_NOT_WORD = "[^a-z0-9]+"
_SUBSTRINGS_AT_ONCE = 2000  # more would pass RE2's limit on the size of a pattern


def _file_or_entry(value: Any, as_path: Any) -> str:
    if isinstance(value, tuple):
        return as_path(*value)
    return str(value) if isinstance(value, str | int) and not _FILE_NAME.search(str(value)) else as_path(value)


# One value is a file, so that a mistyped name is an error. In a list, what does not look like a file is an entry.
Entries = Annotated[
    tuple[Annotated[ExistingPath, WrapValidator(_file_or_entry)], ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [] if value is None else [(value,)]),
]


class UrlFilter(Step):
    """Drops pages by their URL, before they cost any work. The ledger names the entry that matched.

    Each option is a file with an entry on each line, or a list of entries and files. Files may be compressed, and
    case and `#` comments do not matter. Documents without a `url` pass, and are counted.
    """

    name: ClassVar = "url_filter"
    main_option: ClassVar = "domains"
    needs_text: ClassVar = False

    domains: Entries = ()
    """Domains to drop, with their subdomains. Hosts files and `||example.com^` lists work too."""
    urls: Entries = ()
    """Single pages to drop. The scheme, `www.`, a closing slash and a fragment do not matter."""
    hard_words: Entries = ()
    """One of these among the URL's runs of letters and digits drops it."""
    soft_words: Entries = ()
    """`min_soft_words` different ones of these drop it."""
    min_soft_words: PositiveInt = 2
    """How many soft words it takes."""
    substrings: Entries = ()
    """Drops a URL that holds one of these once all but its letters and digits are removed."""

    def check(self, earlier: Sequence[Step]) -> list[str]:
        if self.domains:
            return []
        return ["url_filter has no domain block list, so no site is blocked. Add --set url_filter.domains=FILE."]

    @cached_property
    def _lists(self) -> dict[str, Any]:
        """The options that are set, each ready to match."""
        lists: dict[str, Any] = {}
        for option in ("domains", "urls", "hard_words", "soft_words", "substrings"):
            if entries := getattr(self, option):
                from curate.text.urls import BlockList

                if option in ("domains", "urls"):
                    lists[option] = BlockList(_blocks(entries), whole_domains=option == "domains")
                else:
                    lists[option] = _words(_blocks(entries))
                if not len(lists[option]):
                    raise UserError(f"url_filter.{option}: found no entries in {entries[0]}. Put one on each line.")
        return lists

    def measure(self, batch: Batch) -> Columns:
        import pyarrow as pa
        import pyarrow.compute as pc

        urls = pa.nulls(len(batch), pa.large_string())
        if "url" in batch:
            if pa.types.is_nested(batch["url"].type):
                raise UserError(f"url_filter: the `url` column holds {batch['url'].type}. It must be text.")
            urls = batch["url"].cast(pa.large_string())
        urls = pc.utf8_trim(urls.fill_null(""), " \t\r\n<>")  # WARC 1.0 puts a URL in angle brackets
        if missing := pc.equal(urls, "").true_count:
            batch.counts["without_url"] += missing
        columns = {}
        for option, entries in self._lists.items():
            if option in ("domains", "urls"):
                columns[f"_{option}"] = entries.match(urls)
            elif option == "substrings":
                columns[f"_{option}"] = _find_substrings(urls, entries)
            else:
                columns[f"_{option}"] = _find_words(urls, entries, self.min_soft_words if option == "soft_words" else 1)
        return columns

    def rules(self) -> list[Rule]:
        reasons = {
            "domains": "blocked_domain",
            "urls": "blocked_url",
            "hard_words": "hard_word",
            "soft_words": "soft_words",
            "substrings": "blocked_substring",
        }
        return [
            Rule(reason, f"_{key}", "set", detail=f"_{key}") for key, reason in reasons.items() if getattr(self, key)
        ]


def _blocks(entries: Sequence[str]) -> Iterator[bytes]:
    from curate.text.urls import read_blocks

    yield "\n".join(entry for entry in entries if not isinstance(entry, Address)).encode()
    for entry in entries:
        if isinstance(entry, Address):
            yield from read_blocks(entry)


def _words(blocks: Iterator[bytes]) -> pa.Array:
    import pyarrow as pa

    lines = (line for block in blocks for line in block.decode(errors="replace").lower().split("\n"))
    words = {re.sub(_NOT_WORD, "", line.partition("#")[0]) for line in lines if line.partition("#")[0].isascii()}
    return pa.array(sorted(words - {""}), pa.large_string())


def _find_words(urls: pa.Array, banned: pa.Array, needed: int) -> pa.Array:
    """The different banned words in each URL, if there are enough."""
    import pyarrow as pa
    import pyarrow.compute as pc

    words = pc.split_pattern_regex(pc.ascii_lower(urls), _NOT_WORD)
    hits = pc.is_in(words.flatten(), banned)
    found: dict[int, set[str]] = {}
    rows, spellings = words.value_parent_indices().filter(hits), words.flatten().filter(hits)
    for row, word in zip(rows.to_pylist(), spellings.to_pylist(), strict=True):
        found.setdefault(row, set()).add(word)
    named = {row: ", ".join(sorted(each)) for row, each in found.items() if len(each) >= needed}
    return pa.array(map(named.get, range(len(urls))), pa.large_string(), size=len(urls))


def _find_substrings(urls: pa.Array, banned: pa.Array) -> pa.Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    squeezed = pc.replace_substring_regex(pc.ascii_lower(urls), _NOT_WORD, "")
    found = pa.nulls(len(urls), pa.large_string())
    for start in range(0, len(banned), _SUBSTRINGS_AT_ONCE):
        pattern = "|".join(banned[start : start + _SUBSTRINGS_AT_ONCE].to_pylist())
        found = pc.coalesce(found, pc.struct_field(pc.extract_regex(squeezed, f"(?P<found>{pattern})"), 0))
    return found
