"""Turns benchmark files of any shape into the passages that a document must not quote.

Each field is looked for by itself, since pages put their own words between a question and its answers. A short
question says too little alone, so it is also looked for with each answer after it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from curate.console import say
from curate.errors import UserError, suggest
from curate.readers.advice import without_input_options
from curate.readers.discovery import discover
from curate.readers.spec import InputSpec
from curate.readers.units import read_records
from curate.text.overlap import PassageIndex, Passages

MAX_BYTES = 50 << 20  # the index takes about 25 times as much to build
_QUESTION_FIELDS = ("question", "query", "prompt", "problem", "goal", "ctx", "context", "input", "text")
_CAPTION = re.compile(r"\s*(?:question|q|problem|goal|prompt)\s*:", re.IGNORECASE)
_BETWEEN = (" ", " Answer: ", " A. ")
_ANSWERS = 16


@without_input_options()
def index_benchmarks(paths: Sequence[str], fields: Sequence[str], ngram: int, min_words: int) -> PassageIndex:
    fields = [field.strip().lower() for field in fields]
    files: dict[str, Passages] = {}
    columns: set[str] = set()
    size = 0
    for source in discover([InputSpec(path=path) for path in paths]):
        for file in source.files:
            texts, items, wholes, count = [], [], [], 0
            for count, record in enumerate(_records(file.address, source.format), 1):
                columns.update(record)
                chosen = {name: _parsed(value) for name, value in record.items() if not fields or name in fields}
                for text, whole in _passages(chosen, ngram):
                    texts.append(text)
                    items.append(count)
                    wholes.append(whole)
                    size += len(text.encode())
                if size > MAX_BYTES:
                    raise UserError(
                        f"decontaminate.against: with {file.name} the benchmarks pass {MAX_BYTES >> 20} MB of text. "
                        "Give only the test splits, or use `minhash` with `against` for a corpus."
                    )
            text_array = pa.array(texts, pa.large_string())
            files[file.name] = Passages(text_array, np.array(items, np.int64), np.array(wholes, bool), count)
    for field in set(fields) - columns:
        raise UserError(f"decontaminate.fields: no benchmark has a column '{field}'. {suggest(field, columns)}")
    index = PassageIndex(files, ngram, min_words)
    for name, covered in index.covered.items():
        if not covered:
            raise UserError(
                f"decontaminate.against: nothing in {name} can be matched, which takes {min_words} words of text. "
                "Leave the file out, check `fields`, or lower `min_words`."
            )
        if missed := files[name].count - covered:
            say(f"decontaminate: {missed:,} of the {files[name].count:,} items in {name} are too short to look for.")
    return index


def _records(address: str, format: str) -> Iterator[dict[str, Any]]:
    for table in read_records(address):
        if format == "html":
            raise UserError(
                f"decontaminate.against: {address} is a web page. Give its questions as JSONL, CSV or text."
            )
        if format not in ("text", "file"):
            yield from table.rename_columns([name.strip().lower() for name in table.column_names]).to_pylist()
            continue
        for text in table["text"].to_pylist():
            yield from ({"text": line} for line in text.splitlines() if line.strip())


def _parsed(value: Any) -> Any:
    """A list of choices arrives as JSON text from a spreadsheet, and from a column whose rows differ in shape."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


def _strings(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), str):
            yield value
        elif isinstance(value, dict | list | tuple):
            waiting.extend(reversed(value.values() if isinstance(value, dict) else value))


def _is_prose(text: str) -> bool:
    """As opposed to an id or a URL."""
    return " " in text or not text.isascii()


def _passages(record: dict[str, Any], ngram: int) -> Iterator[tuple[str, bool]]:
    """Each text to look for, and whether it counts as a whole when it is shorter than an n-gram."""
    single = {
        name: value[caption.end() :] if (caption := _CAPTION.match(value)) else value
        for name, value in record.items()
        if isinstance(value, str)
    }
    choices = [text for value in record.values() if not isinstance(value, str) for text in _strings(value)]
    yield from ((text, True) for text in single.values() if _is_prose(text))
    yield from ((text, False) for text in choices if _is_prose(text))
    if single:
        name = next(
            (name for name in _QUESTION_FIELDS if name in single), max(single, key=lambda each: len(single[each]))
        )
        question = single.pop(name)
        if len(question.split(maxsplit=ngram)) < ngram and len(question) < 20 * ngram:
            for answer in [*choices, *single.values()][:_ANSWERS]:
                opening = " ".join(answer[: 20 * ngram].split()[:ngram])
                yield from (
                    (question + between + opening, between == " " or " " in question.strip()) for between in _BETWEEN
                )
