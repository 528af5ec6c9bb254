"""Which source stands at each position of a run, by integer arithmetic alone.

A stage first fixes each source's count of sequences, within one of its share. The sources are the leaves of a Huffman
tree on those counts, and every node deals its positions to its two children as evenly as whole numbers allow. A node
adds at most half a sequence of error, which shrinks on the way down, so at any point a source is within three sequences
of its share. A ramp is one more such node, whose dealing moves linearly from the tree of the old weights to that of the
new; that at most doubles the error. The price: the order within a stage depends on the stage's length.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from curate.config import Config
from curate.console import short_count
from curate.mixture.spec import MixtureSpec, tokens_in

MAX_SEQUENCES = 10**12  # with MAX_DEALT, this keeps every product below within 64 bits
MAX_DEALT = 1 << 22


@dataclass(frozen=True)
class Stage:
    name: str
    first_step: int
    steps: int
    ramp_steps: int
    sequence_length: int
    batch_size: int  # sequences in a step
    first_sequence: int

    @property
    def sequences(self) -> int:
        return self.steps * self.batch_size

    @property
    def tokens(self) -> int:
        return self.sequences * self.sequence_length


def _boundaries(spec: MixtureSpec, config: Config) -> list[int]:
    """The step at which each stage begins, and the count of steps."""
    given = [tokens_in(stage.tokens, spec.tokens) for stage in spec.stages if stage.tokens is not None]
    rest, open_ended = spec.tokens - sum(given), len(spec.stages) - len(given)
    if open_ended > 1:
        names = ", ".join(stage.name for stage in spec.stages if stage.tokens is None)
        raise config.error(["stages"], f"only one stage may leave out `tokens`. Give it for all but one of: {names}.")
    if (rest if open_ended else -abs(rest)) < -max(0.5, spec.tokens * 1e-12):
        parts = " + ".join(f"{stage.name} {stage.tokens}" for stage in spec.stages if stage.tokens is not None)
        raise config.error(
            ["stages"],
            f"{parts} come to {sum(given):,.0f} tokens, {sum(given) / spec.tokens:.2%} of the run's {spec.tokens:,}. "
            "Make them add up, or leave `tokens` out of one stage, which then takes the rest.",
        )
    lengths = [rest if stage.tokens is None else tokens_in(stage.tokens, spec.tokens) for stage in spec.stages]
    return [int(round(end, 3) / spec.batch_tokens + 0.5) for end in accumulate(lengths, initial=0.0)]


def lay_out(spec: MixtureSpec, config: Config) -> list[Stage]:
    """The stages in whole steps."""
    stages: list[Stage] = []
    batch, position = spec.batch_tokens, 0
    for index, (stage, (start, stop)) in enumerate(zip(spec.stages, pairwise(_boundaries(spec, config)), strict=True)):
        length = stage.sequence_length or spec.sequence_length
        ramp = tokens_in(stage.ramp, spec.tokens)
        ramp_steps = int(ramp / batch + 0.5)
        if batch % length:
            fits = -(-batch // length) * length
            message = f"{batch} is no multiple of {length}, the sequence length of stage '{stage.name}'. Try {fits}."
            raise config.error(["batch_tokens"], message)
        if stop <= start:
            message = (
                f"stage '{stage.name}' is shorter than a batch of {batch}. Raise `tokens` or lower `batch_tokens`."
            )
            raise config.error(["stages", index, "tokens"], message)
        if ramp and not index:
            raise config.error(["stages", 0, "ramp"], f"'{stage.name}' has no stage before it to ramp from. Remove it.")
        if ramp_steps > stop - start + 1:  # by one step, it is only rounding
            message = f"{short_count(ramp)} tokens is longer than stage '{stage.name}'. Shorten the ramp."
            raise config.error(["stages", index, "ramp"], message)
        steps = stop - start
        stages.append(Stage(stage.name, start, steps, min(ramp_steps, steps), length, batch // length, position))
        position += stages[-1].sequences
        if position > MAX_SEQUENCES or batch // length > MAX_DEALT:
            limits = f"a run holds at most {short_count(MAX_SEQUENCES)} sequences, and a batch {short_count(MAX_DEALT)}"
            raise config.error(["sequence_length"], f"{limits}. Make the sequences longer.")
    return stages


class _Node(NamedTuple):
    total: int
    rank: int  # breaks ties; for a leaf, it is the source
    left: _Node | None = None
    right: _Node | None = None


def _tree(counts: np.ndarray) -> _Node | None:
    heap = sorted(_Node(count, source) for source, count in enumerate(counts.tolist()) if count)
    while len(heap) > 1:
        left, right = heapq.heappop(heap), heapq.heappop(heap)
        heapq.heappush(heap, _Node(left.total + right.total, min(left.rank, right.rank), left, right))
    return heap[0] if heap else None


def _deal(node: _Node | None, dealt: int, rows: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """After `dealt` positions, deals `rows`. Yields each source, how many it had before, and its rows."""
    if node is None:
        return
    if node.left is None:
        yield node.rank, dealt, rows
        return
    to_left, remainder = divmod(dealt * node.left.total + node.total // 2, node.total)
    left = right = rows
    if len(rows):
        taken = (remainder + np.arange(len(rows) + 1) * node.left.total) // node.total
        goes_left = taken[1:] > taken[:-1]
        left, right = rows[goes_left], rows[~goes_left]
    yield from _deal(node.left, to_left, left)
    yield from _deal(node.right, dealt - to_left, right)


def _round_quotas(quotas: np.ndarray, total: int, owed: np.ndarray) -> np.ndarray:
    """Each quota rounded up or down so that they sum to `total`. What earlier stages owe a source decides which."""
    quotas = quotas.round(6)  # so that 85 : 15 and 0.85 : 0.15 are one mixture
    counts = quotas.astype(np.int64)
    claims = np.where(quotas > counts, (quotas - counts + owed).round(6), -np.inf)
    counts[np.argsort(-claims, kind="stable")[: total - counts.sum()]] += 1
    return counts


def _part_of(counts: np.ndarray, quotas: np.ndarray, total: int) -> np.ndarray:
    """`total` sequences out of `counts`, as near to `quotas` as they allow."""
    quotas = quotas.round(6)
    part = np.minimum(quotas.astype(np.int64), counts)
    for _ in range(total - part.sum()):
        part[np.argmax(np.where(part < counts, (quotas - part).round(6), -np.inf))] += 1
    return part


class Schedule:
    """The sources at every position, given `shares[stage, source]`. Ties go to the lower-numbered source."""

    def __init__(self, stages: Sequence[Stage], shares: np.ndarray) -> None:
        self.stages = stages
        self.quotas = np.zeros(shares.shape)  # sequences as planned
        self.counts = np.zeros(shares.shape, np.int64)  # and as delivered
        self._trees = []
        owed = np.zeros(shares.shape[1])  # tokens
        for index, stage in enumerate(stages):
            ramp = stage.ramp_steps * stage.batch_size
            fading = shares[index - 1] * (ramp / 2)
            quotas = self.quotas[index] = fading + shares[index] * (stage.sequences - ramp / 2)
            counts = self.counts[index] = _round_quotas(quotas, stage.sequences, owed / stage.sequence_length)
            owed += (quotas - counts) * stage.sequence_length
            old = _part_of(counts, fading, ramp // 2)
            self._trees.append((_tree(old), _tree(counts - old)))
        self._before = (np.cumsum(self.counts, axis=0) - self.counts).tolist()

    def deal(self, index: int, start: int, stop: int) -> list[tuple[int, int, np.ndarray]]:
        """For the run's positions `start` to `stop`, all in stage `index`: each source that stands there, the
        sequences that it gave before `start`, and its positions counted from `start`."""
        stage, (old, new) = self.stages[index], self._trees[index]
        dealt, rows, before = start - stage.first_sequence, np.arange(stop - start), self._before[index]
        if old is None:
            return [(source, before[source] + n, own) for source, n, own in _deal(new, dealt, rows) if len(own)]
        # Of a ramp's first n positions, n * n / (2 * ramp) follow the new weights.
        ramp = stage.ramp_steps * stage.batch_size
        ramped = min(dealt, ramp)
        to_new, remainder = divmod(ramped * ramped + ramp, 2 * ramp)
        ahead = np.arange(min(len(rows), ramp - ramped) + 1)
        is_new = np.ones(len(rows), bool)
        is_new[: len(ahead) - 1] = np.diff((remainder + ahead * (2 * ramped + ahead)) // (2 * ramp))
        to_new += dealt - ramped
        hands = {source: (n, own) for source, n, own in _deal(old, dealt - to_new, rows[~is_new])}
        for source, n, own in _deal(new, to_new, rows[is_new]):
            n_old, own_old = hands.get(source, (0, own[:0]))
            hands[source] = n + n_old, np.sort(np.concatenate([own, own_old]))
        return [(source, before[source] + n, own) for source, (n, own) in hands.items() if len(own)]
