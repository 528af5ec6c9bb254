"""An experiment is a mixture, trainer settings and a seed: everything that decides what a run learns."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from curate import __version__
from curate.mixture import spec
from curate.mixture.mixture import Mixture
from curate.mixture.sources import digest
from curate_train.settings import TrainSettings

MixtureLike: TypeAlias = Mixture | str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Experiment:
    mixture: Mixture
    settings: TrainSettings
    seed: int  # of the initial weights; the mixture has the seed of the data order

    @classmethod
    def load(cls, source: MixtureLike, model: str | None, overrides: Mapping[str, Any] | None) -> Experiment:
        """Settings are checked first, since opening a large mixture can take a while."""
        overrides = dict(overrides or {})
        name = source.name if isinstance(source, Mixture) else None
        source = source.to_dict() if isinstance(source, Mixture) else source
        stated, config = spec.load(source, overrides)
        given = stated.train | ({"model": model} if model else {})
        settings = config.validate(TrainSettings, given, ["train"])
        mixture = Mixture.load(source, overrides)
        mixture.name = name or mixture.name
        return cls(mixture, settings, mixture.spec.seed)

    def with_mixture(self, mixture: Mixture, seed: int) -> Experiment:
        mixture.name = self.mixture.name
        return Experiment(mixture, self.settings, seed)

    @property
    def flops(self) -> int:
        vocab_size = self.mixture.tokenizer.vocab_size
        return sum(
            stage.tokens * self.settings.flops_per_token(vocab_size, stage.sequence_length)
            for stage in self.mixture.stages
        )

    def fingerprint(self, step: int | None = None) -> str:
        """Equal for experiments that have learned the same by a step, or by their end."""
        mixture = self.mixture
        data = mixture.fingerprint if step is None else mixture.prefix_fingerprint(step)
        names = self.sources_before(mixture.steps if step is None else step)  # the metrics are kept by name
        settings = sorted(self.settings.decisive().items())
        return digest(__version__, data, names, mixture.tokenizer.fingerprint, mixture.steps, settings, self.seed)

    def sources_before(self, step: int) -> list[str]:
        begun = [stage.first_step < step for stage in self.mixture.stages]
        used = self.mixture.shares[begun].sum(axis=0)
        return sorted(name for name, read in zip(self.mixture.sources, used, strict=True) if read)
