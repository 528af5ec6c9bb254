"""What a mixture will read: tokens and epochs for each source and stage, as data and as a drawing."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from curate import console
from curate.console import short_count

if TYPE_CHECKING:
    from curate.mixture.mixture import Mixture

COLUMNS = 40
BARS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Portion:
    """One source in one stage."""

    weight: float  # its share of the tokens once the ramp is over
    planned: float
    tokens: int  # as delivered, in whole sequences
    epochs: float


@dataclass(frozen=True)
class StagePlan:
    name: str
    tokens: int
    first_step: int
    steps: int
    ramp_steps: int
    sequence_length: int
    sources: dict[str, Portion]


@dataclass(frozen=True)
class SourcePlan:
    available: int
    planned: float
    tokens: int
    epochs: float
    document_epochs: float  # of its most repeated document, counting copies and the sources that overlap it
    estimate: bool


@dataclass(frozen=True)
class Plan:
    name: str
    tokens: int
    steps: int
    batch_tokens: int
    max_epochs: float | None
    stages: list[StagePlan]
    sources: dict[str, SourcePlan]
    notices: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def weight_at(self, source: str, step: float) -> float:
        index = max(index for index, stage in enumerate(self.stages) if stage.first_step <= step)
        stage = self.stages[index]
        ramped = min(1, (step - stage.first_step) / stage.ramp_steps) if stage.ramp_steps else 1
        return ramped * stage.sources[source].weight + (1 - ramped) * self.stages[index - 1].sources[source].weight

    def _drawing(self, source: str) -> str:
        """A source's weight over the run, against its own highest."""
        highest = max(stage.sources[source].weight for stage in self.stages)
        weights = [self.weight_at(source, (column + 0.5) * self.steps / COLUMNS) for column in range(COLUMNS)]
        return "".join(BARS[round(weight / highest * (len(BARS) - 1))] if weight else "·" for weight in weights)

    def show(self) -> None:
        """Prints the stages, each source in each stage, and each source over the whole run."""

        def table(headers: list[str], rows: list[list[str]]) -> None:
            console.say("", result=True)
            console.table(headers, rows, result=True)

        size = f"{short_count(self.tokens)} tokens in {self.steps:,} steps of {self.batch_tokens:,}"
        console.say(f"{self.name}: {size}", result=True)
        rows = [
            [
                s.name,
                short_count(s.tokens),
                *(f"{n:,}" for n in (s.first_step, s.steps, s.ramp_steps, s.sequence_length)),
            ]
            for s in self.stages
        ]
        table(["stage", ">tokens", ">first step", ">steps", ">ramp steps", ">sequence length"], rows)
        rows = [
            [stage.name, name, f"{part.weight * 100:.3g}%", short_count(part.tokens), f"{part.epochs:.3g}"]
            for stage in self.stages
            for name, part in stage.sources.items()
            if part.planned
        ]
        table(["stage", "source", ">weight", ">tokens", ">epochs"], rows)
        rows = [
            [
                name,
                "~" * total.estimate + short_count(total.available),
                short_count(total.tokens),
                *(f"{epochs:.3g}" for epochs in (total.epochs, total.document_epochs)),
                self._drawing(name),
            ]
            for name, total in self.sources.items()
        ]
        table(["source", ">available", ">tokens", ">epochs", ">with overlaps", "weight over the run"], rows)


def _notices(mixture: Mixture, sources: dict[str, SourcePlan], stages: list[StagePlan]) -> list[str]:
    notices = [
        f"'{name}' gets nothing in stage '{stage.name}': "
        f"its weight comes to {part.planned / stage.sequence_length:.2g} of a sequence."
        for stage in stages
        for name, part in stage.sources.items()
        if part.planned and not part.tokens
    ]
    notices += [
        f"'{name}' gets nothing: no stage gives it a weight." for name, each in sources.items() if not each.planned
    ]
    for name, given in mixture.spec.sources.items():
        if given.path and not len(mixture.sources[name].segments):
            notices.append(f"'{name}' is planned by its stated size, since {given.path} does not exist.")
    notices += [f"'{name}' is cut to under 50 sequences, too few to stand for it." for name in mixture.thin_sources]
    if any(each.estimate for each in sources.values()):
        notices.append("Sizes marked ~ are estimates, and so are their epochs.")
    return notices


def make_plan(mixture: Mixture) -> Plan:
    names, sizes = list(mixture.sources), mixture.sizes
    lengths = [[stage.sequence_length] for stage in mixture.stages]
    planned, delivered = (counts * lengths for counts in mixture.sequence_counts())
    stages = [
        StagePlan(
            *(stage.name, stage.tokens, stage.first_step, stage.steps, stage.ramp_steps, stage.sequence_length),
            {
                name: Portion(weight, quota, tokens, tokens / sizes[name])
                for name, weight, quota, tokens in zip(names, *(row.tolist() for row in rows), strict=True)
            },
        )
        for stage, *rows in zip(mixture.stages, mixture.shares, planned, delivered, strict=True)
    ]
    epochs = delivered.sum(axis=0) / list(sizes.values())
    reads = mixture.repeats @ epochs
    sources = {
        name: SourcePlan(
            *(sizes[name], float(planned[:, index].sum()), int(delivered[:, index].sum()), float(epochs[index])),
            float(reads[mixture.repeats[:, index] > 0].max()),
            mixture.spec.sources[name].estimate and not len(mixture.sources[name].segments),
        )
        for index, name in enumerate(names)
    }
    spec, notices = mixture.spec, _notices(mixture, sources, stages)
    return Plan(
        mixture.name, mixture.tokens, mixture.steps, spec.batch_tokens, spec.max_epochs, stages, sources, notices
    )
