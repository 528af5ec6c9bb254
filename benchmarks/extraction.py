"""Accuracy and speed of the extractor, beside trafilatura and Resiliparse.

    python benchmarks/extraction.py [--data ../shared/data] [--json] [--quick]

Word F1 compares bags of lower-cased words with the gold text, averaged over pages. Ours is cross-validated: each page
is extracted by a model fitted without its host. Snippet F1 counts strings that must and must not appear, on other
pages, with the shipped weights. Speed is pages for each CPU-second on the gold pages, from raw bytes to text, the
forked child included and start-up left out.
"""

import argparse
import json
import os
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
import pyarrow as pa
import trafilatura

from curate.batch import Batch
from curate.extraction.decoding import to_utf8
from curate.extraction.engines import main_text
from curate.steps.extract import Extract

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))
from fit_extractor import DATA, Page, fit, make_examples, read_pages, words

FOLDS = 5
PAGES_PER_BATCH = 360  # about 64 MB


def word_f1(text: str, gold: str) -> float:
    found, wanted = Counter(words(text)), Counter(words(gold))
    return 2 * (found & wanted).total() / (found.total() + wanted.total()) if found or wanted else 1.0


def accuracy(pages: list[Page], texts: list[str]) -> dict[str, float]:
    scores = defaultdict(list)
    for page, text in zip(pages, texts, strict=True):
        for kind in "all", page.labels["page_type"]:
            scores[kind].append(word_f1(text, page.labels["text"]))
    return {kind: round(fmean(values), 4) for kind, values in sorted(scores.items())}


def snippet_f1(pages: list[Page], texts: list[str]) -> float:
    right = wrong = 0
    for page, text in zip(pages, texts, strict=True):
        flat = " ".join(text.split())
        wanted, unwanted = (
            [" ".join(each.split()) in flat for each in page.labels[key]] for key in ("with", "without")
        )
        right, wrong = right + sum(wanted), wrong + wanted.count(False) + sum(unwanted)
    return round(2 * right / (2 * right + wrong), 4)


def run(engine: str, pages: list[Page]) -> tuple[list[str], float]:
    """The texts, and the CPU-seconds that they took."""
    if engine.startswith("trafilatura, "):
        started = sum(os.times()[:4])
        sources = (str(to_utf8(np.frombuffer(page.html, np.uint8), page.charset)[0].data, "utf-8") for page in pages)
        texts = [trafilatura.extract(source, include_comments="defaults" in engine) or "" for source in sources]
        return texts, sum(os.times()[:4]) - started
    step, batches = Extract(engine=engine), []
    for start in range(0, len(pages), PAGES_PER_BATCH):
        part = pages[start : start + PAGES_PER_BATCH]
        html, charset = pa.array([page.html for page in part], pa.large_binary()), [page.charset for page in part]
        batches.append(Batch.of([""] * len(part), html=html, charset=charset))
    step.warm()
    started = sum(os.times()[:4])
    columns = [step.measure(batch)["text"] for batch in batches]
    seconds = sum(os.times()[:4]) - started
    return pa.concat_arrays(columns).to_pylist(), seconds


def cross_validated(pages: list[Page]) -> list[str]:
    examples = list(make_examples(pages))
    models = [fit([example for example in examples if example.page.fold(FOLDS) != fold]) for fold in range(FOLDS)]
    return [main_text(page.layout(), models[page.fold(FOLDS)]).decode() for page in pages]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that holds web/ and extraction/")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--quick", action="store_true", help="leave out our word F1, whose fitting takes minutes")
    options = parser.parse_args()
    gold, snippets = read_pages(options.data, "gold"), read_pages(options.data, "snippets")

    results = {}
    for engine in "curate", "resiliparse", "trafilatura", "trafilatura, defaults", "trafilatura, no comments":
        texts, seconds = run(engine, gold)
        result = {"pages_per_second": round(len(gold) / seconds, 1)}
        result["snippet_f1"] = snippet_f1(snippets, run(engine, snippets)[0])
        if engine != "curate" or not options.quick:
            result["word_f1"] = accuracy(gold, cross_validated(gold) if engine == "curate" else texts)
        results[engine] = result
        print(f"{engine}: {result}", file=sys.stderr if options.json else sys.stdout, flush=True)
    if options.json:
        print(json.dumps(results))


if __name__ == "__main__":
    main()
