"""A model's loss on held-out rows. The softmax is in fp32 whatever the model's precision."""

import math

import numpy as np
import torch

from curate_train.evaluation.rows import EvalRows
from curate_train.model.decoder import Decoder
from curate_train.model.loss import rows_at_once
from curate_train.records import EvalResult
from curate_train.training.hardware import micro_batch_tokens

_LENGTH_STEP = 32  # each new shape costs a CPU a new kernel


@torch.no_grad()
def _row_losses(model: Decoder, rows: EvalRows) -> tuple[np.ndarray, np.ndarray]:
    """Each row's summed loss and, for a task, how many of its tokens were not the model's first choice."""
    device, length = model.head.device, rows.scored.shape[1]
    head = model.head[: model.vocab_size].to(model.working_type)
    used = length - rows.scored[:, ::-1].argmax(axis=1)
    order, budget = np.argsort(-used, kind="stable"), micro_batch_tokens(model.settings, device)
    losses, misses = np.zeros((2, len(order)))
    while len(order):
        width = min(length, -(-used[order[0]] // _LENGTH_STEP) * _LENGTH_STEP)
        chosen, order = np.split(order, [max(1, budget // width)])
        ids = torch.from_numpy(rows.ids[chosen, : width + 1]).long().to(device)
        hidden, targets, parts = model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].reshape(-1, 1), []
        for x, target in zip(hidden.split(rows_at_once(head)), targets.split(rows_at_once(head)), strict=True):
            likelihoods = (x @ head.T).log_softmax(-1, dtype=torch.float32)
            right = likelihoods.gather(1, target)[:, 0]
            parts.append(torch.stack([-right, right < likelihoods.amax(-1) if rows.is_task else right * 0]))
        each = torch.cat(parts, 1).view(2, len(chosen), width).cpu().numpy()
        losses[chosen], misses[chosen] = (each * rows.scored[chosen, :width]).sum(axis=2, dtype=np.float64)
    return losses, misses


def measure(model: Decoder, rows: EvalRows) -> EvalResult:
    losses, misses, tokens = (
        np.bincount(rows.answers, each, len(rows.items)) for each in (*_row_losses(model, rows), rows.scored.sum(1))
    )
    _, right, choices = np.unique(rows.items, return_index=True, return_counts=True)
    nats, size, count = losses[right].sum(), int(rows.sizes[right].sum()), int(tokens[right].sum())
    result = EvalResult(loss=nats / count, bpb=nats / math.log(2) / size, bytes=size, tokens=count)
    if rows.is_task and choices.max() == 1:
        result.accuracy = float((misses == 0).mean())
    elif rows.is_task:
        costs = losses / rows.sizes.clip(1) if rows.by_byte else losses
        best = costs == np.minimum.reduceat(costs, right)[rows.items]
        result.accuracy = float((best[right] / np.add.reduceat(best, right).clip(1)).mean())  # ties share the credit
        result.chance = float((1 / choices).mean())
    return result
