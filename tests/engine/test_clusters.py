"""Ray and S3, each as real servers on loopback."""

import itertools
import json
import os
import subprocess
import sys
import threading
import time

import pytest
import s3fs
from moto.server import DomainDispatcherApplication, create_backend_app
from ray.cluster_utils import Cluster
from werkzeug.serving import make_server

import curate
from builders import data_files
from curate.executors import private_ray

# Each node's first document waits until the test has killed a node.
GATE = """
import os, time, ray
def gate(id, *, folder: str):
    if ray.is_initialized() and not os.path.exists(f"{folder}/open"):
        open(f"{folder}/{ray.get_runtime_context().get_node_id()}.node", "w").close()
        while not os.path.exists(f"{folder}/open"):
            time.sleep(0.05)
"""
LOOK = """
import os, ray
def look(id):
    logs = ray._private.worker._global_node.get_logs_dir_path()
    raise LookupError(ray.util.get_node_ip_address(), os.path.exists(f"{logs}/dashboard.log"))
"""


def test_a_local_ray_cluster_is_private_and_a_mistake_comes_back_plain(cli, recipe, tmp_path):
    (tmp_path / "look.py").write_text(LOOK)
    (tmp_path / "p.yaml").write_text(f"input: {recipe.parent}/input/a.jsonl\nsteps: ['look:look']")
    result = cli("run", tmp_path / "p.yaml", "--out", tmp_path / "out", "--executor", "ray", status=2, timeout=120)
    assert "LookupError: ('127.0.0.1', False)" in result.stderr


@pytest.fixture
def cluster():
    """Two nodes of one core. Yields the cluster and the node that is not its head."""
    node = {"num_cpus": 1, "object_store_memory": 100 << 20}
    quick_verdict = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    with private_ray():
        nodes = Cluster(True, head_node_args=node | {"include_dashboard": False, "_system_config": quick_verdict})
        try:
            yield nodes, nodes.add_node(**node)
        finally:
            nodes.shutdown()


def test_two_ray_nodes_write_the_same_bytes_though_one_is_killed(recipe, expected, cluster, tmp_path):
    nodes, doomed = cluster
    (tmp_path / "gate.py").write_text(GATE)
    gated = recipe.read_text().replace("- exact_dedup", f"- gate:gate: {{folder: {tmp_path}}}\n- exact_dedup")
    (tmp_path / "p.yaml").write_text(gated)
    command = [sys.executable, "-m", "curate", "run", tmp_path / "p.yaml", "--input", recipe.parent / "input"]
    command += ["--out", tmp_path / "out", "--executor", "ray"]
    run = subprocess.Popen(command, env=os.environ | {"RAY_ADDRESS": nodes.address}, stderr=subprocess.PIPE, text=True)
    try:
        deadline = time.monotonic() + 90
        while not (tmp_path / f"{doomed.node_id}.node").exists():
            assert run.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        nodes.remove_node(doomed, allow_graceful=False)
        (tmp_path / "open").touch()
        message = run.communicate(timeout=90)[1]
    finally:
        run.kill()
    assert run.returncode == 0, message
    assert data_files(tmp_path / "out") == expected


@pytest.fixture
def bucket(monkeypatch):
    """moto's S3, failing some requests as the real one does when busy. Yields a client and the failures so far."""
    moto, requests, failures = DomainDispatcherApplication(create_backend_app), itertools.count(1), []

    def flaky(environ, respond):
        if next(requests) % 97:
            return moto(environ, respond)
        failures.append(environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0)))
        respond("503 Slow Down", [("Content-Type", "application/xml")])
        return [b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"]

    server = make_server("127.0.0.1", 0, flaky, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    settings = {"ENDPOINT_URL": f"http://127.0.0.1:{server.port}", "EC2_METADATA_DISABLED": "true"}
    for name, value in (settings | {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    client = s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
    client.mkdir("bucket")
    yield client, failures
    server.shutdown()


def test_s3_in_and_out_gives_the_same_bytes_through_passing_errors(cli, recipe, expected, bucket, tmp_path):
    client, failures = bucket
    client.put(str(recipe.parent / "input"), "bucket/input", recursive=True)
    arguments = ["run", recipe, "--input", "s3://bucket/input", "--out", "s3://bucket/out", "--json"]
    cli(*arguments)
    assert failures
    assert all(step["reused"] for step in json.loads(cli(*arguments).stdout)["steps"])
    assert "dropped by exact_dedup" in cli("why", "s3://bucket/out", "d0").stdout
    client.get("bucket/out", str(tmp_path / "out"), recursive=True)
    assert data_files(curate.Corpus.open(tmp_path / "out")) == expected

    client.pipe("bucket/out/.curate", b'corpus\n["another-host", 1, %d]' % time.time())
    assert "Another run" in cli(*arguments, status=2).stderr
    assert "Check the bucket" in cli("run", recipe, "--out", "s3://no-such-bucket/out", status=2).stderr
    assert "did not write" in cli("run", recipe, "--out", "s3://bucket/input", status=2).stderr
