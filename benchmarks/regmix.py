"""How well the mixing laws rank RegMix's held-out mixtures from few runs.

Fits a law to each of 13 validation losses on 36 of RegMix's 512 training runs, predicts the mean loss of the test
mixtures, and takes Spearman's correlation with the truth. The figure is the mean over 20 seeded subsets.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from curate_train.searching.laws import FORMS, fit_law

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def load(folder: Path, part: str, size: str) -> tuple[np.ndarray, np.ndarray]:
    weights, losses = (
        np.loadtxt(folder / f"{part}_{table}_{size}.csv", delimiter=",", skiprows=1)[:, 1:]
        for table in ("mixture", "pile_loss")
    )
    return weights / weights.sum(axis=1, keepdims=True), losses


def measure(folder: Path, runs: int, subsets: int, seed: int) -> dict[str, dict[str, float]]:
    """Mean correlation for each way to fit, and each size of test model."""
    weights, losses = load(folder, "train", "1m")
    tests = {size: load(folder, "test", size) for size in ("1m", "60m", "1B")}
    fitters = {"cross-validated": lambda p, y: fit_law(p, y).predict, **FORMS}
    found: dict[str, dict[str, list[float]]] = {name: {size: [] for size in tests} for name in fitters}
    random = np.random.default_rng(seed)
    for _ in range(subsets):
        chosen = random.choice(len(weights), runs, replace=False)
        for name, fit in fitters.items():
            laws = [fit(weights[chosen], domain) for domain in losses[chosen].T]
            for size, (others, truth) in tests.items():
                predicted = np.mean([law(others) for law in laws], axis=0)
                found[name][size].append(spearmanr(predicted, truth.mean(axis=1)).statistic)
    return {name: {size: float(np.mean(each)) for size, each in sizes.items()} for name, sizes in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that holds regmix/")
    parser.add_argument("--runs", type=int, default=36)
    parser.add_argument("--subsets", type=int, default=20)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    figures = measure(options.data / "regmix", options.runs, options.subsets, options.seed)
    if options.json:
        print(json.dumps(figures))
        return
    for name, sizes in figures.items():
        print(f"{name:18}", "  ".join(f"{size} {value:.3f}" for size, value in sizes.items()))


if __name__ == "__main__":
    main()
