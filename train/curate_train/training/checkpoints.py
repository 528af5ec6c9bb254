"""Tensors and a little JSON in one safetensors file, which appears whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import orjson
import safetensors.torch
import torch
from torch import Tensor

from curate import storage
from curate.errors import UserError
from curate_train.model.decoder import Decoder
from curate_train.records import FORMAT_VERSION, WEIGHTS, RunRecord
from curate_train.settings import TrainSettings
from curate_train.training import hardware

CHECKPOINT = "checkpoint.safetensors"
_NOTES = "notes"  # a tensor of bytes, since the file's header is limited in size


def write_tensors(address: str, tensors: Mapping[str, Tensor], notes: Mapping[str, Any] | None = None) -> None:
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    if notes:
        stored[_NOTES] = torch.frombuffer(bytearray(orjson.dumps(notes)), dtype=torch.uint8)
    storage.write_bytes(address, safetensors.torch.save(stored, {"format": "pt", "version": str(FORMAT_VERSION)}))


def read_tensors(address: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        tensors = safetensors.torch.load(storage.read_bytes(address))
    except (safetensors.SafetensorError, FileNotFoundError):
        raise UserError(f"{address} is missing or damaged. Delete its folder, and train again.") from None
    return tensors, orjson.loads(tensors.pop(_NOTES).numpy().tobytes()) if _NOTES in tensors else {}


def load_model(folder: str | os.PathLike[str], device: torch.device | None = None) -> tuple[Decoder, RunRecord]:
    """The trained model in a run's folder, in fp32."""
    record = RunRecord.read(folder)
    if record.status == "diverged":
        raise UserError(f"The run in {os.fspath(folder)} diverged and left no model. Train again at a lower rate.")
    model = Decoder.seeded(TrainSettings.model_validate(record.settings), record.vocab_size, record.end_token_id, 0)
    model.load_state_dict(read_tensors(f"{storage.absolute(folder)}/{WEIGHTS}")[0], assign=True)
    return model.to(device or hardware.choose_device("auto")), record
