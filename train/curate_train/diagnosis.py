"""What went wrong in a run, in plain words, from its metrics alone.

Each rule looks at sources one by one, since a change of stage moves the overall loss for no fault of the model. The
thresholds lean toward silence: a mild case may pass, so that a finding can be believed.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from curate.console import short_count
from curate_train.records import Finding, Metric, Spike, SpikeDocument

if TYPE_CHECKING:
    from curate.mixture.mixture import Mixture
    from curate_train.experiment import Experiment

WINDOW = 20  # steps
DIVERGED_RISE = 1.0  # this and the next three are in nats
OVERFIT_RISE = 0.05
NOISY_JITTER = 0.1
SPIKE_RISE = 0.25
SPIKE_DEVIATIONS = 6
FEW_SEQUENCES = 8
STALLED_GAIN = 0.08  # of the validation loss, over the second half of the run
TOKENS_A_PARAMETER = 100  # five times what is compute-optimal
MAX_SPIKES, MAX_SPIKE_DOCUMENTS = 10, 200


def _medians(metrics: Sequence[Metric]) -> dict[str, float]:
    losses = defaultdict(list)
    for metric in metrics:
        for name, loss in metric.sources.items():
            losses[name].append(loss)
    return {name: float(np.median(each)) for name, each in losses.items()}


def has_diverged(history: Sequence[Metric], stage_start: int, steps: int, vocab_size: int) -> bool:
    """Whether the loss is no number, or has stayed far above its best in this stage on every source."""
    if history[-1].loss is None:
        return True
    done, window = len(history), max(WINDOW, steps // 20)
    if (done - stage_start) % window and done < steps:
        return False
    latest = max(stage_start, done - window)
    now = _medians(history[latest:])
    # A later stage may rightly begin worse than guessing, on text that the stage before did not have.
    if latest == stage_start > 0 and now.keys() - _medians(history[max(0, latest - window) : latest]).keys():
        return False
    best: dict[str, float] = defaultdict(lambda: math.log(vocab_size))
    for start in range(stage_start, latest - window + 1, window):
        for name, loss in _medians(history[start : start + window]).items():
            best[name] = min(best[name], loss)
    return all(loss > best[name] + DIVERGED_RISE for name, loss in now.items())


def _losses(metrics: Sequence[Metric]) -> np.ndarray:
    return np.array([metric.loss for metric in metrics if metric.loss is not None])


def _jitter(losses: np.ndarray) -> float:
    """The standard deviation from batch to batch, by a measure that trends and spikes do not move."""
    return float(np.median(np.abs(np.diff(losses)))) * 1.4826 / math.sqrt(2)


def _divergence(experiment: Experiment, history: Sequence[Metric]) -> Finding:
    losses, rate = _losses(history), experiment.settings.peak_rate
    if history[-1].loss is None:
        evidence = f"The loss stopped being a number at step {history[-1].step}."
    else:
        now = np.median(losses[-WINDOW:])
        evidence = f"The loss rose to about {now:.3g} by step {history[-1].step}, from a best of {losses.min():.3g}."
    lower = min(rate / 2, experiment.settings.default_rate)
    remedy = (
        f"Lower the learning rate from {rate:.2g}: --set train.learning_rate={lower:.2g}. A longer warmup helps too."
    )
    return Finding(kind="diverged", title="The run diverged", evidence=evidence, remedy=remedy, step=history[-1].step)


def _overfitting(history: Sequence[Metric], epochs: Mapping[str, float]) -> Finding | None:
    for name in sorted(epochs, key=epochs.__getitem__, reverse=True):
        points = [metric for metric in history if name in metric.validation]
        if epochs[name] <= 1 or not points:
            continue
        best = min(points, key=lambda metric: metric.validation[name])
        low, last = best.validation[name], points[-1].validation[name]
        then = _medians(history[max(0, best.step - WINDOW) : best.step]).get(name, -math.inf)
        now = _medians(history[-WINDOW:]).get(name, math.inf)
        # A source that is only being forgotten gets worse in training as well.
        if last > low + OVERFIT_RISE and now < then:
            return Finding(
                kind="overfitting",
                title=f"The model is overfitting '{name}'",
                evidence=f"After step {best.step} its validation loss rose from {low:.2f} to {last:.2f}, while its "
                f"training loss fell from {then:.2f} to {now:.2f}. The plan reads it {epochs[name]:.3g} times.",
                remedy="Add data to this source, lower its weight, or train on fewer tokens. "
                "--set train.early_stopping=2 keeps the best weights.",
                step=best.step,
            )
    return None


def _noise(mixture: Mixture, history: Sequence[Metric]) -> Finding | None:
    losses, stage = _losses(history[len(history) // 2 :]), mixture.stage_at(len(history) - 1)
    if len(losses) < WINDOW:
        return None
    jitter = _jitter(losses)
    # Varied text makes even a fair batch jump a little.
    if jitter < NOISY_JITTER * (1 if stage.batch_size < FEW_SEQUENCES else 4):
        return None
    enough = max(2 * FEW_SEQUENCES, 4 * stage.batch_size) * stage.sequence_length
    return Finding(
        kind="noisy",
        title="The batches are too small, so training is noisy",
        evidence=f"The loss jumps by about {jitter:.2f} from step to step, with {stage.batch_size} sequences a batch.",
        remedy=f"Take larger batches: --set batch_tokens={enough}. They need no more memory, as gradients accumulate.",
    )


def _too_small(experiment: Experiment, history: Sequence[Metric]) -> Finding | None:
    size, tokens = experiment.settings.block_parameters, history[-1].tokens
    curve = [np.mean(list(metric.validation.values())) for metric in history if metric.validation]
    if len(curve) < 4 or tokens < TOKENS_A_PARAMETER * size:
        return None
    middle, last = curve[len(curve) // 2 - 1], curve[-1]
    if middle - last > STALLED_GAIN * middle or last < 1:  # below one nat there may be nothing left to learn
        return None
    return Finding(
        kind="too_small",
        title="The model is too small for this data",
        evidence=f"The second half of the run moved validation loss only from {middle:.2f} to {last:.2f}, after "
        f"{tokens / size:,.0f} tokens for each of the blocks' {short_count(size)} parameters.",
        remedy="More tokens will not help much. Choose a larger --model, or raise train.width and train.layers.",
    )


def diagnose(experiment: Experiment, history: Sequence[Metric], diverged: bool) -> list[Finding]:
    if diverged:
        return [_divergence(experiment, history)]
    epochs = {name: source.document_epochs for name, source in experiment.mixture.plan().sources.items()}
    fit = _overfitting(history, epochs) or _too_small(experiment, history)
    return [finding for finding in (fit, _noise(experiment.mixture, history)) if finding]


def find_spikes(mixture: Mixture, history: Sequence[Metric]) -> list[Spike]:
    """The steps whose loss stands farthest above that of the steps just before, each with its batch's documents."""
    found = []
    for stage in mixture.stages:
        losses = _losses(history[stage.first_step : stage.first_step + stage.steps])
        if len(losses) <= WINDOW:
            continue
        expected = np.median(np.lib.stride_tricks.sliding_window_view(losses[:-1], WINDOW), axis=1)
        rises = losses[WINDOW:] - expected
        high = rises > max(SPIKE_RISE, SPIKE_DEVIATIONS * _jitter(losses))
        for index in np.flatnonzero(high & ~np.append(False, high[:-1])):  # only the first step of each is its cause
            found.append((rises[index], stage.first_step + WINDOW + int(index), expected[index]))
    return [
        Spike(step=step + 1, loss=expected + rise, expected=expected, documents=_documents(mixture, step))
        for rise, step, expected in sorted(sorted(found)[-MAX_SPIKES:], key=lambda spike: spike[1])
    ]


def _documents(mixture: Mixture, step: int) -> list[SpikeDocument]:
    rows = mixture.indices(step)[:MAX_SPIKE_DOCUMENTS]
    pairs = dict.fromkeys((mixture.locate(row)[0], name) for row in rows for name in mixture.trace(row))
    return [SpikeDocument(source=source, id=name) for source, name in list(pairs)[:MAX_SPIKE_DOCUMENTS]]
