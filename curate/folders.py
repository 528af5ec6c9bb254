"""Output folders: we write only into one that we made, and only one run at a time.

A marker file says what a folder holds. Locally the lock is the kernel's, so it ends with the process. An object
store has no locks: there the marker is a lease that its holder renews, which stops a second run but not a tie.
"""

from __future__ import annotations

import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import orjson

from curate import storage
from curate.corpus import is_corpus
from curate.errors import UserError

MARKER = ".curate"
LEASE_SECONDS = 60

_held: set[int] = set()


def _release_in_child() -> None:
    # A worker that outlived a killed run would otherwise keep its lock.
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_release_in_child)


def _busy(folder: str) -> UserError:
    return UserError(f"Another run is writing to {folder}. Wait for it, or choose another --out.")


def _check_owner(folder: str, kind: str) -> None:
    if storage.exists(f"{folder}/{MARKER}"):
        found = storage.read_bytes(f"{folder}/{MARKER}").partition(b"\n")[0].decode(errors="replace") or kind
    elif is_corpus(folder):
        found = "corpus"
    elif storage.exists(folder) and not storage.is_folder(folder):
        raise UserError(f"{folder} is a file. Give --out a new or empty folder.")
    elif storage.walk(folder) if storage.is_remote(folder) else os.path.isdir(folder) and os.listdir(folder):
        raise UserError(f"{folder} holds files that curate did not write. Give --out a new or empty folder.")
    else:
        found = kind
    if found != kind:
        raise UserError(f"{folder} holds curate's output of another kind ({found}). Give --out a new or empty folder.")


@contextmanager
def _lock(folder: str, kind: str) -> Iterator[None]:
    os.makedirs(folder, exist_ok=True)
    descriptor = os.open(f"{folder}/{MARKER}", os.O_RDWR | os.O_CREAT, 0o666)
    _held.add(descriptor)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _busy(folder) from None
        os.write(descriptor, f"{kind}\n".encode())
        yield
    finally:
        _held.discard(descriptor)
        os.close(descriptor)


def _is_alive(host: str, pid: int, renewed: float) -> bool:
    if host == socket.gethostname():
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            pass
    return time.time() - renewed < LEASE_SECONDS


@contextmanager
def _lease(folder: str, kind: str) -> Iterator[None]:
    marker, finished = f"{folder}/{MARKER}", threading.Event()
    holder = storage.read_bytes(marker).partition(b"\n")[2] if storage.exists(marker) else b""
    if holder and _is_alive(*orjson.loads(holder)):
        raise _busy(folder)

    def renew() -> None:
        lease = orjson.dumps([socket.gethostname(), os.getpid(), time.time()])
        storage.write_bytes(marker, f"{kind}\n".encode() + lease)

    def keep_renewing() -> None:
        while not finished.wait(LEASE_SECONDS / 4):
            with suppress(OSError):
                renew()

    renew()
    heartbeat = threading.Thread(target=keep_renewing, daemon=True)
    heartbeat.start()
    try:
        yield
    finally:
        finished.set()
        heartbeat.join()
        storage.write_bytes(marker, f"{kind}\n".encode())


@contextmanager
def claim(folder: str | os.PathLike[str], kind: str) -> Iterator[None]:
    """Holds a folder for output of one kind, such as "corpus" or "score", making it if need be."""
    address = storage.absolute(folder)
    remote = storage.is_remote(address)
    with ExitStack() as held:
        try:
            _check_owner(address, kind)
            held.enter_context((_lease if remote else _lock)(address, kind))
        except UserError:
            raise
        except Exception as error:  # each store's client has errors of its own
            fix = "Check the bucket and your credentials." if remote else "Choose another --out."
            raise UserError(f"Cannot write to {address}: {error}. {fix}") from None
        yield
