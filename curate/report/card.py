"""The dataset card: a corpus's README.md, whose header also tells `datasets` where the splits are."""

from __future__ import annotations

import os
import re
from typing import Any

import yaml

from curate import storage
from curate.corpus import Corpus


def _cell(text: object) -> str:
    return re.sub(r"[^\w ,.:/%-]", lambda match: f"&#{ord(match[0])};", str(text))


def _without_folders(value: Any) -> Any:
    """A card gets published, so it gives files by name and not by where they lay."""
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_folders(item) for item in value]
    private = isinstance(value, str) and (os.path.isabs(value) or (storage.is_remote(value) and value[:3] != "hf:"))
    return os.path.basename(value) or value if private else value


def card(corpus: Corpus) -> str:
    manifest = corpus.manifest
    files = [{"split": split, "path": f"documents/{split}/*.parquet"} for split in manifest.splits]
    header = {"task_categories": ["text-generation"], "configs": [{"config_name": "default", "data_files": files}]}
    recipe = yaml.safe_dump(_without_folders(manifest.pipeline), sort_keys=False, default_flow_style=None, width=110)
    kind = "A sample of a corpus" if manifest.sample else "A text corpus"
    lines = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n",
        f"# {_cell(os.path.basename(corpus.path))}\n",
        f"{kind} built with curate {manifest.curate_version}: {manifest.documents_out:,} documents kept of "
        f"{manifest.documents_in:,}. The text is under the terms of its sources.\n",
        "| Split | Documents | Bytes of text | Tokens |\n|---|--:|--:|--:|",
        *(f"| {name} | {s.n_documents:,} | {s.n_bytes:,} | {s.n_tokens:,} |" for name, s in manifest.splits.items()),
        "\n## What each step kept\n\n| Step | In | Out | Dropped as |\n|---|--:|--:|---|",
    ]
    for step in manifest.steps:
        reasons = ", ".join(f"{_cell(reason)} {count:,}" for reason, count in step.dropped.items())
        lines.append(f"| {_cell(step.name)} | {step.documents_in:,} | {step.documents_out:,} | {reasons} |")
    if manifest.incomplete_inputs:
        lines.append(f"\n{len(manifest.incomplete_inputs):,} damaged input files were read only in part.")
    # Indented, not fenced: no option's text can close the block.
    lines += ["\n## Recipe\n", *(f"    {line}" for line in recipe.splitlines()), ""]
    return "\n".join(lines)


def write_card(corpus: Corpus) -> None:
    storage.write_bytes(corpus.file("README.md"), card(corpus).encode())
