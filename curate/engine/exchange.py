"""What a corpus-wide step works with: tasks over all documents, and tasks over partitions of what they emit.

The driver only schedules. It sees file names and counts, never a row. Each task's output is stored under its
name, so a run that is killed here repeats only the tasks that were in flight.
"""

from __future__ import annotations

import base64
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from curate import console, storage
from curate.batch import Batch
from curate.corpus import Corpus, Shard
from curate.engine.flow import ROW_BITS, Flow, Job, Work, keys_of
from curate.engine.shuffle import LAST_SLOT, Part, Shuffle, write_part
from curate.engine.tally import Tally
from curate.executors import Executor
from curate.steps.base import Columns

PARTITION_BYTES = 48 << 20  # of the data alone, never of the worker count: a resumed run must cut the same way
FAN_IN = 1000  # the most files that a partition reads before they are merged in groups

Tables = Sequence[pa.Table]


class Resolver(Protocol):
    def resolve(self, exchange: Exchange) -> tuple[Any, Sequence[Shuffle]]:
        """Runs on the driver. Returns an answer as JSON data, and verdicts slotted by document key."""

    def apply(self, batch: Batch, answer: Any, *verdicts: Any) -> Columns:
        """Runs on each piece, with its rows of each of the verdicts."""


def _scan(function: Callable[[Batch], Tables], work: Work, job: Job) -> Tables:
    return function(Flow.resume(job, work).batch)


def _scan_earlier(function: Callable[[Batch], Tables], corpus: str, shard: Shard, position: int, job: Job) -> Tables:
    import pyarrow.parquet as pq

    table = pq.ParquetFile(storage.arrow_file(f"{corpus}/{shard.documents}")).read(use_threads=False)
    keys = keys_of(position, np.arange(len(table), dtype=np.uint64))
    return function(Batch(table).with_columns({"_key": keys, "_earlier": np.ones(len(table), bool)}))


def _reduce(function: Callable[..., Tables], inputs: Sequence[Shuffle], first: int, last: int, job: Job) -> Tables:
    return function(*(shuffle.read(first, last) for shuffle in inputs))


def _unchanged(table: pa.Table) -> Tables:
    return [table]


def describe(shuffle: Shuffle, folder: str) -> dict[str, Any]:
    """As JSON data that stays true when the corpus is moved."""
    parts = [(part.address.removeprefix(folder), *astuple(part)[1:]) for part in shuffle.parts]
    return {"schema": base64.b64encode(shuffle.schema.serialize()).decode(), "parts": parts}


def restore(description: dict[str, Any], folder: str) -> Shuffle:
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(description["schema"])))
    return Shuffle([Part(folder + name, *numbers) for name, *numbers in description["parts"]], schema)


def _run(job: Job, task: tuple[str, str, Callable[[Job], Tables]]) -> tuple[list[Shuffle], float]:
    folder, name, compute = task
    if storage.exists(done := f"{folder}/{name}.json"):
        return [restore(output, folder) for output in storage.read_json(done)], 0.0
    started = time.perf_counter()
    outputs = [
        Shuffle([write_part(f"{folder}/{name}-{index}.arrow", table)] if len(table) else [], table.schema)
        for index, table in enumerate(compute(job))
    ]
    storage.write_json(done, [describe(output, folder) for output in outputs])
    return outputs, time.perf_counter() - started


def _count_below(job: Job, task: tuple[Shuffle, list[int]]) -> np.ndarray:
    shuffle, bounds = task
    return np.searchsorted(np.sort(shuffle.read()["slot"].to_numpy()), np.array(bounds, np.uint64), "right")


@dataclass
class Exchange:
    label: str
    folder: str
    executor: Executor
    works: Sequence[Work]
    n_bytes: int  # of text, at most
    tally: Tally = field(default_factory=Tally)
    _rounds: int = 0

    def _round(self, tasks: Sequence[Callable[[Job], Tables]]) -> list[Shuffle]:
        self._rounds += 1
        named = [(self.folder, f"{self._rounds}-{index}", task) for index, task in enumerate(tasks)]
        results = {}
        with console.progress(self.label, len(tasks)) as advance:
            for (_, name, _), (outputs, seconds) in self.executor.map(_run, named):
                results[name] = outputs
                self.tally.seconds += seconds
                advance(1)
        by_output = zip(*(results[name] for _, name, _ in named), strict=True)
        return [Shuffle([part for each in outputs for part in each.parts], outputs[0].schema) for outputs in by_output]

    def scan(self, function: Callable[[Batch], Tables], earlier: Sequence[str] = ()) -> list[Shuffle]:
        """Over every piece, and over the documents of `earlier` corpora, which have the column `_earlier`."""
        shards = [(corpus, shard) for corpus in earlier for shard in Corpus.open(corpus).shards()]
        return self._round(
            [partial(_scan, function, work) for work in self.works]
            + [partial(_scan_earlier, function, *each, index) for index, each in enumerate(shards, len(self.works))]
        )

    @staticmethod
    def _partitions(function: Callable[..., Tables], inputs: Sequence[Shuffle]) -> list[Callable[[Job], Tables]]:
        parts = [part for shuffle in inputs for part in shuffle.parts]
        first, end = min((part.first for part in parts), default=0), max((part.last for part in parts), default=0) + 1
        count = 1 + sum(part.n_bytes for part in parts) // PARTITION_BYTES
        bounds = sorted({first + (end - first) * index // count for index in range(count + 1)})
        return [
            partial(_reduce, function, [shuffle.within(start, stop - 1) for shuffle in inputs], start, stop - 1)
            for start, stop in pairwise(bounds)
        ]

    def _with_fewer_files(self, shuffle: Shuffle) -> Shuffle:
        middle = sum(part.first + part.last for part in shuffle.parts) // max(1, 2 * len(shuffle.parts))
        if len(shuffle.within(middle, middle).parts) <= FAN_IN:
            return shuffle
        starts = range(0, len(shuffle.parts), FAN_IN)
        groups = [Shuffle(shuffle.parts[start : start + FAN_IN], shuffle.schema) for start in starts]
        return self._round([task for group in groups for task in self._partitions(_unchanged, [group])])[0]

    def reduce(self, function: Callable[..., Tables], *inputs: Shuffle) -> list[Shuffle]:
        """Over ranges of slots: rows with the same slot, from any of the inputs, meet in one call."""
        return self._round(self._partitions(function, [self._with_fewer_files(shuffle) for shuffle in inputs]))

    def gather(self, function: Callable[[pa.Table], Tables], sample: Shuffle) -> list[Shuffle]:
        """One call on all the rows, of which the caller has bounded the number."""
        before = self.tally.seconds
        outputs = self._round([partial(_reduce, function, [sample], 0, LAST_SLOT)])
        self.tally.fixed_seconds += self.tally.seconds - before
        return outputs

    def homeward(self, verdicts: Shuffle) -> Shuffle:
        """The same rows, regrouped so that a piece finds its own in a file or two."""
        middle = len(self.works) << (ROW_BITS - 1)
        return self.reduce(_unchanged, verdicts)[0] if len(verdicts.within(middle, middle).parts) > 4 else verdicts

    def count_up_to(self, shuffle: Shuffle, bounds: list[int]) -> np.ndarray:
        """How many slots are at most each bound."""
        tasks = [(Shuffle([part], shuffle.schema), bounds) for part in shuffle.parts]
        return sum((counts for _, counts in self.executor.map(_count_below, tasks)), np.zeros(len(bounds), np.int64))

    def cutoff(self, shuffle: Shuffle, count: int) -> int:
        """A bound that exactly `count` slots are at most, or more where slots tie with the last of those."""
        low, high = -1, LAST_SLOT
        while high - low > 1:
            bounds = sorted({low + (high - low) * step // 4096 for step in range(1, 4097)} - {low})
            counts = self.count_up_to(shuffle, bounds)
            index = min(int(np.searchsorted(counts, count)), len(bounds) - 1)
            low, high = bounds[index - 1] if index else low, bounds[index]
            if counts[index] == count:
                break
        return high
