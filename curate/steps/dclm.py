"""The line rules of DCLM-baseline (Li et al., 2024), which it took from RefinedWeb."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from curate.languages.settings import Amount, Share
from curate.steps.base import Columns, Rule, Step

if TYPE_CHECKING:
    from curate.batch import Batch

_COUNTED = "likes|shares|comments|retweets|reposts|quotes|bookmarks|upvotes|downvotes|downloads|views|followers"
_COUNTER = rf"(?i)^[^\pL\pN_]*\d[\d,.]*[kmb]?\s+(?:{_COUNTED})[^\pL\pN_]*$"
_PROMPTS = r"(?i)\s?items in cart|\s?read more(?:\.\.\.|…)$|^sign-in\s?"
_SHORT_LINE = 10  # words


class DclmLines(Step):
    """Removes lines that are page furniture, and drops documents that lose too many words that way.

    It rewrites the text. Empty lines stay.
    """

    name: ClassVar = "dclm_lines"

    max_uppercase: Share | None = 0.5
    """Removes lines with a larger share of capital letters."""
    numbers: bool | None = True
    """Removes lines of digits alone."""
    counters: bool | None = True
    """Removes lines such as "3 likes"."""
    min_words_per_line: Amount | None = 2
    """Removes lines with fewer words."""
    prompts: bool | None = True
    """Deletes "items in cart", a closing "Read more..." and an opening "Sign-in" from lines of up to ten words."""
    max_removed_words: Share | None = 0.05
    """Drops documents that lose a larger share of their words."""

    def measure(self, batch: Batch) -> Columns:
        import numpy as np
        import pyarrow as pa
        import pyarrow.compute as pc

        from curate.text.census import count_characters
        from curate.text.layout import share
        from curate.text.repair import edit_matching

        by_document = pc.split_pattern(batch.text, "\n")
        lines, starts = pc.utf8_rtrim(by_document.flatten(), "\r"), by_document.offsets.to_numpy()
        counts = count_characters(lines)
        length, words = counts["characters"], counts["words"].copy()
        removed = words < (self.min_words_per_line or 0)
        if self.max_uppercase is not None:
            removed |= counts["capitals"] > self.max_uppercase * length
        if self.numbers:
            removed |= counts["digits"] == length
        short = ~removed & (words <= _SHORT_LINE)
        short_lines = lines.filter(short)
        if self.counters:
            removed[short] = pc.match_substring_regex(short_lines, _COUNTER).to_numpy(zero_copy_only=False)
        if self.prompts:
            edited = edit_matching(short_lines, _PROMPTS, lambda found: pc.replace_substring_regex(found, _PROMPTS, ""))
            if edited is not short_lines:
                lines = pc.replace_with_mask(lines, short, edited)
                words[short] = count_characters(edited)["words"]
                removed |= words < np.minimum(counts["words"], 1)
        removed &= length > 0
        if removed.any():
            batch.counts["lines_removed"] += int(removed.sum())

        def running(values: np.ndarray) -> np.ndarray:
            """The sum so far at the start of each document, and at the end of the last."""
            return np.concatenate(([0], np.cumsum(values)))[starts]

        kept = pa.LargeListArray.from_arrays(running(~removed), lines.filter(~removed))
        before, after = np.diff(running(counts["words"])), np.diff(running(words * ~removed))
        return {
            "text": pc.utf8_trim_whitespace(pc.binary_join(kept, pa.scalar("\n", pa.large_string()))),
            "removed_words": share(before - after, before),
            "_empty": after == 0,
        }

    def rules(self) -> list[Rule]:
        rules = [Rule("empty", "_empty", "set")]
        if self.max_removed_words is not None:
            rules.insert(0, Rule("too_many_words_removed", "removed_words", ">", self.max_removed_words))
        return rules
