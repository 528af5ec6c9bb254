"""Scores with a `transformers` sequence classifier, such as FineWeb-Edu's, on a GPU if there is one.

Documents of like length go through the model together, so little of the work is padding. Only the start of a
document is read, up to the model's limit.
"""

from __future__ import annotations

import multiprocessing
import os
from functools import cached_property
from typing import Any

import numpy as np

from curate import storage
from curate.batch import Batch
from curate.buffers import views
from curate.classifiers.locate import choose_label
from curate.errors import UserError

SORTED_TOGETHER = 1024
BYTES_PER_TOKEN = 16  # far more than prose has; tokenizing all of a book would cost more than the model
BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}


class TransformerModel:
    """The score is a regression's output, or else the probability of one label. Weights load on first use."""

    def __init__(self, folder: str, label: str | None, name: str) -> None:
        self._folder, self._name = folder, name
        self._config = storage.read_json(f"{folder}/config.json")
        names = self._config.get("id2label") or {n: f"LABEL_{n}" for n in range(self._config.get("num_labels", 2))}
        outputs = {str(each): int(number) for number, each in names.items()}
        default = max(outputs, key=outputs.__getitem__) if len(outputs) <= 2 else None
        self._output = outputs[choose_label(label, outputs, default, name)]

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        import torch
        import transformers

        if multiprocessing.parent_process():  # the other cores have workers of their own
            torch.set_num_threads(1)
            os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        transformers.logging.disable_progress_bar()
        options = {"local_files_only": True, "trust_remote_code": False}
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(self._folder, **options)
            model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
                self._folder, dtype=torch.float32, output_loading_info=True, **options
            )
        except Exception as error:  # each format and architecture has errors of its own
            raise UserError(f"Cannot load {self._name}: {str(error).splitlines()[0]:.200}") from None
        if loading["missing_keys"]:
            raise UserError(f"{self._name} lacks weights such as {min(loading['missing_keys'])}. Give a trained model.")
        if len(tokenizer) <= len(tokenizer.all_special_tokens):
            raise UserError(f"{self._name} has no tokenizer files. Save the tokenizer beside the model.")
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        if model.config.pad_token_id is None:
            model.config.pad_token_id = tokenizer.pad_token_id
        device = f"cuda:{os.getpid() % torch.cuda.device_count()}" if torch.cuda.is_available() else "cpu"
        return tokenizer, model.to(device).eval()

    def score(self, batch: Batch) -> np.ndarray:
        scores = np.empty(len(batch), np.float32)
        for first in range(0, len(batch), SORTED_TOGETHER):
            scores[first : first + SORTED_TOGETHER] = self._score(list(views(batch.text[first:][:SORTED_TOGETHER])))
        return scores

    def _score(self, documents: list[memoryview]) -> np.ndarray:
        tokenizer, model = self._parts
        positions = getattr(model.config, "max_position_embeddings", 512)
        # RoBERTa's 514 positions hold 512 tokens.
        limit = min(tokenizer.model_max_length, positions - 2 if positions % 128 == 2 else positions, 8192)
        texts = [str(document[: limit * BYTES_PER_TOKEN], "utf-8", "ignore") for document in documents]
        encoded = tokenizer(texts, truncation=True, max_length=limit, split_special_tokens=True)["input_ids"]
        encoded = [ids or [tokenizer.pad_token_id] for ids in encoded]
        waiting = sorted(range(len(texts)), key=lambda row: -len(encoded[row]))
        scores = np.empty(len(texts), np.float32)
        while waiting:
            size = max(BATCH_TOKENS[model.device.type] // len(encoded[waiting[0]]), 1)
            rows, waiting = waiting[:size], waiting[size:]
            scores[rows] = self._forward([encoded[row] for row in rows])
        return scores

    def _forward(self, sequences: list[list[int]]) -> np.ndarray:
        import torch

        tokenizer, model = self._parts
        mask = torch.arange(len(sequences[0])) < torch.tensor([len(ids) for ids in sequences])[:, None]
        ids = torch.full(mask.shape, tokenizer.pad_token_id)
        ids[mask] = torch.tensor([each for sequence in sequences for each in sequence])
        with torch.inference_mode(), torch.autocast(model.device.type, torch.bfloat16, model.device.type == "cuda"):
            logits = model(input_ids=ids.to(model.device), attention_mask=mask.long().to(model.device)).logits.float()
        if model.config.problem_type == "multi_label_classification":
            logits = logits.sigmoid()
        elif logits.shape[1] > 1 and model.config.problem_type != "regression":
            logits = logits.softmax(dim=1)
        return logits[:, self._output].cpu().numpy()
