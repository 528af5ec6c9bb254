"""The rules that FineWeb added to Gopher's and C4's (Penedo et al., 2024)."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import NonNegativeFloat

from curate.languages.settings import RuleSet, Share
from curate.steps.base import Columns, Rule

if TYPE_CHECKING:
    from curate.batch import Batch


class FineWebQuality(RuleSet):
    """Drops documents that are lists or fragments: few lines end a sentence, most are short, or some repeat."""

    name: ClassVar = "fineweb_quality"

    min_punctuated_lines: Share | None = 0.12
    """Share of lines that end a sentence."""
    max_short_lines: Share | None = 0.67
    """Share of lines of 30 characters or fewer."""
    max_repeated_line_chars: Share | None = 0.01
    """Share of characters in lines that repeat an earlier one."""
    max_newlines_per_word: NonNegativeFloat | None = 0.3
    """Line breaks for each word."""

    def measure(self, batch: Batch) -> Columns:
        from curate.text.layout import measure_layout, share
        from curate.text.words import split_words

        words, layout = batch.derived(split_words), batch.derived(measure_layout)
        lines, breaks = layout["filled_lines"], layout["breaks"]
        return {
            "_empty": lines == 0,
            "punctuated_lines": share(layout["punctuated_lines"], lines),
            "short_lines": share(layout["short_lines"], lines),
            "repeated_line_chars": share(layout["duplicate_line_characters"], layout["characters"] - breaks),
            "newlines_per_word": share(breaks, words.token_ends - words.token_starts),
        }

    def rules(self) -> list[Rule]:
        limits = self.limits(
            ("line_punct_ratio", "punctuated_lines", "<", self.min_punctuated_lines, lambda file: file.line_punct_thr),
            ("short_line_ratio", "short_lines", ">", self.max_short_lines, None),
            ("char_dup_ratio", "repeated_line_chars", ">", self.max_repeated_line_chars, None),
            ("list_ratio", "newlines_per_word", ">", self.max_newlines_per_word, lambda file: file.new_line_ratio),
        )
        return [Rule("empty", "_empty", "set"), *limits]
