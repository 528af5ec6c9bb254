"""From the weights in a file to each source's share of each stage, and the limits that `max_epochs` sets them.

Documents that the same sources hold, the same number of times, are read equally often. So each such kind of document is
one linear limit on the sources' tokens, and the refusal, UniMax and a search all work from that one matrix.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from curate.config import Config, Place
from curate.console import short_count
from curate.errors import suggest
from curate.mixture.schedule import Stage
from curate.mixture.spec import MixtureSpec, Rule, Weights

MAX_GROUP_DEPTH, MAX_GROUP_USES = 20, 10_000
SLACK = 1 + 1e-6  # for weights that were written down with few digits


class Limits(NamedTuple):
    """Shares keep within `max_epochs` when `epochs @ shares <= room`. A row is a kind of document."""

    epochs: np.ndarray
    room: np.ndarray

    def caps(self) -> np.ndarray:
        """Each source's largest share, if no source that overlaps it has any."""
        ratios = np.divide(self.room[:, None], self.epochs, np.ones(self.epochs.shape), where=self.epochs > 0)
        return ratios.min(axis=0).clip(0, 1)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / math.fsum(weights)  # fsum: the same in any order of the sources


def _fill(chosen: np.ndarray, limits: Limits, total: float, grain: float) -> np.ndarray:
    """Raises the shares together toward a total. One that meets a limit stops, at a multiple of `grain`."""
    shares, rising = np.zeros(len(chosen)), chosen.copy()
    rates, room = limits.epochs @ rising, limits.room.copy()
    while rising.any():
        levels = np.divide(room, rates, np.full(len(rates), np.inf), where=rates > 0)
        even = (total - math.fsum(shares)) / rising.sum()
        if even <= levels.min():
            return shares + even * rising
        stopped = rising & (limits.epochs[levels.argmin()] > 0)
        shares[stopped] = max(levels.min() * (1 + 1e-12), 0) // grain * grain
        rising &= ~stopped
        touched = limits.epochs[:, stopped].any(axis=1)
        rates[touched] = limits.epochs[touched] @ rising
        room[touched] = limits.room[touched] - limits.epochs[touched] @ shares
    return shares


def _unimax(chosen: np.ndarray, limits: Limits, grain: float) -> np.ndarray:
    """As even as the limits allow. With too little data the result passes them, and `refuse_excess` says so."""
    even = most = _fill(chosen, limits, 1, grain)
    # A slice uses up epochs of the corpus around it, so where that leaves too little, the smallest slices give way.
    wide, held = chosen.copy(), limits.epochs > 0
    while most.sum() * SLACK < 1 and (shared := wide & held[held[:, wide].sum(axis=1) > 1].any(axis=0)).any():
        wide[np.argmax(shared * limits.epochs.max(axis=0))] = False
        most = _fill(wide, limits, math.inf, grain)
    if most.sum() > 1 > even.sum() * SLACK:
        return even + (most - even) * (1 - even.sum()) / (most.sum() - even.sum())
    return most if most.any() else chosen / chosen.sum()


@dataclass
class Weigher:
    """`repeats[kind, source]` is how often one pass over a source reads a kind of document."""

    spec: MixtureSpec
    config: Config
    stages: Sequence[Stage]
    sizes: np.ndarray
    repeats: np.ndarray

    def __post_init__(self) -> None:
        self.names, self._uses = list(self.spec.sources), 0
        # A stage's weights govern half of its own ramp and half of the next one.
        ramps = np.array([stage.ramp_steps for stage in self.stages] + [0]) * (self.spec.batch_tokens / 2)
        self.tokens = np.array([stage.tokens for stage in self.stages]) + np.diff(ramps)
        self.per_token = self.repeats / self.sizes
        self.max_epochs = self.spec.max_epochs or math.inf

    def epochs(self, shares: np.ndarray) -> np.ndarray:
        """How often each kind of document is read, given `shares[stage, source]`."""
        return self.per_token @ (self.tokens @ shares)

    def limits(self, shares: np.ndarray, stages: slice) -> Limits:
        """The limits on one set of shares for these stages, while the others keep theirs."""
        others = shares.copy()
        others[stages] = 0
        return Limits(self.per_token * self.tokens[stages].sum(), self.max_epochs - self.epochs(others))

    def _check_names(self, weights: Weights, place: Place, owner: str) -> None:
        known = self.names if isinstance(weights, Rule) else [*self.names, *self.spec.groups]
        for name in sorted(set(weights.over or () if isinstance(weights, Rule) else weights) - set(known)):
            hint = (
                "A rule weighs sources. Give the group a number." if name in self.spec.groups else suggest(name, known)
            )
            raise self.config.error([*place, name], f"'{name}' in {owner} is not a source. {hint}")

    def resolve(self) -> np.ndarray:
        """`shares[stage, source]`. UniMax gives a stage its part, by length, of the epochs that earlier ones left."""
        for name, group in self.spec.groups.items():
            self._check_names(group, ["groups", name], f"group '{name}'")
        shares = np.zeros((len(self.stages), len(self.names)))
        for index, (stage, given) in enumerate(zip(self.stages, self.spec.stages, strict=True)):
            place: Place = ["stages", index, "weights"] if self.config.data.get("stages") else ["weights"]
            self._check_names(given.weights, place, f"stage '{stage.name}'")
            limits = self.limits(shares, slice(index, None))
            shares[index] = self.shares(given.weights, limits, stage.sequence_length / self.tokens[index], place)
        return shares

    def shares(self, weights: Weights, limits: Limits, grain: float, place: Place, depth: int = 0) -> np.ndarray:
        """Each source's share under one set of weights. `grain` is the share that one sequence has."""
        if isinstance(weights, Rule):
            chosen = np.isin(self.names, weights.over or self.names)
            if weights.by == "unimax":
                return _normalised(_unimax(chosen, limits, grain))
            power = {"natural": 1, "uniform": 0, "temperature": 1 / (weights.temperature or 1)}[weights.by]
            return _normalised(chosen * (self.sizes / self.sizes[chosen].max()).clip(0, 1) ** power)
        total = math.fsum(weights.values())
        if not total:
            raise self.config.error(place, "no weight is above zero. Give at least one source a weight.")
        self._uses = self._uses + 1 if depth else 0
        if depth == MAX_GROUP_DEPTH or self._uses > MAX_GROUP_USES:
            limits_passed = f"nest over {MAX_GROUP_DEPTH} deep, or unfold to over {MAX_GROUP_USES:,}"
            raise self.config.error(place, f"groups contain themselves, {limits_passed}. Flatten them.")
        shares = np.array([weights.get(name, 0) / total for name in self.names])
        for name in sorted(weights.keys() & self.spec.groups.keys()):
            if part := weights[name] / total:
                within = Limits(limits.epochs * part, limits.room - limits.epochs @ shares)
                shares += part * self.shares(self.spec.groups[name], within, grain / part, ["groups", name], depth + 1)
        return shares

    def _largest_fit(self, shares: np.ndarray, source: int) -> np.ndarray | None:
        """A source's shares, cut by one factor until its documents fit; the others take what it gives up."""
        kinds, own = self.repeats[:, source] > 0, shares[:, source]
        alone = own > 1 - 1e-12
        without = shares / np.where(alone, 1, 1 - own)[:, None]
        without[~alone, source] = 0
        now, least = self.epochs(shares)[kinds], self.epochs(without)[kinds]
        over = now > self.max_epochs
        if (least[over] >= self.max_epochs).any():
            return None
        return np.where(alone, 1, own * ((self.max_epochs - least[over]) / (now - least)[over]).min())

    def _describe_fit(self, shares: np.ndarray, source: int, fit: np.ndarray) -> str:
        name, parts = self.names[source], []
        for stage, now, share in zip(self.spec.stages, shares[:, source], fit, strict=True):
            if share < now:
                parts.append(f"{_round_down(share * 100)}% in stage '{stage.name}' (now {now * 100:.3g}%")
                if isinstance(stage.weights, dict) and math.isclose(
                    stage.weights.get(name, 0), now * sum(stage.weights.values())
                ):
                    others = sum(stage.weights.values()) - stage.weights[name]
                    parts[-1] += f"; beside the other weights, {name}: {_round_down(others * share / (1 - share))}"
                parts[-1] += ")"
        return f"The largest weight that fits is {' and '.join(parts)}."

    def refuse_excess(self, shares: np.ndarray) -> None:
        """Raises if any document would be read more than `max_epochs` times, saying what would fit."""
        epochs = self.epochs(shares)
        worst = epochs.max()
        if worst <= self.max_epochs * SLACK:
            return
        kind = epochs.argmax()
        parts = self.per_token[kind] * (self.tokens @ shares)
        readers = [int(source) for source in np.argsort(-parts, kind="stable") if parts[source]]
        source, name = readers[0], self.names[readers[0]]
        copies = {each: f", {n} copies each" if (n := self.repeats[kind, each]) > 1 else "" for each in readers}
        split = " + ".join(f"{self.names[each]} {parts[each]:.3g}{copies[each]}" for each in readers)
        cause = f"documents of '{name}' would be read {worst:.4g} times"
        cause += f" ({split})" if len(readers) > 1 or copies[source] else ""
        fit = self._largest_fit(shares, source)
        advice = "No weight for it fits. Set" if fit is None else f"{self._describe_fit(shares, source, fit)} Or set"
        tokens = short_count(float(_round_down(self.tokens.sum() * self.max_epochs / worst)))
        raise self.config.error(
            ["sources", name],
            f"{cause}, and max_epochs is {self.max_epochs:g}. "
            f"{advice} tokens: {tokens}, or max_epochs: {math.ceil(worst)}.",
        )


def _round_down(value: float) -> str:
    """Three digits that are never too much."""
    step = 10.0 ** (math.floor(math.log10(value)) - 2)
    return np.format_float_positional(math.floor(value / step + 1e-6) * step, 3, fractional=False, trim="-")
