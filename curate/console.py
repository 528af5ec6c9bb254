"""Everything that reaches a terminal. Messages and progress go to standard error, results to standard output.

Rich's markup is off and control characters are escaped, so crawled text and file names stay text.
"""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

LOG_SECONDS = 15
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def terminal(*, result: bool = False) -> Console:
    from rich.console import Console

    stream = sys.stdout if result else sys.stderr
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 200)


def say(message: str, *, result: bool = False) -> None:
    print(printable(message), file=sys.stdout if result else sys.stderr, flush=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, result: bool = False) -> None:
    """Prints a table. A header that starts with ">" is right-aligned."""
    from rich import box
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        justify: Any = "right" if header.startswith(">") else "left"
        grid.add_column(printable(header.removeprefix(">")), justify=justify, overflow="fold")
    for row in rows:
        grid.add_row(*map(printable, row))
    terminal(result=result).print(grid)


def print_json(value: Any) -> None:
    import orjson

    print(orjson.dumps(value, default=str, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS).decode())


def short_count(count: float) -> str:
    """1_300_000 as 1.3M."""
    for scale, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(count) >= scale * 0.9995:
            return f"{count / scale:.3g}{suffix}" if abs(count) < 1e15 else f"{count / scale:,.0f}{suffix}"
    return f"{count:.3g}"


def short_bytes(count: float) -> str:
    return re.sub("([kMGT]?)$", r" \1B", short_count(count).replace("B", "G"), count=1)


def short_time(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields `advance(amount)`. A bar on a terminal; elsewhere a plain line now and then."""
    if not sys.stderr.isatty():
        done, logged = 0.0, time.monotonic()

        def log(amount: float) -> None:
            nonlocal done, logged
            done += amount
            if time.monotonic() - logged > LOG_SECONDS:
                logged = time.monotonic()
                say(f"{label}: {done / max(total, 1):.0%}")

        yield log
        return
    from rich import progress as bars

    name = bars.TextColumn("{task.description}", markup=False)
    columns = (name, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeRemainingColumn())
    # No refresh thread and no redirected streams: workers fork while a bar is showing.
    with bars.Progress(
        *columns, console=terminal(), transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
    ) as display:
        task, drawn = display.add_task(printable(label), total=total), 0.0

        def draw(amount: float) -> None:
            nonlocal drawn
            display.advance(task, amount)
            if time.monotonic() - drawn > 0.1:
                drawn = time.monotonic()
                display.refresh()

        yield draw
