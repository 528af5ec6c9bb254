"""What `train`, `score` and `search` leave on disk. Nothing here imports torch, so reports can read it cheaply.

Losses are nats a token; `bpb` is bits a byte of text, which does not depend on the tokenizer.
"""

# pydantic copies a mutable default for each instance.
# ruff: noqa: RUF012

from __future__ import annotations

import os
from typing import Any, ClassVar, Literal, Self

from curate import storage
from curate.corpus import Record
from curate.errors import UserError

FORMAT_VERSION = 1
METRICS = "metrics.jsonl"
WEIGHTS = "model.safetensors"
BEST_MIXTURE = "best.yaml"


class Stored(Record):
    """A record that is the main file of a folder."""

    FILE: ClassVar[str]
    COMMAND: ClassVar[str]

    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, folder: str | os.PathLike[str]) -> Self:
        address = f"{storage.absolute(folder)}/{cls.FILE}"
        if not storage.exists(address):
            raise UserError(f"{address} does not exist. Give the --out folder of a finished `curate {cls.COMMAND}`.")
        try:
            stored = storage.read_json(address)
            if stored["format_version"] > FORMAT_VERSION:
                raise UserError(f"{address} has format version {stored['format_version']}. Upgrade curate to open it.")
            return cls.model_validate(stored)
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{address} is damaged. Run `curate {cls.COMMAND}` again.") from None

    def write(self, folder: str) -> None:
        storage.write_json(f"{folder}/{self.FILE}", self.model_dump(mode="json"))


class Metric(Record):
    """One line of metrics.jsonl: one optimiser step."""

    step: int  # steps done, so the first is 1
    tokens: int
    learning_rate: float
    loss: float | None  # None if it was not finite
    sources: dict[str, float]  # training loss of the sources in this batch
    validation: dict[str, float] = {}  # loss on each source's validation split, at a few steps only


def read_metrics(folder: str | os.PathLike[str]) -> list[Metric]:
    lines = storage.read_bytes(f"{storage.absolute(folder)}/{METRICS}").splitlines()
    return [Metric.model_validate_json(line) for line in lines]


class EvalResult(Record):
    loss: float
    bpb: float
    bytes: int
    tokens: int
    accuracy: float | None = None  # cloze tasks only
    chance: float | None = None  # the accuracy of guessing, for tasks with choices


class EvalRecord(Record):
    """A held-out set as it was used."""

    name: str
    path: str
    kind: Literal["text", "cloze"]
    fingerprint: str
    documents: int  # or items of a task
    bytes: int
    left_out: int  # documents that also occur in a training source
    weight: float = 1.0  # in the overall score, where the weights sum to one


class Finding(Record):
    kind: Literal["too_small", "overfitting", "noisy", "diverged"]
    title: str
    evidence: str
    remedy: str
    step: int | None = None


class SpikeDocument(Record):
    source: str
    id: str


class Spike(Record):
    step: int
    loss: float
    expected: float
    documents: list[SpikeDocument]


class StageMark(Record):
    name: str
    step: int  # steps done when the stage begins
    tokens: int  # likewise


class RunRecord(Stored):
    FILE = "run.json"
    COMMAND = "train"

    name: str  # of the mixture
    status: Literal["finished", "stopped_early", "diverged"]
    fingerprint: str  # of the data order, the seed and the settings that change the result
    seed: int
    settings: dict[str, Any]  # every trainer setting, defaults included
    vocab_size: int
    end_token: str
    end_token_id: int
    sequence_length: int
    parameters: int
    non_embedding_parameters: int
    hardware: str
    plan: dict[str, Any]  # as `curate plan --json` prints it
    stages: list[StageMark]
    steps: int
    tokens: int
    seconds: float  # in training steps, over all restarts
    tokens_per_second: float
    flops_utilisation: float | None = None  # on GPUs whose peak is known
    evals: dict[str, EvalResult] = {}  # empty for a diverged run
    eval_sets: list[EvalRecord] = []
    findings: list[Finding] = []
    spikes: list[Spike] = []
    samples: list[str] = []
    notices: list[str] = []


class MixtureScore(Record):
    """A mixture with a diverged run has no rank, bpb or interval. With one seed no mixture has an interval."""

    name: str
    rank: int | None
    bpb: float | None
    interval: tuple[float, float] | None  # two overlap exactly when their mixtures cannot be separated
    evals: dict[str, float]  # bpb, the mean over seeds
    accuracy: dict[str, float] = {}  # for cloze tasks
    seeds: list[float]  # overall bpb of each seed
    findings: list[Finding] = []  # one of each kind that any of its runs showed
    plan: dict[str, Any]
    runs: list[str]  # a run folder for each seed, relative to the folder of this record


class ScoreRecord(Stored):
    FILE = "score.json"
    COMMAND = "score"

    mixtures: list[MixtureScore]  # best first
    evals: list[EvalRecord]
    model: str
    seeds: int
    tokens: int  # of one run; the largest, in an ablation of budgets
    smallest_gap: float | None  # in bpb: Tukey's least significant difference at 5%
    smallest_gaps: dict[str, float] = {}  # the same for each eval
    differences: list[str] = []  # the settings that differ, in an ablation
    trained_tokens: int  # what this call trained, after sharing and reuse
    seconds: float
    notices: list[str] = []


class Trial(Record):
    """One proxy run of a search."""

    weights: dict[str, float]
    bpb: float
    predicted: float  # by the laws, fitted without this run
    evals: dict[str, float]


class LawRecord(Record):
    form: str
    error: float  # cross-validated root mean square, in bpb
    spearman: float  # cross-validated


class SearchRecord(Stored):
    FILE = "search.json"
    COMMAND = "search"

    name: str  # of the mixture
    stage: str | None  # None if the weights hold for the whole run
    trials: list[Trial]
    laws: dict[str, LawRecord]  # by eval
    caps: dict[str, float]  # the largest weight of each source within max_epochs
    weights: dict[str, dict[str, float]]  # of "proposal", "yours", "natural", "uniform" and "unimax"
    predicted: float  # the proposal's bpb by the laws
    check: ScoreRecord  # those mixtures on fresh seeds
    outcome: Literal["won", "tied", "lost"]
    verdict: str  # the outcome in a sentence
    best: str  # which of them best.yaml holds
    notices: list[str] = []
