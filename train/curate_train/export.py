"""A run's model as a folder that stock `transformers` loads: Llama, or SmolLM3 when some layers have no positions."""

from __future__ import annotations

import os

import torch

from curate import storage
from curate.corpus import TOKENIZER
from curate.errors import UserError
from curate.folders import claim
from curate_train.model.decoder import LLAMA_ROTARY_BASE, NORM_EPSILON
from curate_train.records import WEIGHTS
from curate_train.training.checkpoints import load_model, write_tensors

_BLOCK_NAMES = {
    "query": "self_attn.q_proj",
    "key": "self_attn.k_proj",
    "value": "self_attn.v_proj",
    "output": "self_attn.o_proj",
    "gate": "mlp.gate_proj",
    "up": "mlp.up_proj",
    "down": "mlp.down_proj",
    "attention_gain": "input_layernorm",
    "feed_forward_gain": "post_attention_layernorm",
}


def export_hf(run: str | os.PathLike[str], out: str | os.PathLike[str]) -> None:
    """Writes the weights, config and tokenizer of a run that was trained with `train.architecture: llama`."""
    model, record = load_model(run, torch.device("cpu"))
    settings, folder = model.settings, storage.absolute(out)
    if model.final_gain is None:
        raise UserError(
            f"{os.fspath(run)} has the `fast` architecture, which transformers lacks. "
            "Train with --set train.architecture=llama to export."
        )
    head = model.head[: model.vocab_size]
    tensors = {"model.norm.weight": model.final_gain, "model.embed_tokens.weight": head}
    if model.embedding is not None:
        tensors |= {"model.embed_tokens.weight": model.embedding[: model.vocab_size], "lm_head.weight": head}
    for name, weight in model.blocks.named_parameters():
        # Llama does not scale its embeddings. Shrinking all that joins the residual stream comes to the same.
        layer, part = name.split(".")
        scale = model.input_scale if part in ("output", "down") else 1
        tensors[f"model.layers.{layer}.{_BLOCK_NAMES[part]}.weight"] = weight / scale
    rotary = [int(bool(block.rotary)) for block in model.blocks]
    family = "Llama" if all(rotary) else "SmolLM3"
    config = {
        "architectures": [f"{family}ForCausalLM"],
        "model_type": family.lower(),
        "vocab_size": model.vocab_size,
        "hidden_size": settings.width,
        "intermediate_size": settings.hidden_width,
        "num_hidden_layers": settings.layers,
        "num_attention_heads": settings.heads,
        "num_key_value_heads": settings.kv_heads or settings.heads,
        "max_position_embeddings": record.sequence_length,
        "rms_norm_eps": NORM_EPSILON / model.input_scale**2,
        "rope_theta": LLAMA_ROTARY_BASE,
        "tie_word_embeddings": settings.tie_embeddings,
        "bos_token_id": model.end_token_id,
        "eos_token_id": model.end_token_id,
        "pad_token_id": None,
        "dtype": "float32",
    } | ({} if all(rotary) else {"no_rope_layers": rotary})
    markers = dict.fromkeys(("bos_token", "eos_token"), record.end_token)
    with claim(folder, "export"):
        write_tensors(f"{folder}/{WEIGHTS}", tensors)
        storage.write_bytes(f"{folder}/{TOKENIZER}", storage.read_bytes(f"{storage.absolute(run)}/{TOKENIZER}"))
        storage.write_json(f"{folder}/tokenizer_config.json", {"tokenizer_class": "PreTrainedTokenizerFast"} | markers)
        storage.write_json(f"{folder}/config.json", config)
