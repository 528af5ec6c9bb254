"""`curate score`: ranks mixtures by the held-out bits per byte of proxy runs, over paired seeds."""

from __future__ import annotations

import math
import os
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from curate import storage
from curate.config import parse_count
from curate.errors import UserError, suggest
from curate.executors import check_executor
from curate.folders import claim
from curate.report import write_report
from curate_train.evaluation.sets import Evals
from curate_train.experiment import Experiment, MixtureLike
from curate_train.records import MixtureScore, RunRecord, ScoreRecord
from curate_train.scoring.proxies import Proxies, replicate, run_folder
from curate_train.scoring.statistics import compare

MAX_SEEDS = 1000


def read_budget(tokens: int | str | None, seeds: int) -> int | None:
    if not 1 <= seeds <= MAX_SEEDS:
        raise UserError(f"--seeds {seeds}: give a number from 1 to {MAX_SEEDS}.")
    try:
        count = parse_count(tokens)
    except ValueError as error:
        raise UserError(f"--tokens: {error}") from None
    if count is not None and count < 1:
        raise UserError(f"--tokens {tokens}: give a count above zero, such as 2M.")
    return count and int(count)


def weigh(evals: Evals, given: Mapping[str, float] | None) -> list[float]:
    """Each eval's share of the overall score. One that is not named weighs 1."""
    names, given = [held.name for held in evals.sets], given or {}
    for name in sorted(given.keys() - set(names)):
        raise UserError(f"--weight {name}: there is no such eval. {suggest(name, names)}")
    weights = [given.get(name, 1.0) for name in names]
    if min(weights) < 0 or not 0 < sum(weights) < math.inf:
        raise UserError("--weight: weights must be numbers of at least 0, and not all 0.")
    return [weight / sum(weights) for weight in weights]


def _differences(experiments: Sequence[Experiment]) -> list[str]:
    """What differs between the experiments, besides the data."""
    facts = [
        {
            "tokens": each.mixture.tokens,
            "batch_tokens": each.mixture.spec.batch_tokens,
            "sequence_length": each.mixture.spec.sequence_length,
            "tokenizer": each.mixture.tokenizer.fingerprint[:8],
        }
        | {f"train.{name}": value for name, value in each.settings.decisive().items()}
        for each in experiments
    ]
    named = list(zip((each.mixture.name for each in experiments), facts, strict=True))
    return [
        f"{key} ({', '.join(f'{name}: {own[key]}' for name, own in named)})"
        for key in facts[0]
        if len({own[key] for own in facts}) > 1
    ]


def _summarise(replicas: Sequence[Experiment], runs: Sequence[RunRecord], weights: Sequence[float]) -> MixtureScore:
    sound = all(run.status != "diverged" for run in runs)
    results = {name: [run.evals[name] for run in runs] for name in runs[0].evals} if sound else {}
    accuracies = {name: [one.accuracy for one in each if one.accuracy is not None] for name, each in results.items()}
    return MixtureScore(
        name=replicas[0].mixture.name,
        rank=None,
        bpb=None,
        interval=None,
        evals={name: float(np.mean([result.bpb for result in each])) for name, each in results.items()},
        accuracy={name: float(np.mean(each)) for name, each in accuracies.items() if each},
        seeds=[float(np.dot(weights, [each.bpb for each in run.evals.values()])) for run in runs] if sound else [],
        findings=list({finding.kind: finding for run in runs for finding in run.findings}.values()),
        plan=replicas[0].mixture.plan().to_dict(),
        runs=[run_folder(each) for each in replicas],
    )


def _notices(grid: Sequence[Sequence[Experiment]], scores: Sequence[MixtureScore]) -> list[str]:
    notices = [f"{score.name}: {notice}" for score in scores for notice in score.plan["notices"]]
    for score in scores:
        twin = next(other for other in scores if other.runs == score.runs)
        if twin is not score:
            notices.append(f"{score.name} reads exactly the same data as {twin.name}.")
        if not score.seeds:
            notices.append(f"{score.name} diverged, so it is not ranked.")
    if len(grid[0]) == 1:
        notices.append("One seed shows no noise, so no mixture can be separated from another. Use --seeds 3.")
    return notices


def rank(grid: Sequence[Sequence[Experiment]], proxies: Proxies, weights: Sequence[float]) -> ScoreRecord:
    """Runs and compares `grid[mixture][seed]`."""
    started, seeds = time.perf_counter(), len(grid[0])
    flat = proxies.run([each for replicas in grid for each in replicas])
    runs = [flat[start : start + seeds] for start in range(0, len(flat), seeds)]
    scores = [_summarise(replicas, own, weights) for replicas, own in zip(grid, runs, strict=True)]
    ranked = [(score, own) for score, own in zip(scores, runs, strict=True) if score.seeds]
    gap, gaps = None, {}
    if ranked:
        overall = compare(np.array([score.seeds for score, _ in ranked]))
        gap, margin = overall.smallest_gap, overall.margin
        for (score, _), mean, place in zip(ranked, overall.means, overall.ranks, strict=True):
            score.rank, score.bpb = place, mean
            score.interval = None if margin is None else (mean - margin, mean + margin)
        for name in ranked[0][0].evals:
            gaps[name] = compare(np.array([[run.evals[name].bpb for run in own] for _, own in ranked])).smallest_gap
    return ScoreRecord(
        mixtures=sorted(scores, key=lambda score: math.inf if score.bpb is None else score.bpb),
        evals=proxies.evals.records(weights),
        model=", ".join(dict.fromkeys(replicas[0].settings.model for replicas in grid)),
        seeds=seeds,
        tokens=max(replicas[0].mixture.tokens for replicas in grid),
        smallest_gap=gap,
        smallest_gaps={name: each for name, each in gaps.items() if each is not None},
        differences=_differences([replicas[0] for replicas in grid]),
        trained_tokens=proxies.trained_tokens,
        seconds=time.perf_counter() - started,
        notices=proxies.evals.notices + _notices(grid, scores),
    )


def note_batch(evals: Evals, full: Experiment, proxy: Experiment) -> None:
    was, now = full.mixture.spec, proxy.mixture.spec
    if now.batch_tokens != was.batch_tokens:
        evals.notices.append(
            f"To get enough steps from this budget, proxies take batches of {now.batch_tokens:,} tokens in sequences "
            f"of {now.sequence_length:,}. --set batch_tokens=N chooses otherwise."
        )


def score(
    mixtures: Sequence[MixtureLike],
    *,
    out: str | os.PathLike[str],
    model: str | None = None,
    seeds: int = 3,
    tokens: int | str | None = None,
    evals: Sequence[str | os.PathLike[str]] = (),
    weights: Mapping[str, float] | None = None,
    overrides: Mapping[str, Any] | None = None,
    ablation: bool = False,
    executor: str = "local",
    workers: int | None = None,
) -> ScoreRecord:
    """Trains every mixture under each seed and ranks them. Run again in the same folder, it trains only what is new.

    `tokens` scales the mixtures down to a proxy. `weights` are of the evals, by name. With `ablation`, the mixtures
    may differ in budget, tokenizer and trainer settings.
    """
    check_executor(executor)
    budget, folder = read_budget(tokens, seeds), storage.absolute(out)
    if not mixtures or isinstance(mixtures, str):
        raise UserError("Give a list of one or more mixtures to score.")
    experiments = [Experiment.load(mixture, model, overrides) for mixture in mixtures]
    for name, count in Counter(each.mixture.name for each in experiments).items():
        if count > 1:
            raise UserError(f"{count} mixtures are called '{name}'. Give their files different names.")
    keep_batch = "batch_tokens" in (overrides or {})
    grid = [[replicate(each, seed, budget, keep_batch) for seed in range(seeds)] for each in experiments]
    if (differences := _differences([replicas[0] for replicas in grid])) and not ablation:
        raise UserError(
            f"The mixtures differ in more than their data: {'; '.join(differences)}. "
            "Make these equal (--tokens and --set apply to all), or compare them on purpose with --ablation."
        )
    held = Evals.choose(experiments, evals, comparing=True)
    shares = weigh(held, weights)
    note_batch(held, experiments[0], grid[0][0])
    with claim(folder, "score"):
        if storage.exists(f"{folder}/{ScoreRecord.FILE}"):
            held.note_changes(ScoreRecord.read(folder).evals)
        record = rank(grid, Proxies(folder, held, executor, workers), shares)
        record.write(folder)
        write_report(folder)
    return record
