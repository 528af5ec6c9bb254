"""Runs a command and measures all of it: start-up, workers and their children."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"


@dataclass
class Measured:
    cpu: float
    wall: float
    peak_bytes: int  # of the largest process
    output: Any  # the last line of standard output, as JSON


# A child's peak memory starts from its parent's, so a small process stands in between.
_TIMER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n[{usage.ru_utime + usage.ru_stime}, {time.perf_counter() - started}, {usage.ru_maxrss * 1024}]")
sys.exit(status != 0)
"""


def measure(*command: object, **environment: str) -> Measured:
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    arguments = [sys.executable, "-S", "-c", _TIMER, *map(str, command)]
    process = subprocess.run(arguments, capture_output=True, text=True, env=inherited | environment)
    if process.returncode:
        sys.exit(f"{' '.join(arguments[4:])} failed:\n{process.stderr[-3000:]}")
    *_, last, costs = ["", *filter(None, process.stdout.split("\n"))]
    return Measured(*json.loads(costs), json.loads(last) if last.startswith(("{", "[")) else None)


def curate(*arguments: object, **environment: str) -> Measured:
    return measure(sys.executable, "-m", "curate", *arguments, "--json", **environment)


def build(pipeline: str | list, source: Path, out: Path, *options: object, **environment: str) -> Measured:
    """`curate run` into a new folder, so that no result is reused."""
    shutil.rmtree(out, ignore_errors=True)
    if isinstance(pipeline, list):
        out.with_suffix(".yaml").write_text(json.dumps({"steps": pipeline}))
        pipeline = str(out.with_suffix(".yaml"))
    return curate("run", pipeline, "--input", source, "--out", out, *options, **environment)


def median(runs: Sequence[Measured]) -> Measured:
    return sorted(runs, key=lambda run: run.cpu)[len(runs) // 2]


def table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(name: str, text: str, document: Path | None) -> None:
    """Prints a table, and puts it between its markers in a document."""
    print(text)
    if document:
        before, start, rest = document.read_text().partition(f"<!-- {name} -->")
        document.write_text(f"{before}{start}\n{text}\n{rest[rest.index('<!-- end -->') :]}")
