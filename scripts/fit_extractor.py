"""Fits the extractor's weights: python scripts/fit_extractor.py [--data ../shared/data]

The labels are the main texts of the Web Content Extraction Benchmark (WCXB), by its authors, under
CC BY 4.0: https://github.com/Murrough-Foley/web-content-extraction-benchmark. Nothing else is fitted to.

Those pages are long, modern and nearly all English. So each is also shown altered: cut short, without its furniture,
without class names or nesting, or without the words that the extractor knows.
"""

from __future__ import annotations

import argparse
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import lightgbm
import numpy as np
import orjson
import pyarrow as pa

from curate.extraction import features as f
from curate.extraction import vocabulary as v
from curate.extraction.decoding import to_utf8
from curate.extraction.engines import parse
from curate.extraction.layout import Layout
from curate.extraction.model import EVERY_LEAF, LEAVES, SPLIT, WEIGHTS, Forest, Model
from curate.readers.spec import InputSpec
from curate.readers.units import read_all

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FIRST_TREES, SECOND_TREES = 120, 200
ROWS_PER_PAGE = 60
PLAIN_HINTS = {"hidden", "anchor", "code", "h1", "h2", "h3", "p", "li", "table", "quote", "strong", "em"}
SETTINGS = {
    "objective": "cross_entropy", "num_leaves": LEAVES, "learning_rate": 0.06, "feature_fraction": 0.25, "max_bin": 63,
    "min_data_in_leaf": 150, "lambda_l2": 50, "use_missing": False, "num_threads": 1, "deterministic": True,
    "force_col_wise": True, "verbose": -1,
}  # fmt: skip


@dataclass
class Page:
    html: bytes
    charset: str | None
    labels: dict[str, Any]

    def layout(self) -> Layout:
        html, _ = to_utf8(np.frombuffer(self.html, np.uint8), self.charset)
        layout = parse(html, len(html))
        assert layout is not None
        return layout

    def fold(self, folds: int) -> int:
        host = (urlsplit(self.labels["url"]).hostname or "").removeprefix("www.")
        return zlib.crc32(host.encode()) % folds


@dataclass
class Example:
    page: Page
    description: f.Description
    labels: np.ndarray
    rows: np.ndarray  # the blocks to learn from
    weights: np.ndarray


def read_pages(data: Path, name: str) -> list[Page]:
    """The pages that `extraction/NAME.jsonl.zst` labels."""
    lines = pa.input_stream(data / "extraction" / f"{name}.jsonl.zst").read().splitlines()
    labels = {row["id"]: row for row in map(orjson.loads, lines)}
    rows = (row for table in read_all(InputSpec(path=str(data / "web"))) for row in table.to_pylist())
    return [Page(row["html"], row["charset"], labels[row["id"]]) for row in rows if row["id"] in labels]


def words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))


def label_blocks(layout: Layout, gold: str) -> np.ndarray:
    """How much of each block is in the gold text: as a whole line, or in runs of four words."""
    blocks = [
        words(layout.text[start:end].tobytes().decode()) for start, end in layout.blocks[["start", "end"]].tolist()
    ]
    lines = Counter(words(re.sub(r"^\s*\d+\. ", "", line)) for line in re.split(r"[\n|]", gold))
    lines |= Counter(map(words, gold.splitlines()))
    wanted, found = words(gold), [word for block in blocks for word in block]
    runs = Counter(wanted[at : at + 4] for at in range(len(wanted) - 3))
    covered = np.zeros(len(found))
    for at in range(len(found) - 3):
        if tuple(found[at : at + 4]) in runs:
            covered[at : at + 4] = 1
    ends = np.cumsum([len(block) for block in blocks])
    context = np.array([covered[end - len(b) : end].mean() if b else 0 for b, end in zip(blocks, ends, strict=True)])
    labels = np.where([bool(block) and block in lines for block in blocks], 1, np.clip(2 * context - 0.6, 0, 1))

    # Text that the page has more often than the gold goes to the copies in the best company.
    company = np.convolve(labels + context, np.ones(7))[3:-3]
    copies = defaultdict(list)
    for index, block in enumerate(blocks):
        copies[block].append(index)
    for block, indices in copies.items():
        if not block:
            labels[indices] = company[indices] > 7
        elif allowed := max(lines[block], min((runs[block[at : at + 4]] for at in range(len(block) - 3)), default=0)):
            labels[sorted(indices, key=lambda index: -company[index])[allowed:]] = 0
    return labels


def alter(layout: Layout, labels: np.ndarray, random: np.random.Generator) -> tuple[Layout, np.ndarray]:
    """The page as a shorter, plainer or foreign one."""
    elements, keep, content = layout.elements.copy(), np.ones(len(labels), bool), labels > 0.5
    small = random.random() < 0.25
    if small or random.random() < 0.4:
        sizes = (layout.blocks["end"] - layout.blocks["start"]) * content
        keep &= ~content | (np.cumsum(sizes) - sizes < np.exp(random.uniform(3 if small else 5, 8)))
    if small:
        keep &= content | (random.random(len(labels)) * (~content).sum() < random.uniform(1, 10))
    elif random.random() < 0.2:
        paths, path_of = np.unique(elements["path"][layout.blocks["element"]], return_inverse=True)
        keep &= content | (random.random(len(paths)) < random.uniform(0, 0.6) ** 2)[path_of]
    blocks = layout.blocks[keep]
    if random.random() < (0.8 if small else 0.3):
        kept = sum(1 << bit for bit, name in enumerate(v.HINTS) if name in PLAIN_HINTS or random.random() < 0.2)
        elements["hints"] &= kept
        blocks["hints"] &= kept
    if random.random() < (0.5 if small else 0.1):
        elements["parent"], elements["group"], elements["depth"], blocks["tags"] = 0, 0, 1, 2
        elements["path"] = elements["shape"] = elements["kind"]
    text, summary = layout.text, layout.summary
    if random.random() < 0.5:
        letters = np.arange(256, dtype=np.uint8)
        letters[65:91], letters[97:123] = np.roll(letters[65:91], 7), np.roll(letters[97:123], 7)
        text, summary = letters[text], letters[summary]
    return Layout(elements, blocks, text, summary[: 0 if random.random() < 0.2 else None]), labels[keep]


def make_examples(pages: Sequence[Page]) -> Iterator[Example]:
    random = np.random.default_rng(0)
    for page in pages:
        original = page.layout()
        if not len(original.blocks):
            continue
        truth = label_blocks(original, page.labels["text"])
        # Skip a page whose gold text is mostly not in its HTML: scripts wrote it.
        if truth @ (original.blocks["end"] - original.blocks["start"]) <= 0.4 * len(page.labels["text"]):
            continue
        for layout, labels in (original, truth), alter(original, truth, random), alter(original, truth, random):
            description = f.describe(layout)
            # A block counts by its effect on the page's F1, and heavier blocks are likelier to be drawn.
            sizes = description.features[f.SIZE] + 30
            effect = np.minimum(sizes / (sizes @ labels + 300), 0.15) * (1 if layout is original else 0.5)
            chance = np.minimum(effect * ROWS_PER_PAGE, 1)
            rows = np.flatnonzero(random.random(len(labels)) < chance)
            yield Example(page, description, labels[rows], rows, (effect / chance)[rows] * ROWS_PER_PAGE)


def fit_forest(examples: Sequence[Example], features: int, trees: int) -> Forest:
    rows = np.concatenate([example.description.features[:features, example.rows].T for example in examples])
    labels, weights = (
        np.concatenate([getattr(example, name) for example in examples]) for name in ("labels", "weights")
    )
    booster = lightgbm.train(SETTINGS, lightgbm.Dataset(rows, labels, weight=weights), trees)
    return to_forest(booster)


def to_forest(booster: lightgbm.Booster) -> Forest:
    trees = booster.dump_model()["tree_info"]
    forest = Forest(np.zeros((len(trees), LEAVES), SPLIT), np.zeros((len(trees), LEAVES), np.float32))
    forest.splits["leaves_left"] = EVERY_LEAF

    def place(tree: int, node: dict[str, Any], first: int) -> int:
        """Numbers the node's leaves from `first`, left to right, and returns the next free number."""
        if "leaf_value" in node:
            forest.leaves[tree, first] = node["leaf_value"]
            return first + 1
        middle = place(tree, node["left_child"], first)
        ruled_out = (1 << middle) - (1 << first)
        forest.splits[tree, node["split_index"]] = node["split_feature"], node["threshold"], EVERY_LEAF ^ ruled_out
        return place(tree, node["right_child"], middle)

    for index, tree in enumerate(trees):
        place(index, tree["tree_structure"], 0)
    return forest


def fit(examples: Sequence[Example]) -> Model:
    # The second round must learn from the scores that the first gives to sites it has not seen.
    for fold in range(3):
        others = fit_forest([example for example in examples if example.page.fold(3) != fold], f.SCORED, FIRST_TREES)
        for example in examples:
            if example.page.fold(3) == fold:
                example.description.add_scores(others.predict(example.description.features))
    return Model(fit_forest(examples, f.SCORED, FIRST_TREES), fit_forest(examples, f.FEATURES, SECOND_TREES))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that holds web/ and extraction/")
    fit(list(make_examples(read_pages(parser.parse_args().data, "gold")))).save(WEIGHTS)
    print(f"Wrote {WEIGHTS} ({WEIGHTS.stat().st_size / 1000:.0f} kB)")
