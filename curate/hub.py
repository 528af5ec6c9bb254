"""Model files from the Hugging Face Hub, by name.

A file in the Hub's standard cache is used as it is, with no request and without importing huggingface_hub, which
takes longer than a small run. The price: a newer upload is seen only after `hf download NAME`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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

    with _explained(name, filename):
        path = hf_hub_download(name, filename)
    for each in optional:
        with _explained(name, each), suppress(errors.EntryNotFoundError):
            hf_hub_download(name, each)
    return path


def list_files(name: str) -> list[str]:
    from huggingface_hub import list_repo_files

    with _explained(name, "files"):
        return list_repo_files(name)


@contextmanager
def _explained(name: str, what: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.RemoteEntryNotFoundError:
        raise UserError(f"The Hub model '{name}' has no {what}. Name one that has, or give a path.") from None
    except errors.GatedRepoError:
        raise UserError(f"'{name}' is gated. Accept its terms on the Hub, then run `hf auth login`.") from None
    except Exception as error:  # the Hub's client raises its own errors and those of its HTTP library
        if isinstance(error, OSError) and error.errno:
            raise
        raise UserError(
            f"'{name}' is not a path here, and its {what} could not be fetched from the Hugging Face Hub. "
            "Check the spelling and the connection, or give the path of a local copy."
        ) from None
