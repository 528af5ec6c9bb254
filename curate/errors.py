"""The two errors that reach a user without a traceback, and helpers that word them."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class UserError(Exception):
    """A mistake in what the user gave. The message names the file, the field and the fix. Exit status 2."""


class RunError(Exception):
    """Work stopped for a cause outside its input, such as a full disk or a dead worker. Exit status 1."""


def suggest(given: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown NAME": the nearest name, or else the choices."""
    names = sorted(known)
    if nearest := get_close_matches(given.lower(), names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(names[:40])}{', ...' if len(names) > 40 else '.'}" if names else "There are none."


def require(module: str, extra: str) -> None:
    """Refuse, without paying for the import, when an optional dependency is missing."""
    if find_spec(module) is None:
        raise UserError(f"This needs {module}. In your clone of curate, run: pip install '.[{extra}]'")
