"""Runs native code in a forked child, so that a crash costs one item and not the run.

The child inherits its input and sends each result down a pipe as soon as it has it, so the parent knows which item
was in hand when it died. The price is a fork for each batch, and one more for each crash.
"""

from __future__ import annotations

import faulthandler
import os
import pickle
import resource
import signal
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

from curate.errors import RunError

Result = TypeVar("Result")

_CRASHES = {signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP}


def map_isolated(work: Callable[[int], Result], count: int, crashed: Result) -> list[Result]:
    """`work(0)` to `work(count - 1)`, with `crashed` for each call that brought its process down."""
    results: list[Result] = []
    while len(results) < count:
        status = _run_child(work, range(len(results), count), results)
        if len(results) == count:
            break
        if -status not in _CRASHES:
            # Not the page's doing, so dropping the page would make the corpus depend on the machine.
            cause = f"was stopped by signal {-status}" if status < 0 else "failed"
            hint = " If memory ran out, use fewer --workers." if -status == signal.SIGKILL else ""
            raise RunError(f"The process that extracts pages {cause}.{hint}")
        results.append(crashed)
    return results


def _run_child(work: Callable[[int], Result], items: range, results: list[Result]) -> int:
    """Appends what one child delivers. Returns its exit status, or minus the signal that ended it."""
    source, sink = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about Arrow's idle threads, which the child never needs
        child = os.fork()
    if child == 0:
        os.close(source)
        _serve(work, items, sink)
    os.close(sink)
    try:
        with open(source, "rb") as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                results.append(pickle.load(pipe))
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        status = os.waitpid(child, 0)[1]
    return os.waitstatus_to_exitcode(status)


def _serve(work: Callable[[int], object], items: range, sink: int) -> NoReturn:
    status = 1
    try:
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for number in _CRASHES | {signal.SIGPIPE}:  # SIGPIPE ends an orphan at its next result
            signal.signal(number, signal.SIG_DFL)
        with open(sink, "wb") as pipe:
            for item in items:
                pipe.write(pickle.dumps(work(item)))
                pipe.flush()
        status = 0
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)
