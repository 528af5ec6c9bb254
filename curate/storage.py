"""Files by address: a local path, or any fsspec URL such as s3://bucket/key.

Local addresses skip fsspec where that buys memory mapping or start-up time.
"""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any

import orjson

from curate.errors import UserError, require

if TYPE_CHECKING:
    import pyarrow as pa


def is_remote(address: str) -> bool:
    return "://" in address


def absolute(address: str | os.PathLike[str], base: str = "") -> str:
    text = os.fspath(address).removeprefix("file://")
    if is_remote(text):
        return text.rstrip("/")
    return os.path.abspath(os.path.join(base, os.path.expanduser(text)))


def user_cache() -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "curate")


def filesystem(address: str) -> Any:
    import fsspec

    protocol = address.partition("://")[0] if is_remote(address) else "file"
    if protocol == "s3":
        require("s3fs", "s3")
    try:
        # Other processes write while we read, so a remembered listing would be wrong.
        return fsspec.filesystem(protocol, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise UserError(f"{address}: {error}") from None


def exists(address: str) -> bool:
    return filesystem(address).exists(address) if is_remote(address) else os.path.exists(address)


def is_folder(address: str) -> bool:
    return filesystem(address).isdir(address) if is_remote(address) else os.path.isdir(address)


def walk(folder: str) -> list[str]:
    """Every file below a folder, relative to it and sorted; none if the folder is missing."""
    if is_remote(folder):
        start = len(filesystem(folder)._strip_protocol(folder)) + 1
        return sorted(name[start:] for name in filesystem(folder).find(folder))
    return sorted(f"{parent}/{name}"[len(folder) + 1 :] for parent, _, names in os.walk(folder) for name in names)


def reader(address: str) -> IO[bytes]:
    return filesystem(address).open(address, "rb") if is_remote(address) else open(address, "rb")


@contextmanager
def writer(address: str) -> Iterator[IO[bytes]]:
    """A file that appears whole when the block ends, or not at all."""
    if is_remote(address):
        upload = filesystem(address).open(address, "wb", autocommit=False)
        try:
            with upload:
                yield upload
        except BaseException:
            upload.discard()
            raise
        upload.commit()
        return
    folder, name = os.path.split(os.path.abspath(address))
    os.makedirs(folder, exist_ok=True)
    partial = f"{folder}/.{name}.{uuid.uuid4().hex[:8]}.partial"
    try:
        with open(partial, "wb") as file:
            yield file
        os.replace(partial, address)
    except BaseException:
        with suppress(FileNotFoundError):
            os.remove(partial)
        raise


def read_bytes(address: str) -> bytes:
    with reader(address) as file:
        return file.read()


def write_bytes(address: str, content: bytes) -> None:
    with writer(address) as file:
        file.write(content)


def read_json(address: str) -> Any:
    return orjson.loads(read_bytes(address))


def write_json(address: str, value: Any) -> None:
    write_bytes(address, orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY))


def arrow_file(address: str) -> pa.NativeFile | IO[bytes]:
    """A source for pyarrow's readers: memory-mapped when local, read by range when not."""
    import pyarrow as pa

    return reader(address) if is_remote(address) else pa.memory_map(address)


def move(source: str, target: str) -> None:
    if is_remote(source):
        filesystem(source).mv(source, target)
    else:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(source, target)


def remove(folder: str, names: list[str]) -> None:
    """Delete files below a folder, and the folders that this empties."""
    if is_remote(folder):
        if names:
            filesystem(folder).rm([f"{folder}/{name}" for name in names])
        return
    for name in names:
        with suppress(FileNotFoundError):
            os.remove(f"{folder}/{name}")
    for parent in sorted({os.path.dirname(name) for name in names}, reverse=True):
        with suppress(OSError):
            while parent:
                os.rmdir(f"{folder}/{parent}")
                parent = os.path.dirname(parent)
