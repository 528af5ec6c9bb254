"""Muon for the blocks' matrices and AdamW for the rest, or AdamW throughout.

torch has a Muon, but it takes matrices one at a time and always in bf16. A small model needs them in batches, and some
CPUs need fp32. AdamW is torch's fused kernel, called directly: an `Optimizer` object costs a second of imports.
"""

from __future__ import annotations

from collections import defaultdict

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from curate_train.model.decoder import Decoder
from curate_train.training.parallel import own_part, sharded_like, whole

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Keller Jordan's quintic
NEWTON_SCHULZ_STEPS = 5


def orthogonalise(matrices: Tensor) -> Tensor:
    """Keeps each matrix's singular vectors and moves its singular values near one."""
    tall = matrices.size(1) > matrices.size(2)
    x = matrices.mT if tall else matrices
    x = x / (torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True) * 1.02 + 1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


class Optimizer:
    def __init__(self, model: Decoder) -> None:
        settings = self.settings = model.settings
        self.working_type = model.working_type
        self.parameters: dict[str, Tensor] = dict(model.named_parameters())
        self.muon: dict[torch.Size, list[str]] = defaultdict(list)
        self.adamw: dict[tuple[float, float], list[str]] = defaultdict(list)  # by peak rate and weight decay
        self.state: dict[str, Tensor] = {}
        boost, narrowness = settings.peak_rate / settings.default_rate, 128 / settings.width
        # An untied embedding has entries near 1, and a head entries near 1 / width.
        rates = {"embedding": 0.3 * narrowness**0.5, "head": 0.01 * narrowness**0.75}
        for name, parameter in self.parameters.items():
            self.state[f"{name}.momentum"] = torch.zeros_like(parameter)
            is_matrix = parameter.ndim == 2 and name not in rates
            if is_matrix and settings.optimizer == "muon":
                self.muon[parameter.shape].append(name)
                continue
            group = (settings.peak_rate, settings.weight_decay) if is_matrix else (rates.get(name, 0.03) * boost, 0.0)
            self.adamw[group].append(name)
            self.state[f"{name}.variance"] = torch.zeros_like(parameter)

    @torch.no_grad()
    def step(self, steps_done: int, scale: float) -> None:
        """Applies and clears the gradients, with every rate at `scale` times its peak."""
        if not self.muon:
            torch.nn.utils.clip_grad_norm_(self.parameters.values(), 1.0)
        for names in self.muon.values():
            self._muon(names, self.settings.peak_rate * scale)
        for (rate, decay), names in self.adamw.items():
            self._adamw(names, rate * scale, decay, steps_done)
        for parameter in self.parameters.values():
            parameter.grad = None

    def _muon(self, names: list[str], rate: float) -> None:
        directions = []
        for name in names:
            gradient, momentum = self._gradient(name), self.state[f"{name}.momentum"]
            momentum.lerp_(gradient, 1 - MOMENTUM)
            directions.append(whole(gradient.lerp_(momentum, MOMENTUM)).to(self.working_type))
        updates = orthogonalise(torch.stack(directions))
        stride = rate * max(1, updates.size(1) / updates.size(2)) ** 0.5
        for name, update in zip(names, updates.contiguous().float(), strict=True):
            parameter = self.parameters[name]
            parameter.mul_(1 - rate * self.settings.weight_decay).sub_(sharded_like(update, parameter), alpha=stride)

    def _adamw(self, names: list[str], rate: float, decay: float, steps_done: int) -> None:
        parameters = [own_part(self.parameters[name]) for name in names]
        adamw(
            parameters,
            [own_part(self._gradient(name)) for name in names],
            [own_part(self.state[f"{name}.momentum"]) for name in names],
            [own_part(self.state[f"{name}.variance"]) for name in names],
            [],
            list(torch.full((len(names),), float(steps_done), device=parameters[0].device)),
            fused=True,
            amsgrad=False,
            beta1=0.8 if self.muon else 0.9,
            beta2=0.95,
            lr=rate,
            weight_decay=decay,
            eps=1e-10,
            maximize=False,
        )

    def _gradient(self, name: str) -> Tensor:
        gradient = self.parameters[name].grad
        assert gradient is not None
        return gradient
