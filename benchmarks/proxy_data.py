"""Four real corpora under one small BPE, for the training benchmarks."""

from pathlib import Path
from typing import Any

import curate

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FILES = {
    "web": "text/web_fineweb.jsonl.zst",
    "wiki": "text/wikipedia.jsonl.zst",
    "stories": "stories/llama_children_stories.jsonl.zst",
    "code": "text/code_python.jsonl.zst",
}
VOCAB_SIZE = 4096


def build_corpus(source: Path, out: Path, tokenizer: Any) -> str:
    steps = [{"split": {"validation": 0.05}}, {"tokenize": {"tokenizer": tokenizer}}]
    return curate.run(steps, source, out=out, workers=1).path


def build_corpora(data: Path, work: Path) -> dict[str, str]:
    """Each corpus's folder by name. A second call reuses them."""
    steps = [{"split": {"validation": 0.05}}, {"tokenize": {"tokenizer": {"train": {"vocab_size": VOCAB_SIZE}}}}]
    everything = curate.run(steps, [data / file for file in FILES.values()], out=work / "tokenizer", workers=1)
    return {name: build_corpus(data / file, work / name, everything.path) for name, file in FILES.items()}
