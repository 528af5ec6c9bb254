"""Speed of the mixed token stream beside `datasets.interleave_datasets` and litdata, and the cost of planning smollm3.

Every side serves shuffled batches of 32 sequences of 2,049 ids, mixed from the same four corpora with the same weights,
from warm files on one core. The peers get their sequences packed beforehand, which is not timed, and their fastest way
of batching. A figure is tokens a CPU-second, the best of three passes; a pass includes opening the files.

The peers run in the Python that --peers names: pip install datasets litdata
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FILES = {
    "web": "text/web_fineweb.jsonl.zst",
    "wiki": "text/wikipedia.jsonl.zst",
    "code": "text/code_python.jsonl.zst",
    "stories": "stories/llama_children_stories.jsonl.zst",
}
WEIGHTS = {"web": 0.35, "wiki": 0.3, "code": 0.15, "stories": 0.2}
LENGTH, ROWS, STEPS = 2048, 32, 160  # under one epoch of each source, where the peers stop


def rate(batches: Callable[[], Iterable], passes: int = 3) -> float:
    """Tokens a CPU-second, where `batches()` yields arrays of ids."""
    best = 0.0
    for _ in range(passes):
        start, rows = time.process_time(), 0
        for ids in batches():
            assert ids.shape[1] == LENGTH + 1
            if (rows := rows + len(ids)) >= ROWS * STEPS:
                break
        best = max(best, rows * LENGTH / (time.process_time() - start))
        assert rows >= ROWS * STEPS
    return best


def time_datasets(folder: Path) -> float:
    import datasets

    datasets.disable_progress_bars()
    features = datasets.Features({"input_ids": datasets.List(datasets.Value("uint16"), LENGTH + 1)})
    for name in WEIGHTS:
        rows = datasets.Dataset.from_dict({"input_ids": np.load(folder / f"{name}.npy")}, features)
        rows.save_to_disk(folder / "datasets" / name)

    def mixed() -> datasets.Dataset:
        parts = [datasets.load_from_disk(folder / "datasets" / name) for name in WEIGHTS]
        shuffled = [part.shuffle(seed=0, keep_in_memory=True) for part in parts]
        return datasets.interleave_datasets(shuffled, list(WEIGHTS.values()), seed=0)

    def by_numpy() -> Iterable:
        return (batch["input_ids"] for batch in mixed().with_format("numpy").iter(ROWS))

    def by_arrow() -> Iterable:
        for table in mixed().with_format("arrow").iter(ROWS):
            yield table["input_ids"].combine_chunks().flatten().to_numpy().astype(np.int64).reshape(len(table), -1)

    return max(rate(by_numpy), rate(by_arrow))


def time_litdata(folder: Path) -> float:
    import litdata
    import torch
    from litdata.streaming import Cache, TokensLoader

    torch.set_num_threads(1)
    for name in WEIGHTS:
        (folder / "litdata" / name).mkdir(parents=True)
        cache = Cache(str(folder / "litdata" / name), chunk_bytes="64MB", item_loader=TokensLoader(LENGTH + 1))
        for index, row in enumerate(np.load(folder / f"{name}.npy")):
            cache[index] = row
        cache.done()
        cache.merge()

    def mixed() -> litdata.CombinedStreamingDataset:
        parts = [
            litdata.StreamingDataset(str(folder / "litdata" / name), item_loader=TokensLoader(LENGTH + 1), shuffle=True)
            for name in WEIGHTS
        ]
        return litdata.CombinedStreamingDataset(parts, weights=list(WEIGHTS.values()), iterate_over_all=False)

    def by_loader() -> Iterable:
        return (batch.long() for batch in litdata.StreamingDataLoader(mixed(), batch_size=ROWS))

    def by_hand() -> Iterable:
        rows = iter(mixed())
        while True:
            yield np.stack([next(rows) for _ in range(ROWS)], dtype=np.int64)

    return max(rate(by_loader), rate(by_hand))


PEERS = {"datasets": time_datasets, "litdata": time_litdata}


def build(data: Path, folder: Path) -> None:
    """The corpora, and for the peers the same tokens as packed rows."""
    import curate

    tokenizer: object = {"train": {"vocab_size": 8192}}
    for name, file in FILES.items():
        corpus = curate.run([{"tokenize": {"tokenizer": tokenizer}}], data / file, out=folder / name, workers=1)
        tokenizer = str(folder / "web")
        ids = np.concatenate([corpus.read_tokens(shard)["input_ids"].flatten() for shard in corpus.shards()])
        np.save(folder / f"{name}.npy", ids[: len(ids) // (LENGTH + 1) * (LENGTH + 1)].reshape(-1, LENGTH + 1))


def time_stream(folder: Path) -> dict[str, float]:
    import torch

    from curate import Mixture

    torch.set_num_threads(1)

    def mixture(where: str | None = None) -> Mixture:
        sources = {name: {"path": folder / name, "where": where} for name in WEIGHTS}
        sizes = {"tokens": STEPS * ROWS * LENGTH, "sequence_length": LENGTH, "batch_tokens": ROWS * LENGTH}
        return Mixture.load(sizes | {"sources": sources, "weights": WEIGHTS})

    def batches(stream: Mixture, boundaries: bool = False) -> Iterable:
        return (stream.batch(step, boundaries=boundaries)["input_ids"] for step in range(stream.steps))

    def loader(stream: Mixture) -> Iterable:
        return (batch["input_ids"] for batch in torch.utils.data.DataLoader(stream, batch_sampler=stream.sampler()))

    sliced = mixture("n_bytes % 2 = 0")
    return {
        "curate": rate(lambda: batches(mixture())),
        "curate, with document boundaries": rate(lambda: batches(mixture(), boundaries=True)),
        "curate, through torch's DataLoader": rate(lambda: loader(mixture())),
        "curate, slices of half the documents, already open": rate(lambda: batches(sliced)),
    }


def time_process(*arguments: str) -> dict[str, float]:
    """CPU time and peak memory of a whole Python process, the best of three."""
    costs = []
    for _ in range(3):
        process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, arguments
        costs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)))
    return dict(zip(("seconds", "megabytes"), min(costs), strict=True))


def measure(data: Path, peers: str) -> dict:
    # First, while this process is small: a child's peak memory starts from its parent's.
    locate = "import curate; mixture = curate.Mixture.load('smollm3'); mixture.locate(len(mixture) - 12345)"
    smollm3 = {"plan": time_process("-m", "curate", "plan", "smollm3"), "locate": time_process("-c", locate)}
    with tempfile.TemporaryDirectory() as folder:
        build(data, Path(folder))
        ours, theirs = time_stream(Path(folder)), {}
        for name in PEERS:
            run = subprocess.run([peers, __file__, "--as-peer", name, folder], capture_output=True, text=True)
            if run.returncode:
                print(f"{name} is left out: {run.stderr.strip().splitlines()[-1]}", file=sys.stderr)
            else:
                theirs |= json.loads(run.stdout.splitlines()[-1])
    ratio = ours["curate"] / max(theirs.values()) if len(theirs) == len(PEERS) else None
    return {"tokens_per_second": ours | theirs, "times_the_faster_peer": ratio, "smollm3": smollm3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that holds text/ and stories/")
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--as-peer", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.as_peer:
        name, folder = options.as_peer
        print(json.dumps({f"{name} {version(name)}": PEERS[name](Path(folder))}))
        return
    figures = measure(options.data, options.peers)
    if options.json:
        print(json.dumps(figures))
        return
    for name, speed in figures["tokens_per_second"].items():
        print(f"{name:52}{speed / 1e6:8,.0f}M tokens/s")
    if ratio := figures["times_the_faster_peer"]:
        print(f"{'curate over the faster peer':52}{ratio:8.1f}x")
    for name, cost in figures["smollm3"].items():
        print(f"{f'smollm3, {name}':52}{cost['seconds']:8.2f} s{cost['megabytes']:6.0f} MB")


if __name__ == "__main__":
    main()
