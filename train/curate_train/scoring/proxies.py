"""Runs many experiments in parallel, training nothing twice.

Each run has a folder named by its fingerprint, so an earlier result is simply found. Runs that begin alike share that
beginning: it is trained once, in an earlier wave, and they branch from its checkpoint. A checkpoint is kept at every
change of stage, so that a mixture added later can branch too.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from curate import console, storage
from curate.errors import UserError
from curate.executors import cores, open_executor
from curate_train.evaluation.sets import Evals
from curate_train.experiment import Experiment
from curate_train.records import RunRecord
from curate_train.training import hardware
from curate_train.training.command import check_settings
from curate_train.training.parallel import Team
from curate_train.training.runs import Job, carry_out, is_finished

PROXY_STEPS = 256
SMALLEST_BATCH = 2048  # tokens
FEWEST_SEQUENCES = 8
START_SECONDS = 3


def run_folder(experiment: Experiment) -> str:
    return f"runs/{experiment.fingerprint()[:16]}"


def replicate(experiment: Experiment, seed: int, tokens: int | None, keep_batch: bool = False) -> Experiment:
    """The experiment under one of a score's seeds, cut down to `tokens` with a batch that suits that budget."""
    mixture = experiment.mixture
    data_seed = (mixture.spec.seed * 1_000_003 + seed) % (1 << 63)
    if tokens is None:
        return experiment.with_mixture(mixture.with_seed(data_seed), seed)
    batch, length = mixture.spec.batch_tokens, mixture.spec.sequence_length
    lengths = [stage.sequence_length for stage in mixture.stages]
    while not keep_batch and tokens < mixture.tokens and batch >= 2 * SMALLEST_BATCH and tokens < PROXY_STEPS * batch:
        longest = max(lengths)
        half = batch // 2 // longest * longest
        if half >= FEWEST_SEQUENCES * length and not any(half % each for each in lengths):
            batch = half
        elif not any(each % 2 for each in (batch, length, *lengths)):
            batch, length, lengths = batch // 2, length // 2, [each // 2 for each in lengths]
        else:
            break
    return experiment.with_mixture(mixture.scaled(tokens, data_seed, batch, length), seed)


def _work(threads: int, job: Job) -> tuple[RunRecord | None, int]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        return carry_out(job, Team(hardware.choose_device(job.experiment.settings.device)))
    finally:
        torch.set_num_threads(before)


@dataclass
class Proxies:
    folder: str
    evals: Evals
    executor: str = "local"
    workers: int | None = None
    trained_tokens: int = 0

    def _jobs(self, experiments: Sequence[Experiment]) -> list[Job]:
        jobs = {}
        changes = {stage.first_step for each in experiments for stage in each.mixture.stages[1:]}
        for each in experiments:
            steps = sorted(step for step in changes if step < each.mixture.steps)
            branches = {step: f"{self.folder}/.cache/{each.fingerprint(step)}.safetensors" for step in steps}
            folder = f"{self.folder}/{run_folder(each)}"
            jobs[folder] = Job(each, folder, self.evals.rows(each.mixture), self.evals.curves(each), branches)
            check_settings(each, jobs[folder].curves)
        users = Counter(address for job in jobs.values() for address in job.branches.values())

        def worth_keeping(job: Job, step: int, address: str) -> bool:
            own = job.experiment.mixture.stage_at(step).first_step == step
            return own or users[address] > 1 or storage.exists(address)

        return [
            replace(job, branches={step: at for step, at in job.branches.items() if worth_keeping(job, step, at)})
            for job in jobs.values()
        ]

    @staticmethod
    def _waves(jobs: Sequence[Job]) -> list[list[tuple[Job, int]]]:
        """Shared beginnings, shortest first, and then the whole runs: each with the steps that it will train."""
        waiting = [job for job in jobs if not is_finished(job.folder)]
        users = Counter(address for job in waiting for address in job.branches.values())
        ready = {address for address in users if storage.exists(address)}

        def reached(job: Job) -> int:
            return max((step for step, address in job.branches.items() if address in ready), default=0)

        waves = []
        for step in sorted({step for job in waiting for step in job.branches}):
            shared = {job.branches[step]: job for job in waiting if users[job.branches.get(step, "")] > 1}
            wave = [(replace(job, until=step), step - reached(job)) for job in shared.values() if reached(job) < step]
            ready |= {job.branches[step] for job, _ in wave}
            waves.append(wave)
        left = {job.folder: job.experiment.mixture.steps - reached(job) for job in waiting}
        return [*filter(None, waves), [(job, left.get(job.folder, 0)) for job in jobs]]

    def run(self, experiments: Sequence[Experiment]) -> list[RunRecord]:
        """Says what the runs will cost, then carries them out."""
        for each in experiments:
            if each.settings.follows_validation:
                raise UserError(
                    f"{each.mixture.name}: a score compares fully decayed runs of one length. "
                    "Set train.early_stopping to 0, and train.schedule to wsd or cosine."
                )
        waves = self._waves(self._jobs(experiments))
        settings, planned = experiments[0].settings, [pair for wave in waves for pair in wave]
        gpus = torch.cuda.device_count() if hardware.choose_device(settings.device).type == "cuda" else 0
        busy = max(1, sum(steps > 0 for _, steps in waves[-1]))
        if self.executor == "ray":
            workers, threads, gpus = self.workers, 1, int(settings.device != "cpu")
        else:
            workers = min(self.workers or gpus or cores(), busy)
            threads = 1 if self.workers else max(1, cores() // workers)
        self._announce(experiments, planned, (workers or 1) * (1 if gpus else threads))
        records, notes = {}, self.evals.records()
        with (
            open_executor(self.executor, workers, threads, fresh=True, gpus=gpus) as pool,
            console.progress("Proxy runs", sum(steps + 1 for _, steps in planned)) as advance,
        ):
            for wave in waves:
                for job, (record, steps) in pool.map(_work, [job for job, _ in wave]):
                    self.trained_tokens += steps * job.experiment.mixture.spec.batch_tokens
                    advance(steps + 1)
                    if record:
                        records[job.folder] = record.model_copy(update={"eval_sets": notes})
                        records[job.folder].write(job.folder)
        return [records[f"{self.folder}/{run_folder(each)}"] for each in experiments]

    def _announce(self, experiments: Sequence[Experiment], planned: Sequence[tuple[Job, int]], lanes: int) -> None:
        tokens = seconds = 0.0
        for job, steps in planned:
            each, part = job.experiment, steps / job.experiment.mixture.steps
            tokens += part * each.mixture.tokens
            if job.until is None:  # reading a token costs a third of training on it
                part += sum(rows.ids.size for rows in job.evals) / 3 / each.mixture.tokens * bool(steps)
            seconds += hardware.rough_seconds(each.settings, part * each.flops)
        saved = sum(each.mixture.tokens for each in experiments) - tokens
        console.say(
            f"Expected cost: {len(experiments)} runs, {console.short_count(tokens)} tokens to train"
            + (f" ({console.short_count(saved)} more are shared or done)" if saved >= 1 else "")
            + f", roughly {console.short_time(START_SECONDS + seconds / lanes)}."
        )
