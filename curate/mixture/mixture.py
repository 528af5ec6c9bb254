"""A mixture as a map-style dataset: sequence i is a function of the settings, the sources' content and i.

Nothing is stored for each sequence, so a run of any length opens at once, resuming is a step number, and the count of
ranks and workers does not matter. Sources are ordered and shuffled by content, never by name or place in the file.
"""

from __future__ import annotations

import functools
import operator
import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
import xxhash
import yaml

from curate import storage
from curate.config import Config
from curate.corpus import TokenizerRecord
from curate.errors import UserError, suggest
from curate.mixture import spec as settings
from curate.mixture.order import Order, subset_size
from curate.mixture.plan import Plan, make_plan
from curate.mixture.schedule import Schedule, Stage, lay_out
from curate.mixture.sources import Source, digest, open_sources
from curate.mixture.stream import Stream
from curate.mixture.weights import Limits, Weigher

ORDER_VERSION = 1  # changes whenever the same settings would give other batches
THIN_SEQUENCES = 50


class Mixture:
    """The token stream of a training run. Make one with `Mixture.load`."""

    def __init__(
        self,
        spec: settings.MixtureSpec,
        config: Config,
        sources: dict[str, Source],
        repeats: np.ndarray,
        boundaries: bool,
    ) -> None:
        self.name = PurePath(config.name).stem
        self.spec, self.sources, self.repeats, self.boundaries = spec, sources, repeats, boundaries
        self.stages = lay_out(spec, config)
        self.steps = self.stages[-1].first_step + self.stages[-1].steps
        self.tokens = self.steps * spec.batch_tokens
        self._longest = max(stage.sequence_length for stage in self.stages)
        self.sizes = {
            name: subset_size(source.tokens, spec.sources[name].fraction, self._longest)
            for name, source in sources.items()
        }
        self._weigher = Weigher(spec, config, self.stages, np.array(list(self.sizes.values())), repeats)
        self.shares = self._weigher.resolve()  # [stage, source]
        self._weigher.refuse_excess(self.shares)
        self._keys = self._shuffle_keys()
        self._ranked = sorted(sources, key=self._keys.__getitem__)
        columns = {name: index for index, name in enumerate(sources)}
        self._columns = [columns[name] for name in self._ranked]
        self._schedule = Schedule(self.stages, self.shares[:, self._columns])
        self._first_steps = [stage.first_step for stage in self.stages]
        self._first_sequences = [stage.first_sequence for stage in self.stages]

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str] | Mapping[str, Any],
        overrides: Mapping[str, Any] | None = None,
        *,
        boundaries: bool = False,
    ) -> Mixture:
        """Opens a YAML file, a preset or a dictionary. `overrides` has dotted keys, such as "stages.decay.ramp".

        With `boundaries`, every sequence also has `segment_ids`, which number its documents from zero.
        """
        spec, config = settings.load(source, overrides)
        lay_out(spec, config)  # mistakes in the stages are reported before a corpus is sliced
        return cls(spec, config, *open_sources(spec, config), boundaries)

    def __repr__(self) -> str:
        return f"Mixture({self.name!r}, tokens={self.tokens}, steps={self.steps}, sources={len(self.sources)})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_stream"}

    def _shuffle_keys(self) -> dict[str, str]:
        """Sources with the same content are told apart by their weights, so that they do not read in lockstep."""
        keys, seen = {}, Counter[str]()
        for _, name in sorted(zip((-self.shares.T).round(12).tolist(), self.sources, strict=True)):
            content = self.sources[name].fingerprint
            keys[name] = digest(ORDER_VERSION, self.spec.seed, content, seen[content])
            seen[content] += 1
        return keys

    @functools.cached_property
    def _stream(self) -> Stream:
        lengths = [stage.sequence_length for stage in self.stages]
        orders = [
            Order(
                self._keys[name],
                self.sources[name].tokens,
                self.sizes[name],
                list(zip(lengths, counts.tolist(), strict=True)),
            )
            for name, counts in zip(self._ranked, self._schedule.counts.T, strict=True)
        ]
        return Stream(self._schedule, self._ranked, [self.sources[name] for name in self._ranked], orders)

    # What it holds

    def _tokenized(self) -> tuple[TokenizerRecord, str]:
        for source in self.sources.values():
            if source.tokenizer and source.tokenizer_file:
                return source.tokenizer, source.tokenizer_file
        raise UserError(
            f"No source of {self.name} names a tokenizer. Give each a corpus, or token files and `tokenizer`."
        )

    @property
    def tokenizer(self) -> TokenizerRecord:
        return self._tokenized()[0]

    @property
    def tokenizer_file(self) -> str:
        """The address of the tokenizer.json that all sources share."""
        return self._tokenized()[1]

    @property
    def thin_sources(self) -> list[str]:
        """The sources in use that `fraction` or `scaled` leaves with under 50 sequences."""
        enough = THIN_SEQUENCES * self.spec.sequence_length
        used = [name for name, share in self.weights().items() if share]
        return [name for name in used if self.spec.sources[name].fraction < 1 and self.sizes[name] < enough]

    def sequence_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Sequences by [stage, source], as planned and as delivered."""
        places = np.argsort(self._columns)
        return self._schedule.quotas[:, places], self._schedule.counts[:, places]

    def plan(self) -> Plan:
        return make_plan(self)

    # Reading

    def __len__(self) -> int:
        return self.stages[-1].first_sequence + self.stages[-1].sequences

    def _place(self, index: int) -> tuple[int, int]:
        """A sequence's stage, and its index counted from the start."""
        position = range(len(self))[index]
        return bisect_right(self._first_sequences, position) - 1, position

    def stage_at(self, step: int) -> Stage:
        if not 0 <= step < self.steps:
            raise IndexError(f"{self.name} has steps 0 to {self.steps - 1}, and no step {step}.")
        return self.stages[bisect_right(self._first_steps, step) - 1]

    def indices(self, step: int, rank: int = 0, world_size: int = 1) -> range:
        """One rank's sequences at a step. The ranks' parts, in order, are the global batch."""
        stage = self.stage_at(step)
        size = stage.batch_size
        if not 0 <= rank < world_size <= size:
            raise UserError(
                f"Rank {rank} of {world_size} has no part in the {size} sequences of a batch in stage '{stage.name}'."
            )
        first = stage.first_sequence + (step - stage.first_step) * size
        return range(first + size * rank // world_size, first + size * (rank + 1) // world_size)

    def read(self, start: int, stop: int, *, boundaries: bool | None = None) -> dict[str, Any]:
        """Sequences of one stage: `input_ids` (int64, [n, sequence_length + 1]), and each row's `source` and
        `sequence`, its number among those of its source. With boundaries, also `segment_ids`."""
        stage = self._place(start)[0]
        if not 0 <= start < stop or self._place(stop - 1)[0] != stage:
            raise IndexError(f"Sequences {start} to {stop} are not a stretch of one stage.")
        return self._stream.read(stage, start, stop, self.boundaries if boundaries is None else boundaries)

    def batch(self, step: int, rank: int = 0, world_size: int = 1, *, boundaries: bool | None = None) -> dict[str, Any]:
        """One rank's part of a step, as `read` gives it."""
        rows = self.indices(step, rank, world_size)
        return self.read(rows.start, rows.stop, boundaries=boundaries)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        """Several sequences at once, which is how torch's DataLoader asks for them."""
        if not len(indices):
            return []
        (stage, first), count = self._place(operator.index(indices[0])), len(indices)
        if count > 1 and (list(indices) != list(range(first, first + count)) or self._place(indices[-1])[0] != stage):
            return [self[index] for index in indices]
        batch = self._stream.read(stage, first, first + count, self.boundaries)
        batch["sequence"] = batch["sequence"].tolist()
        return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]

    def sampler(self, rank: int = 0, world_size: int = 1, start_step: int = 0) -> Sampler:
        """The `batch_sampler` of one rank's DataLoader."""
        return Sampler(self, rank, world_size, range(start_step, self.steps))

    def locate(self, index: int) -> tuple[str, int]:
        """The source at a position, and the how-manieth of its sequences stands there. Needs no data."""
        stage, position = self._place(index)
        [(source, sequence, _)] = self._schedule.deal(stage, position, position + 1)
        return self._ranked[source], sequence

    def trace(self, index: int) -> list[str]:
        """The ids of the documents in a sequence, in the order of its `segment_ids`."""
        return self._stream.trace(*self._place(index))

    # Identity

    def _identity(self, name: str) -> str:
        whole = self.sizes[name] == self.sources[name].tokens
        return digest(self._keys[name], self.sizes[name], whole or self._longest)

    def _fingerprint_until(self, step: int) -> str:
        """Of the stages that begin before a step."""
        identities = [self._identity(name) for name in self._ranked]
        stages = [
            (stage, [pair for pair in zip(identities, quotas.tolist(), strict=True) if pair[1]])
            for stage, quotas in zip(self.stages, self._schedule.quotas.round(6), strict=True)
            if stage.first_step < step
        ]
        return digest([(s.steps, s.ramp_steps, s.batch_size, s.sequence_length, quotas) for s, quotas in stages])

    @property
    def fingerprint(self) -> str:
        """Equal for mixtures that give the same batches. Names, paths, `evals` and `train` are no part of it."""
        return self._fingerprint_until(self.steps)

    def prefix_fingerprint(self, step: int) -> str:
        """Equal for two mixtures exactly when their first `step` batches are. Takes time in proportion to `step`."""
        total, chunk = xxhash.xxh3_128(), 1 << 16
        for index, stage in enumerate(self.stages):
            shape = stage.batch_size, stage.sequence_length
            labels = [int(digest(self._identity(name), shape)[:15], 16) for name in self._ranked]
            end = stage.first_sequence + min(step - stage.first_step, stage.steps) * stage.batch_size
            for start in range(stage.first_sequence, end, chunk):
                sources = np.empty(min(chunk, end - start), "<i8")
                for source, _, rows in self._schedule.deal(index, start, start + len(sources)):
                    sources[rows] = labels[source]
                total.update(sources.data)
        return total.hexdigest()

    def state(self, step: int) -> dict[str, Any]:
        """What to keep in a checkpoint whose next step is `step`. It is plain JSON."""
        sources = {name: source.fingerprint for name, source in self.sources.items()}
        return {"version": ORDER_VERSION, "step": step, "stages": self._fingerprint_until(step), "sources": sources}

    def resume(self, state: Mapping[str, Any]) -> int:
        """The step to go on from. Refuses if a source has changed, or a stage that had begun."""
        if state.get("version") != ORDER_VERSION:
            raise UserError(
                f"This state is not from data order version {ORDER_VERSION}. Resume with the curate that saved it."
            )
        for name, source in self.sources.items():
            if state["sources"].get(name, source.fingerprint) != source.fingerprint:
                raise UserError(f"Source '{name}' has changed since the checkpoint. Restore it, or start a new run.")
        if state["stages"] != self._fingerprint_until(state["step"]):
            raise UserError(
                f"The seed, batch or stages of {self.name} before step {state['step']} have changed since the "
                "checkpoint. Restore them, or start a new run."
            )
        return int(state["step"])

    # Variants

    def to_dict(self) -> dict[str, Any]:
        """Settings that load as this mixture from anywhere: no `extends`, and absolute paths."""
        stated = {"tokens", "sequence_length", "batch_tokens", "seed", "max_epochs"}
        return self.spec.model_dump(mode="json", include=stated) | self.spec.model_dump(
            mode="json", exclude_defaults=True
        )

    def to_yaml(self, path: str | os.PathLike[str]) -> None:
        text = yaml.safe_dump(self.to_dict(), sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
        storage.write_bytes(storage.absolute(path), text.encode())

    def _variant(self, data: dict[str, Any]) -> Mixture:
        config = Config(data, self._weigher.config.name)
        return Mixture(settings.validate(config, data), config, self.sources, self.repeats, self.boundaries)

    def stages_named(self, name: str | None) -> slice:
        names = [stage.name for stage in self.stages]
        if name is not None and name not in names:
            raise UserError(f"{self.name} has no stage '{name}'. {suggest(name, names)}")
        return slice(None) if name is None else slice(names.index(name), names.index(name) + 1)

    def _by_name(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.sources, values.tolist(), strict=True))

    def with_seed(self, seed: int) -> Mixture:
        return self._variant(self.to_dict() | {"seed": seed})

    def with_weights(self, weights: Mapping[str, float], stage: str | None = None) -> Mixture:
        """With these weights in one stage, or in all."""
        data = self.to_dict()
        for each in data["stages"][self.stages_named(stage)]:
            each["weights"] = dict(weights)
        return self._variant(data)

    def weights(self, stage: str | None = None, by: str | None = None) -> dict[str, float]:
        """The shares of one stage or of the whole run: as they are, or `by` "natural", "uniform" or "unimax"."""
        stages = self.stages_named(stage)
        tokens = self._weigher.tokens[stages]
        if by is None:
            return self._by_name(tokens @ self.shares[stages] / tokens.sum())
        rule = Config({}, self.name).validate(settings.Rule, by)
        return self._by_name(self._weigher.shares(rule, self.limits(stage), self._longest / tokens.sum(), []))

    def limits(self, stage: str | None = None) -> Limits:
        """What `max_epochs` allows `with_weights(..., stage)`, as linear limits on shares in the order of `sources`."""
        return self._weigher.limits(self.shares, self.stages_named(stage))

    def weight_caps(self, stage: str | None = None) -> dict[str, float]:
        """Each source's largest share. Sources that overlap must also keep to `limits` together."""
        return self._by_name(self.limits(stage).caps())

    def scaled(
        self, tokens: int, seed: int | None = None, batch_tokens: int | None = None, sequence_length: int | None = None
    ) -> Mixture:
        """A proxy of `tokens` tokens with the same stages, whose sources are cut so that they repeat as often.

        For one seed and source, a smaller subset lies within a larger. See `thin_sources` for those cut too far.
        """
        data, length = self.to_dict(), sequence_length or self.spec.sequence_length
        batch = batch_tokens or self.spec.batch_tokens
        data |= {"tokens": tokens, "batch_tokens": batch, "sequence_length": length}
        data["seed"] = self.spec.seed if seed is None else seed
        for each, stage, shares in zip(data["stages"], self.stages, self.shares, strict=True):
            each["tokens"], each["ramp"] = (f"{100 * steps / self.steps}%" for steps in (stage.steps, stage.ramp_steps))
            each["sequence_length"] = max(1, stage.sequence_length * length // self.spec.sequence_length)
            each["weights"] = self._by_name(shares)
        fraction = max(1, int(tokens / batch + 0.5)) * batch / self.tokens
        if fraction <= 1:
            data["max_epochs"] = None  # the full run keeps to it, and the proxy differs only by rounding
        for name, source in data["sources"].items():
            source["fraction"] = min(1, fraction * self.spec.sources[name].fraction)
        return self._variant(data)


@dataclass(frozen=True)
class Sampler:
    """Each step's sequence indices for one rank."""

    mixture: Mixture
    rank: int
    world_size: int
    steps: range

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[list[int]]:
        return (list(self.mixture.indices(step, self.rank, self.world_size)) for step in self.steps)
