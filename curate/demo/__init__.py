"""`curate demo`: the whole way on a small sample, through the same YAML files and functions that a user has."""

from __future__ import annotations

import os
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from curate import console, storage
from curate.demo import crawl
from curate.engine.run import run
from curate.errors import UserError, require
from curate.executors import open_executor
from curate.explain.summary import print_summary
from curate.folders import claim
from curate.pipeline import Pipeline

if TYPE_CHECKING:
    from curate_train.records import ScoreRecord

TEMPLATES = Path(__file__).parent
PAGES = 1500
CODE_BYTES = 3_000_000
MIXTURES = ("balanced", "code-late", "mostly-web")


def _library_code() -> bytes:
    lines, size = [], 0
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        if size < CODE_BYTES and path.stat().st_size < 60_000:
            text = path.read_text(encoding="utf-8", errors="replace")
            lines.append(orjson.dumps({"id": path.name, "path": path.name, "text": text}))
            size += len(text)
    return b"\n".join(lines)


def _compile(_: None, step: str) -> None:
    Pipeline.load([step]).steps[step].warm()


def run_demo(out: str | os.PathLike[str], workers: int | None = None) -> ScoreRecord:
    """Returns the ranking. Files from an earlier demo are used as they stand."""
    require("torch", "train")
    folder = storage.absolute(out)
    if storage.is_remote(folder):
        raise UserError("The demo leaves files to edit. Give --out a local folder.")
    with claim(folder, "demo"):
        console.say(f"1. A synthetic crawl of {PAGES:,} made-up pages, and code from this Python's library")
        files = {file.name: file.read_bytes() for file in TEMPLATES.glob("*.yaml")} | {
            "blocklist.txt": f"{crawl.BLOCKED_HOST}\n".encode(),
            "input/synthetic-crawl.warc.gz": crawl.warc(PAGES),
            "input/python-library.jsonl": _library_code(),
        }
        for name, content in files.items():
            if not storage.exists(f"{folder}/{name}"):
                storage.write_bytes(f"{folder}/{name}", content)
        console.say("   The first run after installing also compiles the kernels.")
        with open_executor("local", workers) as executor:
            list(executor.map(_compile, ["extract", "gopher_repetition", "minhash", "pii"]))

        for number, name in enumerate(("code", "web"), 2):
            console.say(f"\n{number}. curate run {name}.yaml --out corpora/{name}")
            print_summary(run(f"{folder}/{name}.yaml", out=f"{folder}/corpora/{name}", workers=workers))

        from curate_train import score

        command = f"curate score {' '.join(f'{name}.yaml' for name in MIXTURES)} --model tiny --seeds 2 --out score"
        console.say(f"\n4. {command}")
        mixtures = [f"{folder}/{name}.yaml" for name in MIXTURES]
        return score(mixtures, out=f"{folder}/score", model="tiny", seeds=2, workers=workers)
