import json
import math
import os
import subprocess
import sys
import time

import pytest
import torch

import curate_train
from curate import UserError
from curate_train.evaluation.sets import Evals
from curate_train.experiment import Experiment
from curate_train.records import RunRecord, read_metrics
from curate_train.settings import TrainSettings
from curate_train.training import hardware, schedule
from curate_train.training.parallel import Team
from curate_train.training.trainer import Trainer

STAGES = [
    {"name": "first", "tokens": "50%", "weights": {"a": 1}},
    {"name": "second", "tokens": "50%", "weights": {"a": 1, "b": 3}, "sequence_length": 64},
]


def losses(folder):
    return [metric.loss for metric in read_metrics(folder)]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"precision": "bf16"},
        {"optimizer": "adamw", "schedule": "cosine"},
        {"architecture": "llama"},
        {"kv_heads": 1, "nope_every": 1, "document_masking": True, "tie_embeddings": False},
    ],
)
def test_every_setting_learns_with_no_tuning(mixture, tmp_path, settings):
    run = curate_train.train(mixture(train=settings, steps=80), out=tmp_path / "run")
    assert run.status == "finished" and run.findings == []
    assert all(each.loss < 2.5 for each in run.evals.values())  # guessing gives 6, and the best possible 1.2


def test_the_command_prints_the_contract_and_leaves_a_report(cli, mixture, tmp_path):
    path = mixture(stages=STAGES, train={"tensorboard": True})
    printed = json.loads(cli("train", path, "--out", tmp_path / "run", "--json", "--set", "train.layers=2").stdout)
    assert printed["tokens"] == 20 * 256 and printed["settings"]["layers"] == 2
    assert printed["tokens_per_second"] == pytest.approx(printed["tokens"] / printed["seconds"])
    assert printed["parameters"] > printed["non_embedding_parameters"] > 0
    assert [(stage["name"], stage["step"]) for stage in printed["stages"]] == [("first", 0), ("second", 10)]
    for each in (printed["evals"]["a"], printed["evals"]["b"]):
        assert each["bpb"] == pytest.approx(each["loss"] * each["tokens"] / each["bytes"] / math.log(2))
    metrics = read_metrics(tmp_path / "run")
    assert [sorted(metric.sources) for metric in metrics] == [["a"]] * 10 + [["a", "b"]] * 10
    assert [metric.step for metric in metrics if sorted(metric.validation) == ["a", "b"]] == [10, 20]
    assert (tmp_path / "run/report.html").exists()

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload().Scalars("loss")
    assert [event.value for event in events] == pytest.approx(losses(tmp_path / "run"))


@pytest.mark.parametrize("stop", [9, 10, 11])
@pytest.mark.parametrize("settings", [{"precision": "bf16"}, {"optimizer": "adamw", "schedule": "plateau"}])
def test_a_restart_changes_nothing(mixture, tmp_path, stop, settings):
    experiment = Experiment.load(mixture(stages=STAGES, train=settings | {"validations": 10}), None, None)
    curves = Evals.choose([experiment], [], comparing=False).curves(experiment)
    straight, resumed = (Trainer(experiment, curves, Team(torch.device("cpu"))) for _ in range(2))
    while straight.status == "running":
        if straight.step().step == stop:
            straight.save(str(tmp_path / "checkpoint"))
    resumed.load(str(tmp_path / "checkpoint"))
    while resumed.status == "running":
        resumed.step()
    assert resumed.history == straight.history
    torch.testing.assert_close(resumed.result().state_dict(), straight.result().state_dict(), atol=0, rtol=0)


def test_a_killed_run_resumes_to_the_same_losses(mixture, tmp_path):
    path, out = mixture(steps=100, train={"checkpoint_seconds": 0}), tmp_path / "killed"
    command = [sys.executable, "-m", "curate", "train", path, "--out", out]
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}) as process:
        while not (out / "metrics.jsonl").exists() or (out / "metrics.jsonl").read_text().count("\n") < 30:
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert (out / "checkpoint.safetensors").exists() and not (out / "run.json").exists()
    with pytest.raises(UserError, match="other data, settings or seed"):
        curate_train.train(path, out=out, seed=1)
    resumed = curate_train.train(path, out=out)
    straight = curate_train.train(path, out=tmp_path / "straight", overrides={"train.checkpoint_seconds": 60})
    assert read_metrics(out) == read_metrics(tmp_path / "straight") and resumed.evals == straight.evals
    assert not [name for name in os.listdir(out) if "checkpoint" in name]


def test_a_finished_run_is_reused_and_never_overwritten(mixture, tmp_path):
    first = curate_train.train(mixture(), out=tmp_path / "run")
    assert curate_train.train(mixture(), out=tmp_path / "run") == first
    with pytest.raises(UserError, match="Choose another --out"):
        curate_train.train(mixture(train={"width": 16}), out=tmp_path / "run")
    with pytest.raises(UserError, match="did not write"):
        curate_train.train(mixture(), out=tmp_path)
    assert RunRecord.read(tmp_path / "run") == first


def test_accumulating_gradients_equals_one_large_batch(mixture, tmp_path):
    curate_train.train(mixture(), out=tmp_path / "whole")
    curate_train.train(mixture(train={"micro_batch_tokens": 96}), out=tmp_path / "parts")
    assert losses(tmp_path / "parts") == pytest.approx(losses(tmp_path / "whole"), abs=1e-3)


@pytest.mark.parametrize("parallel", ["ddp", "fsdp"])
def test_two_ranks_train_the_same_model_as_one(mixture, tmp_path, parallel):
    # Seven sequences do not divide evenly, and take each rank several passes.
    path = mixture(batch_tokens=224, train={"parallel": parallel, "micro_batch_tokens": 64, "checkpoint_seconds": 0})
    one = curate_train.train(path, out=tmp_path / "one")
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    command = [*launch, "-m", "curate", "train", path, "--out", tmp_path / "two", "--json", "--set", "train.device=cpu"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    two = json.loads(result.stdout)
    assert two["hardware"].startswith("2 ×")
    assert losses(tmp_path / "two") == pytest.approx(losses(tmp_path / "one"), abs=1e-3)
    assert two["evals"]["a"]["bpb"] == pytest.approx(one.evals["a"].bpb, abs=1e-3)


def test_a_machine_with_no_compiler_still_trains(mixture, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    run = curate_train.train(mixture(train={"compile": True, "device": "cpu"}), out=tmp_path / "run")
    assert run.status == "finished" and "compiled" not in run.hardware


def test_only_long_runs_compile_and_compiling_changes_no_loss(mixture, tmp_path):
    settings, cpu = TrainSettings(device="cpu"), torch.device("cpu")
    if not hardware.should_compile(settings, cpu, 1e18):
        pytest.skip("needs a C++ compiler")
    assert not hardware.should_compile(settings, cpu, 1e12)
    curate_train.train(mixture(), out=tmp_path / "plain")
    assert "compiled" in curate_train.train(mixture(train={"compile": True}), out=tmp_path / "compiled").hardware
    assert losses(tmp_path / "compiled") == pytest.approx(losses(tmp_path / "plain"), abs=1e-3)


def test_schedules_have_their_shapes():
    def rates(name, validations=()):
        settings = TrainSettings(schedule=name, warmup="10%", decay="20%")
        return [schedule.rate_scale(settings, step, 100, validations) for step in range(100)]

    wsd, cosine = rates("wsd"), rates("cosine")
    assert wsd[:11] == sorted(set(wsd[:11])) and set(wsd[10:81]) == {1} and wsd[90] == 0.5 and wsd[99] == 0.05
    assert cosine[10] == 1 and cosine[55] == pytest.approx(0.5) and cosine[99] < 0.001
    assert rates("plateau", [3, 2, 1])[50] == 1 and rates("plateau", [3, 3, 2, 2.5])[50] == 0.25


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimiser": "muon"}, r"mix.yaml, line 1: train.optimiser: unknown option. Did you mean 'optimizer'"),
        ({"model": "tini"}, "Did you mean 'tiny'"),
        ({"width": 30}, "multiple of 4 times heads"),
        ({"heads": 4, "kv_heads": 3}, "multiple of kv_heads"),
        ({"schedule": "plateau", "validations": 0}, "validations above 0"),
        ({"layers": 256, "width": 16384}, "memory"),
    ],
)
def test_bad_settings_are_refused_before_any_work(mixture, tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        curate_train.train(mixture(train=settings), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_generation_continues_a_prompt_in_its_language(cli, mixture, tmp_path, language):
    curate_train.train(mixture(steps=150), out=tmp_path / "run")
    prompt = " ".join(language("pqrstuv", 1)[0].split()[:5])
    [text] = curate_train.generate(tmp_path / "run", prompt, tokens=12, temperature=0)
    assert text.startswith(prompt) and len(text) > len(prompt) and set(text) <= set("pqrstuv ")
    printed = cli("generate", tmp_path / "run", "--prompt", prompt, "--tokens", 50, "--count", 2, "--json").stdout
    samples = json.loads(printed)["samples"]
    assert samples == curate_train.generate(tmp_path / "run", prompt, tokens=50, count=2) and len(set(samples)) == 2
    with pytest.raises(UserError, match="finished `curate train`"):
        curate_train.generate(tmp_path)
