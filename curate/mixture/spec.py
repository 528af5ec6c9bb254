"""The settings of a mixture file. `extends` and overrides are applied to the raw values, which are then validated once.

Nothing here opens data, so a mistake in the file is reported before any corpus is read.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from curate import storage
from curate.config import (
    AnyPath,
    Config,
    Count,
    Fraction,
    OneOrMore,
    PathOrName,
    Settings,
    assign,
    mark_typed,
    parse_count,
    presets,
)
from curate.errors import UserError, suggest

MAX_TOKENS = 10**15
MAX_EXTENDS = 20
RULES = ("natural", "uniform", "temperature", "unimax")
RULE_KEYS = ("by", "temperature")


def _percent(value: Any) -> float | None:
    if not isinstance(value, str) or not value.strip().endswith("%"):
        return None
    try:
        return float(value.strip()[:-1])
    except ValueError:
        raise ValueError(f"'{value}' is not a percentage. Write it like 12.5%.") from None


def _parse_amount(value: Any) -> Any:
    percent = _percent(value)
    if percent is not None and 0 <= percent <= 100:
        return value.replace(" ", "")
    count = parse_count(value) if percent is None else None
    if isinstance(count, bool) or not isinstance(count, int | float) or not 0 <= count <= MAX_TOKENS or count % 1:
        raise ValueError(f"{value!r:.60} is neither a count of tokens, like 20M, nor a part of the run, like 80%.")
    return int(count)


def _parse_numbers(weights: Any) -> Any:
    if not isinstance(weights, dict):
        return weights
    percents = {name: percent for name, value in weights.items() if (percent := _percent(value)) is not None}
    plain = [value for value in weights.values() if isinstance(value, int | float) and value]
    if percents and plain and abs(sum(percents.values()) + sum(plain) - 100) > 1:
        raise ValueError("only some weights have a % sign, and they do not add up to 100. Give it to all or to none.")
    return weights | percents


Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) in (int, float) else name)]
Size = Annotated[Count, Field(gt=0, le=MAX_TOKENS)]
Length = Annotated[Count, Field(gt=0, le=1 << 24)]
Amount = Annotated[int | str, BeforeValidator(_parse_amount)]  # tokens, or "80%" of the run


def tokens_in(amount: int | str, total: int) -> float:
    return amount if isinstance(amount, int) else float(amount[:-1]) * total / 100


class Rule(Settings):
    """Weights worked out from the sizes of sources."""

    by: Literal["natural", "uniform", "temperature", "unimax"] = "temperature"
    """natural: by size. uniform: equal. temperature: between those. unimax: as equal as `max_epochs` allows."""
    temperature: float | None = Field(None, gt=0)
    """A source's weight is its size to the power of 1 / temperature."""
    over: list[Name] | None = Field(None, min_length=1)
    """The sources to weigh. Default: all."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            if value.strip().lower() not in RULES:
                raise ValueError(f"give {{source: weight}} pairs or a rule, not '{value}'. {suggest(value, RULES)}")
            return {"by": value.strip().lower()}
        return {"by": "natural", "over": value} if isinstance(value, list) else value

    @model_validator(mode="after")
    def _temperature_only_where_used(self) -> Rule:
        if (self.by == "temperature") != (self.temperature is not None):
            raise ValueError("the temperature rule, and no other, takes a number. Write it like {temperature: 2}.")
        return self


def _kind_of_weights(value: Any) -> str:
    named = isinstance(value, dict) and any(key in value for key in RULE_KEYS)
    return "<rule>" if named or isinstance(value, str | list | Rule) else "<numbers>"


Numbers = Annotated[dict[Name, Annotated[float, Field(ge=0, le=1e18)]], BeforeValidator(_parse_numbers)]
Weights = Annotated[
    Annotated[Numbers, Tag("<numbers>")] | Annotated[Rule, Tag("<rule>")], Discriminator(_kind_of_weights)
]


class SourceSpec(Settings):
    path: AnyPath | None = None
    """A corpus, whose train split is read, or Megatron or nanotron token files."""
    where: str | None = None
    """An SQL condition on the corpus's columns."""
    upsample: str | None = None
    """A column or SQL expression: how many times each document occurs in one epoch."""
    fraction: Fraction = Field(1.0, gt=0, le=1)
    """Read only this part of the source, drawn by the seed."""
    tokenizer: PathOrName | None = None
    """The tokenizer that wrote token files: a corpus, a tokenizer.json or a Hub name."""
    tokens: Size | None = None
    """The size to plan with while there is no data."""
    estimate: bool = False
    """Marks that size as an estimate."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str | os.PathLike) else value

    @model_validator(mode="after")
    def _has_data_or_size(self) -> SourceSpec:
        if self.path is None and self.tokens is None:
            raise ValueError("give the `path` of its data or, for planning only, its size as `tokens`.")
        return self


class StageSpec(Settings):
    name: Name
    tokens: Amount | None = None
    """A count, or a percentage of the run. One stage may leave it out and take the rest."""
    weights: Weights
    """Each source's or group's share of the tokens, or a rule."""
    ramp: Amount = 0
    """The stage's opening stretch, over which weights move linearly from those of the stage before."""
    sequence_length: Length | None = None
    """Default: the mixture's."""


class MixtureSpec(Settings):
    tokens: Size
    """The length of the run. Default: the sum of the stages."""
    sequence_length: Length = 256
    """Tokens to predict in each sequence, which holds one id more."""
    batch_tokens: Annotated[Count, Field(gt=0, le=1 << 30)] = 0
    """The global batch, to which stage boundaries round. Default: 32 sequences."""
    seed: int = Field(0, ge=0, lt=1 << 63)
    max_epochs: float | None = Field(4.0, gt=0)
    """How often a document may be read, over all sources that hold it. null lifts the limit."""
    sources: dict[Name, SourceSpec] = Field(min_length=1, max_length=4000)
    groups: dict[Name, Weights] = Field({})
    """Names that share out their weight among sources or other groups."""
    weights: Weights | None = None
    """In place of `stages`, for a run of one stage."""
    stages: list[StageSpec] = Field([], max_length=1000)
    evals: Annotated[list[AnyPath], OneOrMore] = Field([])
    """The corpora or document files that `curate score` judges by."""
    train: dict[str, Any] = Field({})
    """Trainer settings."""


def _as_options(source: Any) -> Any:
    return {"path": source} if isinstance(source, str | os.PathLike) else source


def _anchor(data: dict[str, Any], base: str) -> dict[str, Any]:
    """Makes a parent file's paths absolute, since its child may be in another folder."""

    def absolute(path: Any) -> Any:
        if isinstance(path, list):
            return [absolute(each) for each in path]
        return storage.absolute(path, base) if isinstance(path, str) else path

    data = data | {key: absolute(data[key]) for key in ("evals",) if key in data}
    if isinstance(data.get("sources"), dict):
        data["sources"] = {name: _as_options(source) for name, source in data["sources"].items()}
        for source in data["sources"].values():
            for key in ("path", "tokenizer") if isinstance(source, dict) else ():
                if isinstance(source.get(key), str) and (key == "path" or storage.exists(absolute(source[key]))):
                    source[key] = absolute(source[key])
    return data


def _stage_index(config: Config, stages: Any, name: Any) -> int:
    names = [str(stage.get("name")) for stage in stages if isinstance(stage, dict)] if isinstance(stages, list) else []
    if str(name) not in names:
        raise config.error(["stages", name], f"there is no such stage to change. {suggest(str(name), names)}")
    return names.index(str(name))


def _inherit(config: Config, parent: dict[str, Any]) -> dict[str, Any]:
    child = {key: value for key, value in config.data.items() if key != "extends"}
    changes = child.get("stages")
    # A list in which no stage has a length is no schedule of its own.
    if isinstance(changes, list) and all(isinstance(each, dict) and "tokens" not in each for each in changes):
        changes = {each.get("name"): each for each in changes}
    if "weights" in child or isinstance(changes, list):
        parent = {key: value for key, value in parent.items() if key not in ("weights", "stages")}
    merged = parent | child
    for key in ("sources", "groups", "train"):
        if isinstance(parent.get(key), dict) and isinstance(child.get(key), dict):
            merged[key] = parent[key] | child[key]
    for name, source in child["sources"].items() if isinstance(child.get("sources"), dict) else ():
        inherited = parent["sources"].get(name) if isinstance(parent.get("sources"), dict) else None
        if isinstance(source, dict) and isinstance(inherited, dict):
            merged["sources"][name] = inherited | source
    if isinstance(changes, dict):
        merged["stages"] = stages = parent.get("stages", [])
        for name, change in changes.items():
            index = _stage_index(config, stages, name)
            stages[index] = stages[index] | change if isinstance(change, dict) else change
    return merged


def _flatten(config: Config, depth: int = 0) -> dict[str, Any]:
    parent = config.data.get("extends")
    if parent is None:
        return dict(config.data)
    if not isinstance(parent, str) or depth == MAX_EXTENDS:
        raise config.error(["extends"], f"name one file or preset, in a chain of at most {MAX_EXTENDS} with no loop.")
    address = storage.absolute(parent, config.base)
    # A bare name is the file of that name beside this one, unless that is this one, and otherwise a preset.
    files = [file for file in (address, f"{address}.yaml") if storage.exists(file) and not storage.is_folder(file)]
    files = [file for file in files if file == address or file != storage.absolute(config.name)]
    try:
        above = Config.load(files[0] if files else parent if parent in presets("mixtures") else address, "mixtures")
    except UserError as error:
        raise config.error(["extends"], str(error)) from None
    return _inherit(config, _anchor(_flatten(above, depth + 1), above.base))


def _override(config: Config, data: dict[str, Any], key: str, value: Any) -> None:
    section, name, rest = [*key.split(".", 2), "", ""][:3]
    if key == "weights":
        data.pop("stages", None)
    if section == "stages" and rest:
        index = _stage_index(config, data.get("stages"), name)
        data["stages"] = [dict(stage) for stage in data["stages"]]
        return assign(data["stages"][index], rest, value)
    if section == "sources" and rest and isinstance(data.get("sources"), dict) and name in data["sources"]:
        data["sources"] = data["sources"] | {name: _as_options(data["sources"][name])}
    return assign(data, key, value)


def _fill_in(config: Config, data: dict[str, Any]) -> dict[str, Any]:
    """Names unnamed stages, and adds up the run's length if only the stages give one."""
    stages = data.get("stages")
    if not isinstance(stages, list) or not all(isinstance(stage, dict) for stage in stages):
        return data
    data = data | {"stages": [{"name": f"stage-{number}"} | stage for number, stage in enumerate(stages, 1)]}
    if "tokens" not in data:
        lengths = [config.validate(StageSpec, stage, ["stages", i]).tokens for i, stage in enumerate(data["stages"])]
        if lengths and all(isinstance(length, int) for length in lengths):
            data["tokens"] = sum(length for length in lengths if isinstance(length, int))
    return data


def validate(config: Config, data: dict[str, Any]) -> MixtureSpec:
    """The settings with their defaults worked out, and with `weights` turned into a stage called main."""
    spec = config.validate(MixtureSpec, _fill_in(config, data))
    if (spec.weights is None) == (not spec.stages):
        raise config.error(["weights"], "give either `weights`, for a run of one stage, or `stages`.")
    stages = spec.stages if spec.weights is None else [StageSpec(name="main", weights=spec.weights)]
    for section, names in (("sources", spec.sources), ("groups", spec.groups)):
        for name in names:
            if name in RULE_KEYS or (section == "groups" and name in spec.sources):
                raise config.error([section, name], "a source or a rule has this name already. Choose another.")
    for index, stage in enumerate(stages):
        if stage.name in [earlier.name for earlier in stages[:index]]:
            raise config.error(["stages", index, "name"], f"two stages are called '{stage.name}'. Rename one.")
    batch_tokens = spec.batch_tokens or 32 * spec.sequence_length
    return spec.model_copy(update={"weights": None, "stages": stages, "batch_tokens": batch_tokens})


def load(
    source: str | os.PathLike[str] | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> tuple[MixtureSpec, Config]:
    """The settings in a file, a preset or a dictionary, and the `Config` that places errors in it."""
    config = (
        Config(mark_typed(dict(source)), "mixture") if isinstance(source, Mapping) else Config.load(source, "mixtures")
    )
    data = _flatten(config)
    for key, value in (overrides or {}).items():
        _override(config, data, key, value)
    config = replace(config, data=data)
    return validate(config, data), config
