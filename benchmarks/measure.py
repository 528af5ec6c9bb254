"""Runs a command and measures all of it: start-up, workers and their children."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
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


def measure(*command: object, **environment: str) -> Measured:
    # Users' Python keeps its bytecode, and neither side gets threads that the other lacks.
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        arguments = list(map(str, command))
        process = subprocess.Popen(arguments, stdout=output, stderr=log, env=inherited | environment)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        output.seek(0)
        log.seek(0)
        if status:
            sys.exit(f"{' '.join(arguments)} failed:\n{log.read()[-3000:].decode(errors='replace')}")
        last = (output.read().splitlines() or [b""])[-1]
    result = json.loads(last) if last.startswith((b"{", b"[")) else None
    return Measured(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss * 1024, result)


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
