"""The output layer and its cross-entropy in one pass, which is a third of a small model's work.

A few rows at a time go from logits to gradients while they are still in cache, so the whole matrix of logits never
exists. The price is that the losses have the working precision: good for curves, while evaluation takes its own.
"""

from typing import Any

import torch
from torch import Tensor

LOGITS_AT_ONCE = {"cpu": 1 << 21, "cuda": 1 << 29}


def rows_at_once(head_VD: Tensor) -> int:
    return max(128, LOGITS_AT_ONCE[head_VD.device.type] // len(head_VD) // 128 * 128)


class HeadLoss(torch.autograd.Function):
    """Returns the summed loss, which has a gradient, and each token's loss, which has none."""

    @staticmethod
    def forward(context: Any, x_ND: Tensor, head_VD: Tensor, targets_N: Tensor) -> tuple[Tensor, Tensor]:
        x_gradient, head_gradient, hits = torch.empty_like(x_ND), torch.zeros_like(head_VD), []
        rows = rows_at_once(head_VD)
        for x, targets, into in zip(*(each.split(rows) for each in (x_ND, targets_N, x_gradient)), strict=True):
            errors, right = (x @ head_VD.T).softmax(-1), (torch.arange(len(x), device=x.device), targets)
            hits.append(errors[right])
            errors[right] = hits[-1] - 1
            torch.mm(errors, head_VD, out=into)
            head_gradient.addmm_(errors.T, x)
        losses = -torch.cat(hits).float().clamp_min(1e-37).log()
        context.save_for_backward(x_gradient, head_gradient)
        context.mark_non_differentiable(losses)
        return losses.sum(), losses

    @staticmethod
    def backward(context: Any, scale: Tensor, _: Tensor) -> tuple[Tensor, Tensor, None]:
        x_gradient, head_gradient = context.saved_tensors
        return x_gradient * scale, head_gradient * scale, None
