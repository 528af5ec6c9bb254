"""Trains the linear scorer, and measures it on documents that it did not learn from."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from curate import storage
from curate.classifiers.examples import ColumnLabeller, Examples, read_examples
from curate.classifiers.fitting import fit, fit_logistic
from curate.classifiers.linear import calibrated
from curate.classifiers.locate import MAGIC
from curate.console import progress
from curate.errors import UserError

MIN_DOCUMENTS = 20
FOLDS = 10
ENOUGH_HELD_OUT = 2000  # documents without the commonest label; further folds would add time and little precision

Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Cut:
    """How well held-out scores find the documents whose label is `label` or more."""

    label: float
    share: float  # of the documents that have such a label
    auc: float
    min_score: float  # keeps the same share of documents
    precision: float  # how many of those kept have such a label, which is also how many of them are kept


@dataclass(frozen=True)
class TrainedClassifier:
    model: str
    documents_read: int
    documents_unusable: int  # without text or a label
    documents: int  # learned from
    held_out: int
    auc: float  # for labels of `threshold` or more
    threshold: float
    spearman: float
    cuts: list[Cut]

    def __fspath__(self) -> str:
        return self.model


def train_classifier(
    labels: Path | None = None,
    *,
    out: Path,
    label: str | None = None,
    good: str | None = None,
    positive: Path | Sequence[Path] = (),
    negative: Path | Sequence[Path] = (),
    text: str = "text",
    threshold: float | None = None,
) -> TrainedClassifier:
    """Writes a model for the `classify` step to `out`, and returns its held-out figures.

    It learns from the column `label` of the documents in `labels`: numbers, true and false, or names of which `good`
    is the wanted one. Or it learns to tell `positive` documents from `negative` ones. `threshold` chooses the label
    that `auc` is given for. Scores are on the labels' scale; with two labels, they are the probability of the higher.
    """
    address, counts = storage.absolute(out), Counter[str]()
    _check_replaceable(address)
    sides = _addresses(negative), _addresses(positive)
    if labels is not None and label and not any(sides):
        source = storage.absolute(labels)
        examples = read_examples([source], text, ColumnLabeller(source, label, good), 1, counts)
    elif all(sides) and labels is None and label is None and good is None:
        source, examples = "--positive and --negative", _two_sides(sides, text, counts)
    else:
        raise UserError("Give LABELS with --label COLUMN, or else both --positive and --negative.")

    levels, sizes = np.unique(examples.labels, return_counts=True)
    uncommon = len(examples.labels) - sizes.max()
    if len(examples.labels) < MIN_DOCUMENTS:
        raise UserError(
            f"{source}: {len(examples.labels)} distinct documents are too few. Give {MIN_DOCUMENTS} or more."
        )
    if uncommon < MIN_DOCUMENTS // 4:
        fix = "Check the spelling of --good." if good else "Give documents with other labels too."
        raise UserError(f"{source}: all documents or nearly all have the same label. {fix}")
    if threshold is not None and not levels[0] < threshold <= levels[-1]:
        raise UserError(f"--threshold: {threshold:g} does not divide the labels, from {levels[0]:g} to {levels[-1]:g}.")

    # Each label is spread evenly over the folds.
    folds = np.argsort(np.lexsort((examples.hashes, -examples.labels))) % FOLDS
    tested = min(FOLDS, -(-ENOUGH_HELD_OUT * FOLDS // uncommon))
    scores = np.zeros(len(folds), np.float32)
    with progress("Training", tested + 1) as advance:
        for fold in range(tested):
            model = fit(examples.features.where(folds != fold), examples.labels[folds != fold])
            scores[folds == fold] = model.predict(examples.features.where(folds == fold))
            advance(1)
        model = fit(examples.features, examples.labels)
    scores, truth = scores[folds < tested], examples.labels[folds < tested]
    if len(levels) == 2:
        model = replace(model, logistic=fit_logistic(scores, truth == levels[1]))

    cuts = _cuts(truth, scores, model.logistic, threshold)
    threshold = _usual_threshold(cuts) if threshold is None else threshold
    figures = {
        "documents": len(folds),
        "held_out": len(truth),
        "auc": next(cut.auc for cut in cuts if cut.label == threshold),
        "threshold": threshold,
        "spearman": _correlation(_ranks(truth), _ranks(scores)),
    }
    model.save(address, figures | {"cuts": list(map(asdict, cuts))})
    return TrainedClassifier(address, counts["read"], counts["unusable"], cuts=cuts, **figures)  # type: ignore[arg-type]


def _addresses(paths: Path | Sequence[Path]) -> list[str]:
    return [storage.absolute(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _check_replaceable(address: str) -> None:
    if storage.is_folder(address):
        raise UserError(f"--out: {address} is a folder. Name a file, such as {address}/quality.model.")
    if storage.exists(address):
        with storage.reader(address) as file:
            if file.read(len(MAGIC)) not in (MAGIC, b""):
                raise UserError(f"--out: {address} exists and is not a classifier. Choose another name.")


def _two_sides(sides: Sequence[Sequence[str]], text: str, counts: Counter[str]) -> Examples:
    """A text on both sides counts as positive: the negative side is often a sample of everything."""
    negative = read_examples(sides[0], text, lambda table: np.zeros(len(table)), 0.5, counts)
    positive = read_examples(sides[1], text, lambda table: np.ones(len(table)), 0.5, counts)
    return Examples.join([negative.where(~np.isin(negative.hashes, positive.hashes)), positive])


def _cuts(truth: np.ndarray, scores: np.ndarray, logistic: np.ndarray, threshold: float | None) -> list[Cut]:
    levels = np.unique(truth)
    if len(levels) > 11:
        chosen = np.quantile(truth, [0.25, 0.5, 0.75, 0.9], method="higher")
        levels = np.unique([*chosen, levels[-1] if chosen[-1] == levels[0] else chosen[-1]])
    cuts, ranks, best_first = [], _ranks(scores), np.argsort(-scores, kind="stable")
    for level in sorted({*levels[levels > truth.min()].tolist(), *([] if threshold is None else [threshold])}):
        wanted = truth >= level
        count = int(wanted.sum())
        auc = (ranks[wanted].sum() - count * (count + 1) / 2) / max(count * (len(truth) - count), 1)
        min_score = calibrated(scores[best_first[count - 1]], logistic)
        cuts.append(
            Cut(level, count / len(truth), float(auc), float(min_score), float(wanted[best_first[:count]].mean()))
        )
    return cuts


def _usual_threshold(cuts: Sequence[Cut]) -> float:
    """3 on a scale that ends by 5, as for FineWeb-Edu; otherwise the cut nearest to the best tenth."""
    if cuts[-1].label <= 5 and any(cut.label == 3 for cut in cuts):
        return 3.0
    return min(cuts, key=lambda cut: abs(cut.share - 0.1)).label


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 1; equal values share their mean rank."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[positions]


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if second.std() else 0.0
