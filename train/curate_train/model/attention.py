"""Causal attention, by the kernel that suits the device and the length.

On a CPU, plain matrix products over blocks of queries take half the time of torch's fused kernel while the scores
fit in cache. On a GPU it is flash attention, or flex attention when documents are masked and the model is compiled.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

QUERY_BLOCK = 128
LONGEST_UNFUSED = 1024


def _is_unfused(x: Tensor, length: int) -> bool:
    return x.device.type == "cpu" and length <= LONGEST_UNFUSED


def build_mask(x_BLD: Tensor, heads: int, documents_BL: Tensor | None, compiled: bool) -> Any:
    """Who may see whom, in the form that `attend` wants. Made once for all layers."""
    batch, length, _ = x_BLD.shape
    unfused = _is_unfused(x_BLD, length)
    if documents_BL is None and not unfused:
        return None
    if documents_BL is not None and compiled and x_BLD.is_cuda:
        return flex_mask(documents_BL)
    visible = torch.ones(1, length, length, dtype=torch.bool, device=x_BLD.device).tril()
    if documents_BL is not None:
        visible = visible & (documents_BL[:, :, None] == documents_BL[:, None, :])
    if not unfused:
        return visible[:, None]
    bias = x_BLD.new_full(visible.shape, -torch.inf).masked_fill_(visible, 0)
    return bias[:, None].expand(batch, heads, length, length).flatten(0, 1)


def flex_mask(documents_BL: Tensor) -> Any:
    from torch.nn.attention.flex_attention import create_block_mask

    def visible(row: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query) & (documents_BL[row, query] == documents_BL[row, key])

    batch, length = documents_BL.shape
    return create_block_mask(visible, batch, None, length, length, device=documents_BL.device)


def attend(q_BHLK: Tensor, k_BGLK: Tensor, v_BGLK: Tensor, mask: Any) -> Tensor:
    batch, heads, length, size = q_BHLK.shape
    sharing = heads // k_BGLK.size(1)
    if mask is not None and not isinstance(mask, Tensor):
        from torch.nn.attention.flex_attention import flex_attention

        return flex_attention(q_BHLK, k_BGLK, v_BGLK, block_mask=mask, enable_gqa=sharing > 1)
    if mask is None or not _is_unfused(q_BHLK, length):
        return functional.scaled_dot_product_attention(
            q_BHLK, k_BGLK, v_BGLK, mask, is_causal=mask is None, enable_gqa=sharing > 1
        )
    k, v = (each[:, :, None].expand(-1, -1, sharing, -1, -1).flatten(0, 2) for each in (k_BGLK, v_BGLK))
    blocks = []
    for index, q in enumerate(q_BHLK.flatten(0, 1).split(QUERY_BLOCK, dim=1)):
        start, end = index * QUERY_BLOCK, (index + 1) * QUERY_BLOCK
        scores = torch.baddbmm(mask[:, start:end, :end], q, k[:, :end].mT, alpha=size**-0.5)
        blocks.append(scores.softmax(-1) @ v[:, :end])
    return torch.cat(blocks, dim=1).unflatten(0, (batch, heads))
