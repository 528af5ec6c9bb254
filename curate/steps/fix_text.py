"""The `fix_text` step."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from curate.steps.base import Columns, Step

if TYPE_CHECKING:
    import pyarrow as pa

    from curate.batch import Batch

_NEWLINES = r"\r+\n|[\r\v\x{2028}\x{2029}]"
# Terminal colour codes; control characters but tab, newline and form feed; byte order marks.
_CONTROLS = r"\x1b\[[\d;]*[a-zA-Z]|[\x00-\x08\x0e-\x1f\x7f-\x9f\x{feff}\x{fffe}\x{ffff}]"
# It ends before the full stop or bracket that follows it.
_URLS = r"[ \t]?\b(?:(?:https?|ftp)://|www\.)[!#-;=?-~]*[\w/=#]"


class FixText(Step):
    """Repairs garbled encodings such as `â€™`, makes every line break `\\n`, and removes control characters.

    Correct text passes unchanged: quotes, accents and spacing stay. The manifest counts the documents that each
    repair changed.
    """

    name: ClassVar = "fix_text"

    mojibake: bool | None = True
    """Repairs UTF-8 that was read in another encoding."""
    newlines: bool | None = True
    """Turns CRLF, CR and Unicode's line and paragraph separators into `\\n`."""
    control_characters: bool | None = True
    """Removes control characters, terminal colour codes and byte order marks. Tabs stay."""
    remove_urls: bool | None = False
    """Deletes addresses that start with `http://`, `https://`, `ftp://` or `www.`, as DCLM does."""
    max_newlines: int | None = Field(None, ge=1, le=100)
    """Shortens longer runs of newlines to this many. DCLM uses 2."""

    def _repairs(self) -> dict[str, tuple[str, Any]]:
        """For each count in the manifest, what to look for and what to do with the documents that have it."""
        import pyarrow.compute as pc

        from curate.text.repair import SUSPECT, repair_encoding

        repairs = {"mojibake_repaired": (SUSPECT, repair_encoding)} if self.mojibake else {}
        cap = "\n" * (self.max_newlines or 0)
        for count, wanted, pattern, replacement in (
            ("newlines_fixed", self.newlines, _NEWLINES, "\n"),
            ("control_characters_removed", self.control_characters, _CONTROLS, ""),
            ("urls_removed", self.remove_urls, _URLS, ""),
            ("newlines_capped", cap, f"{cap}\n+", cap),
        ):
            if wanted:
                repairs[count] = pattern, partial(pc.replace_substring_regex, pattern=pattern, replacement=replacement)
        return repairs

    def measure(self, batch: Batch) -> Columns:
        import pyarrow.compute as pc

        from curate.text.repair import edit_matching

        repairs = self._repairs()

        def apply_all(text: pa.Array) -> pa.Array:
            for count, (pattern, repair) in repairs.items():
                before, text = text, edit_matching(text, pattern, repair)
                if changed := pc.not_equal(before, text).true_count:
                    batch.counts[count] += changed
            return text

        if not repairs:
            return {}
        return {"text": edit_matching(batch.text, "|".join(pattern for pattern, _ in repairs.values()), apply_all)}
