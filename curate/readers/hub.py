"""Hub data sets: `datasets` says which files make up a configuration and its splits, and our readers read them.

The files are read in place at one commit, by range, so nothing is converted or cached first. The price is that
data sets of other kinds than Parquet, Arrow, JSON, CSV and text cannot be read.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from typing import Any

from curate import storage
from curate.errors import UserError, require, suggest
from curate.readers.spec import InputSpec

_NAME = re.compile(r"hf://(?:datasets/)?([\w.-]+(?:/[\w.-]+)?)(?:@([^/]+))?")
_FORMATS = {"parquet": "parquet", "arrow": "arrow", "json": "json", "csv": "csv", "text": "lines"}
_TEXT_FORMATS = {"line": "lines", "paragraph": "paragraphs", "document": "file"}


@dataclass(frozen=True)
class Dataset:
    name: str
    splits: dict[str, list[str]]  # to the addresses of its files
    format: str
    revision: str | None = None

    def name_of(self, address: str) -> str:
        """A file's path below the data set's name, without the commit."""
        return self.name + re.split(f"/{re.escape(self.name)}(?:@[^/]+)?(?=/)", address)[-1]


def is_dataset(path: str) -> bool:
    """A Hub name with no file after it, or a folder that `DatasetDict.save_to_disk` wrote."""
    return bool(_NAME.fullmatch(path)) or _is_saved(path)


def _is_saved(path: str) -> bool:
    return os.path.exists(f"{path}/dataset_dict.json")


def resolve(spec: InputSpec) -> Dataset:
    dataset = _saved(spec.path) if _is_saved(spec.path) else _published(spec)
    if spec.split is None:
        return dataset
    if spec.split not in dataset.splits:
        raise UserError(f"{spec.path} has no split '{spec.split}'. {suggest(spec.split, dataset.splits)}")
    return replace(dataset, splits={spec.split: dataset.splits[spec.split]})


def entries(addresses: list[str]) -> dict[str, dict[str, Any]]:
    """Sizes and hashes of remote files, at one request a folder."""
    folders = {os.path.dirname(address) for address in addresses if storage.is_remote(address)}
    return {f"hf://{entry['name']}": entry for folder in folders for entry in storage.filesystem(folder).ls(folder)}


def _saved(path: str) -> Dataset:
    splits = {
        split: [f"{path}/{split}/{file['filename']}" for file in state["_data_files"]]
        for split in storage.read_json(f"{path}/dataset_dict.json")["splits"]
        for state in [storage.read_json(f"{path}/{split}/state.json")]
    }
    return Dataset(os.path.basename(path), splits, "arrow")


def _published(spec: InputSpec) -> Dataset:
    require("datasets", "hub")
    import datasets

    match = _NAME.fullmatch(spec.path)
    if not match and not os.path.isdir(spec.path):
        raise UserError(f"{spec.path} is not a data set's folder. For one on the Hub, write hf://datasets/OWNER/NAME.")
    name, revision = match.groups() if match else (spec.path, None)
    try:
        builder = datasets.load_dataset_builder(name, spec.config, revision=revision)
    except Exception as error:  # the library has no common class for a wrong name, a gate and a failed connection
        reason = " ".join(str(error).partition("Example of usage")[0].split())[:400]
        raise UserError(f"Cannot open {spec.path}: {reason} Check the name, `config` and your Hub login.") from None
    if builder.name not in _FORMATS:
        raise UserError(f"{spec.path} holds {builder.name} files. Readable kinds are {', '.join(_FORMATS)}.")
    config = builder.config
    splits = {str(split): list(files) for split, files in config.data_files.items()}
    format = _TEXT_FORMATS[config.sample_by] if builder.name == "text" else _FORMATS[builder.name]
    if builder.name == "text" and spec.separator:
        format = "text"
    commit = re.search(r"@([0-9a-f]{40})/", next(iter(splits.values()))[0])
    return Dataset(name if match else os.path.basename(name), splits, format, commit[1] if commit else None)
