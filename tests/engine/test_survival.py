"""Real processes, really killed."""

import os
import random
import resource
import signal
import subprocess
import sys
import time

import pytest

import curate
from builders import articles, build, data_files, write_jsonl

# Kills the whole run at the Nth time that any of its processes renames or removes a file below the given folder.
KILLER = """
import os, signal, sys, curate
recipe, out, counter, marker, nth = sys.argv[1:]
def watch(event, arguments):
    if event in ("os.rename", "os.remove") and (out + marker) in str(arguments[event == "os.rename"]):
        log = os.open(counter, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(log, b".")
        if os.fstat(log).st_size >= int(nth):
            os.killpg(0, signal.SIGKILL)
sys.addaudithook(watch)
curate.run(recipe, out=out, workers=2)
"""
PLACES = {"/.cache/pieces": 18, "/.cache/resolved": 120, "/.cache/staged": 20, "/documents": 8, "/tokens": 8}
MOMENTS = [(place, nth) for place, most in PLACES.items() for nth in random.Random(0).sample(range(1, most), 4)]
SLOW_STEP = """
import os, time
def wait(text, *, flag: str):
    if os.path.exists(flag):
        open(f"{flag}.{os.getpid()}.pid", "w").close()
        time.sleep(60)
"""


def run_and_kill(recipe, out, place, nth):
    command = [sys.executable, "-c", KILLER, recipe, out, f"{out}.count", place, str(nth)]
    assert subprocess.run(command, start_new_session=True, capture_output=True).returncode == -signal.SIGKILL


def finished_pieces(out):
    return {path.name: path.stat().st_ino for path in (out / ".cache/pieces").glob("[!.]*")}


@pytest.mark.parametrize(("place", "nth"), [*MOMENTS, ("/manifest.json", 1), ("/report.html", 1)])
def test_a_killed_run_resumes_to_the_same_bytes_and_redoes_no_finished_piece(recipe, expected, tmp_path, place, nth):
    out = tmp_path / "out"
    run_and_kill(recipe, out, place, nth)
    assert (out / "manifest.json").exists() == (place == "/report.html")
    before = finished_pieces(out)
    assert data_files(curate.run(recipe, out=out, workers=1)) == expected
    assert before.items() <= finished_pieces(out).items()
    assert (out / "report.html").exists() and not list(out.rglob("*.partial"))


def test_a_rebuild_killed_in_its_commit_leaves_the_last_corpus_whole(tmp_path):
    before = build(tmp_path, [], articles(6), files=3).documents()
    (tmp_path / "p.yaml").write_text("input: corpus-input\nsteps: [exact_dedup]")
    run_and_kill(tmp_path / "p.yaml", tmp_path / "corpus", "/documents", 2)
    assert curate.Corpus.open(tmp_path / "corpus").documents() == before


def test_a_failed_rebuild_leaves_the_last_corpus_whole(tmp_path):
    before = data_files(build(tmp_path, [], articles(5)))
    with pytest.raises(curate.UserError, match="ZeroDivisionError"):
        build(tmp_path, [lambda text: 1 / 0], articles(5))
    assert data_files(curate.Corpus.open(tmp_path / "corpus")) == before


def test_a_full_disk_stops_with_a_message_and_resumes(cli, recipe, expected, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "is full" in cli("run", recipe, "--out", tmp_path / "out", status=1, preexec_fn=limit_files).stderr
    assert data_files(curate.run(recipe, out=tmp_path / "out")) == expected


@pytest.fixture
def stuck(tmp_path):
    """A run whose two workers are in the middle of a step. Yields the process, its command, and a worker's pid."""
    (tmp_path / "slow.py").write_text(SLOW_STEP)
    (tmp_path / "p.yaml").write_text(f"input: in\nsteps:\n  - slow:wait: {{flag: {tmp_path}/flag}}")
    (tmp_path / "flag").touch()
    for name in "ab":
        write_jsonl(tmp_path / f"in/{name}.jsonl", [name])
    arguments = ["run", tmp_path / "p.yaml", "--out", tmp_path / "out", "--workers", "2"]
    command = [sys.executable, "-m", "curate", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while len(pids := list(tmp_path.glob("flag.*.pid"))) < 2:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        (tmp_path / "flag").unlink()
        yield process, arguments, int(pids[0].name.split(".")[1])
        process.kill()


def test_ctrl_c_stops_at_once_and_resumes(cli, stuck):
    process, arguments, _ = stuck
    os.killpg(process.pid, signal.SIGINT)
    message = process.communicate(timeout=20)[1]
    assert process.returncode == 130 and "resume" in message and "Traceback" not in message
    cli(*arguments)


def test_a_dead_worker_stops_the_run_and_resumes(cli, stuck, tmp_path):
    process, arguments, worker = stuck
    os.kill(worker, signal.SIGKILL)
    assert "A worker died" in process.communicate(timeout=20)[1] and process.returncode == 1
    assert not (tmp_path / "out/manifest.json").exists()
    cli(*arguments)


def test_a_second_run_is_refused_until_the_first_is_gone_and_its_workers_go_with_it(cli, stuck):
    process, arguments, _ = stuck
    assert "Another run" in cli(*arguments, status=2).stderr
    process.kill()
    process.communicate(timeout=20)  # returns only once the workers have closed standard error too
    cli(*arguments)


def test_a_folder_that_we_did_not_make_is_left_alone(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/manifest.json").write_text('{"name": "some web app"}')
    with pytest.raises(curate.UserError, match="did not write"):
        build(tmp_path, [], ["text"])
    assert os.listdir(tmp_path / "corpus") == ["manifest.json"]
