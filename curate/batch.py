"""The documents that a step sees: an Arrow table, and what has already been worked out from its text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa

from curate.buffers import single


class PerDocument(Protocol):
    def select(self, rows: np.ndarray) -> Self:
        """The same for these documents (ascending int64 row numbers) alone."""


Derived = TypeVar("Derived", bound=PerDocument)


def has_pages(table: pa.Table) -> bool:
    return "html" in table.schema.names and pa.types.is_large_binary(table["html"].type)


class Batch:
    """`id` and `text` are large_string and `text` is never null. Pages hold `html` and `charset` until `extract`."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table.combine_chunks()
        self.counts: Counter[str] = Counter()  # a step adds what it did, such as "emails"; the manifest sums them
        self._derived: dict[Callable[..., Any], Any] = {}

    @classmethod
    def of(cls, texts: Sequence[str], **columns: Any) -> Batch:
        ids = pa.array(map(str, range(len(texts))), pa.large_string())
        return cls(pa.table({"id": ids, "text": pa.array(texts, pa.large_string()), **columns}))

    def __len__(self) -> int:
        return self.table.num_rows

    def __contains__(self, name: str) -> bool:
        return name in self.table.schema.names

    def __getitem__(self, name: str) -> pa.Array:
        return single(self.table.column(name))

    @property
    def text(self) -> pa.Array:
        return self["text"]

    def derived(self, compute: Callable[[pa.Array], Derived]) -> Derived:
        """`compute(text)`, such as the split into words, shared by steps until one of them changes the text."""
        if compute not in self._derived:
            self._derived[compute] = compute(self.text)
        return self._derived[compute]

    def with_columns(self, columns: Mapping[str, Any]) -> Batch:
        """Adds or replaces columns; None removes one. As in SQL, names that differ by case are one name."""
        pairs = [*zip(self.table.schema.names, self.table.columns, strict=True), *columns.items()]
        merged = {name.lower(): (name, values) for name, values in pairs}
        batch = Batch(pa.table({name: values for name, values in merged.values() if values is not None}))
        if self._derived and ("text" not in columns or batch.text.equals(self.text)):
            batch._derived = dict(self._derived)
        return batch

    def select(self, rows: np.ndarray) -> Batch:
        if len(rows) == len(self):
            return self
        batch = Batch(self.table.take(rows))
        batch._derived = {compute: result.select(rows) for compute, result in self._derived.items()}
        return batch
