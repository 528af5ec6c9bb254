"""What is generated from the settings classes: the list of steps and options, the JSON Schema, and starter files."""

from __future__ import annotations

import inspect
import json
import os
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from pydantic_core import to_jsonable_python

from curate import storage
from curate.config import presets
from curate.errors import UserError, suggest
from curate.readers.spec import InputSpec
from curate.steps.registry import BUILT_IN, step_class, step_names


def _options(model: type[BaseModel]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "required": field.is_required(),
            "default": None
            if field.is_required()
            else to_jsonable_python(field.get_default(call_default_factory=True), fallback=repr),
            "description": " ".join((field.description or "").split()),
        }
        for name, field in model.model_fields.items()
    ]


def describe_steps(name: str | None = None) -> list[dict[str, Any]]:
    """Every step, or one, with its options and their defaults. "input" gives the options of an input."""
    described = []
    for each in [name] if name else step_names():
        try:
            model = InputSpec if each == "input" else step_class(each)
        except UserError as error:
            raise UserError(f"{each}: {error}") from None
        described.append(
            {"name": each, "description": inspect.cleandoc(model.__doc__ or ""), "options": _options(model)}
        )
    return described


def shown_default(option: dict[str, Any]) -> str:
    return "(required)" if option["required"] else json.dumps(option["default"], ensure_ascii=False).strip('"')


def steps_markdown() -> str:
    """docs/steps.md."""
    lines = ["# Steps", "", "Generated from the code by `make docs`. `curate steps NAME` prints the same."]
    for step in [*describe_steps("input"), *(each for each in describe_steps() if each["name"] in BUILT_IN)]:
        lines += [
            "",
            f"## {step['name']}",
            "",
            step["description"],
            "",
            "| Option | Default | Meaning |",
            "|---|---|---|",
        ]
        for option in step["options"]:
            cells = (f"`{option['name']}`", f"`{shown_default(option)}`", option["description"])
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def _loosened(schema: Any) -> Any:
    """YAML may give a count as 20M, a share as 10%, and a list of one as that one."""
    if isinstance(schema, list):
        return [_loosened(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: item if key == "default" else _loosened(item) for key, item in schema.items()}
    notes = {key: schema[key] for key in ("description", "default") if key in schema}
    if schema.get("type") in ("integer", "number"):
        return notes | {"anyOf": [schema, {"type": "string", "pattern": "^[0-9.]"}]}
    if schema.get("type") == "array" and "items" in schema:
        return notes | {"anyOf": [schema, schema["items"]]}
    return {"anyOf" if key == "oneOf" else key: item for key, item in schema.items()}


def _mixture_schema() -> dict[str, Any]:
    from curate.mixture.spec import RULES, MixtureSpec

    schema = _loosened(MixtureSpec.model_json_schema())
    models, properties = schema["$defs"], schema["properties"]
    # A file that extends another may leave anything out, and change stages by name.
    del schema["required"], models["StageSpec"]["required"]
    properties["extends"] = {"type": "string", "description": "A mixture file or preset to start from."}
    properties["stages"]["anyOf"][1] = {"type": "object", "additionalProperties": {"$ref": "#/$defs/StageSpec"}}
    models["SourceSpec"] = {"anyOf": [{"type": "string"}, models["SourceSpec"]]}
    models["Rule"] = {"anyOf": [{"enum": list(RULES)}, {"type": "array"}, models["Rule"]]}
    return schema


def json_schema(kind: str = "pipeline") -> dict[str, Any]:
    """For an editor's completion and checks in a "pipeline" or "mixture" file."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"curate {kind}"}
    if kind == "mixture":
        return dialect | _mixture_schema()
    if kind != "pipeline":
        raise UserError(f"There is no schema for '{kind}'. {suggest(kind, ['pipeline', 'mixture'])}")
    steps = {name: step_class(name) for name in step_names()}
    models: list[type[BaseModel]] = [InputSpec, *steps.values()]
    references, schema = models_json_schema([(model, "validation") for model in models])
    options = {}
    for name, model in steps.items():
        fields = schema["$defs"][references[model, "validation"]["$ref"].rpartition("/")[2]]["properties"]
        short = [_loosened(fields[model.main_option])] if model.main_option else []
        options[name] = {"anyOf": [references[model, "validation"], {"type": "null"}, *short]}
    custom = "^[^ ]+:[A-Za-z_]"
    with_options = {"type": "object", "properties": options, "patternProperties": {custom: {}}, "maxProperties": 1}
    step = [
        {"enum": list(steps)},
        {"type": "string", "pattern": custom},
        with_options | {"additionalProperties": False},
    ]
    schema["$defs"]["InputSpec"].pop("required")  # --input may give the path
    one_input = {"anyOf": [{"type": "string"}, references[InputSpec, "validation"]]}
    properties = {
        "input": {"anyOf": [one_input, {"type": "array", "items": one_input}]},
        "steps": {"type": "array", "items": {"anyOf": step}},
    }
    top = {"type": "object", "properties": properties, "required": ["steps"], "additionalProperties": False}
    return dialect | top | _loosened(schema)


def init(preset: str, path: str | os.PathLike[str] | None = None) -> str:
    """Writes a preset as a file to edit, with its schema beside it. Returns the file's path."""
    known = {name: (kind, file) for kind in ("mixture", "pipeline") for name, file in presets(f"{kind}s").items()}
    if preset not in known:
        raise UserError(f"There is no preset '{preset}'. {suggest(preset, known)}")
    kind, file = known[preset]
    address = storage.absolute(path or f"{preset}.yaml")
    if storage.exists(address):
        raise UserError(f"{address} exists. Move it, or name another file with --out.")
    schema = f".curate-{kind}.schema.json"
    text = file.read_text(encoding="utf-8")
    if kind == "pipeline" and "\ninput:" not in text:
        text = text.replace(
            "\nsteps:", "\n# input: data/     # or give --input. `curate steps input` lists its options\nsteps:"
        )
    storage.write_json(f"{os.path.dirname(address)}/{schema}", json_schema(kind))
    storage.write_bytes(address, f"# yaml-language-server: $schema=./{schema}\n{text}".encode())
    return address
