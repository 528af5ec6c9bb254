"""Trainer settings: the `train:` block of a mixture. A preset fills in the shape, and the rates follow the width."""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from curate.config import Count, Fraction, Settings
from curate.errors import suggest

VOCAB_MULTIPLE = 64  # GPUs multiply aligned matrices much faster

# Layers, heads and width.
PRESETS = {
    "micro": (2, 1, 64),
    "tiny": (4, 2, 128),
    "small": (4, 4, 256),
    "medium": (8, 6, 384),
    "124m": (12, 6, 768),
    "360m": (24, 8, 1024),
    "tinystories-small": (2, 2, 64),
    "tinystories-medium": (6, 6, 384),
    "tinystories-large": (8, 8, 512),
}

# These change how a run is carried out or watched, and not what it learns beyond rounding.
_INCIDENTAL = {"model", "device", "compile", "parallel", "micro_batch_tokens", "checkpoint_seconds", "tensorboard"}


class TrainSettings(Settings):
    model: str = "tiny"
    """A preset, which gives layers, heads and width."""
    layers: int = Field(ge=1, le=256)
    """Decoder blocks."""
    heads: int = Field(ge=1, le=256)
    """Attention heads."""
    width: int = Field(ge=4, le=16384)
    """Size of the residual stream."""
    kv_heads: int | None = Field(default=None, ge=1)
    """Fewer key and value heads than `heads` gives grouped-query attention."""
    architecture: Literal["fast", "llama"] = "fast"
    """`fast` learns the most from a token. `llama` can be exported for `transformers`."""
    nope_every: int = Field(default=0, ge=0)
    """Every layer of this number has no positional encoding. 0 means none."""
    tie_embeddings: bool = True
    """One matrix for the input and the output."""
    document_masking: bool = False
    """Tokens see their own document only."""
    optimizer: Literal["muon", "adamw"] = "muon"
    """For the blocks' matrices. Embeddings and gains always use AdamW."""
    learning_rate: float | None = Field(default=None, gt=0)
    """Peak rate of the blocks' matrices; all other rates move in proportion. The default follows the width."""
    weight_decay: float = Field(default=0.02, ge=0)
    """On the blocks' matrices only."""
    schedule: Literal["wsd", "cosine", "plateau"] = "wsd"
    """Warm-up, stable, linear decay; cosine; or halve the rate whenever validation stops improving."""
    warmup: Fraction = Field(default=0.01, ge=0, le=1)
    """Share of the run in which the rate rises."""
    decay: Fraction = Field(default=0.4, ge=0, le=1)
    """Share of the run in which `wsd` falls to zero."""
    early_stopping: int = Field(default=0, ge=0)
    """Stop after this many validations with no improvement, and keep the best weights. 0 means never."""
    validations: int = Field(default=10, ge=0)
    """How many times in a run each source's validation loss is taken."""
    eval_bytes: Count = Field(default=200_000, ge=100, le=1_000_000_000)
    """The most text of each eval that the finished model reads."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """`auto` is bf16 where the hardware has instructions for it. Weights stay fp32."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` is a GPU if there is one."""
    compile: bool | None = None
    """By default, when the run is long enough to repay it and a compiler is installed."""
    micro_batch_tokens: Count | None = Field(default=None, ge=1)
    """The most tokens in one forward pass. Larger batches accumulate gradients."""
    parallel: Literal["ddp", "fsdp"] = "ddp"
    """Under `torchrun`: copy the model to each rank, or shard it."""
    checkpoint_seconds: float = Field(default=60, ge=0)
    """The least time between checkpoints."""
    tensorboard: bool = False
    """Also write the metrics for TensorBoard."""

    @model_validator(mode="before")
    @classmethod
    def _fill_shape(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        name = str(given.get("model", "tiny")).lower()
        if name not in PRESETS:
            raise ValueError(f"unknown model '{name}'. {suggest(name, PRESETS)}")
        return dict(zip(("layers", "heads", "width"), PRESETS[name], strict=True)) | given | {"model": name}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.width % (4 * self.heads):
            raise ValueError(f"width ({self.width}) must be a multiple of 4 times heads ({self.heads}). Change either.")
        if self.heads % (self.kv_heads or self.heads):
            raise ValueError(f"heads ({self.heads}) must be a multiple of kv_heads ({self.kv_heads}). Change either.")
        if self.follows_validation and not self.validations:
            raise ValueError("early stopping and the plateau schedule watch validation loss. Set validations above 0.")
        return self

    @property
    def follows_validation(self) -> bool:
        return self.schedule == "plateau" or self.early_stopping > 0

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def kv_width(self) -> int:
        return (self.kv_heads or self.heads) * self.head_size

    @property
    def hidden_width(self) -> int:
        # SwiGLU has three matrices, so two thirds of the width gives the same size.
        return 4 * self.width if self.architecture == "fast" else -(-self.width // 12) * 32

    @property
    def block_parameters(self) -> int:
        """Parameters in the blocks' matrices: the non-embedding size of the model."""
        feed_forward = (2 if self.architecture == "fast" else 3) * self.hidden_width
        return self.layers * self.width * (2 * self.width + 2 * self.kv_width + feed_forward)

    @property
    def default_rate(self) -> float:
        return 0.03 * (128 / self.width) ** 0.25 if self.optimizer == "muon" else 0.003 * (128 / self.width) ** 0.75

    @property
    def peak_rate(self) -> float:
        return self.learning_rate or self.default_rate

    def flops_per_token(self, vocab_size: int, sequence_length: int) -> int:
        """Forward and backward, counted as PaLM and nanoGPT count them."""
        return 6 * (self.block_parameters + vocab_size * self.width) + 12 * self.layers * self.width * sequence_length

    def decisive(self) -> dict[str, Any]:
        """The settings that decide what a run learns."""
        defaults = {"kv_heads": self.kv_heads or self.heads}
        watched = {"validations": self.validations if self.follows_validation else None}
        return self.model_dump(exclude=_INCIDENTAL | {"eval_bytes"}) | defaults | watched
