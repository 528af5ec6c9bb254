"""curate beside its peers, in whole-process CPU time. docs/benchmarks.md has the method. Takes about 15 minutes."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import orjson
from measure import SHARED, Measured, build, measure, median, publish, table

from curate.readers.spec import InputSpec
from curate.readers.units import read_all

HERE = Path(__file__).parent
TEXT = ["text/web_fineweb.jsonl.zst", "text/wikipedia.jsonl.zst", "stories/llama_children_stories.jsonl.zst"]
PROSE = ["stories/*", "quality/*", "text/[!c]*"]
RULES = ["gopher_repetition", "gopher_quality", "c4", "fineweb_quality"]
Row = tuple[str, str, str, str, str, str]


@dataclass
class Bench:
    shared: Path
    peers: str
    work: Path

    def ours(self, pipeline: str | list, source: Path, *options: str) -> Measured:
        return median([build(pipeline, source, self.work / "ours", *options) for _ in range(3)])

    def peer(self, *arguments: object) -> Measured:
        shutil.rmtree(self.work / "peer", ignore_errors=True)
        return measure(self.peers, *arguments)

    def whole_recipe(self, name: str, kind: str, source: Path, variants: dict[str, str]) -> Iterator[Row]:
        lid = self.shared / "models/lid.176.ftz"
        script = self.shared / "reference/datatrove_fineweb.py"
        theirs = self.peer(script, "--input", source, "--kind", kind, "--lid", lid, "--out", self.work / "peer")
        for label, setting in ({"": "", ", fastText language ID": f"language.model={lid}"} | variants).items():
            ours = self.ours("fineweb", source, *(["--set", setting] if setting else []))
            kept = f"{ours.output['documents_out']:,} / {theirs.output['kept']['minhash']:,} documents"
            yield (
                name + label,
                "datatrove",
                f"{ours.cpu:.2f} s",
                f"{theirs.cpu:.0f} s",
                _ratio(theirs.cpu / ours.cpu),
                kept,
            )

    def web(self) -> Iterator[Row]:
        variants = {", trafilatura": "extract.engine=trafilatura"}
        return self.whole_recipe("`fineweb`, WARC to tokens", "warc", self.shared / "data/web", variants)

    def text(self) -> Iterator[Row]:
        (folder := self.work / "text").mkdir()
        for name in TEXT:
            shutil.copy(self.shared / "data" / name, folder)
        return self.whole_recipe("`fineweb`, text to tokens", "jsonl", folder, {})

    def prose(self, every: int) -> tuple[Path, int]:
        """One document in `every` as plain JSONL, and the bytes of their text."""
        folder, size = self.work / f"prose-{every}", 0
        folder.mkdir(exist_ok=True)
        for file in sorted(file for pattern in PROSE for file in (self.shared / "data").glob(pattern)):
            rows = [row for part in read_all(InputSpec(path=file)) for row in part.select(["id", "text"]).to_pylist()]
            rows = rows[min(every, len(rows)) // 2 :: every]
            size += sum(len(row["text"].encode()) for row in rows)
            (folder / f"{file.name.partition('.')[0]}.jsonl").write_bytes(b"\n".join(map(orjson.dumps, rows)))
        return folder, size

    def rate(self, run: Callable[[Path], Measured], every: int) -> tuple[float, Measured]:
        """Bytes a CPU-second, less the time for one document of each file."""
        (few, few_bytes), (many, many_bytes) = self.prose(10**9), self.prose(every)
        start_up, whole = median([run(few) for _ in range(3)]), run(many)
        return (many_bytes - few_bytes) / (whole.cpu - start_up.cpu), whole

    def stage(self, name: str, steps: list, peers: dict[str, tuple[str, int]], *more: object) -> Iterator[Row]:
        ours, _ = self.rate(lambda source: self.ours(steps, source), 1)
        for peer, (job, every) in peers.items():
            theirs, result = self.rate(
                lambda source, job=job: self.peer(HERE / "peers.py", job, source, self.work / "peer", *more), every
            )
            same = build(steps, self.prose(every)[0], self.work / "ours").output
            count, unit = (same["tokens"], "tokens") if job == "tokens" else (same["documents_out"], "documents")
            kept = f"{count:,} / {result.output['kept']:,} {unit}" + (f" (1 in {every})" if every > 1 else "")
            yield name, peer, f"{ours / 1e6:.0f} MB/s", f"{theirs / 1e6:.3g} MB/s", _ratio(ours / theirs), kept

    def rules(self) -> Iterator[Row]:
        return self.stage("Four rule sets", RULES, {"datatrove": ("rules", 12)})

    def minhash(self) -> Iterator[Row]:
        peers = {"datatrove": ("minhash", 8), "rensa": ("rensa", 1), "datasketch": ("datasketch", 1)}
        return self.stage("MinHash", ["minhash"], peers)

    def tokens(self) -> Iterator[Row]:
        trained = [{"tokenize": {"tokenizer": {"train": {"vocab_size": 8192}}}}]
        for name, steps in (("GPT-2", ["tokenize"]), ("a trained BPE", trained)):
            build(steps, self.prose(2)[0], self.work / "tokenizer")
            file = str(self.work / "tokenizer/tokenizer.json")
            yield from self.stage(f"Tokens, {name}", [{"tokenize": file}], {"datatrove": ("tokens", 1)}, file)

    def mixing(self) -> Iterator[Row]:
        script, data = HERE / "mixing.py", self.shared / "data"
        rates = measure(sys.executable, script, "--data", data, "--peers", self.peers, "--json").output[
            "tokens_per_second"
        ]
        ours = rates.pop("curate")
        for peer, theirs in ((name, rate) for name, rate in rates.items() if not name.startswith("curate")):
            yield (
                "Mixed batches",
                peer,
                f"{ours / 1e6:,.0f}M tokens/s",
                f"{theirs / 1e6:.3g}M",
                _ratio(ours / theirs),
                "",
            )


def _ratio(value: float) -> str:
    return f"**{value:.{int(value < 10)}f}×**"


def main() -> None:
    names = ["web", "text", "rules", "minhash", "tokens", "mixing"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, metavar="PYTHON", help="an environment with benchmarks/peers.txt")
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder with data/, models/ and reference/")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--write", type=Path, metavar="DOCUMENT")
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(arguments.shared.resolve(), arguments.peers, Path(work))
        for name in arguments.only:
            for row in getattr(bench, name)():
                print(*row, sep="  ", file=sys.stderr)
                rows.append(row)
    publish(
        "peers", table(["Work", "Peer", "curate", "The peer", "Ratio", "Kept, ours / theirs"], rows), arguments.write
    )


if __name__ == "__main__":
    main()
