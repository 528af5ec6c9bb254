"""Runs tasks on this machine's cores or on a Ray cluster. Neither knows what a task does.

A task is `function(shared, item)`. `shared` reaches each worker once and lives there for the whole run, so it can
hold models. Items are drawn lazily and only a few are in flight, so they can carry data.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeVar

from curate.errors import RunError, UserError, require, suggest

Item = TypeVar("Item")
Result = TypeVar("Result")
Task = Callable[[Any, Any], Any]

_shared: dict[str, Any] = {}  # in a worker: the current run's token and its shared value
_RESUME = "Finished work is saved: run the same command again to resume."


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Executor:
    workers: int
    submit: Callable[[Task, Any], Future[Any]]
    outcome: Callable[[Future[Any]], Any] = Future.result

    def map(self, function: Callable[[Any, Item], Result], items: Iterable[Item]) -> Iterator[tuple[Item, Result]]:
        """Yields each item with its result, in the order they finish."""
        running: dict[Future[Any], Item] = {}

        def collect(leaving: int) -> Iterator[tuple[Item, Result]]:
            while len(running) > leaving:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), self.outcome(future)

        for item in items:
            running[self.submit(function, item)] = item
            yield from collect(2 * self.workers - 2)
        yield from collect(0)


def check_executor(name: str) -> None:
    if name not in ("local", "ray"):
        raise UserError(f"--executor {name}: unknown executor. {suggest(name, ['local', 'ray'])}")
    if name == "ray":
        require("ray", "ray")


def open_executor(
    name: str = "local", workers: int | None = None, shared: Any = None, *, fresh: bool = False, gpus: int = 0
) -> AbstractContextManager[Executor]:
    """Local workers fork, to inherit what is loaded, unless `fresh`. With `gpus`, each worker sees one GPU."""
    check_executor(name)
    if name == "ray":
        return _ray(workers, shared, gpus)
    workers = workers or cores()
    return _inline(shared) if workers == 1 else _pool(workers, shared, fresh, gpus)


@contextmanager
def _inline(shared: Any) -> Iterator[Executor]:
    def submit(function: Task, item: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(shared, item))
        return future

    yield Executor(1, submit)


def _start_worker(shared: Any, parent: int, gpus: int, started: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    _shared[""] = shared
    if gpus:
        with started.get_lock():
            index, started.value = started.value % gpus, started.value + 1
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[index] if visible else str(index)

    def die_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=die_with_parent, daemon=True).start()


def _run_locally(function: Task, item: Any) -> Any:
    return function(_shared[""], item)


@contextmanager
def _pool(workers: int, shared: Any, fresh: bool, gpus: int) -> Iterator[Executor]:
    context: Any = multiprocessing.get_context("spawn" if fresh else "fork")
    started = context.Value("i", 0) if gpus else None
    pool = ProcessPoolExecutor(workers, context, _start_worker, (shared, os.getpid(), gpus, started))

    def submit(function: Task, item: Any) -> Future[Any]:
        # A spawned worker would import the user's script, and so run it again unless it guards its body.
        script = sys.modules["__main__"]
        if fresh:
            sys.modules["__main__"] = ModuleType("__main__")
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
                return pool.submit(_run_locally, function, item)
        finally:
            sys.modules["__main__"] = script

    try:
        yield Executor(workers, submit)
    except BaseException as error:
        for process in list((pool._processes or {}).values()):
            process.kill()
        if isinstance(error, BrokenProcessPool):
            raise RunError(f"A worker died, perhaps for lack of memory (try fewer --workers). {_RESUME}") from None
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _run_on_ray(token: str, references: list[Any], function: Task, item: Any) -> Any:
    import ray

    if token not in _shared:
        _shared.clear()
        _shared[token] = ray.get(references[0])
    return function(_shared[token], item)


@contextmanager
def private_ray() -> Iterator[None]:
    """Ray nodes started in here listen on loopback alone and contact nothing.

    With the dashboard off, Ray's API server only gathers usage statistics, for which it asks the cloud providers'
    metadata addresses even when reporting is off. No setting leaves it out.
    """
    from unittest import mock

    with (
        mock.patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        yield


@contextmanager
def _ray(workers: int | None, shared: Any, gpus: int) -> Iterator[Executor]:
    import ray

    ours = not ray.is_initialized()
    if ours:
        address = os.environ.get("RAY_ADDRESS")
        where: dict[str, Any] = {} if address else {"num_cpus": workers or cores(), "include_dashboard": False}
        try:
            with nullcontext() if address else private_ray():
                ray.init(address or "local", log_to_driver=False, logging_level="ERROR", **where)
        except ConnectionError:
            raise UserError(f"No Ray cluster answers at RAY_ADDRESS={address}. Start it, or unset that.") from None
    resources = ray.cluster_resources()
    on_gpus = bool(gpus and resources.get("GPU"))
    # Ray runs a task again when its node dies; a task commits atomically, so that is safe.
    remote = ray.remote(num_cpus=1, num_gpus=int(on_gpus), max_retries=5)(_run_on_ray)
    token, references = uuid.uuid4().hex, [ray.put(shared)]
    in_flight: dict[Future[Any], Any] = {}

    def submit(function: Task, item: Any) -> Future[Any]:
        reference = remote.remote(token, references, function, item)
        future = reference.future()
        in_flight[future] = reference
        return future

    def outcome(future: Future[Any]) -> Any:
        del in_flight[future]
        try:
            return future.result()
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise RunError(f"Ray gave up on a task ({type(error).__name__}). {_RESUME}") from None

    try:
        yield Executor(workers or max(1, int(resources.get("GPU" if on_gpus else "CPU", 1))), submit, outcome)
    finally:
        for reference in in_flight.values():
            ray.cancel(reference, force=True)
        if ours:
            ray.shutdown()
