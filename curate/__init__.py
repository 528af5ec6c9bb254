"""From raw crawls to tokenized corpora and staged mixtures.

Names load on first use, so that `import curate` and `curate --help` cost no NumPy, Arrow or Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from curate.corpus import Corpus as Corpus
    from curate.errors import UserError as UserError

__version__ = "0.1.0"

_HOMES = {
    "Corpus": "curate.corpus",
    "UserError": "curate.errors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'curate' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
