"""Proxy training on curate mixtures. Each function here is the command of the same name.

Names load on first use, so that reading a run's records costs no import of torch.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from curate_train.export import export_hf as export_hf
    from curate_train.generation import generate as generate
    from curate_train.scoring.command import score as score
    from curate_train.searching.command import search as search
    from curate_train.training.command import train as train

# By default torch's idle threads spin for so long that one other busy process slows training several times over.
os.environ.setdefault("GOMP_SPINCOUNT", "300")

_HOMES = {
    "export_hf": "export",
    "generate": "generation",
    "score": "scoring.command",
    "search": "searching.command",
    "train": "training.command",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'curate_train' has no attribute {name!r}")
    from curate.errors import require

    for module in ("torch", "safetensors", "scipy"):
        require(module, "train")
    return getattr(import_module(f"curate_train.{_HOMES[name]}"), name)
