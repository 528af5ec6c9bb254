"""Cloze tasks: a context and its right continuation, perhaps among wrong ones. A file's columns tell its form.

A small model cannot pick a letter from a list, but the likelihood that it gives the right answer's text improves
steadily with training. That likelihood is the score, and accuracy is reported beside it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from curate.errors import UserError
from curate.readers.units import read_records

MAX_ITEMS = 100_000


class Item(NamedTuple):
    context: str
    answers: list[str]  # the right one first
    by_byte: bool = True  # compare answers by loss a byte, so that the shortest does not always win

    @property
    def text(self) -> str:
        return self.context + self.answers[0]


def _continuing(context: str, answers: Iterable[str], joint: str = " ") -> Item:
    # A tokenizer joins a space to the word after it, so the gap belongs to the answer.
    kept = context.rstrip()
    gap = context[len(kept) :] or joint
    return Item(kept, [gap + answer.strip() for answer in answers])


def _choice(query: str, choices: list[str], gold: Any) -> Item:
    right = int(gold)
    if not isinstance(choices, list) or right < 0:
        raise TypeError
    return _continuing(query, [choices[right], *choices[:right], *choices[right + 1 :]])


FORMS: dict[tuple[str, ...], Callable[..., Item]] = {
    ("query", "choices", "gold"): _choice,
    ("context", "continuation"): lambda context, answer: _continuing(context, [answer]),
    ("question", "answer"): lambda question, answer: _continuing(question, [str(answer)], "\n"),
    ("sentence_good", "sentence_bad"): lambda good, bad: Item("", [good.strip(), bad.strip()], by_byte=False),
}


def read_task(address: str) -> list[Item] | None:
    """A file's items, or None if it holds documents."""
    items: list[Item] = []
    for table in read_records(address):
        names = {name.strip().lower(): name for name in table.schema.names}
        form = next((fields for fields in FORMS if names.keys() >= set(fields)), None)
        if form is None or "text" in names:
            break
        for values in zip(*(table[names[field]].to_pylist() for field in form), strict=True):
            try:
                item = FORMS[form](*values)
                if None in values or not item.answers[0].strip():
                    raise ValueError
                items.append(item)
            except (TypeError, ValueError, IndexError, AttributeError, OverflowError):
                hint = ", where choices is a list and gold counts from 0" if "gold" in form else ""
                raise UserError(f"{address}: item {len(items) + 1} needs {', '.join(form)}{hint}. Repair it.") from None
        if len(items) >= MAX_ITEMS:
            break
    return items or None
