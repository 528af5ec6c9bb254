"""YAML in, validated settings out, with errors that give the file, the line and the fix.

Every settings class extends `Settings`, and every file goes through `Config`, so pipelines, mixtures and
trainer settings share one syntax for counts, paths and `--set`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo, WrapValidator

from curate import storage
from curate.errors import UserError, suggest

MAX_YAML_BYTES = 16 << 20
MAX_YAML_VALUES = 1_000_000
MAX_YAML_DEPTH = 50

Place = Sequence[str | int]
Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    """Strict, immutable options. The docstring under a field is its help text."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True, allow_inf_nan=False
    )


class Typed(str):
    """Text from the command line: as a path, it is relative to the working folder, not to the YAML file."""


class Address(str):
    """An absolute path or URL that exists. Fingerprints use its content in place of its name."""


def _resolve(value: str, info: ValidationInfo) -> str:
    return storage.absolute(value, "" if isinstance(value, Typed) else (info.context or {}).get("base", ""))


def missing_path(address: str) -> str:
    """Says that a path does not exist, with the nearest one that does."""
    folder, name = os.path.split(address)
    hint = suggest(name, os.listdir(folder)) if os.path.isdir(folder) else ""
    return f"{address} does not exist. {hint if hint.startswith('Did') else 'Check the path.'}"


def _path_validator(*, must_exist: bool, or_name: bool = False) -> WrapValidator:
    def validate(value: Any, as_text: Any, info: ValidationInfo) -> str:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        text = as_text(value)
        address = _resolve(value, info)
        if not must_exist:
            return address
        if storage.exists(address):
            return Address(address)
        if or_name:
            return str(text)
        raise ValueError(missing_path(address))

    return WrapValidator(validate)


AnyPath = Annotated[str, _path_validator(must_exist=False)]
ExistingPath = Annotated[str, _path_validator(must_exist=True)]
PathOrName = Annotated[str, _path_validator(must_exist=True, or_name=True)]  # an `Address` if it is a path

_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9, "t": 10**12}


def parse_count(value: Any) -> Any:
    """Reads 20M, 1.3T, 2e9, 1_000_000 and 1,000,000."""
    if not isinstance(value, str):
        return value
    number = r"(\d{1,3}(?:,\d{3}){2,}|[\d_]+(?:\.\d+)?(?:e\+?\d{1,2})?)"
    match = re.fullmatch(rf"{number}\s*([kmbgt]?)", value.strip().lower())
    count = Decimal(re.sub("[,_]", "", match[1]) or "nan") * _SCALES[match[2]] if match else Decimal("nan")
    if count != count.to_integral_value():
        raise ValueError(f"'{value}' is not a whole count. Write it like 8192, 20M or 1.3T.")
    return int(count)


def _parse_fraction(value: Any) -> Any:
    return float(value.strip()[:-1]) / 100 if isinstance(value, str) and value.strip().endswith("%") else value


Count = Annotated[int, BeforeValidator(parse_count)]
Fraction = Annotated[float, BeforeValidator(_parse_fraction)]  # 0.1 or 10%
OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, and leaves `no`, `on`, `010` and dates as text: `no` is Norwegian."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if not tag.endswith((":bool", ":int", ":timestamp"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("^(?i:true|false)$"), list("tTfF"))
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"^[-+]?(0|[1-9][\d_]*)$"), list("-+0123456789"))


def _check_size(root: yaml.Node, name: str) -> None:
    # Aliases let a few lines stand for billions of values, or for themselves.
    level, values = [root], 0
    for _ in range(MAX_YAML_DEPTH):
        values += sum(len(node.value) for node in level if isinstance(node, yaml.CollectionNode))
        if values > MAX_YAML_VALUES:
            raise UserError(f"{name} expands to more than {MAX_YAML_VALUES:,} values. Remove the nested aliases.")
        lists = [item for node in level if isinstance(node, yaml.SequenceNode) for item in node.value]
        level = lists + [item for node in level if isinstance(node, yaml.MappingNode) for _, item in node.value]
    if level:
        raise UserError(f"{name} is nested more than {MAX_YAML_DEPTH} levels deep. Flatten it.")


_PASTED = {
    "```": "Remove the ``` lines.",
    "\t": "Use spaces, not tabs.",
    "\xa0": "Replace the non-breaking spaces with plain ones.",
}


def _parse(content: bytes | str, name: str) -> tuple[Any, yaml.Node | None]:
    try:
        loader = _Loader(content)
        root = loader.get_single_node()
        if root is None:
            return None, None
        _check_size(root, name)
        return loader.construct_document(root), root
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = f", line {mark.line + 1}" if mark else ""
        nearby = "\n".join(str(mark.buffer).splitlines()[max(0, mark.line - 1) : mark.line + 1]) if mark else ""
        fix = next((f" {advice}" for culprit, advice in _PASTED.items() if culprit in nearby), "")
        raise UserError(f"{name}{line}: not valid YAML: {error.problem}.{fix}") from None
    except yaml.YAMLError:
        raise UserError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise UserError(f"{name} is nested more than {MAX_YAML_DEPTH} levels deep. Flatten it.") from None


def presets(kind: str) -> dict[str, Path]:
    """The shipped "pipelines" or "mixtures" by name: inside the package in a wheel, beside it in a clone."""
    package = Path(__file__).parent
    folder = package / kind if (package / kind).is_dir() else package.parent / kind
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def mark_typed(value: Any) -> Any:
    """Marks all text in a value as coming from the command line or from Python, not from the file."""
    if isinstance(value, dict):
        return {key: mark_typed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mark_typed(item) for item in value]
    return Typed(os.fspath(value)) if isinstance(value, str | os.PathLike) else value


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """`--set KEY=VALUE` arguments as a dictionary. A VALUE that is not YAML is taken as text."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UserError(f"--set {assignment}: write it as KEY=VALUE.")
        try:
            value = _parse(text, f"--set {key}")[0]
        except UserError:
            value = text
        overrides[key.strip()] = text if value is None and text not in ("null", "~") else value
    return overrides


def assign(settings: dict[str, Any], dotted_key: str, value: Any) -> None:
    """Sets `a.b.c` in nested dictionaries, replacing whatever on the way is not one."""
    *parents, last = dotted_key.split(".")
    for name in parents:
        inner = settings.get(name)
        settings[name] = dict(inner) if isinstance(inner, dict) else {}
        settings = settings[name]
    settings[last] = mark_typed(value)


def _field_names(annotation: Any, place: Place) -> set[str]:
    """The option names that are valid at a place inside a settings class."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {info.alias or name: info for name, info in annotation.model_fields.items()}
        for index, part in enumerate(place):
            if part in fields:
                return _field_names(fields[part].annotation, place[index + 1 :]) or set(fields)
        return set(fields)
    return {name for inner in get_args(annotation) for name in _field_names(inner, place)}


@dataclass
class Config:
    """The content of one YAML file, or a dictionary standing in for one."""

    data: dict[str, Any]
    name: str = "settings"
    base: str = ""
    root: yaml.Node | None = field(default=None, repr=False)

    @classmethod
    def load(cls, source: str | os.PathLike[str], kind: str) -> Config:
        """Reads a file, or else the preset of that name among the shipped "pipelines" or "mixtures"."""
        name = os.fspath(source)
        address = storage.absolute(name)
        base = os.path.dirname(address)
        if not storage.exists(address) or storage.is_folder(address):
            known = presets(kind)
            if name not in known:
                if storage.is_folder(address):
                    raise UserError(f"{name} is a folder. Give a YAML file or a preset: {', '.join(known)}.")
                if "." in name or "/" in name:
                    raise UserError(missing_path(address))
                raise UserError(f"'{name}' is neither a file nor a preset. {suggest(name, known)}")
            address, base = str(known[name]), ""
        with storage.reader(address) as file:
            content = file.read(MAX_YAML_BYTES + 1)
        if len(content) > MAX_YAML_BYTES:
            raise UserError(f"{name} is over {MAX_YAML_BYTES >> 20} MB, too large for settings. Give a YAML file.")
        data, root = _parse(content, name)
        if not isinstance(data, dict):
            raise UserError(f"{name} must hold YAML settings, as `name: value` lines. `curate init` writes an example.")
        return cls(data, name, base, root)

    def error(self, place: Place, message: str) -> UserError:
        """An error about the value at a place such as ("stages", 0, "weights")."""
        node, line = self.root, ""
        for part in place:
            if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = f", line {node.start_mark.line + 1}"
            elif isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == part:
                        node, line = value, f", line {key.start_mark.line + 1}"
        dotted = ".".join(part for part in place if isinstance(part, str) and re.fullmatch(r"[\w:./-]+", part))
        return UserError(f"{self.name}{line}: {dotted}{': ' if dotted else ''}{message}")

    def validate(self, model: type[Model], data: Any, place: Place = ()) -> Model:
        """Validates `data`, which stands at `place` in this file."""
        try:
            return model.model_validate(data, context={"base": self.base})
        except ValidationError as error:
            # A mistyped name also makes the real one "missing"; the typo is the cause.
            problem = max(error.errors(), key=lambda each: (each["type"] == "extra_forbidden", len(each["loc"])))
        where = problem["loc"]
        if problem["type"] == "extra_forbidden":
            message = f"unknown option. {suggest(str(where[-1]), _field_names(model, where[:-1]))}"
        elif problem["type"] == "missing":
            message = "this option is required. Add it."
        elif problem["type"] == "value_error":
            message = problem["msg"].removeprefix("Value error, ")
        elif problem["type"] == "model_type":
            message = f"write the options as {{name: value}}, not {problem['input']!r:.60}."
        else:
            message = f"{problem['msg'].removeprefix('Input ')}, not {problem['input']!r:.60}."
        raise self.error([*place, *where], message)
