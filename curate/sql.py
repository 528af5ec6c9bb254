"""DuckDB for users' SQL: the conditions of `keep` and `where`, and the queries of `curate sql`."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import orjson

from curate.errors import UserError, suggest

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def complaint(error: Exception) -> str:
    """DuckDB's message without its echo of the query."""
    return " ".join(str(error).partition("\nLINE ")[0].split())


@functools.cache
def _connection(pid: int) -> Any:
    """One for each process, since a connection does not survive a fork. A condition cannot reach files."""
    import duckdb

    return duckdb.connect(config={"threads": 1, "enable_external_access": False})


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and node.get("class") == "COLUMN_REF":
        yield node["column_names"][0]
    elif isinstance(node, dict) and node.get("class") == "LAMBDA":
        yield from set(_references(node["expr"])) - set(_references(node["lhs"]))
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _references(child)


@functools.cache
def _parse(condition: str) -> frozenset[str]:
    query = f"SELECT json_serialize_sql({literal(f'SELECT 1 WHERE {condition}')})"
    tree = orjson.loads(_connection(os.getpid()).cursor().execute(query).fetchone()[0])
    if tree["error"] or len(tree["statements"]) != 1:
        cause = tree.get("error_message", "it holds a second statement")
        raise UserError(f'"{condition}" is not an SQL condition: {cause}. Write it like "edu >= 3 AND words > 100".')
    return frozenset(_references(tree["statements"]))


def columns_in(condition: str) -> set[str]:
    """The columns that a condition names, as it spells them. Refuses what is not a condition."""
    return set(_parse(condition))


def condition_mask(table: pa.Table, condition: str) -> np.ndarray:
    """Whether the condition is true of each row; null is not."""
    import duckdb
    import pyarrow as pa

    known = {name.lower(): name for name in table.schema.names if not name.startswith("_")}
    named = sorted({name.lower() for name in columns_in(condition)})
    if missing := [name for name in named if name not in known]:
        raise UserError(f"\"{condition}\": there is no column '{missing[0]}'. {suggest(missing[0], known.values())}")
    rows = table.select([known[name] for name in named]) if named else pa.table({"row": pa.nulls(len(table))})
    cursor = _connection(os.getpid()).cursor()
    try:
        # As a bare stream, which spares DuckDB the import of pyarrow.dataset and pandas.
        relation = cursor.from_arrow(rows.__arrow_c_stream__())
        answer = pa.table(relation.select(duckdb.SQLExpression(condition))).column(0)
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise UserError(f'"{condition}": {complaint(error)}') from None
    if not pa.types.is_boolean(answer.type) or len(answer) != len(table):
        raise UserError(f'"{condition}" is not true or false of each document. Compare it with something.')
    return answer.fill_null(False).to_numpy()
