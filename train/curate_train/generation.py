"""Sampling text. Each token reads the whole window again: simple, and quick enough for a few paragraphs."""

from __future__ import annotations

import os

import torch

from curate import storage
from curate.corpus import TOKENIZER
from curate.errors import UserError
from curate.tokens.encoder import Encoder
from curate_train.evaluation.rows import encode
from curate_train.model.decoder import Decoder
from curate_train.training.checkpoints import load_model


@torch.no_grad()
def sample(
    model: Decoder,
    prompt: list[int],
    window: int,
    *,
    count: int,
    tokens: int,
    temperature: float,
    top_k: int,
    seed: int,
) -> list[list[int]]:
    """`count` continuations of a document that begins with `prompt`, each cut at its end token."""
    device, end = model.head.device, model.end_token_id
    generator = torch.Generator(device).manual_seed(seed)
    ids = torch.tensor([[end, *prompt]] * count, device=device)
    for _ in range(tokens):
        logits = model.logits(model(ids[:, -window:])[:, -1])
        logits, choices = logits.topk(min(top_k or model.vocab_size, model.vocab_size) if temperature else 1)
        picked = torch.multinomial(((logits - logits[:, :1]) / (temperature or 1)).softmax(-1), 1, generator=generator)
        ids = torch.cat([ids, choices.gather(1, picked)], dim=1)
        if (ids[:, 1 + len(prompt) :] == end).any(dim=1).all():
            break
    return [row[: [*row, end].index(end)] for row in ids[:, 1:].tolist()]


def generate(
    run: str | os.PathLike[str],
    prompt: str = "",
    *,
    count: int = 1,
    tokens: int = 200,
    temperature: float = 0.8,
    top_k: int = 50,
    seed: int = 0,
) -> list[str]:
    """Texts from the model in a run's folder, each beginning with the prompt. Temperature 0 is greedy."""
    if count < 1 or not min(tokens, temperature, top_k) >= 0:
        raise UserError("count must be at least 1, and tokens, temperature and top_k at least 0.")
    model, record = load_model(run)
    encoder = Encoder(f"{storage.absolute(run)}/{TOKENIZER}", record.end_token)
    [start] = encode(encoder, [prompt.encode(errors="replace").decode()])
    options = {"count": count, "tokens": tokens, "top_k": top_k, "seed": seed}
    rows = sample(model, start.tolist(), record.sequence_length, temperature=temperature, **options)
    return [encoder.decode(row) if row else "" for row in rows]
