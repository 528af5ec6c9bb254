"""Turns a user's function into a step. docs/python.md describes the two forms: for one document, and for a batch."""

from __future__ import annotations

import ast
import inspect
import os
import sys
import sysconfig
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import accumulate, product
from operator import truediv
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeGuard, get_type_hints

import xxhash
from pydantic import create_model

from curate import storage
from curate.config import Address
from curate.errors import UserError, suggest
from curate.steps.base import ITS_VALUE, Columns, Rule, Step

if TYPE_CHECKING:
    from curate.batch import Batch

REJECTED = "rejected"
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_CURATE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_users_modules: set[str] = set()


@dataclass(frozen=True)
class Drop:
    """What a custom step returns to drop a document with a reason of its own."""

    reason: str


def _is_users(file: str | None) -> TypeGuard[str]:
    return file is not None and file.endswith(".py") and not file.startswith((*_INSTALLED, _CURATE))


def source_files(file: str) -> list[Address]:
    """A module's file, and the user's own files that it imports, at any depth and inside functions too."""
    found = [file]
    for each in found:
        nodes = ast.walk(ast.parse(storage.read_bytes(each)))
        imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
        for node in imports:
            start = [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
            level = getattr(node, "level", 0)
            roots = [Path(each).parents[level - 1]] if level else map(Path, [os.path.dirname(each), *sys.path])
            for root, alias in product(roots, node.names):
                for path in accumulate(".".join([*start, alias.name]).split("."), truediv, initial=root):
                    candidates = [os.path.abspath(f"{path}{ending}") for ending in (".py", "/__init__.py")]
                    found += [
                        name for name in candidates if _is_users(name) and name not in found and os.path.isfile(name)
                    ]
    return list(map(Address, found))


def load_object(target: str, base: str | None) -> Any:
    """`module:name`, looked for in `base` and the working folder first. With no `base`, among installed packages."""
    module_name, _, name = target.partition(":")
    folder, module_name = os.path.split(module_name.removesuffix(".py"))
    folders = [] if base is None else [os.path.abspath(os.path.join(start, folder)) for start in (base, "")]
    # Modules that an earlier pipeline loaded may have been edited since, or belong to another folder.
    while _users_modules:
        sys.modules.pop(_users_modules.pop(), None)
    loaded, bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path[:0], sys.dont_write_bytecode, sys.path_importer_cache = folders, True, {}
    try:
        module = import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name in (module_name, module_name.partition(".")[0]):
            raise UserError(f"there is no module '{module_name}'. Put {module_name}.py beside the pipeline.") from None
        raise UserError(f"importing {module_name} failed: {type(error).__name__}: {error}") from error
    finally:
        sys.dont_write_bytecode = bytecode
        sys.path[:] = sys.path[len(folders) :] + [each for each in folders if each not in sys.path[len(folders) :]]
        files = {name: getattr(sys.modules[name], "__file__", None) for name in set(sys.modules) - loaded}
        _users_modules.update(
            name for name, file in files.items() if _is_users(file) and file.startswith(tuple(folders))
        )
    if not callable(getattr(module, name, None)):
        known = [each for each, value in vars(module).items() if inspect.isfunction(value)]
        raise UserError(f"{module_name} has no function '{name}'. {suggest(name, known)}")
    return getattr(module, name)


def _dependencies(value: Any, seen: set[int]) -> Iterator[Any]:
    """What a function's behaviour depends on: its code, the values it refers to, and the user's own modules."""
    if id(value) in seen:
        return
    inner: list[Any] = []
    if isinstance(value, types.ModuleType):
        if _is_users(file := getattr(value, "__file__", None)):
            yield source_files(file)
    elif isinstance(value, types.CodeType):
        yield xxhash.xxh3_64_hexdigest(value.co_code + repr(value.co_names).encode())
        inner = list(value.co_consts)
    elif isinstance(value, types.FunctionType) and not value.__code__.co_filename.startswith((*_INSTALLED, _CURATE)):
        used = [value.__globals__[name] for name in sorted(_names(value.__code__)) if name in value.__globals__]
        inner = [value.__code__, value.__defaults__, *used, *(cell.cell_contents for cell in value.__closure__ or ())]
    elif isinstance(value, list | tuple | dict):
        inner = [part for pair in value.items() for part in pair] if isinstance(value, dict) else list(value)
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif inspect.isclass(value) and value.__module__ == "__main__":
        inner = [each for each in vars(value).values() if inspect.isfunction(each)]
    elif " at 0x" not in (text := repr(value)):
        yield text
    if inner:
        seen.add(id(value))
    for each in inner:
        yield from _dependencies(each, seen)


def _names(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, types.CodeType)))


class Custom(Step):
    checkpoint = True
    function: ClassVar[Callable[..., Any]]
    target: ClassVar[tuple[str, str | None] | None]  # how to load it again on another machine

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self).target or type(self).function, self.name, self._options)

    @cached_property
    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in type(self).model_fields}

    @property
    def spelling(self) -> str:
        return self.target[0] if self.target and self.target[1] else self.name

    def identity(self) -> Any:
        function = type(self).function
        if type(self).target is None:
            return list(_dependencies(function, set()))
        return source_files(inspect.getfile(inspect.unwrap(function)))

    def warm(self) -> None:
        """The function may need columns that only real documents have."""

    def rules(self) -> list[Rule]:
        return [Rule(ITS_VALUE, "_drop", "set")]

    def measure(self, batch: Batch) -> Columns:
        wanted = [name for name in inspect.signature(type(self).function).parameters if name not in self._options]
        if not len(batch):
            return as_columns(self.name, batch, {})
        results = self._on_batch(batch) if wanted == ["batch"] else self._on_documents(batch, wanted)
        return as_columns(self.name, batch, results)

    def _call(self, where: str, **arguments: Any) -> Any:
        try:
            return type(self).function(**arguments, **self._options)
        except Exception as error:
            frame = inspect.trace()[:2][-1]
            place = f"{frame.filename}, line {frame.lineno}"
            raise UserError(f"{self.name} failed on {where} ({place}): {type(error).__name__}: {error}") from error

    def _on_batch(self, batch: Batch) -> Columns:
        import numpy as np

        result = self._call(f"the batch that starts with '{batch['id'][0]}'", batch=batch)
        if isinstance(result, Mapping):
            return dict(result)
        if (kept := np.asarray(result)).dtype != bool or kept.ndim != 1:
            raise UserError(f"{self.name} must return a dictionary of columns, or true or false for each document.")
        return {"_drop": [None if keep else REJECTED for keep in kept]}

    def _on_documents(self, batch: Batch, wanted: list[str]) -> Iterator[Mapping[str, Any]]:
        import numpy as np

        if missing := [name for name in wanted if name not in batch]:
            known = [name for name in batch.table.column_names if not name.startswith("_")]
            raise UserError(f"{self.name} takes '{missing[0]}', which is no column. {suggest(missing[0], known)}")
        for identifier, arguments in zip(batch["id"].to_pylist(), batch.table.select(wanted).to_pylist(), strict=True):
            result = self._call(f"document '{identifier}'", **arguments)
            if isinstance(result, bool | np.bool_):
                yield {} if result else {"_drop": REJECTED}
            elif isinstance(result, Drop):
                yield {"_drop": result.reason}
            elif isinstance(result, str):
                yield {"text": result}
            elif result is None or isinstance(result, Mapping):
                yield result or {}
            else:
                raise UserError(f"{self.name} returned {result!r:.40}. Return a bool, a str, a dict or curate.Drop.")


def as_columns(step: str, batch: Batch, results: Columns | Iterable[Mapping[str, Any]]) -> Columns:
    """Checks what foreign code gave, as columns or as each document's changes, and makes Arrow arrays of it."""
    import pyarrow as pa

    from curate.buffers import TEXT, single

    columns = results if isinstance(results, dict) else {}
    for row, changes in enumerate(() if isinstance(results, dict) else results):
        for name, value in changes.items():
            if name not in columns:
                columns[name] = batch[name].to_pylist() if name in batch else [None] * len(batch)
            columns[name][row] = value
    arrays = {"_drop": pa.nulls(len(batch), TEXT)}
    for name, values in columns.items():
        try:
            array = single(values) if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
            is_text = pa.types.is_string(array.type) or name in ("id", "text", "_drop")
            arrays[name] = array.cast(TEXT) if is_text else array
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise UserError(f"{step} returned values for '{name}' that make no column: {error}") from None
        if len(array) != len(batch) or (name in ("id", "text") and array.null_count):
            raise UserError(f"{step} must return a value of '{name}' for each document.")
    return arrays


def custom_step(function: Any, name: str = "", target: tuple[str, str | None] | None = None) -> type[Step]:
    """The parameters that have defaults, or are keyword-only, become options. The others name columns."""
    if inspect.isclass(function) and issubclass(function, Step):
        return function
    if not inspect.isfunction(inspect.unwrap(function)):
        raise UserError(f"{function!r:.60} is not a function. A step is a function or a subclass of curate.Step.")
    try:
        hints = get_type_hints(function, include_extras=True)
    except NameError:
        hints = {}
    options: dict[str, Any] = {
        each.name: (hints.get(each.name, Any), ... if each.default is each.empty else each.default)
        for each in inspect.signature(function).parameters.values()
        if each.default is not each.empty or each.kind is each.KEYWORD_ONLY
    }
    if taken := [option for option in options if option in dir(Custom) or option in Custom.__class_vars__]:
        raise UserError(f"'{taken[0]}' cannot be the name of a step's option. Rename the parameter.")
    kind = create_model(function.__name__, __base__=Custom, __doc__=inspect.getdoc(function), **options)
    kind.name, kind.function, kind.target = name or function.__name__.strip("<>"), function, target
    return kind


def _rebuild(source: Any, name: str, options: dict[str, Any]) -> Step:
    function, target = (load_object(*source), source) if isinstance(source, tuple) else (source, None)
    return custom_step(function, name, target).model_construct(**options)
