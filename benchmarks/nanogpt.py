"""The nanoGPT recipe on a curate mixture, as the baseline of benchmarks/training.py.

GPT-2 blocks with no biases, learned positions and a tied head; fused AdamW with clipping; warm-up, then cosine to a
tenth; bf16 where our trainer would use it; compiled. It reads the same stream and is judged on the same held-out rows.
"""

import argparse
import json
import math
import time

import torch
from torch import Tensor, nn
from torch.nn import functional

from curate.memory import keep_freed_memory
from curate_train.evaluation.sets import Evals
from curate_train.experiment import Experiment
from curate_train.training import hardware


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.first_norm, self.second_norm = nn.LayerNorm(width, bias=False), nn.LayerNorm(width, bias=False)
        self.qkv, self.attention_out = nn.Linear(width, 3 * width, False), nn.Linear(width, width, False)
        self.up, self.hidden_out = nn.Linear(width, 4 * width, False), nn.Linear(4 * width, width, False)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.first_norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.attention_out(mixed.transpose(1, 2).flatten(2))
        return x + self.hidden_out(functional.gelu(self.up(self.second_norm(x))))


class GPT(nn.Module):
    def __init__(self, vocab_size: int, length: int, layers: int, heads: int, width: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocab_size, width), nn.Embedding(length, width)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)), nn.LayerNorm(width, bias=False))
        for name, parameter in self.named_parameters():
            if parameter.ndim == 2:
                nn.init.normal_(parameter, std=0.02 / math.sqrt(2 * layers) if "_out" in name else 0.02)

    def forward(self, ids: Tensor, reduction: str = "mean") -> Tensor:
        logits = functional.linear(self.blocks(self.tokens(ids[:, :-1]) + self.positions.weight), self.tokens.weight)
        return functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten(), reduction=reduction)


def train(experiment: Experiment, rate: float) -> dict[str, float]:
    mixture, shape = experiment.mixture, experiment.settings
    torch.manual_seed(experiment.seed)
    keep_freed_memory()
    model = GPT(mixture.tokenizer.vocab_size, mixture.spec.sequence_length, shape.layers, shape.heads, shape.width)
    groups = [
        {"params": [each for each in model.parameters() if each.ndim == rank], "weight_decay": decay}
        for rank, decay in ((2, 0.1), (1, 0.0))
    ]
    optimizer, compiled = torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=True), torch.compile(model)
    in_bf16 = hardware.choose_precision("auto", torch.device("cpu")) == torch.bfloat16
    warmup, started = max(1, mixture.steps // 20), 0.0
    for step in range(mixture.steps):
        falling = 0.1 + 0.45 * (1 + math.cos(math.pi * (step - warmup) / (mixture.steps - warmup)))
        for group in optimizer.param_groups:
            group["lr"] = rate * ((step + 1) / warmup if step < warmup else falling)
        with torch.autocast("cpu", enabled=in_bf16):
            loss = compiled(torch.from_numpy(mixture.batch(step)["input_ids"]))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        started = started or time.process_time()  # the first step compiles
    seconds, losses = time.process_time() - started, []
    with torch.no_grad(), torch.autocast("cpu", enabled=in_bf16):
        for rows in Evals.choose([experiment], [], comparing=False).rows(mixture):
            each = torch.cat([model(ids, "none") for ids in torch.from_numpy(rows.ids).long().split(8)])
            losses.append(each[torch.from_numpy(rows.scored).flatten()].float().mean().item())
    return {"loss": sum(losses) / len(losses), "step_seconds": seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mixture")
    parser.add_argument("--rate", type=float, required=True)
    options = parser.parse_args()
    print(json.dumps(train(Experiment.load(options.mixture, None, None), options.rate)))
