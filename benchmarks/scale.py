"""curate alone: start-up, reuse, workers, memory, and inputs of odd shape. Takes about 10 minutes and 30 GB of disk.

Large inputs are drawn from real words and sentences, and repeat no document except where copies are the point.
"""

import argparse
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
from measure import SHARED, Measured, build, curate, measure, median, publish, table
from pyarrow import csv, feather, parquet

from curate.readers.spec import InputSpec
from curate.readers.units import read_all
from curate.steps.registry import BUILT_IN

Result = tuple[str, Measured]
DEDUP = ["exact_dedup", "minhash", "split", "tokenize"]


@dataclass
class Scale:
    data: Path
    work: Path

    @property
    def out(self) -> Path:
        return self.work / "out"

    def texts(self, name: str) -> list[str]:
        return [text for part in read_all(InputSpec(path=self.data / name)) for text in part["text"].to_pylist()]

    def jsonl(self, texts: Iterator[str] | list[str]) -> Path:
        with open(path := self.work / "input.jsonl", "wb") as file:
            file.writelines(orjson.dumps({"text": text}) + b"\n" for text in texts)
        return path

    @staticmethod
    def drawn(parts: list[str], count: int, length: int, between: str = " ") -> Iterator[str]:
        rng, pool = np.random.default_rng(0), np.array(parts, object)
        for start in range(0, count, 10_000):
            yield from map(
                between.join, pool[rng.integers(len(pool), size=(min(10_000, count - start), length))].tolist()
            )

    def small(self) -> Iterator[Result]:
        ten = self.jsonl(self.texts("text/wikipedia.jsonl.zst")[:10])
        yield "`curate --help`", median([measure(sys.executable, "-m", "curate", "--help") for _ in range(5)])
        yield "`fineweb`, ten documents", median([build("fineweb", ten, self.out) for _ in range(5)])
        shutil.rmtree(self.out)
        call = f"import curate; curate.run('fineweb', {str(ten)!r}, out={str(self.out)!r})"
        yield "The same through `curate.run`", measure(sys.executable, "-c", call)
        cold = str(self.work / "kernels")
        yield "The same, first after installing", build("fineweb", ten, self.out, NUMBA_CACHE_DIR=cold)

    def reuse(self) -> Iterator[Result]:
        again = ("run", "fineweb", "--input", self.data / "web", "--out", self.out)
        yield "`fineweb`, `data/web`", build("fineweb", self.data / "web", self.out)
        yield "Again, unchanged", curate(*again)
        yield "Again, with another `gopher_quality.min_words`", curate(*again, "--set", "gopher_quality.min_words=80")
        yield "`--sample 200`", build("fineweb", self.data / "web", self.out, "--sample", 200)

    def stories(self) -> Path:
        sentences = re.findall(
            r"[A-Z][^.!?\n]{20,200}[.!?]", " ".join(self.texts("stories/llama_children_stories.jsonl.zst"))
        )
        with open(stories := self.work / "stories.txt", "w") as file:
            count = 10**9 // round(10 * np.mean([len(sentence) + 1 for sentence in sentences]))
            file.writelines(f"{story}\n<|endoftext|>\n" for story in self.drawn(sentences, count, 10))
        return stories

    def gigabyte(self) -> Iterator[Result]:
        stories = self.stories()
        yield "`tinystories`, 1 GB in one file", build("tinystories", stories, self.out)
        for workers in (1, 2):
            yield (
                f"`fineweb`, the same, `--workers {workers}`",
                build("fineweb", stories, self.out, "--workers", workers),
            )
        yield "`curate why` on that corpus", curate("why", self.out, "stories.txt:0")
        yield (
            "`curate sql`, counting words",
            curate("sql", self.out, "SELECT sum(len(split(text, ' '))) FROM documents"),
        )
        yield "`curate diff` with itself", curate("diff", self.out, self.out)
        yield "`curate report`", curate("report", self.out)
        for name in ("megatron", "nanotron", "llmc", "nanogpt", "parquet", "hf"):
            yield (
                f"`curate export --format {name}`",
                curate("export", self.out, "--format", name, "--out", self.work / name),
            )
            shutil.rmtree(self.work / name)
        stories.unlink()

    def call(self, steps: list, source: Path) -> Measured:
        shutil.rmtree(self.out, ignore_errors=True)
        code = f"import curate; curate.run({steps!r}, {str(source)!r}, out={str(self.out)!r})"
        return measure(sys.executable, "-c", code)

    def wide(self) -> Iterator[Result]:
        """Each step and each format alone, through the Python API."""
        stories, model = self.stories(), self.work / "edu.model"
        labels = self.data / "quality/fineweb_edu_llama3.jsonl.zst"
        yield (
            "`curate classifier train`, 1,998 labels",
            curate("classifier", "train", labels, "--label", "score", "--out", model),
        )
        options = {"classify": str(model), "keep": "length(text) > 600", "decontaminate": str(self.data / "evals")}
        yield "`curate.run`, 1 GB of text, no step", self.call([], stories)
        for name in (name for name in BUILT_IN if name not in ("url_filter", "extract", "code_quality", "datatrove")):
            yield f"The same with `{name}`", self.call([{name: options.get(name)}], stories)
        rows = pa.concat_tables(read_all(InputSpec(path=stories)))
        stories.unlink()
        writers = {"parquet": parquet.write_table, "arrow": feather.write_feather, "csv": csv.write_csv}
        for ending in (*writers, "jsonl", "jsonl.zst"):
            file = self.work / f"stories.{ending}"
            if ending in writers:
                writers[ending](rows, file)
            else:
                with pa.output_stream(file, buffer_size=1 << 20) as output:
                    for part in rows.to_batches():
                        output.write(b"".join(orjson.dumps(row) + b"\n" for row in part.to_pylist()))
            yield f"No step, from one `.{ending}` file", self.call([], file)
            file.unlink()

    def millions(self) -> Iterator[Result]:
        words = " ".join(self.texts("text/wikipedia.jsonl.zst")).split()
        for millions in (1, 10):
            lines = self.drawn(words, millions * 900_000, 30)
            planted = (
                text
                for index, line in enumerate(lines)
                for text in ([line, f"{line} too"] if index % 9 == 0 else [line])
            )
            yield (
                f"Dedup and tokens, {millions}M one-line documents, a tenth near-copies",
                build(DEDUP, self.jsonl(planted), self.out),
            )
        page = " ".join(words[:100])
        yield (
            "`minhash`, one cluster of 1M near-copies",
            build(["minhash"], self.jsonl(f"{page} {n}" for n in range(10**6)), self.out),
        )

    def shapes(self) -> Iterator[Result]:
        whole = ("--set", "gopher_quality.max_words=null")
        yield "`fineweb`, 58 books (16 MB)", build("fineweb", self.data / "text/books.jsonl.zst", self.out, *whole)
        yield "`code`, 604 modules (10 MB)", build("code", self.data / "text/code_python.jsonl.zst", self.out)
        rows = [
            row
            for part in read_all(InputSpec(path=self.data / "langid/sentences.jsonl.zst"))
            for row in part.to_pylist()
        ]
        clauses = re.findall(r"\w{3,}[，。]", "".join(row["text"] for row in rows if row["lang"] == "zh"))
        chinese = self.jsonl(f"{text[:-1]}。" for text in self.drawn(clauses, 50_000, 30, ""))
        yield "`fineweb-2`, 50,000 Chinese documents", build("fineweb-2", chinese, self.out)
        (folder := self.work / "files").mkdir()
        for index, text in enumerate(self.texts("text/wikipedia.jsonl.zst")):
            (folder / f"{index}.txt").write_text(text)
        yield "`fineweb`, 6,451 small files (20 MB)", build("fineweb", folder, self.out)
        smol = [{"tokenize": "HuggingFaceTB/SmolLM2-135M-Instruct"}]
        yield "SmolLM2's tokenizer, the same files", median([build(smol, folder, self.out) for _ in range(3)])
        (blocked := self.work / "domains.txt").write_text("".join(f"site-{n}.example\n" for n in range(10**6)))
        steps = [{"url_filter": {"domains": str(blocked)}}]
        yield (
            "`url_filter`, 1M domains, 2,800 documents",
            build(steps, self.data / "text/web_fineweb.jsonl.zst", self.out),
        )


def main() -> None:
    names = ["small", "reuse", "gigabyte", "millions", "shapes", "wide"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED / "data")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--write", type=Path, metavar="DOCUMENT")
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as work:
        scale = Scale(arguments.data.resolve(), Path(work))
        for name in arguments.only:
            for label, run in getattr(scale, name)():
                rows.append((label, f"{run.wall:.2f} s", f"{run.cpu:.2f} s", f"{run.peak_bytes / 1e6:,.0f} MB"))
                print(*rows[-1], sep="  ", file=sys.stderr)
    publish("scale", table(["Work", "Elapsed", "CPU", "Largest process"], rows), arguments.write)


if __name__ == "__main__":
    main()
