"""Mixing laws: a domain's loss as a function of the weights, fitted to a few dozen runs.

The main form is a power law in the domain's effective share, `c + k (t·p)^-a`, where `t` says how much each source
counts toward the domain. A law has about as many numbers as there are runs, so each is held by a ridge: every source
counts alike, except the one that tracks the domain best. Cross-validation picks the form for each domain.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

FOLDS = 6

Predict = Callable[[np.ndarray], np.ndarray]  # weights[run, source] to loss[run]
Curve = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]  # (numbers, weights) to (loss, Jacobian)


def _solve(curve: Curve, weights: np.ndarray, losses: np.ndarray, prior: np.ndarray, ridge: np.ndarray) -> Predict:
    """Least squares on standardised losses, with each number pulled toward `prior` by its `ridge`."""
    centre, spread = losses.mean(), losses.std() or 1.0
    target = (losses - centre) / spread
    with np.errstate(all="ignore"):  # a trial step may overflow; the solver then takes a shorter one
        numbers = least_squares(
            lambda x: np.concatenate([curve(x, weights)[0] - target, ridge * (x - prior)]),
            prior,
            lambda x: np.vstack([curve(x, weights)[1], np.diag(ridge)]),
            method="lm",
            max_nfev=100,
        ).x
    return lambda others: centre + spread * curve(numbers, others)[0]


def _power_curve(numbers: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (offset, scale, exponent), (log_transfer, slopes) = numbers[:3], np.split(numbers[3:], 2)
    parts = weights * np.exp(log_transfer)
    share = parts.sum(axis=1)
    log_share = np.log(share)
    power = np.exp(-exponent * log_share)
    # Written so that it tends to a logarithm, and does not blow up, as the exponent nears zero.
    gain = -np.expm1(-exponent * log_share) / exponent
    by_exponent = -scale * (log_share * power - gain) / exponent
    jacobian = [np.ones(len(weights)), -gain, by_exponent, -(scale * power / share)[:, None] * parts, weights]
    return offset - scale * gain + weights @ slopes, np.column_stack(jacobian)


def _power(weights: np.ndarray, losses: np.ndarray, slope_ridge: float = 1e3) -> Predict:
    sources = weights.shape[1]
    logs = np.log(weights + 1e-3)
    own = 3 + np.argmin((losses - losses.mean()) @ logs / (logs.std(axis=0) + 1e-6))
    prior = np.concatenate([[1.0, 1.0, 0.1], np.zeros(2 * sources)])
    ridge = np.concatenate([[0.0, 0.0, 1.0], np.full(sources, 0.1), np.full(sources, slope_ridge)])
    prior[own], ridge[own] = 4.0, 0.01
    return _solve(_power_curve, weights, losses, prior, ridge)


def _exponential_curve(numbers: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rise = np.exp(numbers[1] + weights @ numbers[2:])
    return numbers[0] + rise, np.column_stack([np.ones(len(weights)), rise, rise[:, None] * weights])


def _exponential(weights: np.ndarray, losses: np.ndarray) -> Predict:
    sources = weights.shape[1]
    prior = np.concatenate([[-2.0, 0.7], np.zeros(sources)])
    return _solve(_exponential_curve, weights, losses, prior, np.concatenate([[0.01, 0.01], np.full(sources, 0.03)]))


def _linear(weights: np.ndarray, losses: np.ndarray) -> Predict:
    sources = weights.shape[1]
    return _solve(lambda slopes, p: (p @ slopes, p), weights, losses, np.zeros(sources), np.full(sources, 0.1))


FORMS: dict[str, Callable[[np.ndarray, np.ndarray], Predict]] = {
    "power": _power,
    "power and linear": lambda weights, losses: _power(weights, losses, slope_ridge=0.3),
    "exponential": _exponential,
    "linear": _linear,
}


@dataclass(frozen=True)
class Law:
    form: str
    predict: Predict
    held_out: np.ndarray  # each run's loss as predicted from the other folds
    error: float  # their root mean square error


def fit_law(weights: np.ndarray, losses: np.ndarray) -> Law:
    """The form with the least cross-validated error, fitted to all the runs. Rows of `weights` sum to one."""
    folds = np.arange(len(losses)) % FOLDS
    held_out = {form: np.empty(len(losses)) for form in FORMS}
    for form, fit in FORMS.items():
        for fold in np.unique(folds):
            held_out[form][folds == fold] = fit(weights[folds != fold], losses[folds != fold])(weights[folds == fold])
    errors = {form: float(np.sqrt(np.mean((guess - losses) ** 2))) for form, guess in held_out.items()}
    best = min(errors, key=lambda form: np.nan_to_num(errors[form], nan=np.inf))
    return Law(best, FORMS[best](weights, losses), held_out[best], errors[best])
