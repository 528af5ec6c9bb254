import json
import os

import curate
from curate import demo
from curate.folders import claim


def test_the_demo_ranks_mixtures_offline_and_keeps_the_users_edits(cli, tmp_path):
    with claim(tmp_path / "demo", "demo"):
        shorter = (demo.TEMPLATES / "balanced.yaml").read_text().replace("160k", "24k")
        (tmp_path / "demo/balanced.yaml").write_text(shorter)
    result = cli("demo", "--out", tmp_path / "demo", "--json", env=os.environ | {"HF_HUB_OFFLINE": "1"})
    ranking = json.loads(result.stdout)
    assert "synthetic" in result.stderr and ranking["tokens"] < 25_000
    assert [mixture["name"] for mixture in ranking["mixtures"]][-1] == "mostly-web"
    steps = {step.name: step for step in curate.Corpus.open(tmp_path / "demo/corpora/web").manifest.steps}
    assert all(
        steps[name].dropped for name in ("url_filter", "language", "gopher_repetition", "exact_dedup", "minhash")
    )
    assert steps["pii"].counts["emails"] > 0
