"""A pipeline as the user wrote it, validated: its inputs and its steps. Nothing here reads a document."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from curate.config import Config, Place, Settings, assign, mark_typed
from curate.errors import UserError, suggest
from curate.readers.spec import InputSpec
from curate.steps.base import Step
from curate.steps.registry import BUILT_IN, step_class

Input = str | os.PathLike[str] | Mapping[str, Any]
StepEntry = str | Step | Callable[..., Any] | Mapping[Any, Any]
PipelineSource = str | os.PathLike[str] | Mapping[str, Any] | Sequence[StepEntry]

READ = "read"  # the ledger's name for reading, which comes before every step


class _Layout(Settings):
    input: Any = None
    steps: list[Any] | None


@dataclass(frozen=True)
class Pipeline:
    inputs: list[InputSpec]
    steps: dict[str, Step]  # by label: the step's name, then NAME_2 for a second use
    notices: list[str]

    @classmethod
    def load(
        cls,
        source: PipelineSource,
        input: Input | Sequence[Input] | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> Pipeline:
        """From a YAML file, a preset's name, the same as a dictionary, or a list of steps."""
        if isinstance(source, str | os.PathLike):
            config = Config.load(source, "pipelines")
        else:
            config = Config(dict(source) if isinstance(source, Mapping) else {"steps": list(source)}, "pipeline")
        layout = config.validate(_Layout, config.data)
        by_label: dict[str, dict[str, Any]] = {}
        for key, value in (overrides or {}).items():
            label, _, option = key.rpartition(":")[2].partition(".")  # a custom step goes by its function's name
            by_label.setdefault(label, {})[option] = value
        inputs = _inputs(config, layout.input, input, by_label.pop("input", {}))
        steps: dict[str, Step] = {}
        notices: list[str] = []
        uses = Counter([READ])
        for index, entry in enumerate(layout.steps or []):
            kind, options, place = _entry(config, entry, index)
            uses[kind.name] += 1
            label = kind.name if uses[kind.name] == 1 else f"{kind.name}_{uses[kind.name]}"
            for option, value in by_label.pop(label, {}).items():
                if not (option or kind.main_option):
                    raise UserError(f"--set {label}: name an option, as in {label}.OPTION=VALUE.")
                assign(options, option or str(kind.main_option), value)
            if kind.name == "split" and {spec.split for spec in inputs} - {None, "train"} and len(inputs) > 1:
                options.setdefault("from_input", True)
            step = config.validate(kind, options, place)
            try:
                _check_order(step, steps)
                notices += step.check(list(steps.values()))
            except UserError as error:
                raise config.error(place, str(error)) from None
            steps[label] = step
        for label in by_label:
            raise UserError(f"--set {label}: {config.name} has no such step. {suggest(label, ['input', *steps])}")
        return cls(inputs, steps, notices)

    def has(self, name: str) -> bool:
        return any(step.name == name for step in self.steps.values())

    def resolved(self) -> dict[str, Any]:
        """Every option, as a pipeline file would give it."""
        return {
            "input": [spec.model_dump(mode="json", exclude_none=True) for spec in self.inputs],
            "steps": [{step.spelling: step.model_dump(mode="json", fallback=repr)} for step in self.steps.values()],
        }


def _as_list(inputs: Any) -> list[dict[str, Any]]:
    entries = inputs if isinstance(inputs, list | tuple) else [] if inputs is None else [inputs]
    return [dict(entry) if isinstance(entry, Mapping) else {"path": entry} for entry in entries]


def _inputs(config: Config, written: Any, given: Any, overrides: Mapping[str, Any]) -> list[InputSpec]:
    entries = _as_list(written)
    if replacements := _as_list(mark_typed(given)):
        # New paths are read in the way that the file describes, if it describes only one.
        entries = [(entries[0] if len(entries) == 1 else {}) | entry for entry in replacements]
    entries = entries or [{}]
    for entry in entries:
        for option, value in overrides.items():
            assign(entry, option or "path", value)
    if len(entries) == 1 and "path" not in entries[0]:
        return []
    return [config.validate(InputSpec, entry, ("input", index)) for index, entry in enumerate(entries)]


def _entry(config: Config, entry: Any, index: int) -> tuple[type[Step], dict[str, Any], Place]:
    if isinstance(entry, Step):
        return type(entry), {name: getattr(entry, name) for name in entry.model_fields_set}, ("steps", index)
    if isinstance(entry, Mapping) and len(entry) != 1:
        raise config.error(("steps", index), "one step to a list item, with its options indented below its name.")
    name, options = next(iter(entry.items())) if isinstance(entry, Mapping) else (entry, None)
    place = ("steps", index, getattr(name, "__name__", str(name)))
    try:
        kind = step_class(name if callable(name) else str(name), config.base)
    except UserError as error:
        raise config.error(place, str(error)) from None
    if options is None or isinstance(options, Mapping):
        return kind, dict(options or {}), place
    if kind.main_option is None:
        raise config.error(place, f"write its options as {{name: value}}. `curate steps {kind.name}` lists them.")
    return kind, {kind.main_option: options}, place


def _check_order(step: Step, earlier: Mapping[str, Step]) -> None:
    if step.name in ("split", "tokenize") and step.name in earlier:
        raise UserError("a pipeline has this step once. Remove one.")
    # Only these are known to leave the text alone; a custom step is checked as it runs.
    if "tokenize" in earlier and step.name in BUILT_IN and step.name not in ("keep", "split", "exact_dedup", "minhash"):
        raise UserError("tokens must be of the final text. Move this step before `tokenize`.")
