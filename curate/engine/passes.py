"""The driver: decides where one pass over the pieces ends and the next begins, and schedules them.

Steps pile up as pending operations and run together. A pass ends only where something must be stored: after reading,
after a slow step, and before a step that needs the whole corpus, unless all that is pending is to apply verdicts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from curate import console, storage
from curate.engine.exchange import Exchange, Resolver, describe, restore
from curate.engine.fingerprints import fingerprint
from curate.engine.flow import Decide, Job, Measure, Operation, Work, advance, key_range
from curate.engine.pieces import Piece
from curate.engine.tally import Tallies
from curate.engine.writing import Writing, write
from curate.errors import UserError
from curate.executors import Executor
from curate.pipeline import READ
from curate.readers.schema import unify
from curate.steps.base import Step


def leading_labels(steps: dict[str, Step], pages: bool) -> list[str]:
    """The steps that run as the input is read: up to `extract`, so that pages need never be stored."""
    for count, step in enumerate(steps.values(), 1):
        # Text files may differ in their columns, which `keep` needs brought together first.
        if step.resolver() or step.needs_text or (step.name == "keep" and not pages):
            break
        if step.name == "extract":
            return list(steps)[:count]
    return []


@dataclass
class Passes:
    job: Job
    executor: Executor
    fingerprints: dict[str, str]  # of each step
    may_be_empty: bool
    tallies: Tallies = field(default_factory=Tallies)
    answers: dict[str, Any] = field(default_factory=dict)  # of the resolvers
    in_use: set[str] = field(default_factory=set)  # of the cache; the rest is swept away
    _pieces: Sequence[Piece] = ()
    _histories: Sequence[tuple[str, ...]] = ()
    _pending: list[Operation] = field(default_factory=list)
    _pending_names: list[str] = field(default_factory=list)

    def begin(self, pieces: Sequence[Piece]) -> None:
        self._histories = [()] * len(pieces)
        self._accept(pieces)
        self.in_use |= {self.job.memo(label, piece.name) for label in self.job.memos for piece in pieces}

    def add(self, label: str) -> None:
        step = self.job.steps[label]
        if step.measures:
            self._defer(Measure(label), self.fingerprints[label])
        if resolver := step.resolver():
            if any(isinstance(operation, Measure) for operation in self._pending):
                self._store()
            self._resolve(label, resolver)
        else:
            self._defer(Decide(label), self.fingerprints[label])
        if step.checkpoint:
            self._store()

    def finish(self, mask_excerpts: bool) -> Sequence[Piece]:
        long = sorted({name for piece in self._pieces for name in piece.long_columns})
        tasks = [
            Writing(fingerprint(name, work.position, work.history, long, mask_excerpts), work, long, mask_excerpts)
            for name, work in self._works()
        ]
        self._run(write, tasks, "write")
        return self._pieces

    def _defer(self, operation: Operation, name: str) -> None:
        self._pending.append(operation)
        self._pending_names.append(f"{type(operation).__name__} {operation.label} {name}")

    def _works(self) -> list[tuple[str, Work]]:
        """For each piece: the name that it will have after the pending operations, and the work to get there."""
        schemas = (pa.ipc.read_schema(pa.py_buffer(each)) for each in dict.fromkeys(p.schema for p in self._pieces))
        schema = unify(schemas).serialize().to_pybytes()
        common = fingerprint(schema.hex(), self._pending_names)
        works = []
        for position, history in enumerate(self._histories):
            first, last = key_range(position)
            operations = tuple(
                replace(operation, verdicts=tuple(shuffle.within(first, last) for shuffle in operation.verdicts))
                if isinstance(operation, Decide) and operation.verdicts
                else operation
                for operation in self._pending
            )
            # Two copies of a file start as the same piece, and part ways once verdicts reach them by position.
            placed = position if self.answers else None
            works.append((fingerprint(history[-1], common, placed), Work(position, history, schema, operations)))
        return works

    def _store(self) -> None:
        self._run(advance, self._works())

    def _run(self, function: Callable[[Job, Any], Piece], tasks: Sequence[Any], *more_labels: str) -> None:
        labels = list(dict.fromkeys([*(operation.label for operation in self._pending), *more_labels]))
        positions = {id(task): position for position, task in enumerate(tasks)}
        pieces = {}
        with console.progress(labels[0] if len(labels) == 1 else f"{labels[0]} to {labels[-1]}", len(tasks)) as step:
            for task, piece in self.executor.map(function, tasks):
                pieces[positions[id(task)]] = piece
                step(1)
        self._pending, self._pending_names = [], []
        self._accept([pieces[position] for position in range(len(tasks))])

    def _accept(self, pieces: Sequence[Piece]) -> None:
        self._pieces = pieces
        self._histories = [(*history, piece.name) for history, piece in zip(self._histories, pieces, strict=True)]
        self.in_use |= {f"pieces/{piece.name}" for piece in pieces}
        for piece in pieces:
            self.tallies.add(piece.tallies)
        if not self.tallies[READ].documents_in:
            raise UserError("The input holds no documents. Check its path and format.")
        for label, tally in self.tallies.items():
            if tally.documents_in and not tally.documents_out and not self.may_be_empty:
                reasons = ", ".join(f"{reason} {count:,}" for reason, count in tally.dropped.most_common(3))
                raise UserError(
                    f"{label} kept none of its {tally.documents_in:,} documents ({reasons}). "
                    "Check its options; --sample N shows what it drops."
                )

    def _resolve(self, label: str, resolver: Resolver) -> None:
        works = self._works()
        name = fingerprint(self.fingerprints[label], [name for name, _ in works])
        folder = f"{self.job.cache}/resolved/{name}"
        result = f"{folder}/result.json"
        if not storage.exists(result):
            size = sum(piece.n_bytes for piece in self._pieces)
            exchange = Exchange(label, folder, self.executor, [work for _, work in works], size)
            answer, verdicts = resolver.resolve(exchange)
            described = [describe(exchange.homeward(shuffle), folder) for shuffle in verdicts]
            storage.write_json(result, {"answer": answer, "verdicts": described})
            self.tallies[label].add(exchange.tally)
        stored = storage.read_json(result)
        verdicts = tuple(restore(description, folder) for description in stored["verdicts"])
        needed = {result, *(part.address for shuffle in verdicts for part in shuffle.parts)}
        storage.remove(folder, [file for file in storage.walk(folder) if f"{folder}/{file}" not in needed])
        self.in_use |= {address.removeprefix(f"{self.job.cache}/") for address in needed}
        self.answers[label] = stored["answer"]
        self._defer(Decide(label, stored["answer"], verdicts), name)
