"""Which differences between mixtures are real: Tukey's test on a table of mixtures by seeds.

Seeds are paired, so whatever a seed does to every mixture alike is taken out before the variance is pooled. That
costs degrees of freedom: two mixtures on three seeds have only two, and need a wide gap.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import stats

LEVEL = 0.05


@dataclass(frozen=True)
class Comparison:
    means: list[float]
    ranks: list[int]  # from 1, with no gaps
    smallest_gap: float | None  # None with one seed or one mixture
    margin: float | None  # half the width of every interval; None with one seed


@cache
def _studentized_range(groups: int, freedom: int) -> float:
    return float(stats.studentized_range.ppf(1 - LEVEL, groups, freedom))


def compare(scores: np.ndarray) -> Comparison:
    """Ranks `scores[mixture, seed]`, lowest first. A rank is its best mixture and those not separable from it."""
    means = scores.mean(axis=1)
    # Two names for the same runs say nothing about noise, and would make it look smaller.
    distinct = np.unique(scores, axis=0)
    groups, seeds = distinct.shape
    gap = margin = None
    if seeds > 1 and groups > 1:
        residuals = distinct - distinct.mean(axis=1, keepdims=True) - distinct.mean(axis=0) + distinct.mean()
        freedom = (groups - 1) * (seeds - 1)
        gap = _studentized_range(groups, freedom) * float(np.sqrt((residuals**2).sum() / freedom / seeds))
        margin = gap / 2
    elif seeds > 1:
        margin = float(stats.t.ppf(1 - LEVEL / 2, seeds - 1) * stats.sem(distinct[0]))
    ranks, rank, leader = [0] * len(means), 1, means.min()
    for index in np.argsort(means, kind="stable"):
        if gap is not None and means[index] - leader > gap:
            rank, leader = rank + 1, means[index]
        ranks[index] = rank
    return Comparison(means.tolist(), ranks, gap, margin)
