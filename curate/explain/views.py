"""A corpus as two DuckDB views: `documents` and `dropped`."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from typing import Any

import duckdb
import pyarrow as pa

from curate import ledger, storage
from curate.corpus import Corpus
from curate.errors import UserError
from curate.sql import complaint, literal


def _files(connection: Any, corpus: Corpus, names: Sequence[str], empty: pa.Schema) -> str:
    if not names:
        connection.register(view := f"_no_rows_{len(empty)}", empty.empty_table())
        return view
    addresses = ", ".join(literal(glob.escape(corpus.file(name))) for name in names)
    return f"read_parquet([{addresses}], hive_partitioning = false)"


def attach(connection: Any, corpus: Corpus, prefix: str = "") -> None:
    """Makes the two views, and `_documents` and `_dropped`, which also have the engine's keys."""
    if storage.is_remote(corpus.path) and not connection.filesystem_is_registered(corpus.path.partition(":")[0]):
        connection.register_filesystem(storage.filesystem(corpus.path))
    keyed = pa.schema(map(ledger.SCHEMA.field, ("id", "_key", "_hash"))).append(pa.field("text", pa.large_string()))
    documents = _files(connection, corpus, [shard.documents for shard in corpus.shards()], keyed)
    dropped = _files(connection, corpus, corpus.manifest.dropped, ledger.SCHEMA)
    try:
        present = {name.lower() for name in connection.sql(f"FROM {documents}").columns}
        split = "" if "split" in present else ", 'train' AS split"
        connection.execute(f"CREATE VIEW {prefix}_documents AS SELECT *{split} FROM {documents}")
        connection.execute(f"CREATE VIEW {prefix}_dropped AS FROM {dropped}")
    except duckdb.Error as error:
        raise UserError(f"{corpus.path} is damaged: {complaint(error)}. Build it again with `curate run`.") from None
    for view, keys in (("documents", "_key, _hash"), ("dropped", "_key, _hash, _survivor_key")):
        connection.execute(f"CREATE VIEW {prefix}{view} AS SELECT * EXCLUDE ({keys}) FROM {prefix}_{view}")


def connect() -> Any:
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")  # it would go to standard output
    return connection


def rows(connection: Any, query: str, *parameters: Any) -> list[dict[str, Any]]:
    return pa.table(connection.sql(query, params=parameters or None)).to_pylist()


def query(corpus: str | os.PathLike[str], sql: str) -> pa.Table:
    """Runs DuckDB SQL over the views `documents` and `dropped`."""
    connection = connect()
    attach(connection, Corpus.open(corpus))
    try:
        result = connection.sql(sql)
        return pa.table({}) if result is None else pa.table(result)
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        hint = " The views are documents and dropped." if isinstance(error, duckdb.CatalogException) else ""
        raise UserError(f"{complaint(error)}{hint}") from None
