"""`curate train`: one run in a folder of its own. Run again, it resumes or reuses; other settings are refused."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from curate import console, storage
from curate.errors import UserError, require
from curate.folders import claim
from curate.report import write_report
from curate_train.evaluation.rows import EvalRows
from curate_train.evaluation.sets import Evals
from curate_train.experiment import Experiment, MixtureLike
from curate_train.records import RunRecord
from curate_train.training import hardware
from curate_train.training.parallel import join_team
from curate_train.training.runs import Job, carry_out, is_finished

FINGERPRINT = ".fingerprint"
BYTES_A_PARAMETER = 16  # weights, gradients and moments


def _check_folder(folder: str, experiment: Experiment, evals: Evals) -> None:
    earlier = RunRecord.read(folder) if is_finished(folder) else None
    mark, fingerprint = f"{folder}/{FINGERPRINT}", experiment.fingerprint().encode()
    if storage.exists(mark) and storage.read_bytes(mark) != fingerprint:
        if earlier and earlier.status == "diverged":  # nothing to lose, and the remedy is to try again
            storage.remove(folder, [RunRecord.FILE])
        elif any(name.endswith(".safetensors") for name in storage.walk(folder)):
            raise UserError(
                f"{folder} holds a run with other data, settings or seed. Choose another --out, or delete that folder."
            )
    storage.write_bytes(mark, fingerprint)
    storage.remove(folder, [name for name in storage.walk(folder) if name.endswith(".partial")])  # left by a kill
    evals.note_changes(earlier.eval_sets if earlier else [])


def check_settings(experiment: Experiment, curves: Sequence[EvalRows]) -> None:
    settings = experiment.settings
    size = settings.block_parameters + 2 * settings.width * experiment.mixture.tokenizer.vocab_size
    needed, there = BYTES_A_PARAMETER * size, hardware.memory(hardware.choose_device(settings.device))
    if needed > there:
        raise UserError(
            f"A model of {console.short_count(size)} parameters needs {console.short_bytes(needed)} of memory, and "
            f"there is {console.short_bytes(there)}. Choose a smaller --model, train.width or train.layers."
        )
    if settings.tensorboard:
        require("tensorboard", "tensorboard")
    if settings.follows_validation and not curves:
        raise UserError(
            f"{experiment.mixture.name}: early stopping and the plateau schedule need held-out text. "
            "Add `evals` to the mixture, or a `split` step to its corpora's pipelines."
        )


def train(
    mixture: MixtureLike,
    *,
    out: str | os.PathLike[str],
    model: str | None = None,
    seed: int | None = None,
    evals: Sequence[str | os.PathLike[str]] = (),
    overrides: Mapping[str, Any] | None = None,
) -> RunRecord:
    """Trains one model on a mixture. `seed` sets both the initial weights and the data order.

    `overrides` has dotted keys, such as "train.optimizer". A diverged run returns too: see the record's `status`.
    """
    experiment = Experiment.load(mixture, model, {**(overrides or {}), **({} if seed is None else {"seed": seed})})
    folder, settings, stream = storage.absolute(out), experiment.settings, experiment.mixture
    device = hardware.choose_device(settings.device)
    held = Evals.choose([experiment], evals, comparing=False)
    job = Job(experiment, folder, held.rows(stream), held.curves(experiment))
    check_settings(experiment, job.curves)
    with join_team(device) as team, ExitStack() as stack:
        if team.leads:
            stack.enter_context(claim(folder, "run"))
            _check_folder(folder, experiment, held)
            size, tokens = map(console.short_count, (settings.block_parameters, stream.tokens))
            console.say(f"{stream.name}: {size} non-embedding parameters, {tokens} tokens, {stream.steps:,} steps")
        team.any(False)  # the others wait until the folder is ready
        advance = stack.enter_context(console.progress("Training", stream.steps)) if team.leads else lambda steps: None
        record = carry_out(job, team, advance)[0]
        if record:
            record.eval_sets, record.notices = held.records(), held.notices + stream.plan().notices
            record.write(folder)
            write_report(folder)
        team.any(False)
    return record or RunRecord.read(folder)
