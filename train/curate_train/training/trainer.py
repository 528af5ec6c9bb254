"""The training loop. Its whole state is the weights, the optimiser's moments and the metrics so far.

The batch and the learning rate are functions of those, and nothing in a step is random. So a run that is resumed, or
branched from another that began alike, goes on exactly as if it had never stopped.
"""

from __future__ import annotations

import copy
import math
import statistics
import time
from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from curate.errors import UserError
from curate.memory import keep_freed_memory
from curate_train import diagnosis
from curate_train.evaluation.measure import measure
from curate_train.evaluation.rows import EvalRows
from curate_train.experiment import Experiment
from curate_train.model.decoder import Decoder
from curate_train.records import Metric
from curate_train.training import hardware, schedule
from curate_train.training.checkpoints import read_tensors, write_tensors
from curate_train.training.optimizer import Optimizer
from curate_train.training.parallel import Team, sharded_like, share_gradients, whole

_BEST = "best."


class Trainer:
    def __init__(self, experiment: Experiment, curves: Sequence[EvalRows], team: Team) -> None:
        self.mixture, self.settings, self.curves, self.team = experiment.mixture, experiment.settings, curves, team
        for stage in self.mixture.stages:
            if stage.batch_size < team.size:
                raise UserError(
                    f"Stage '{stage.name}' has {stage.batch_size} sequences a batch, too few for {team.size} ranks. "
                    "Raise batch_tokens, or start fewer processes."
                )
        keep_freed_memory()
        tokenizer = self.mixture.tokenizer
        self.model = Decoder.seeded(self.settings, tokenizer.vocab_size, tokenizer.end_token_id, experiment.seed)
        self.model.working_type = hardware.choose_precision(self.settings.precision, team.device)
        self._plain = copy.deepcopy(self.model)
        self.model.to(team.device)
        if hardware.should_compile(self.settings, team.device, experiment.flops):
            self.model.compile_blocks()
        self._module = team.spread(self.model, self.settings.parallel)
        self.optimizer = Optimizer(self.model)
        self._micro_tokens = hardware.micro_batch_tokens(self.settings, team.device)
        self._source_numbers = {name: number for number, name in enumerate(self.mixture.sources)}
        self.history: list[Metric] = []
        self.seconds = 0.0
        self.status: Literal["running", "finished", "stopped_early", "diverged"] = "running"
        self._validations: list[float] = []
        self._best: dict[str, Tensor] = {}

    def step(self) -> Metric:
        started, step, steps = time.perf_counter(), len(self.history), self.mixture.steps
        sums, counts = self._accumulate(step)
        scale = schedule.rate_scale(self.settings, step, steps, self._validations)
        self.optimizer.step(step, scale)
        losses = self.team.total(torch.stack([sums, counts])).tolist()  # the step's one wait for the device
        self.seconds += time.perf_counter() - started
        loss = sum(losses[0]) / sum(losses[1])
        sources = {
            name: total / count for name, total, count in zip(self.mixture.sources, *losses, strict=True) if count
        }
        metric = Metric(
            step=step + 1,
            tokens=(step + 1) * self.mixture.spec.batch_tokens,
            learning_rate=self.settings.peak_rate * scale,
            loss=loss if math.isfinite(loss) else None,
            sources=sources if math.isfinite(loss) else {},
        )
        self.history.append(metric)
        marks = self.settings.validations
        if self.curves and (step + 1) * marks // steps > step * marks // steps:
            self._validate(metric)
        if diagnosis.has_diverged(self.history, self.mixture.stage_at(step).first_step, steps, self.model.vocab_size):
            self.status = "diverged"
        elif step + 1 == steps:
            self.status = "finished"
        elif schedule.should_stop(self.settings, self._validations):
            self.status = "stopped_early"
        return metric

    def _accumulate(self, step: int) -> tuple[Tensor, Tensor]:
        """Leaves the batch's gradients in the model. Returns this rank's summed loss and tokens for each source."""
        stage, team = self.mixture.stage_at(step), self.team
        batch = self.mixture.batch(step, team.rank, team.size, boundaries=False)
        ids = torch.from_numpy(batch["input_ids"]).to(team.device)
        numbers = np.array([self._source_numbers[name] for name in batch["source"]])
        members = torch.from_numpy(numbers == np.arange(len(self._source_numbers))[:, None]).to(team.device)
        # Every rank must make the same number of passes, though some may hold one more sequence.
        fewest, most = stage.batch_size // team.size, math.ceil(stage.batch_size / team.size)
        passes = min(fewest, math.ceil(most / max(1, self._micro_tokens // stage.sequence_length)))
        losses = []
        for number, rows in enumerate(ids.tensor_split(passes), 1):
            share_gradients(self._module, number == passes)
            total, each = self._module(rows[:, :-1].contiguous(), rows[:, 1:])
            (total * (team.size / self.mixture.spec.batch_tokens)).backward()  # ranks average their gradients
            losses.append(each.view(len(rows), -1).sum(1))
        return (members * torch.cat(losses)).sum(1), members.sum(1).float() * stage.sequence_length

    def _validate(self, metric: Metric) -> None:
        model = self._plain_model(self._weights())
        losses = {rows.name: measure(model, rows).loss for rows in self.curves}
        if not all(map(math.isfinite, losses.values())):
            metric.loss = None
            return
        metric.validation = losses
        self._validations.append(statistics.fmean(losses.values()))
        if self.settings.early_stopping and schedule.improvements(self._validations)[-1]:
            self._best = {name: weight.clone() for name, weight in model.state_dict().items()}

    def _weights(self) -> dict[str, Tensor]:
        return {name: whole(parameter.detach()) for name, parameter in self.optimizer.parameters.items()}

    def _plain_model(self, weights: dict[str, Tensor]) -> Decoder:
        self._plain.load_state_dict(weights, assign=True)
        return self._plain.to(self.team.device)

    def result(self) -> Decoder:
        """The model to keep, neither compiled nor sharded. All ranks must call this."""
        return self._plain_model(self._best or self._weights())

    def save(self, address: str) -> None:
        """All ranks must call this."""
        tensors = self._weights() | {name: whole(moment) for name, moment in self.optimizer.state.items()}
        tensors |= {_BEST + name: weight for name, weight in self._best.items()}
        if self.team.leads:
            history = [metric.model_dump() for metric in self.history]
            write_tensors(address, tensors, {"history": history, "seconds": self.seconds})

    @torch.no_grad()
    def load(self, address: str) -> None:
        tensors, notes = read_tensors(address)
        for name, target in (self.optimizer.parameters | self.optimizer.state).items():
            target.copy_(sharded_like(tensors[name], target))
        self._best = {name.removeprefix(_BEST): each for name, each in tensors.items() if name.startswith(_BEST)}
        self.history, self.seconds = [Metric.model_validate(each) for each in notes["history"]], notes["seconds"]
        self._validations = [statistics.fmean(each.validation.values()) for each in self.history if each.validation]
