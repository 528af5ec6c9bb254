"""Finds a step by the name that a pipeline gives: built in, installed by entry point, or `module:function`."""

from __future__ import annotations

import os
from importlib import import_module
from typing import Any

from curate.errors import UserError, suggest
from curate.steps.base import Step

ENTRY_POINTS = "curate.steps"

# In the order that a pipeline would use them. A pipeline imports only the modules that it names.
BUILT_IN = {
    "url_filter": "url_filter.UrlFilter",
    "extract": "extract.Extract",
    "fix_text": "fix_text.FixText",
    "length": "length.Length",
    "language": "language.Language",
    "gopher_repetition": "gopher.GopherRepetition",
    "gopher_quality": "gopher.GopherQuality",
    "c4": "c4.C4",
    "fineweb_quality": "fineweb.FineWebQuality",
    "dclm_lines": "dclm.DclmLines",
    "code_quality": "code.CodeQuality",
    "classify": "classify.Classify",
    "keep": "keep.Keep",
    "datatrove": "datatrove.Datatrove",
    "exact_dedup": "dedup.ExactDedup",
    "minhash": "dedup.MinHash",
    "line_dedup": "dedup.LineDedup",
    "paragraph_dedup": "dedup.ParagraphDedup",
    "decontaminate": "decontaminate.Decontaminate",
    "pii": "pii.Pii",
    "split": "split.Split",
    "tokenize": "tokenize.Tokenize",
}


def _installed() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}


def step_names() -> list[str]:
    return list(BUILT_IN | _installed())


def step_class(name: Any, base: str = "") -> type[Step]:
    """The class behind a name or a function. `base` is where a user's module is looked for first."""
    if isinstance(name, str) and name in BUILT_IN:
        module, _, class_name = BUILT_IN[name].partition(".")
        return getattr(import_module(f"curate.steps.{module}"), class_name)
    from curate.steps.custom import custom_step, load_object

    if callable(name):
        return custom_step(name)
    if ":" in str(name):
        return custom_step(load_object(name, base), name.partition(":")[2], (name, os.path.abspath(base)))
    if target := _installed().get(name):
        return custom_step(load_object(target, None), name, (target, None))
    raise UserError(f"unknown step. {suggest(str(name), step_names())}")
