"""Fits the linear scorer: topics by randomized SVD, then one ridge regression by conjugate gradients.

Both only multiply by the sparse word matrix, so time and memory follow its size.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from curate.classifiers.features import BITS, STYLES, Features, similarities
from curate.classifiers.linear import LinearModel, place, vocabulary_rows

VOCABULARY = 1 << 17
TOPICS = 32
LANDMARKS = 512
RIDGE = 1.0
LIKENESS_SCALE = 1.6  # against the words
STYLE_SHARE = 0.4  # of a point's spread, where its topics have 1


def fit(features: Features, labels: np.ndarray) -> LinearModel:
    random = np.random.default_rng(0)
    frequency = np.zeros(1 << BITS, np.int64)
    np.add.at(frequency, features.columns, 1)
    seen = np.flatnonzero(frequency > 1)
    buckets = np.sort(seen[np.argsort(-frequency[seen], kind="stable")[:VOCABULARY]]).astype(np.int32)
    rarity = np.concatenate([[0], (np.log(len(labels) / frequency[buckets]) + 1) ** 1.25]).astype(np.float32)
    rows = vocabulary_rows(buckets)

    # Which topic a word belongs to is mostly chance when it stands in only a few documents.
    trust = np.concatenate([[0], frequency[buckets] / (frequency[buckets] + 5)]).astype(np.float32)
    directions = _topics(features.weighted(rows, rarity * trust), len(rarity), random) * trust[:, None]
    words = features.weighted(rows, rarity)
    topics = words.times(directions)
    center = np.concatenate([topics.mean(axis=0), features.style.mean(axis=0)])
    style_scale = STYLE_SHARE / STYLES**0.5 / np.maximum(features.style.std(axis=0), 0.05)
    points = place(topics, features.style, center, style_scale)
    landmarks = _cluster(points, random)
    # In this basis the ridge penalty favours scores that change smoothly between landmarks.
    spread, basis = np.linalg.eigh(similarities(landmarks, landmarks).astype(np.float64))
    basis = (LIKENESS_SCALE * basis / np.sqrt(spread + 1e-3)).astype(np.float32)
    likeness = similarities(points, landmarks)

    def predict(weights: np.ndarray) -> np.ndarray:
        return words.times(weights[: len(rarity), None])[:, 0] + likeness @ (basis @ weights[len(rarity) :])

    def gradient(errors: np.ndarray) -> np.ndarray:
        return np.concatenate([words.transposed_times(errors[:, None], len(rarity))[:, 0], errors @ likeness @ basis])

    weights, bias = _ridge(predict, gradient, labels.astype(np.float32))
    word_weights = np.column_stack([directions, weights[: len(rarity)]])
    landmark_weights = basis @ weights[len(rarity) :]
    return LinearModel(
        buckets, rarity, word_weights, center, style_scale, landmarks, landmark_weights, bias, np.empty(0)
    )


def _topics(words: Features, n_words: int, random: np.random.Generator) -> np.ndarray:
    """The directions in which documents differ most."""
    directions = random.standard_normal((n_words, 2 * TOPICS), np.float32)
    for _ in range(5):
        documents = words.times(directions)
        directions = words.transposed_times(documents - documents.mean(axis=0), n_words)
        spread, axes = np.linalg.eigh((directions.T @ directions).astype(np.float64))
        directions = directions @ (axes / np.sqrt(np.maximum(spread, 0) + 1e-6 * spread[-1] + 1e-12)).astype(np.float32)
    documents = words.times(directions)
    spread, axes = np.linalg.eigh(np.cov(documents, rowvar=False))
    scale = (np.maximum(spread[-TOPICS:], 0) + 1e-4) ** -0.25  # so that the largest topics do not drown the rest
    return directions @ (axes[:, -TOPICS:] * scale).astype(np.float32)


def _cluster(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A few rounds of k-means spread the landmarks better than chance does."""
    points = points[random.permutation(len(points))[: 20 * LANDMARKS]]
    landmarks = points[:LANDMARKS].copy()
    for _ in range(3):
        nearest = similarities(points, landmarks).argmax(axis=1)
        np.add.at(landmarks, nearest, points)
        landmarks /= np.bincount(nearest, minlength=len(landmarks))[:, None] + 1
    return landmarks


def _ridge(
    predict: Callable[[np.ndarray], np.ndarray], gradient: Callable[[np.ndarray], np.ndarray], labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and a bias that is not penalised."""
    residual = gradient(labels - labels.mean())
    weights, direction, size = np.zeros_like(residual), residual, residual @ residual
    enough = size * 1e-7
    for _ in range(200):
        if size <= enough:
            break
        scores = predict(direction)
        curved = gradient(scores - scores.mean()) + RIDGE * direction
        step = size / (direction @ curved)
        weights, residual = weights + step * direction, residual - step * curved
        size, previous = residual @ residual, size
        direction = residual + size / previous * direction
    return weights, np.array((labels - predict(weights)).mean())


def fit_logistic(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Platt's scaling, by Newton's method. Its softened targets keep the slope finite when no score is wrong."""
    target = np.where(positive, (positive.sum() + 1) / (positive.sum() + 2), 1 / ((~positive).sum() + 2))
    inputs, line = np.column_stack([scores, np.ones(len(scores))]), np.zeros(2)
    for _ in range(30):
        probability = 0.5 + 0.5 * np.tanh(inputs @ line / 2)
        curvature = inputs.T * (probability * (1 - probability)) @ inputs + 1e-3 * np.eye(2)
        line += np.linalg.solve(curvature, inputs.T @ (target - probability))
    return np.array([max(line[0], 1e-3), line[1]], np.float32)  # by chance the slope can fall, and turn the order round
