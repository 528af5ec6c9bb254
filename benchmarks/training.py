"""CPU time to reach the held-out loss of the nanoGPT recipe, or with --gpu, FLOPs utilisation at 124M parameters.

Each side is a process of its own on one thread, and all of its CPU time counts: imports, compilation, evaluation, and
for `curate train` its validation curves and report. Ours climbs a ladder of budgets, each a whole decayed run with
default settings, until one is as good as the baseline. Nothing is interpolated.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from proxy_data import DATA, FILES, build_corpora, build_corpus

BASELINE_TOKENS = 2_500_000
BASELINES = ["1024:4e-3"]  # the best of the sweep in docs/training.md
LADDER = [200_000, 250_000, 300_000, 350_000, 400_000, 500_000, 600_000, 800_000, 1_200_000, 2_500_000]
BATCH_TOKENS = 2048


def timed(*arguments: Any) -> dict[str, Any]:
    """What a Python command prints as JSON, with the CPU seconds of its whole process."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, threads = used(), {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=os.environ | threads).stdout
    return json.loads(output) | {"cpu_seconds": used() - before}


def race(corpora: dict[str, str], baselines: list[str], seed: int, ladder: list[int], work: Path) -> dict[str, Any]:
    def mixture(tokens: int, batch: int) -> Path:
        settings = {"tokens": tokens, "batch_tokens": batch, "seed": seed, "train": {"device": "cpu"}}
        (path := work / "four.yaml").write_text(json.dumps(settings | {"sources": corpora, "weights": "uniform"}))
        return path

    theirs, ours = [], []
    for batch, _, rate in (each.partition(":") for each in baselines):
        result = timed(Path(__file__).with_name("nanogpt.py"), mixture(BASELINE_TOKENS, int(batch)), "--rate", rate)
        theirs.append({"tokens": BASELINE_TOKENS, "batch_tokens": int(batch), "rate": float(rate)} | result)
    best = min(theirs, key=lambda each: each["loss"])
    for tokens in ladder:
        run = timed("-m", "curate", "train", mixture(tokens, BATCH_TOKENS), "--out", work / str(tokens), "--json")
        loss = sum(each["loss"] for each in run["evals"].values()) / len(corpora)
        ours.append({"tokens": run["tokens"], "loss": loss, "cpu_seconds": run["cpu_seconds"]})
        if loss <= best["loss"]:
            return {"nanogpt": theirs, "curate": ours, "speedup": best["cpu_seconds"] / run["cpu_seconds"]}
    return {"nanogpt": theirs, "curate": ours, "speedup": None}


def utilisation(data: Path, work: Path, warm: int = 5, steps: int = 25) -> dict[str, Any]:
    """Steady steps of the 124m preset with GPT-2's vocabulary, at nanoGPT's batch and context."""
    from curate_train.experiment import Experiment
    from curate_train.training import hardware
    from curate_train.training.parallel import Team
    from curate_train.training.trainer import Trainer

    device, batch = hardware.choose_device("cuda"), 1 << 19
    corpus = build_corpus(data / FILES["web"], work / "web-gpt2", "openai-community/gpt2")
    settings = {"tokens": (warm + steps) * batch, "batch_tokens": batch, "sequence_length": 1024, "max_epochs": None}
    mixture = settings | {"sources": {"web": corpus}, "weights": "uniform", "train": {"compile": True}}
    experiment = Experiment.load(mixture, "124m", None)
    trainer = Trainer(experiment, [], Team(device))
    for step in range(warm + steps):
        trainer.seconds *= step > warm
        trainer.step()
    flops, peak = experiment.flops * steps / (warm + steps) / trainer.seconds, hardware.peak_flops(device)
    speed = {"tokens_per_second": steps * batch / trainer.seconds, "flops": flops}
    return {"gpu": hardware.describe(device), **speed, "utilisation": peak and flops / peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--work", type=Path, help="a folder in which to keep the corpora for the next call")
    parser.add_argument("--baseline", nargs="+", default=BASELINES, metavar="BATCH:RATE", help="the best is the target")
    parser.add_argument("--ladder", nargs="*", type=int, default=LADDER, metavar="TOKENS")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = options.work or Path(scratch)
        if options.gpu:
            figures = utilisation(options.data, work)
        else:
            corpora = build_corpora(options.data, work)
            figures = race(corpora, options.baseline, options.seed, options.ladder, Path(scratch))
    if options.json or options.gpu:
        print(json.dumps(figures))
        return
    for side in ("nanogpt", "curate"):
        for run in figures[side]:
            recipe = f"  batch {run['batch_tokens']}, rate {run['rate']}" if "rate" in run else ""
            print(f"{side:8}{run['tokens']:>10,} tokens  loss {run['loss']:.3f}  {run['cpu_seconds']:6.1f} s{recipe}")
    print(f"{figures['speedup']:.1f} times less CPU time" if figures["speedup"] else "The baseline was not reached.")


if __name__ == "__main__":
    main()
