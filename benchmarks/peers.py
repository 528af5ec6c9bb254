"""One job in one peer: python peers.py JOB INPUT OUT [TOKENIZER]. Reads a folder of JSONL and writes what is kept.

Runs in the peers' environment. Output is not compressed, though ours is.
"""

import json
import os
import re
import sys
from pathlib import Path

for variable in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"


def with_datatrove(job: str, source: str, out: str, tokenizer: str = "") -> int:
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline import dedup, filters, readers, tokens, writers
    from datatrove.utils.hashing import HashConfig

    def run(name: str, *blocks: object, tasks: int = 1) -> object:
        return LocalPipelineExecutor(list(blocks), tasks, 1, logging_dir=f"{out}/{name}").run().stats[-1]

    reader, writer = readers.JsonlReader(source), writers.JsonlWriter(f"{out}/kept", compression=None)
    if job == "tokens":
        encoder = tokens.DocumentTokenizer(f"{out}/kept", tokenizer, "<|endoftext|>", shuffle_documents=False)
        return int(run("tokens", reader, encoder)["tokens"].total)
    if job == "rules":
        gopher = filters.GopherRepetitionFilter(), filters.GopherQualityFilter()
        chain = [*gopher, filters.C4QualityFilter(filter_no_terminal_punct=False), filters.FineWebQualityFilter()]
    else:
        config = dedup.MinhashConfig(hash_config=HashConfig(precision=64, hash_fc="xxhash"))
        run("sign", reader, dedup.MinhashDedupSignature(f"{out}/s", config=config))
        run("buckets", dedup.MinhashDedupBuckets(f"{out}/s", f"{out}/b", config=config), tasks=config.num_buckets)
        run("cluster", dedup.MinhashDedupCluster(f"{out}/b", f"{out}/c", config=config))
        chain = [dedup.MinhashDedupFilter(f"{out}/c")]
    return int(run("keep", reader, *chain, writer)["total"].total)


def with_sketches(library: str, source: str, out: str) -> int:
    """These libraries leave shingling to their user. This is the quickest plain Python that we found for it."""
    import orjson

    if library == "rensa":
        from rensa import RMinHash, RMinHashLSH

        index = RMinHashLSH(0.7, 112, 14)
    else:
        from datasketch import MinHash, MinHashLSH

        index, blank = MinHashLSH(num_perm=112, params=(14, 8)), MinHash(112)
    marks, kept = re.compile(r"[^\w\s]+"), []
    os.makedirs(out)
    with open(f"{out}/kept.jsonl", "wb") as output:
        for line in (line for file in sorted(Path(source).iterdir()) for line in file.open("rb")):
            words = marks.sub(" ", orjson.loads(line)["text"].lower()).split()
            shingles = list(map(" ".join, zip(*(words[shift:] for shift in range(5)), strict=False))) or [
                " ".join(words)
            ]
            if library == "rensa":
                (sketch := RMinHash(112, 1)).update(shingles)
            else:
                (sketch := blank.copy()).update_batch(map(str.encode, shingles))
            if not any(sketch.jaccard(kept[other]) >= 0.7 for other in index.query(sketch)):
                index.insert(len(kept), sketch)
                kept.append(sketch)
                output.write(line)
    return len(kept)


if __name__ == "__main__":
    work = with_sketches if sys.argv[1] in ("rensa", "datasketch") else with_datatrove
    print(json.dumps({"kept": work(*sys.argv[1:])}))
