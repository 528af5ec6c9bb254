"""Weights to try, and the weights that the fitted laws favour, all within the epoch limits."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from curate.mixture.weights import Limits

SPREAD = 1.0  # the Dirichlet's concentration for each source; less gives more extreme mixtures
MARGIN = 0.999  # of each limit, which leaves room for rounding
STARTS = 8


def pull_within(weights: np.ndarray, anchor: np.ndarray, limits: Limits) -> np.ndarray:
    """The point nearest to `weights` on the line to `anchor`, which keeps to the limits, that keeps to them too."""
    at_anchor = limits.epochs @ anchor
    rise = limits.epochs @ weights - at_anchor
    room = np.maximum(limits.room * MARGIN - at_anchor, 0)
    return anchor + (weights - anchor) * np.min(room[rise > 0] / rise[rise > 0], initial=1.0)


def sample_weights(centre: np.ndarray, limits: Limits, count: int, seed: int) -> np.ndarray:
    """Mixtures around a centre that keeps to the limits. Asking for more leaves the first ones as they were."""
    random, rows = np.random.default_rng(seed), []
    for _ in range(count):
        draws = random.dirichlet(centre * SPREAD * len(centre) + 1e-9, 20)
        fitting = draws[(draws @ limits.epochs.T <= limits.room * MARGIN).all(axis=1)]
        rows.append(fitting[0] if len(fitting) else pull_within(draws[0], centre, limits))
    return np.array(rows)


def propose(predict: Callable[[np.ndarray], np.ndarray], tried: np.ndarray, limits: Limits) -> np.ndarray:
    """The weights with the least predicted loss. A law says little beyond its runs, so no weight leaves their range."""
    bounded = np.isfinite(limits.room)
    constraints = [{"type": "eq", "fun": lambda weights: weights.sum() - 1}]
    if bounded.any():
        room, epochs = limits.room[bounded] * MARGIN, limits.epochs[bounded]
        constraints.append({"type": "ineq", "fun": lambda weights: room - epochs @ weights})
    bounds = list(zip(tried.min(axis=0), tried.max(axis=0), strict=True))
    starts = tried[np.argsort(predict(tried))[:STARTS]]
    found = [starts[0]]
    for start in starts:
        result = minimize(lambda x: predict(x[None])[0], start, method="SLSQP", bounds=bounds, constraints=constraints)
        if result.success:
            found.append(pull_within(result.x.clip(0) / result.x.clip(0).sum(), tried.mean(axis=0), limits))
    return found[int(np.argmin(predict(np.array(found))))]
