"""Whether `curate score` can be believed, on real text. Each experiment has an answer that is known beforehand.

copy       a mixture ties with itself under another data seed
shuffled   30% word-shuffled text ranks below the clean mixture
code       more code lowers the loss on code
sizes      `tiny` and `small`, four times its size, rank six mixtures alike
diagnoses  each of the four failures is named when provoked, and none in a healthy run
search     what `curate search` proposes for a lopsided mixture, and whether it wins
"""

import argparse
import json
import random
import tempfile
from pathlib import Path
from typing import Any

from proxy_data import DATA, build_corpora, build_corpus
from scipy.stats import spearmanr

import curate
import curate_train
from curate_train.records import ScoreRecord

SIX = {  # web, wiki, stories, code
    "even": (25, 25, 25, 25),
    "web": (55, 15, 15, 15),
    "stories": (10, 10, 70, 10),
    "code": (15, 15, 15, 55),
    "little-code": (33, 32, 32, 3),
    "no-stories": (34, 33, 0, 33),
}
FAILURES = {
    "healthy": {"tokens": "500k"},
    "too_small": {"tokens": "1M", "train.layers": 1, "train.width": 8, "train.heads": 1},
    "overfitting": {"tokens": "400k", "max_epochs": None, "weights": {"stories": 1}, "sources.stories.fraction": 0.005},
    "noisy": {"tokens": "100k", "batch_tokens": 512},
    "diverged": {"tokens": "200k", "train.learning_rate": 3},
}


class Trials:
    def __init__(self, data: Path, work: Path, tokens: str, seeds: int, workers: int | None) -> None:
        self.work, self.tokens, self.corpora = work, tokens, build_corpora(data, work)
        self.options: dict[str, Any] = {"seeds": seeds, "workers": workers, "evals": list(self.corpora.values())}

    def mixture(self, name: str, weights: Any = None, **changes: Any) -> Path:
        settings = {"tokens": self.tokens, "batch_tokens": 2048, "sources": self.corpora}
        shares = dict(zip(changes.get("sources", self.corpora), weights or SIX[name], strict=True))
        path = self.work / f"{name}.yaml"
        path.write_text(json.dumps(settings | {"weights": shares, "train": {"eval_bytes": "100k"}} | changes))
        return path

    def score(self, *mixtures: Path, model: str = "tiny") -> dict[str, Any]:
        return summary(curate_train.score(mixtures, out=self.work / model, model=model, **self.options))

    def copy(self) -> dict[str, Any]:
        return self.score(self.mixture("even"), self.mixture("copy", SIX["even"], seed=1))

    def shuffled(self) -> dict[str, Any]:
        """The junk is each source's own training text, so that only the order of words differs."""
        sources, shuffle = dict(self.corpora), random.Random(0).sample
        for name, path in self.corpora.items():
            texts = curate.Corpus.open(path).documents("train", ["text"])["text"].to_pylist()
            rows = ({"text": " ".join(shuffle(words, len(words)))} for words in map(str.split, texts))
            (file := self.work / f"{name}-shuffled.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
            sources[file.stem] = build_corpus(file, self.work / file.stem, path)
        return self.score(self.mixture("even"), self.mixture("shuffled", [70] * 4 + [30] * 4, sources=sources))

    def code(self) -> dict[str, Any]:
        return self.score(*map(self.mixture, ("little-code", "even", "code")))

    def sizes(self) -> dict[str, Any]:
        scores = {model: self.score(*map(self.mixture, SIX), model=model) for model in ("tiny", "small")}
        losses = [[each["mixtures"][name]["bpb"] for name in SIX] for each in scores.values()]
        return scores | {"spearman": spearmanr(*losses).statistic}

    def diagnoses(self) -> dict[str, Any]:
        runs = {
            name: curate_train.train(self.mixture("even"), out=self.work / name, overrides=changes)
            for name, changes in FAILURES.items()
        }
        return {name: {each.kind: each.evidence for each in run.findings} for name, run in runs.items()}

    def search(self) -> dict[str, Any]:
        found = curate_train.search(self.mixture("stories"), out=self.work / "search", model="micro", **self.options)
        laws = {name: law.model_dump() for name, law in found.laws.items()}
        return summary(found.check) | {"proposal": found.weights["proposal"], "laws": laws, "verdict": found.verdict}


def summary(record: ScoreRecord) -> dict[str, Any]:
    mixtures = {each.name: each.model_dump(include={"rank", "bpb", "evals"}) for each in record.mixtures}
    return {"mixtures": mixtures, "smallest_gap": record.smallest_gap, "smallest_gaps": record.smallest_gaps}


def main() -> None:
    names = ["copy", "shuffled", "code", "sizes", "diagnoses", "search"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--work", type=Path, help="a folder in which to keep corpora and runs for the next call")
    parser.add_argument("--tokens", default="300k")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--json", action="store_true", help="print on one line")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        trials = Trials(options.data, work, options.tokens, options.seeds, options.workers)
        figures = {name: getattr(trials, name)() for name in options.only}
    print(json.dumps(figures, indent=None if options.json else 2))


if __name__ == "__main__":
    main()
