"""A run's folder, brought up to date: train what is missing, then evaluate what is missing.

`train` and every proxy of `score` and `search` come through here. run.json is written last, so a folder holds a
finished run exactly when it has one. Evaluations are kept apart by fingerprint, so a new eval trains nothing.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import tokenizers
import torch

from curate import storage
from curate.corpus import TOKENIZER
from curate.errors import RunError
from curate_train import diagnosis
from curate_train.evaluation.measure import measure
from curate_train.evaluation.rows import EvalRows
from curate_train.experiment import Experiment
from curate_train.generation import sample
from curate_train.model.decoder import Decoder
from curate_train.records import FORMAT_VERSION, METRICS, WEIGHTS, EvalResult, Metric, RunRecord, StageMark
from curate_train.training import hardware
from curate_train.training.checkpoints import CHECKPOINT, load_model, write_tensors
from curate_train.training.parallel import Team
from curate_train.training.trainer import Trainer

EVALUATIONS = "evaluations.json"
SAVING_SHARE = 0.05  # of the time, at most, where checkpoints are large


@dataclass(frozen=True)
class Job:
    experiment: Experiment
    folder: str
    evals: Sequence[EvalRows]
    curves: Sequence[EvalRows]
    branches: Mapping[int, str] = field(default_factory=dict)  # by step, checkpoints that other runs may share
    until: int | None = None  # only train as far as this branch


def _lines(metrics: Sequence[Metric]) -> bytes:
    return "".join(f"{metric.model_dump_json()}\n" for metric in metrics).encode()


@contextmanager
def _live_metrics(job: Job, history: Sequence[Metric]) -> Iterator[Callable[[Metric], None]]:
    """Lets people watch a run. Steps after the checkpoint that it resumed from are dropped."""
    with ExitStack() as stack:
        storage.write_bytes(f"{job.folder}/{METRICS}", _lines(history))
        file = None if storage.is_remote(job.folder) else stack.enter_context(open(f"{job.folder}/{METRICS}", "ab", 0))
        board = None
        if job.experiment.settings.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            board = stack.enter_context(SummaryWriter(f"{job.folder}/tensorboard", purge_step=len(history) + 1))

        def log(metric: Metric) -> None:
            if file:
                file.write(_lines([metric]))
            if board and metric.loss is not None:
                scalars = {"loss": metric.loss, "learning_rate": metric.learning_rate}
                scalars |= {f"training/{name}": loss for name, loss in metric.sources.items()}
                scalars |= {f"validation/{name}": loss for name, loss in metric.validation.items()}
                for name, value in scalars.items():
                    board.add_scalar(name, value, metric.step)

        yield log


def _resume(job: Job, trainer: Trainer) -> None:
    if storage.exists(f"{job.folder}/{CHECKPOINT}"):
        trainer.load(f"{job.folder}/{CHECKPOINT}")
    ahead = [step for step, address in job.branches.items() if step > len(trainer.history) and storage.exists(address)]
    if ahead:
        trainer.load(job.branches[max(ahead)])
        shared = job.experiment.sources_before(max(ahead))
        for metric in trainer.history:  # the run that got there first also watched sources of its own
            metric.validation = {name: loss for name, loss in metric.validation.items() if name in shared}


def _train(job: Job, trainer: Trainer, advance: Callable[[float], None]) -> None:
    team, least = trainer.team, trainer.settings.checkpoint_seconds
    with ExitStack() as stack:
        log = stack.enter_context(_live_metrics(job, trainer.history)) if team.leads else lambda metric: None
        due = time.monotonic() + least
        while trainer.status == "running" and len(trainer.history) != job.until:
            try:
                metric = trainer.step()
            except torch.OutOfMemoryError:
                raise RunError("The GPU ran out of memory. Lower train.micro_batch_tokens, and run again.") from None
            log(metric)
            advance(1)
            if trainer.status == "running" and metric.step in job.branches:
                trainer.save(job.branches[metric.step])
            elif trainer.status == "running" and team.any((now := time.monotonic()) >= due):
                trainer.save(f"{job.folder}/{CHECKPOINT}")
                due = now + (least and max(least, (time.monotonic() - now) / SAVING_SHARE))


def _samples(model: Decoder, tokenizer: bytes, window: int) -> list[str]:
    working_type, model.working_type = model.working_type, torch.float32  # bf16 builds a kernel for each length
    rows = sample(model, [], window, count=2, tokens=32, temperature=0.8, top_k=50, seed=0)
    model.working_type = working_type
    return tokenizers.Tokenizer.from_buffer(tokenizer).decode_batch(rows)


def _finish(job: Job, trainer: Trainer, model: Decoder) -> RunRecord:
    assert trainer.status != "running"
    experiment, mixture, history, team = job.experiment, job.experiment.mixture, trainer.history, trainer.team
    diverged, tokenizer = trainer.status == "diverged", storage.read_bytes(mixture.tokenizer_file)
    storage.write_bytes(f"{job.folder}/{METRICS}", _lines(history))
    storage.write_bytes(f"{job.folder}/{TOKENIZER}", tokenizer)
    if not diverged:
        write_tensors(f"{job.folder}/{WEIGHTS}", model.state_dict())
    speed, peak = history[-1].tokens / trainer.seconds, hardware.peak_flops(team.device)
    precision = "bf16" if model.working_type == torch.bfloat16 else "fp32"
    return RunRecord(
        name=mixture.name,
        status=trainer.status,
        fingerprint=experiment.fingerprint(),
        seed=experiment.seed,
        settings=experiment.settings.model_dump(),
        vocab_size=model.vocab_size,
        end_token=mixture.tokenizer.end_token,
        end_token_id=model.end_token_id,
        sequence_length=max(stage.sequence_length for stage in mixture.stages),
        parameters=sum(each.numel() for each in model.parameters()),
        non_embedding_parameters=sum(each.numel() for each in model.blocks.parameters()),
        hardware=f"{team.size} × " * (team.size > 1)
        + f"{hardware.describe(team.device)}, {precision}{', compiled' * trainer.model.compiled}",
        plan=mixture.plan().to_dict(),
        stages=[
            StageMark(name=stage.name, step=stage.first_step, tokens=stage.first_step * mixture.spec.batch_tokens)
            for stage in mixture.stages
        ],
        steps=len(history),
        tokens=history[-1].tokens,
        seconds=trainer.seconds,
        tokens_per_second=speed,
        flops_utilisation=peak and speed * experiment.flops / mixture.tokens / peak / team.size,
        findings=diagnosis.diagnose(experiment, history, diverged),
        spikes=diagnosis.find_spikes(mixture, history),
        samples=[] if diverged else _samples(model, tokenizer, mixture.spec.sequence_length),
    )


def _evaluate(job: Job, model: Decoder | None, device: torch.device) -> dict[str, EvalResult]:
    address, keys = f"{job.folder}/{EVALUATIONS}", [rows.fingerprint for rows in job.evals]
    known = storage.read_json(address)["results"] if model is None and storage.exists(address) else {}
    for key, rows in zip(keys, job.evals, strict=True):
        if key not in known:
            if model is None:
                model = load_model(job.folder, device)[0]
                model.working_type = hardware.choose_precision(job.experiment.settings.precision, device)
            known[key] = measure(model, rows).model_dump()
    storage.write_json(address, {"format_version": FORMAT_VERSION, "results": known})
    return {rows.name: EvalResult.model_validate(known[key]) for key, rows in zip(keys, job.evals, strict=True)}


def is_finished(folder: str) -> bool:
    return storage.exists(f"{folder}/{RunRecord.FILE}")


def carry_out(
    job: Job, team: Team, advance: Callable[[float], None] = lambda steps: None
) -> tuple[RunRecord | None, int]:
    """The record, which only the first rank of a whole run has, and the steps that were trained now."""
    model, steps = None, 0
    if team.any(is_finished(job.folder)):
        record = RunRecord.read(job.folder) if team.leads else None
    else:
        trainer = Trainer(job.experiment, job.curves, team)
        _resume(job, trainer)
        advance(begun := len(trainer.history))
        _train(job, trainer, advance)
        model, steps = trainer.result(), len(trainer.history) - begun
        record = _finish(job, trainer, model) if team.leads and trainer.status != "running" else None
    if record:
        record.name = job.experiment.mixture.name
        record.evals = {} if record.status == "diverged" else _evaluate(job, model, team.device)
        record.write(job.folder)
        storage.remove(job.folder, [CHECKPOINT] * storage.exists(f"{job.folder}/{CHECKPOINT}"))
    return record, steps
