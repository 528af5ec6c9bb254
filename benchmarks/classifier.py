"""Held-out accuracy and speed of the linear quality scorer: python benchmarks/classifier.py [DATA]"""

import argparse
import os
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pyarrow.compute as pc

from curate import console, train_classifier
from curate.batch import Batch
from curate.readers.spec import InputSpec
from curate.readers.units import read_all
from curate.steps.classify import Classify

LABELS = {"fineweb_edu_llama3": "score", "dclm_human": "label"}
TEXTS = ("web_fineweb", "wikipedia", "code_python")


def megabytes_a_second(step: Classify, batches: list[Batch]) -> str:
    """Splitting into words is included, though a pipeline shares it between steps."""
    start = time.process_time()
    for batch in batches:
        step.measure(Batch(batch.table))
    return f"{sum(batch.text.nbytes for batch in batches) / (time.process_time() - start) / 1e6:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        rows = []
        for name, label in LABELS.items():
            start = time.process_time()
            result = train_classifier(data / f"quality/{name}.jsonl.zst", label=label, out=f"{folder}/{name}")
            seconds = time.process_time() - start
            rows.append((name, result.held_out, f"{result.auc:.3f}", f"{result.spearman:.3f}", f"{seconds:.1f}"))
        console.table(("labels", ">held out", ">AUC", ">Spearman", ">CPU seconds"), rows, result=True)

        step = Classify(model=f"{folder}/fineweb_edu_llama3")
        step.warm()
        inputs = {name: list(map(Batch, read_all(InputSpec(path=f"{data}/text/{name}.jsonl.zst")))) for name in TEXTS}
        sentences = (pc.split_pattern(batch.text, ". ").flatten() for batch in inputs["wikipedia"])
        inputs["wikipedia, a sentence each"] = [Batch.of(each.to_pylist()) for each in sentences]
        speeds = [(name, megabytes_a_second(step, batches)) for name, batches in inputs.items()]
        console.table(("text", ">MB a CPU-second"), speeds, result=True)


if __name__ == "__main__":
    main()
