"""Finds a classifier and tells which kind it is. This runs on unchanged runs too, so it imports nothing heavy."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from curate import hub, storage
from curate.config import missing_path
from curate.errors import UserError, require, suggest

MAGIC = b"curate-classifier\n"
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")


@dataclass(frozen=True)
class Located:
    kind: Literal["linear", "fasttext", "transformers"]
    address: str


def locate(model: str) -> Located:
    """For a file, a folder, a Hub name, or `owner/name/file` on the Hub."""
    address = storage.absolute(model)
    if not storage.exists(address):
        address = _from_hub(model, address)
    if storage.is_folder(address):
        _check_folder(model, address)
        return Located("transformers", address)
    with storage.reader(address) as file:
        start = file.read(len(MAGIC))
    if start != MAGIC and not start.startswith(_FASTTEXT_MAGIC):
        raise UserError(f"{model} is not a classifier. Give a file from `curate classifier train` or from fastText.")
    return Located("linear" if start == MAGIC else "fasttext", address)


def choose_label(label: str | None, known: Collection[str], default: str | None, model: str) -> str:
    """The model's own spelling of a label."""
    spellings = {each.removeprefix("__label__").lower(): each for each in known}
    if label is None:
        if default is None:
            raise UserError(f"{model} has several labels. Set `label` to the one to score. {suggest('', spellings)}")
        return default
    if label in known:
        return label
    if (plain := label.removeprefix("__label__").lower()) not in spellings:
        raise UserError(f"label: {model} has no label '{label}'. {suggest(plain, spellings)}")
    return spellings[plain]


def _check_folder(model: str, folder: str) -> None:
    if storage.is_remote(folder):
        raise UserError(f"{model} is a remote folder. Copy it to each machine, and give that path.")
    try:
        architectures = storage.read_json(f"{folder}/config.json").get("architectures") or []
    except (FileNotFoundError, ValueError, AttributeError):
        raise UserError(
            f"{model} has no readable config.json. Give a model's file, or a transformers folder."
        ) from None
    if not any(name.endswith("ForSequenceClassification") for name in architectures):
        raise UserError(f"{model} is not a sequence classifier, so it gives no score. Name one that is.")
    require("transformers", "transformers")
    require("torch", "transformers")


def _from_hub(model: str, address: str) -> str:
    name, filename = "/".join(model.split("/")[:2]), "/".join(model.split("/")[2:])
    is_file = name.endswith((".model", ".bin", ".ftz"))
    if is_file or not hub.is_name(name) or (filename and os.path.isdir(model.split("/")[0])):
        raise UserError(missing_path(address))
    if filename:
        return hub.fetch(name, filename)
    folder = hub.cached_folder(name)
    cached = os.listdir(folder) if folder and folder.is_dir() else []
    if any(weights in cached for weights in _WEIGHTS) and {"config.json", "tokenizer_config.json"} <= set(cached):
        return str(folder)
    files = cached if len(_fasttext_files(cached)) == 1 else hub.list_files(name)
    if len(candidates := _fasttext_files(files)) == 1:
        return hub.fetch(name, candidates[0])
    weights = next((each for each in _WEIGHTS if each in files), None)
    if weights is None:
        raise UserError(f"Cannot tell which file of '{name}' is the model. Name it, as {name}/FILE.")
    _check_folder(name, os.path.dirname(hub.fetch(name, "config.json")))
    for each in files:
        shard = each.endswith(".safetensors") and weights.endswith(".json")
        if "/" not in each and each != weights and (shard or each.endswith((".json", ".txt", ".model"))):
            hub.fetch(name, each)
    return os.path.dirname(hub.fetch(name, weights))  # last, since it marks the folder as complete


def _fasttext_files(files: Collection[str]) -> list[str]:
    return (
        [] if any(each in files for each in _WEIGHTS) else [each for each in files if each.endswith((".bin", ".ftz"))]
    )
