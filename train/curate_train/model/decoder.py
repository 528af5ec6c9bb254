"""One decoder in two architectures. Tensor names end in their shape: Batch, Length, width D, Heads, Vocabulary.

`llama` is RMSNorm, rotary positions and SwiGLU, exactly as `transformers` has them. `fast` adds what makes a short
run learn more: normalised queries and keys, squared ReLU, a learned share of the previous token in each input and key,
and the token's own embedding in each value. The last two let a single layer copy from earlier in the text, which
otherwise takes millions of tokens to learn.

Weights are fp32 and are cast where they are used, so the activations' type alone decides the precision.
"""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from curate_train.model.attention import attend, build_mask
from curate_train.model.loss import HeadLoss
from curate_train.settings import VOCAB_MULTIPLE, TrainSettings

NORM_EPSILON = 1e-5
HEAD_GAIN = 2.5
LLAMA_ROTARY_BASE = 10_000.0


@dataclass
class Context:
    """What all layers need to know about a batch."""

    embedded_BLD: Tensor
    cos_LK: Tensor
    sin_LK: Tensor
    mask: Any
    continues_BL1: Tensor | None  # with document masking: 0 where a document begins

    def previous(self, x_BLD: Tensor) -> Tensor:
        shifted = functional.pad(x_BLD[:, :-1], (0, 0, 1, 0))
        return shifted if self.continues_BL1 is None else shifted * self.continues_BL1

    def rotate(self, x_BHLK: Tensor) -> Tensor:
        return torch.addcmul(x_BHLK * self.cos_LK, x_BHLK.roll(x_BHLK.size(-1) // 2, -1), self.sin_LK)


def _matrix(outputs: int, inputs: int, gain: float = 0.6) -> nn.Parameter:
    return nn.Parameter(torch.randn(outputs, inputs) * gain * inputs**-0.5)


def _project(x: Tensor, weight: Tensor) -> Tensor:
    return functional.linear(x, weight.to(x.dtype))


def _standardise(x: Tensor) -> Tensor:
    # On a CPU torch fuses layer_norm and not rms_norm, which makes it three times as fast.
    return functional.layer_norm(x, x.shape[-1:], eps=NORM_EPSILON)


def _rms_norm(x: Tensor, gain: Tensor) -> Tensor:
    return functional.rms_norm(x, gain.shape, gain.to(x.dtype), NORM_EPSILON)


class Block(nn.Module):
    def __init__(self, settings: TrainSettings, number: int) -> None:
        super().__init__()
        width, hidden, self.head_size = settings.width, settings.hidden_width, settings.head_size
        self.fast = settings.architecture == "fast"
        self.rotary = not settings.nope_every or number % settings.nope_every != 0
        self.query = _matrix(width, width)
        self.key, self.value = _matrix(settings.kv_width, width), _matrix(settings.kv_width, width)
        self.up = _matrix(hidden, width)
        # At zero, each block starts as the identity.
        self.output, self.down = _matrix(width, width, gain=0), _matrix(width, hidden, gain=0)
        # In `fast` these gains are of the previous token, and in `llama` of RMSNorm.
        self.attention_gain = nn.Parameter(torch.full((width,), float(not self.fast)))
        self.feed_forward_gain = nn.Parameter(torch.full((width,), float(not self.fast)))
        if self.fast:
            unrotated = torch.arange(settings.kv_width) % (self.head_size // 2) >= self.head_size // 4
            self.key_shift = nn.Parameter(unrotated.float())
            self.value_gain = nn.Parameter(torch.ones(settings.kv_width))
        else:
            self.gate = _matrix(hidden, width)

    def forward(self, x_BLD: Tensor, context: Context) -> Tensor:
        x_BLD = x_BLD + self._attention(self._read(x_BLD, self.attention_gain, context), context)
        inputs = self._read(x_BLD, self.feed_forward_gain, context)
        hidden = _project(inputs, self.up)
        hidden = hidden * (hidden.relu() if self.fast else functional.silu(_project(inputs, self.gate)))
        return x_BLD + _project(hidden, self.down)

    def _read(self, x_BLD: Tensor, gain: Tensor, context: Context) -> Tensor:
        if not self.fast:
            return _rms_norm(x_BLD, gain)
        x_BLD = _standardise(x_BLD)
        return torch.addcmul(x_BLD, gain.to(x_BLD.dtype), context.previous(x_BLD))

    def _attention(self, x_BLD: Tensor, context: Context) -> Tensor:
        q, k, v = (_project(x_BLD, weight) for weight in (self.query, self.key, self.value))
        if self.fast:
            k = torch.lerp(k, context.previous(k), self.key_shift.to(k.dtype))
            v = torch.addcmul(v, context.embedded_BLD[..., : v.size(-1)], self.value_gain.to(v.dtype))
        q, k, v = (each.unflatten(-1, (-1, self.head_size)).transpose(1, 2) for each in (q, k, v))
        if self.fast:
            q, k = _standardise(q), _standardise(k)
        if self.rotary:
            q, k = context.rotate(q), context.rotate(k)
        mixed_BHLK = attend(q, k, v, context.mask)
        return _project(mixed_BHLK.transpose(1, 2).flatten(2), self.output)


class Decoder(nn.Module):
    def __init__(self, settings: TrainSettings, vocab_size: int, end_token_id: int) -> None:
        super().__init__()
        self.settings, self.vocab_size, self.end_token_id = settings, vocab_size, end_token_id
        self.fast = settings.architecture == "fast"
        self.working_type = torch.float32
        self.compiled = False
        rows = -(-vocab_size // VOCAB_MULTIPLE) * VOCAB_MULTIPLE
        embedding = torch.randn(rows, settings.width)
        # Tied or not, a head that starts as a small copy of the embedding can repeat a token that it attends to.
        self.head = nn.Parameter(embedding * HEAD_GAIN / settings.width)
        self.input_scale = settings.width / HEAD_GAIN if settings.tie_embeddings else 1.0
        self.embedding = None if settings.tie_embeddings else nn.Parameter(embedding)
        self.blocks = nn.ModuleList(Block(settings, number + 1) for number in range(settings.layers))
        self.final_gain = None if self.fast else nn.Parameter(torch.ones(settings.width))

    @classmethod
    def seeded(cls, settings: TrainSettings, vocab_size: int, end_token_id: int, seed: int) -> Decoder:
        """The same weights on any device, leaving the caller's random state alone."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return cls(settings, vocab_size, end_token_id)

    def compile_blocks(self) -> None:
        """Blocks share their compiled code, so a deep model compiles as quickly as a shallow one."""
        import_module("torch._dynamo").config.suppress_errors = True  # a compiler that fails costs only speed
        self.compiled = True
        for block in self.blocks:
            block.compile(dynamic=False)

    def forward(self, ids_BL: Tensor, targets_BL: Tensor | None = None) -> Any:
        """The last hidden states or, given targets, the summed loss and each token's."""
        x_BLD = functional.embedding(ids_BL, self.head if self.embedding is None else self.embedding)
        x_BLD = (x_BLD * self.input_scale).to(self.working_type)
        x_BLD = _standardise(x_BLD) if self.fast else x_BLD
        context = self._context(ids_BL, x_BLD)
        for block in self.blocks:
            x_BLD = block(x_BLD, context)
        x_BLD = _standardise(x_BLD) if self.final_gain is None else _rms_norm(x_BLD, self.final_gain)
        if targets_BL is None:
            return x_BLD
        return HeadLoss.apply(x_BLD.flatten(0, 1), self.head.to(x_BLD.dtype), targets_BL.flatten())

    def logits(self, hidden: Tensor) -> Tensor:
        return _project(hidden, self.head)[..., : self.vocab_size].float()

    def _context(self, ids_BL: Tensor, x_BLD: Tensor) -> Context:
        pairs, device = self.settings.head_size // 2, ids_BL.device
        if self.fast:  # half of each head does not rotate, and so can match content at any distance
            turning = 1024.0 ** -torch.linspace(0, 1, pairs // 2, device=device)
            frequencies = functional.pad(turning, (0, pairs - len(turning)))
        else:
            frequencies = LLAMA_ROTARY_BASE ** -(torch.arange(pairs, device=device) / pairs)
        angles = torch.arange(ids_BL.size(1), device=device)[:, None] * frequencies
        cos, sin = angles.cos().to(x_BLD.dtype), angles.sin().to(x_BLD.dtype)
        documents = continues = None
        if self.settings.document_masking:
            begins = ids_BL == self.end_token_id  # the end token is also what the next document starts from
            documents, continues = begins.cumsum(1), (~begins)[..., None].to(x_BLD.dtype)
        mask = build_mask(x_BLD, self.settings.heads, documents, self.compiled)
        return Context(x_BLD, torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1), mask, continues)
