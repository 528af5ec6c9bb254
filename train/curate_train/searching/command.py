"""`curate search`: tries many weights, fits a law to each eval, and checks the weights that the laws propose.

The check is a score on seeds that the laws never saw, against the user's weights and the usual rules. best.yaml holds
whatever did best there, or the user's own weights if nothing clearly beat them.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from scipy.stats import spearmanr

from curate import console, storage
from curate.errors import RunError, UserError
from curate.executors import check_executor
from curate.folders import claim
from curate.mixture.mixture import Mixture
from curate.report import write_report
from curate_train.evaluation.sets import Evals
from curate_train.experiment import Experiment, MixtureLike
from curate_train.records import BEST_MIXTURE, LawRecord, ScoreRecord, SearchRecord, Trial
from curate_train.scoring.command import note_batch, rank, read_budget, weigh
from curate_train.scoring.proxies import Proxies, replicate
from curate_train.searching.laws import fit_law
from curate_train.searching.proposals import propose, sample_weights

PROPOSAL, YOURS = "proposal", "yours"
RULES = ("natural", "uniform", "unimax")
MAX_RUNS = 10_000
WEAK_FIT = 0.5  # Spearman


def _named(mixture: Mixture, name: str) -> Mixture:
    mixture.name = name
    return mixture


def _by_name(mixture: Mixture, weights: np.ndarray) -> dict[str, float]:
    return dict(zip(mixture.sources, weights.tolist(), strict=True))


def _rivals(mixture: Mixture, stage: str | None, notices: list[str]) -> dict[str, Mixture]:
    rivals, limits = {YOURS: _named(mixture.with_seed(mixture.spec.seed), YOURS)}, mixture.limits(stage)
    for rule in RULES:
        weights = mixture.weights(stage, by=rule)
        if (limits.epochs @ list(weights.values()) <= limits.room * (1 + 1e-9)).all():
            rivals[rule] = _named(mixture.with_weights(weights, stage), rule)
        else:
            notices.append(f"The {rule} weights would pass max_epochs, so they are not among the rivals.")
    return rivals


def _judge(check: ScoreRecord) -> tuple[Literal["won", "tied", "lost"], str, str]:
    """The outcome, its sentence, and the mixture to keep."""
    ranked = {each.name: (each.rank, each.bpb) for each in check.mixtures if each.rank and each.bpb is not None}
    if not ranked:
        raise RunError("Every run of the check diverged. Lower train.learning_rate, and search again.")
    leaders = [name for name, (place, _) in ranked.items() if place == 1]
    best = YOURS if YOURS in leaders else leaders[0]
    if PROPOSAL not in leaders:
        return "lost", f"The proposal lost: '{leaders[0]}' did better on fresh seeds.", best
    if leaders != [PROPOSAL]:
        others = ", ".join(f"'{name}'" for name in leaders if name != PROPOSAL)
        ahead = " It did beat yours." if YOURS not in leaders else ""
        return "tied", f"The proposal did not win: on fresh seeds it cannot be separated from {others}.{ahead}", best
    lead = "".join(f", by {bpb - ranked[best][1]:.4f} bpb over '{name}'" for name, (_, bpb) in [*ranked.items()][1:2])
    return "won", f"The proposal won on fresh seeds{lead}.", best


def search(
    mixture: MixtureLike,
    *,
    out: str | os.PathLike[str],
    stage: str | None = None,
    runs: int | None = None,
    model: str | None = None,
    seeds: int = 3,
    tokens: int | str | None = None,
    evals: Sequence[str | os.PathLike[str]] = (),
    weights: Mapping[str, float] | None = None,
    overrides: Mapping[str, Any] | None = None,
    executor: str = "local",
    workers: int | None = None,
) -> SearchRecord:
    """Searches the weights of one stage, or one set of weights for the whole run, and writes best.yaml.

    `runs` is how many weights to try, and `seeds` how many check the result. The rest are as for `score`.
    """
    check_executor(executor)
    budget, folder = read_budget(tokens, seeds), storage.absolute(out)
    base = Experiment.load(mixture, model, overrides)
    given, keep_batch = base.mixture, "batch_tokens" in (overrides or {})
    limits, sources = given.limits(stage), len(given.sources)
    if sources < 2:
        raise UserError(f"{given.name} has one source, so there are no weights to search. Add another.")
    runs = max(12, 3 * (sources + 1)) if runs is None else runs
    if not sources + 2 <= runs <= MAX_RUNS:
        raise UserError(f"--runs {runs}: laws for {sources} sources need from {sources + 2} to {MAX_RUNS:,} runs.")

    def proxy(variant: Mixture, seed: int) -> Experiment:
        return replicate(Experiment(variant, base.settings, seed), seed, budget, keep_batch)

    # UniMax is the most even mixture within the limits, so samples around it give every source its chance.
    centre = np.array(list(given.weights(stage, by="unimax").values()))
    tried = sample_weights(centre, limits, runs, given.spec.seed)
    variants = [_named(given.with_weights(_by_name(given, row), stage), f"trial-{n}") for n, row in enumerate(tried, 1)]
    held = Evals.choose(
        [Experiment(given.with_weights(_by_name(given, centre), stage), base.settings, 0)], evals, comparing=True
    )
    shares, trials = weigh(held, weights), [proxy(variant, 0) for variant in variants]
    note_batch(held, base, trials[0])
    notices: list[str] = []
    rivals = _rivals(given, stage, notices)
    with claim(folder, "search"):
        proxies = Proxies(folder, held, executor, workers)
        console.say(f"Trying {runs} sets of weights. Up to {(len(rivals) + 1) * seeds} more runs check the result.")
        results = proxies.run(trials)
        sound = [index for index, run in enumerate(results) if run.status != "diverged"]
        if len(sound) < sources + 2:
            raise RunError(f"{runs - len(sound)} of {runs} runs diverged. Lower train.learning_rate, and search again.")
        notices += [f"{runs - len(sound)} runs diverged, and the laws leave them out."] * (len(sound) < runs)
        tried = tried[sound]
        losses = {each.name: np.array([results[index].evals[each.name].bpb for index in sound]) for each in held.sets}
        laws = {name: fit_law(tried, each) for name, each in losses.items()}

        def predict(rows: np.ndarray) -> np.ndarray:
            return np.dot(shares, [law.predict(rows) for law in laws.values()])

        proposal = propose(predict, tried, limits)
        rounded = {name: float(f"{weight:.4g}") for name, weight in _by_name(given, proposal).items()}
        rivals[PROPOSAL] = _named(given.with_weights(rounded, stage), PROPOSAL)
        check = rank([[proxy(each, seed + 1) for seed in range(seeds)] for each in rivals.values()], proxies, shares)
        outcome, verdict, best = _judge(check)
        actual, guessed = np.dot(shares, list(losses.values())), np.dot(shares, [law.held_out for law in laws.values()])
        if (agreement := _spearman(actual, guessed)) < WEAK_FIT:
            notices.append(f"The laws rank unseen runs poorly (Spearman {agreement:.2f}). Raise --runs or --tokens.")
        record = SearchRecord(
            name=given.name,
            stage=stage,
            trials=[
                Trial(
                    weights=_by_name(given, row),
                    bpb=actual[index],
                    predicted=guessed[index],
                    evals={name: each[index] for name, each in losses.items()},
                )
                for index, row in enumerate(tried)
            ],
            laws={
                name: LawRecord(form=law.form, error=law.error, spearman=_spearman(losses[name], law.held_out))
                for name, law in laws.items()
            },
            caps=given.weight_caps(stage),
            weights={name: each.weights(stage) for name, each in rivals.items()},
            predicted=predict(proposal[None])[0],
            check=check,
            outcome=outcome,
            verdict=verdict,
            best=best,
            notices=notices,
        )
        rivals[best].to_yaml(f"{folder}/{BEST_MIXTURE}")
        record.write(folder)
        write_report(folder)
    return record


def _spearman(first: np.ndarray, second: np.ndarray) -> float:
    return float(spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else 0.0
