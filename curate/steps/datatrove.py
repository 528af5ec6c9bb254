"""Runs one of datatrove's filters or formatters as a step, at datatrove's speed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from importlib.metadata import version
from inspect import getfile, isclass
from typing import TYPE_CHECKING, Any

from pydantic import Field

from curate.errors import UserError, require, suggest
from curate.steps.base import ITS_VALUE, Columns, Rule, Step
from curate.steps.custom import as_columns, load_object, source_files

if TYPE_CHECKING:
    from curate.batch import Batch


class Datatrove(Step):
    """Runs a datatrove filter or formatter. Its reasons go to the ledger, and metadata that it sets becomes columns."""

    name = "datatrove"
    main_option = "block"
    checkpoint = True

    block: str
    """A class in datatrove.pipeline.filters or .formatters, such as GopherQualityFilter, or `module:Class`."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The arguments of its constructor."""

    @cached_property
    def _class(self) -> Any:
        if ":" in self.block:
            return load_object(self.block, self._base)
        modules = [import_module(f"datatrove.pipeline.{name}") for name in ("filters", "formatters")]
        classes = {name: value for module in modules for name, value in vars(module).items() if isclass(value)}
        if self.block not in classes:
            raise UserError(f"datatrove has no filter or formatter '{self.block}'. {suggest(self.block, classes)}")
        return classes[self.block]

    _base: str = ""

    def model_post_init(self, context: Any) -> None:
        self._base = (context or {}).get("base", "")

    def _build(self) -> Any:
        try:
            return self._class(**self.options)
        except (TypeError, ValueError, ImportError) as error:
            raise UserError(f"{self.block}: {error}") from None

    def check(self, earlier: Sequence[Step]) -> list[str]:
        require("datatrove", "datatrove")
        if not any(hasattr(self._class, method) for method in ("filter", "format")):
            raise UserError(f"{self.block} is neither a filter nor a formatter. Use curate's own steps for the rest.")
        return []

    def identity(self) -> Any:
        return version("datatrove"), source_files(getfile(self._class))

    def warm(self) -> None:
        self._build()

    def rules(self) -> list[Rule]:
        return [Rule(ITS_VALUE, "_drop", "set")]

    def measure(self, batch: Batch) -> Columns:
        from datatrove.data import Document
        from datatrove.pipeline.filters.base_filter import get_filter_result

        block = self._build()  # anew for each piece, or its state would depend on what this worker saw before
        public = [name for name in batch.table.column_names if not name.startswith("_")]
        results = []
        for row in batch.table.select(public).to_pylist():
            document = Document(text=row.pop("text"), id=row.pop("id"), metadata=dict(row))
            kept, reason = True, None
            try:
                if hasattr(block, "format"):
                    document.text = block.format(document.text)
                else:
                    kept, reason = get_filter_result(block.filter_batch([document])[0])
            except Exception as error:
                raise UserError(f"{self.block} failed on '{document.id}': {type(error).__name__}: {error}") from error
            added = {
                name: value for name, value in document.metadata.items() if name not in row or row[name] is not value
            }
            results.append(added | {"text": document.text, "_drop": None if kept else str(reason or "dropped")})
        return as_columns(self.block, batch, results)
