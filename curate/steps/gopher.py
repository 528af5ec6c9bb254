"""The two rule sets of the Gopher paper (Rae et al., 2021), counted as FineWeb counts them."""

from __future__ import annotations

from functools import cache, cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeFloat

from curate.config import OneOrMore
from curate.languages.codes import ENGLISH, UNKNOWN, canonical
from curate.languages.identify import Cld2
from curate.languages.settings import Amount, FileValue, Limit, RuleSet, Share
from curate.steps.base import Columns, Rule

if TYPE_CHECKING:
    import numpy as np

    from curate.batch import Batch
    from curate.text.words import Words

# Each n's column and reason.
_NGRAMS = {
    n: (f"top_{n}_gram",) * 2 if n < 5 else (f"duplicate_{n}_grams", f"duplicated_{n}_n_grams") for n in range(2, 11)
}
_ENGLISH_STOP_WORDS = ("the", "be", "to", "of", "and", "that", "have", "with")
_ENGLISH_WORD_LENGTHS = (3, 10)
_FILE_KEYS = ("min_avg_word_length", "max_avg_word_length", "max_non_alpha_words_ratio")
_NO_WORD_BREAKS = {"ja", "th", "lo", "km", "my"}  # our tokens are not the words that their stop lists hold


class GopherRepetition(RuleSet):
    """Drops documents that repeat their own paragraphs, lines or phrases."""

    name: ClassVar = "gopher_repetition"

    max_duplicate_paragraphs: Share | None = 0.3
    """Share of paragraphs that repeat an earlier one."""
    max_duplicate_paragraph_chars: Share | None = 0.2
    """Share of characters in those paragraphs."""
    max_duplicate_lines: Share | None = 0.3
    """Share of lines that repeat an earlier one."""
    max_duplicate_line_chars: Share | None = 0.2
    """Share of characters in those lines."""
    max_top_2_gram: Share | None = 0.2
    """Share of characters in the most frequent pair of words."""
    max_top_3_gram: Share | None = 0.18
    """The same for three words."""
    max_top_4_gram: Share | None = 0.16
    """The same for four words."""
    max_duplicate_5_grams: Share | None = 0.15
    """Share of characters in runs of five words that came before."""
    max_duplicate_6_grams: Share | None = 0.14
    """The same for six words."""
    max_duplicate_7_grams: Share | None = 0.13
    """The same for seven words."""
    max_duplicate_8_grams: Share | None = 0.12
    """The same for eight words."""
    max_duplicate_9_grams: Share | None = 0.11
    """The same for nine words."""
    max_duplicate_10_grams: Share | None = 0.1
    """The same for ten words."""

    def measure(self, batch: Batch) -> Columns:
        from curate.text.layout import measure_layout, share
        from curate.text.repetition import repeated_characters
        from curate.text.words import split_words

        layout = batch.derived(measure_layout)
        length = layout["characters"]
        ngrams = share(repeated_characters(batch.derived(split_words)), length)
        return {
            "_empty": layout["filled_lines"] == 0,
            "duplicate_paragraphs": share(layout["duplicate_paragraphs"], layout["paragraphs"]),
            "duplicate_paragraph_chars": share(layout["duplicate_paragraph_characters"], length),
            "duplicate_lines": share(layout["duplicate_pieces"], layout["pieces"]),
            "duplicate_line_chars": share(layout["duplicate_piece_characters"], length),
        } | {column: values for (column, _), values in zip(_NGRAMS.values(), ngrams, strict=True)}

    def rules(self) -> list[Rule]:
        def limit(reason: str, column: str, value: FileValue | None = None) -> Limit:
            return reason, column, ">", getattr(self, f"max_{column}"), value

        def in_file(n: int) -> FileValue:
            return lambda file: dict(file.top_n_grams + file.dup_n_grams).get(n)

        limits = self.limits(
            limit("dup_para_frac", "duplicate_paragraphs"),
            limit("dup_para_char_frac", "duplicate_paragraph_chars"),
            limit("dup_line_frac", "duplicate_lines", lambda file: file.dup_line_frac),
            limit("dup_line_char_frac", "duplicate_line_chars"),
            *(limit(reason, column, in_file(n)) for n, (column, reason) in _NGRAMS.items()),
        )
        return [Rule("empty", "_empty", "set"), *limits]


class GopherQuality(RuleSet):
    """Drops documents that do not read as prose: too short, mostly symbols or bullets, or without common words.

    Text in another language is judged by its own stop words, and not by English word lengths or punctuation.
    """

    name: ClassVar = "gopher_quality"

    min_words: Amount | None = 50
    """Fewest words, punctuation aside."""
    max_words: Amount | None = 100_000
    """Most words. Set it to null for whole books."""
    min_mean_word_length: NonNegativeFloat | None = _ENGLISH_WORD_LENGTHS[0]
    """In characters. The default lengths apply to English alone."""
    max_mean_word_length: NonNegativeFloat | None = _ENGLISH_WORD_LENGTHS[1]
    """In characters."""
    max_hashes_per_word: NonNegativeFloat | None = 0.1
    """`#` signs for each word."""
    max_ellipses_per_word: NonNegativeFloat | None = 0.1
    """`...` and `…` for each word."""
    max_bullet_lines: Share | None = 0.9
    """Share of lines that start with `•` or `-`."""
    max_ellipsis_lines: Share | None = 0.3
    """Share of lines that end with an ellipsis."""
    min_alphabetic_words: Share | None = 0.8
    """Share of words that hold a letter."""
    alphabetic_rule: Literal["fineweb", "paper"] = "fineweb"
    """`fineweb` counts each punctuation mark as a word without a letter, which drops dialogue and legal prose.
    `paper` leaves punctuation out."""
    min_stop_words: Amount | None = 2
    """Fewest different stop words."""
    stop_words: Annotated[list[str], OneOrMore, Field(min_length=1)] | None = None
    """Your own stop words, case-sensitive, in place of each language's list."""

    def measure(self, batch: Batch) -> Columns:
        import numpy as np
        import pyarrow as pa

        from curate.text.census import count_tokens
        from curate.text.layout import measure_layout, share
        from curate.text.words import split_words

        words, layout = batch.derived(split_words), batch.derived(measure_layout)
        tokens = words.token_ends - words.token_starts
        counts = count_tokens(words, _stop_table(_ENGLISH_STOP_WORDS))
        stop_words = counts["distinct"].copy()
        english, has_file = np.zeros((2, len(batch)), bool)
        for label, rows in self._languages(batch, counts).items():
            english[rows], has_file[rows] = canonical(label) == ENGLISH, label in self.files
            stop_words[rows] = self._count_stop_words(label, words.select(rows), stop_words[rows])
        own_lengths = {self.min_mean_word_length, self.max_mean_word_length} - {None, *_ENGLISH_WORD_LENGTHS}
        lengths_apply = has_file | ((english | bool(own_lengths)) & (2 * counts["unspaced"] <= tokens))
        marks_are_words = (english | has_file) & (self.alphabetic_rule == "fineweb")
        return {
            "n_words": counts["words"].copy(),
            "mean_word_length": pa.array(share(counts["length"], counts["words"]), mask=~lengths_apply),
            "hashes_per_word": share(layout["hashes"], tokens),
            "ellipses_per_word": share(layout["ellipses"], tokens),
            "bullet_lines": share(layout["bullet_lines"], layout["lines"]),
            "ellipsis_lines": share(layout["ellipsis_lines"], layout["lines"]),
            "alphabetic_words": share(counts["alphabetic"], np.where(marks_are_words, tokens, counts["words"])),
            "n_stop_words": pa.array(stop_words, mask=stop_words < 0),
        }

    def _languages(self, batch: Batch, counts: np.ndarray) -> dict[str, np.ndarray]:
        """The rows of each language. A document without one is English, unless it reads as something else."""
        import numpy as np
        import pyarrow as pa

        from curate.buffers import views

        labels = np.full(len(batch), self.language or UNKNOWN, object)
        if not self.language and "language" in batch and not pa.types.is_nested(batch["language"].type):
            column = batch["language"].cast(pa.large_string()).fill_null(UNKNOWN).dictionary_encode()
            names = [
                name if canonical(name) not in (None, UNKNOWN) else UNKNOWN for name in column.dictionary.to_pylist()
            ]
            labels = np.array(names, object)[column.indices.to_numpy()]
        unknown = labels == UNKNOWN
        labels[unknown] = ENGLISH
        # A sixth of English prose is these eight words. Short texts go anyway, so they are not worth asking about.
        doubtful = unknown & (30 * counts["stops"] < counts["words"]) & (counts["words"] >= (self.min_words or 1))
        if doubtful.any():
            found, scores = self._detector.identify(views(batch.text.filter(doubtful)))
            labels[doubtful] = np.where(np.array(scores) > 0.5, found, ENGLISH)
        return {label: np.flatnonzero(labels == label) for label in set(labels.tolist())}

    @cached_property
    def _detector(self) -> Cld2:
        return Cld2()

    def _count_stop_words(self, label: str, words: Words, english: np.ndarray) -> np.ndarray | int:
        """-1 if the language has no list."""
        from curate.text.census import count_tokens

        language, file = canonical(label) or UNKNOWN, self.files.get(label)
        if language in _NO_WORD_BREAKS and not self.stop_words:
            return -1
        stop_words = tuple(self.stop_words or (file and file.stopwords) or _built_in(language))
        if stop_words == _ENGLISH_STOP_WORDS:
            return english
        return count_tokens(words, _stop_table(stop_words))["distinct"] if stop_words else -1

    def rules(self) -> list[Rule]:
        shortest, longest, alphabetic = map(attrgetter, _FILE_KEYS)
        return self.limits(
            ("gopher_short_doc", "n_words", "<", self.min_words, None),
            ("gopher_long_doc", "n_words", ">", self.max_words, None),
            ("gopher_below_avg_threshold", "mean_word_length", "<", self.min_mean_word_length, shortest),
            ("gopher_above_avg_threshold", "mean_word_length", ">", self.max_mean_word_length, longest),
            ("gopher_too_many_hashes", "hashes_per_word", ">", self.max_hashes_per_word, None),
            ("gopher_too_many_ellipsis", "ellipses_per_word", ">", self.max_ellipses_per_word, None),
            ("gopher_too_many_bullets", "bullet_lines", ">", self.max_bullet_lines, None),
            ("gopher_too_many_end_ellipsis", "ellipsis_lines", ">", self.max_ellipsis_lines, None),
            ("gopher_below_alpha_threshold", "alphabetic_words", "<", self.min_alphabetic_words, alphabetic),
            ("gopher_too_few_stop_words", "n_stop_words", "<", self.min_stop_words, None),
        )


@cache
def _built_in(language: str) -> tuple[str, ...]:
    if language == ENGLISH:
        return _ENGLISH_STOP_WORDS
    import stopwordsiso

    # A list is for the language's usual script, so `hi-Latn` has none.
    return tuple(stopwordsiso.stopwords(language))


@cache
def _stop_table(stop_words: tuple[str, ...]) -> np.ndarray:
    from curate.text.census import stop_table

    return stop_table(stop_words)
