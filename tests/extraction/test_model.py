import runpy
from pathlib import Path

import numpy as np
import pytest

from curate.extraction.model import WEIGHTS, load_model


def test_the_kernel_scores_as_lightgbm_does():
    lightgbm = pytest.importorskip("lightgbm")
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "fit_extractor.py"))
    random = np.random.default_rng(0)
    rows = random.integers(0, 20, (9001, 6)).astype(np.float32)
    labels = (rows[:, 0] * rows[:, 1] + rows[:, 2] > random.uniform(0, 200, len(rows))).astype(float)
    booster = lightgbm.train(script["SETTINGS"] | {"feature_fraction": 1}, lightgbm.Dataset(rows, labels), 20)
    scores = script["to_forest"](booster).predict(np.ascontiguousarray(rows.T))
    np.testing.assert_allclose(scores, booster.predict(rows), atol=1e-5)


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size < 200_000


def test_weights_of_another_version_are_refused(tmp_path):
    with np.load(WEIGHTS) as stored:
        np.savez(tmp_path / "old.npz", **{**stored, "version": [0, 0]})
    with pytest.raises(ValueError, match="fit_extractor"):
        load_model(tmp_path / "old.npz")
