"""Model files from the Hugging Face Hub, by name.

A file in the Hub's standard cache is used as it is, with no request and without importing huggingface_hub, which
takes longer than a small run. The price: a newer upload is seen only after `hf download NAME`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from curate.errors import UserError


def is_name(text: str) -> bool:
    """Whether text could be a repository, as `name` or `owner/name`."""
    return re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", text, re.ASCII) is not None


def cached_folder(name: str) -> Path | None:
    """The local copy of a repository's main branch, which holds only the files fetched so far."""
    home = os.getenv("HF_HOME") or f"{os.getenv('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    cache = Path(os.path.expandvars(os.getenv("HF_HUB_CACHE") or f"{home}/hub")).expanduser().absolute()
    repository = cache / f"models--{name.replace('/', '--')}"
    main = repository / "refs/main"
    return repository / "snapshots" / main.read_text().strip() if main.is_file() else None


def fetch(name: str, filename: str, optional: Sequence[str] = ()) -> str:
    """The local path of a repository's file. The `optional` files lie beside it if the repository has them."""
    if folder := cached_folder(name):
        known_missing = folder.parent.parent / ".no_exist" / folder.name
        settled = all((folder / each).is_file() or (known_missing / each).is_file() for each in optional)
        if settled and (folder / filename).is_file():
            return str(folder / filename)

    from huggingface_hub import errors, hf_hub_download

    try:
        path = hf_hub_download(name, filename)
    except errors.RemoteEntryNotFoundError:
        raise UserError(f"The Hub model '{name}' has no {filename}. Name one that has, or give a path.") from None
    except errors.GatedRepoError:
        raise UserError(f"'{name}' is gated. Accept its terms on the Hub, then run `hf auth login`.") from None
    except (errors.HfHubHTTPError, errors.HFValidationError, errors.LocalEntryNotFoundError):
        raise UserError(
            f"'{name}' is not a path here, and its {filename} could not be fetched from the Hugging Face Hub. "
            "Check the spelling and the connection, or give the path of a local copy."
        ) from None
    for each in optional:
        try:
            hf_hub_download(name, each)
        except (errors.EntryNotFoundError, errors.HfHubHTTPError):
            continue
    return path
