"""`curate.run`: checks everything that can be checked, and builds only if the corpus on disk is not the answer.

Arrow, NumPy and Numba load with the build, so an unchanged run never pays for them.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from curate import console, storage
from curate.corpus import Corpus, is_corpus
from curate.engine import commit
from curate.engine.fingerprints import Fingerprinter, fingerprint
from curate.errors import RunError, UserError
from curate.executors import check_executor
from curate.folders import claim
from curate.pipeline import Input, Pipeline, PipelineSource
from curate.readers.discovery import Source, discover


@dataclass(frozen=True)
class Request:
    pipeline: Pipeline
    sources: Sequence[tuple[str, Source]]  # with their fingerprints
    out: str
    fingerprint: str
    step_fingerprints: dict[str, str]
    memo_fingerprints: dict[str, str]
    notices: list[str]
    sample: int | None
    executor: str
    workers: int | None


def run(
    pipeline: PipelineSource,
    input: Input | Sequence[Input] | None = None,
    *,
    out: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    sample: int | None = None,
    executor: str = "local",
) -> Corpus:
    """Builds a corpus in `out`, reusing whatever an earlier run there has done.

    `pipeline` is a YAML file, a preset's name, the same as a dictionary, or a list of steps. `input` replaces the
    pipeline's own. `overrides` maps "STEP.OPTION" or "input.OPTION" to a value. `sample` tries the pipeline on that
    many documents and projects the full run. `executor` is "local" or "ray".
    """
    check_executor(executor)
    for name, value in (("workers", workers), ("sample", sample)):
        if value is not None and value < 1:
            raise UserError(f"{name} is {value}. Give 1 or more.")
    plan = Pipeline.load(pipeline, input, overrides)
    if not plan.inputs:
        raise UserError("There is no input. Add --input PATH, or `input: PATH` to the pipeline file.")
    folder = storage.absolute(out)
    if any(spec.path == folder or spec.path.startswith(f"{folder}/") for spec in plan.inputs):
        raise UserError(f"The input is inside --out ({folder}). Give --out another folder.")
    sources = discover(plan.inputs, exclude=folder)
    if plan.has("code_quality") and not plan.has("extract"):  # there, an HTML file is source code
        sources = [replace(source, format="file") if source.format == "html" else source for source in sources]
    notices = plan.notices + _check_sources(plan, sources)
    if sample and is_corpus(folder) and Corpus.open(folder).manifest.sample is None:
        folder = f"{folder}/sample"
        console.say(f"The corpus in --out stays as it is. The sample goes to {folder}.")
    try:
        with claim(folder, "corpus"):
            hasher = Fingerprinter(f"{folder}/.cache/{commit.FILE_HASHES}")
            named = list(zip(hasher.sources(sources), sources, strict=True))
            steps = {label: hasher.step(step) for label, step in plan.steps.items()}
            memos = {
                label: hasher.step(step, step.memoize_without)
                for label, step in plan.steps.items()
                if step.memoize_without is not None
            }
            hasher.save()
            name = fingerprint([name for name, _ in named], steps, sample)
            for notice in notices:
                console.say(f"note: {notice}")
            if corpus := commit.unchanged(folder, name):
                return corpus
            from curate.engine.build import build

            return build(Request(plan, named, folder, name, steps, memos, notices, sample, executor, workers))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise RunError(
            f"The disk under {folder} is full ({os.strerror(error.errno)}). "
            "Finished work is saved: free some space and run the same command again."
        ) from None


def _check_sources(plan: Pipeline, sources: Sequence[Source]) -> list[str]:
    """Refuses steps that do not suit the input. Returns notices."""
    if pages := next((source for source in sources if source.holds_pages), None):
        first = next((label for label, step in plan.steps.items() if step.needs_text or step.name == "extract"), None)
        if first != "extract":
            where = f"before `{first}`" if first else "to the steps"
            raise UserError(f"{pages.name} holds web pages, which have no text yet. Add `extract` {where}.")
    notices = []
    if skipped := [name for source in sources for name in source.skipped]:
        notices.append(f"Passed over {len(skipped):,} files in the input, such as {', '.join(skipped[:3])}.")
    marked = {spec.split for spec in plan.inputs} - {None}
    if len(marked) > 1 and not plan.has("split"):
        raise UserError("The inputs name their splits, but with no `split` step all would be train. Add `split`.")
    return notices
