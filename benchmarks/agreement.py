"""How often the four FineWeb rule sets keep or drop what datatrove does, and how fast they run as a chain.

    python benchmarks/agreement.py --verdicts VERDICTS INPUT...    against verdicts that datatrove gave earlier
    python benchmarks/agreement.py --peer PYTHON INPUT...          against datatrove, run and timed in that Python

Inputs are JSONL with `id` and `text`. For agreement, every rule set sees the original text. In the chain, each sees
what the one before kept. Speed is in bytes of input for each CPU-second, without start-up or compilation.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import time
from collections import Counter

NAMES = ("gopher_repetition", "gopher_quality", "c4", "fineweb_quality")


def sha1(text: str) -> str:
    return hashlib.sha1(text.encode()).hexdigest()


def be_the_peer() -> None:
    """Reads a JSON list of texts, and prints datatrove's verdicts and the seconds that a chain would have taken."""
    from datatrove.data import Document
    from datatrove.pipeline import filters

    steps = (
        filters.GopherRepetitionFilter(),
        filters.GopherQualityFilter(),
        filters.C4QualityFilter(filter_no_terminal_punct=False),
        filters.FineWebQualityFilter(),
    )
    steps[0].filter(Document("Loads spaCy.", id=""))
    verdicts, seconds = [], 0.0
    for text in json.load(sys.stdin):
        verdict, reached = {}, True
        for name, step in zip(NAMES, steps, strict=True):
            document, started = Document(text, id=""), time.process_time()
            result = step.filter(document)
            seconds += reached * (time.process_time() - started)
            reached &= result is True
            verdict[name] = "keep" if result is True else result[1]
            if name == "c4" and result is True:
                verdict["c4_text_sha1"] = sha1(document.text)
        verdicts.append(verdict)
    json.dump([verdicts, seconds], sys.stdout)


def read(path: str) -> list[dict]:
    import pyarrow as pa

    return [json.loads(line) for line in pa.input_stream(path).read().splitlines()]


def main() -> None:
    import numpy as np

    from curate.batch import Batch
    from curate.ledger import judge
    from curate.steps.c4 import C4
    from curate.steps.fineweb import FineWebQuality
    from curate.steps.gopher import GopherQuality, GopherRepetition

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="+", metavar="INPUT")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--verdicts")
    source.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take one document in N")
    arguments = parser.parse_args()

    documents = [document for path in arguments.inputs for document in read(path)[:: arguments.every]]
    texts = [document["text"] for document in documents]
    if arguments.peer:
        command = [arguments.peer, __file__, "--be-the-peer"]
        output = subprocess.run(command, input=json.dumps(texts), stdout=subprocess.PIPE, text=True, check=True)
        verdicts, peer_seconds = json.loads(output.stdout)
    else:
        by_id = {verdict["id"]: verdict for verdict in read(arguments.verdicts)}
        verdicts, peer_seconds = [by_id[document["id"]] for document in documents], None

    steps = (GopherRepetition(), GopherQuality(), C4(), FineWebQuality())
    whole = Batch.of(texts)
    print(f"{len(texts):,} documents")
    for step in steps:
        measured, rules = whole.with_columns(step.measure(whole)), step.rules()
        ours = [rules[index].reason if index >= 0 else "keep" for index in judge(measured, rules).rule]
        theirs = [verdict[step.name] for verdict in verdicts]
        differ = Counter(pair for pair in zip(ours, theirs, strict=True) if pair.count("keep") == 1)
        dropped = len(texts) - theirs.count("keep")
        print(f"{step.name}: {1 - differ.total() / len(texts):.2%} agree; datatrove drops {dropped}")
        for (our, their), count in differ.most_common():
            print(f"    {count} x curate {our}, datatrove {their}")
        if step.name == "c4":
            pairs = zip(measured.text.to_pylist(), verdicts, strict=True)
            same = [sha1(text) == verdict["c4_text_sha1"] for text, verdict in pairs if verdict["c4"] == "keep"]
            print(f"    the same text in {sum(same):,} of {len(same):,} documents that datatrove keeps")

    def chain() -> float:
        batch, started = Batch(whole.table), time.process_time()
        for step in steps:
            batch = batch.with_columns(step.measure(batch))
            batch = batch.select(np.flatnonzero(judge(batch, step.rules()).rule < 0))
        return time.process_time() - started

    megabytes, seconds = sum(len(text.encode()) for text in texts) / 1e6, sorted(chain() for _ in range(5))[2]
    print(f"chain: {megabytes / seconds:.0f} MB/s (median of 5)")
    if peer_seconds:
        print(f"datatrove: {megabytes / peer_seconds:.2f} MB/s; curate is {peer_seconds / seconds:.0f} times as fast")


if __name__ == "__main__":
    be_the_peer() if "--be-the-peer" in sys.argv else main()
