"""The learning rate as a function of the step and the validation losses so far, so that a checkpoint needs no more."""

import math
from collections.abc import Sequence

from curate_train.settings import TrainSettings

LEAST_GAIN = 0.002  # nats; a smaller fall in validation loss is no improvement


def improvements(validations: Sequence[float]) -> list[bool]:
    """Whether each validation loss beat all before it."""
    best, improved = math.inf, []
    for loss in validations:
        improved.append(loss < best - LEAST_GAIN)
        best = loss if improved[-1] else best
    return improved


def rate_scale(settings: TrainSettings, step: int, steps: int, validations: Sequence[float]) -> float:
    """The share of the peak rate for a step, counted from zero."""
    warmup = int(settings.warmup * steps)
    rising = min(1.0, (step + 1) / (warmup + 1))
    if settings.schedule == "plateau":
        return rising * 0.5 ** improvements(validations).count(False)
    if settings.schedule == "cosine":
        return rising * (1 + math.cos(math.pi * max(0, step - warmup) / max(1, steps - warmup))) / 2
    return min(rising, (steps - step) / max(1.0, settings.decay * steps))


def should_stop(settings: TrainSettings, validations: Sequence[float]) -> bool:
    patience = settings.early_stopping
    return 0 < patience < len(validations) and not any(improvements(validations)[-patience:])
