"""The rules of C4 (Raffel et al., 2020), with FineWeb's defaults."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from curate.languages.settings import Amount
from curate.steps.base import Columns, Rule, Step

if TYPE_CHECKING:
    from curate.batch import Batch


class C4(Step):
    """Removes boilerplate lines, blank lines and citation marks, and drops what is left with too few sentences.

    It rewrites the text, and drops any document with a `{`, so it is not for code or LaTeX.
    """

    name: ClassVar = "c4"

    min_sentences: Amount | None = 5
    """Fewest sentences in the lines that stay."""
    min_words_per_line: Amount | None = 3
    """Removes lines with fewer words."""
    max_word_length: Amount | None = 1000
    """Removes lines with a longer word."""
    terminal_punctuation: bool | None = False
    """Removes lines that do not end a sentence. The original C4 does; FineWeb does not."""
    citations: bool | None = True
    """Deletes `[1]`, `[edit]` and `[citation needed]`."""
    javascript: bool | None = True
    """Removes lines that mention JavaScript."""
    policy: bool | None = True
    """Removes lines about cookies, terms of use or a privacy policy."""
    lorem_ipsum: bool | None = True
    """Drops documents with "lorem ipsum"."""
    curly_bracket: bool | None = True
    """Drops documents with `{`."""

    def measure(self, batch: Batch) -> Columns:
        from curate.text.c4 import CURLY_BRACKET, LOREM_IPSUM, clean_lines

        text, found = clean_lines(
            batch.text,
            [bool(wanted) for wanted in (self.lorem_ipsum, self.javascript, self.curly_bracket, self.policy)],
            citations=bool(self.citations),
            punctuation=bool(self.terminal_punctuation),
            min_words=self.min_words_per_line or 0,
            max_word_length=self.max_word_length or 1 << 62,
        )
        batch.counts["lines_removed"] += int(found["lines_removed"].sum())
        return {
            "text": text,
            "n_sentences": found["sentences"].copy(),
            "_lorem_ipsum": found["verdict"] == LOREM_IPSUM,
            "_curly_bracket": found["verdict"] == CURLY_BRACKET,
        }

    def rules(self) -> list[Rule]:
        rules = [Rule("lorem_ipsum", "_lorem_ipsum", "set"), Rule("curly_bracket", "_curly_bracket", "set")]
        if self.min_sentences is not None:
            rules.append(Rule("too_few_sentences", "n_sentences", "<", self.min_sentences))
        return rules
