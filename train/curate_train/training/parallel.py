"""The processes that `torchrun` starts, with one process as the plain case.

Ranks divide each global batch and agree on everything else, so any number of them trains the same model. Weights are
saved and evaluated whole, which limits FSDP to models whose weights fit on one device.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed, nn

from curate_train.model.decoder import Decoder


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def total(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def any(self, wish: bool) -> bool:
        """Whether any rank says so. All ranks wait here for each other."""
        return wish if self.size == 1 else bool(self.total(torch.tensor(float(wish), device=self.device)))

    def spread(self, model: Decoder, how: str) -> nn.Module:
        """The module to call in training."""
        if self.size == 1:
            return model
        if how == "ddp":
            return nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
        from torch.distributed.fsdp import fully_shard

        mesh = distributed.init_device_mesh(self.device.type, (self.size,))
        for module in (*model.blocks, model):
            fully_shard(module, mesh=mesh)
        return model


@contextmanager
def join_team(device: torch.device) -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    ours = not distributed.is_initialized()
    if ours:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    yield Team(device, distributed.get_rank(), distributed.get_world_size())
    if ours:
        distributed.barrier()
        distributed.destroy_process_group()


def share_gradients(module: Any, now: bool) -> None:
    """Whether the next backward pass is the last of its step. Until then, gradients only accumulate."""
    if hasattr(module, "set_requires_gradient_sync"):
        module.set_requires_gradient_sync(now)
    elif hasattr(module, "require_backward_grad_sync"):
        module.require_backward_grad_sync = now


def whole(tensor: Any) -> Tensor:
    return tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor


def own_part(tensor: Any) -> Tensor:
    return tensor.to_local() if hasattr(tensor, "to_local") else tensor


def sharded_like(tensor: Tensor, pattern: Any) -> Tensor:
    """A whole tensor, which every rank has, cut as `pattern` is."""
    if not hasattr(pattern, "device_mesh"):
        return tensor
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(tensor.to(pattern.device), pattern.device_mesh, pattern.placements, src_data_rank=None)
