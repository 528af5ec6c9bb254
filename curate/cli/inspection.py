"""Commands that explain what was built."""

from __future__ import annotations

import os
import textwrap
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

import curate
from curate import console
from curate.cli.options import AsJson, Overrides

if TYPE_CHECKING:
    from curate.explain.fates import Fate
    from curate.explain.trial import Trial

app = typer.Typer()

SHOWN_ROWS, SHOWN_CHARACTERS = 200, 200
CorpusPath = Annotated[str, typer.Argument(help="A corpus folder.")]


def _quote(text: str) -> None:
    lines = [part for line in text.splitlines() for part in textwrap.wrap(line, 100)]
    console.say(textwrap.indent("\n".join(lines[:12]) or "(no text)", "  | "), result=True)


def _print_fate(fate: Fate) -> None:
    from curate.explain.fates import comparison

    console.say(f"{fate.id}  {fate.url or ''}".strip(), result=True)
    if fate.kept:
        console.say(f"  kept, in {fate.split}" + (f" of {fate.corpus}" if fate.corpus else ""), result=True)
    else:
        evidence = comparison(fate.measure, fate.value, fate.drops_if, fate.threshold) or fate.detail
        console.say(f"  dropped by {fate.step} as {fate.reason}" + (f": {evidence}" if evidence else ""), result=True)
    _quote(fate.excerpt)
    if fate.duplicate_of is not None:
        console.say(f"It duplicates{':' if fate.survivor else ' ' + fate.duplicate_of}", result=True)
    if fate.survivor:
        _print_fate(fate.survivor)


def _print_trial(trial: Trial) -> None:
    rows = []
    for outcome in trial.steps:
        remarks = [f"{reason}: {evidence}".rstrip(": ") for reason, evidence in outcome.reasons.items()]
        if outcome.characters_changed is not None:
            remarks.append(f"rewrites the text ({outcome.characters_changed:+,} characters)")
        if not remarks and len(outcome.measured) <= 3:
            remarks = [
                f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
                for name, value in outcome.measured.items()
            ]
        verdict = "DROPS" if outcome.reasons else "depends on the corpus" if outcome.needs_corpus else "passes"
        rows.append((outcome.step, verdict, "; ".join(remarks)))
    console.say(f"{trial.id} would be {'kept' if trial.kept else 'dropped'}.", result=True)
    console.table(("step", "verdict", ""), rows, result=True)
    _quote(trial.text[:1000])


@app.command()
def why(
    corpus: Annotated[str, typer.Argument(help="A corpus; or a pipeline file or preset, to try on a file.")],
    document: Annotated[str, typer.Argument(metavar="ID_OR_URL", help="A document's id or URL; or a file to try.")],
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Show a document's fate, or what each step would do to a file."""
    from curate import storage
    from curate.config import parse_overrides

    fates: list[Fate] = []
    if storage.is_folder(storage.absolute(corpus)) and not overrides:
        try:
            fates = curate.why(corpus, document)
        except curate.UserError:
            if not os.path.isfile(document):
                raise
    trials = [] if fates else curate.try_pipeline(corpus, document, parse_overrides(overrides or []))
    if as_json:
        return console.print_json([*map(asdict, fates), *map(asdict, trials)])
    for fate in fates:
        _print_fate(fate)
    for trial in trials:
        _print_trial(trial)
    return None


@app.command()
def sql(
    corpus: CorpusPath,
    query: Annotated[str, typer.Argument(help="DuckDB SQL over the views documents and dropped.")],
    as_json: AsJson = False,
) -> None:
    """Query the kept and the dropped documents."""
    table = curate.query(corpus, query)
    if as_json:
        return console.print_json(table.to_pylist())

    def cell(value: object) -> str:
        text = f"{value:.6g}" if isinstance(value, float) else "" if value is None else " ".join(str(value).split())
        return text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}..."

    columns = [column.to_pylist() for column in table.slice(0, SHOWN_ROWS).columns]
    console.table(table.column_names, [list(map(cell, row)) for row in zip(*columns, strict=True)], result=True)
    if len(table) > SHOWN_ROWS:
        console.say(f"{len(table) - SHOWN_ROWS:,} more rows. --json prints all; COPY (...) TO 'file.csv' saves them.")
    return None


@app.command()
def diff(
    before: CorpusPath,
    after: CorpusPath,
    ids: Annotated[int, typer.Option(min=1, max=999_999, metavar="N", help="Ids to list for each change.")] = 3,
    as_json: AsJson = False,
) -> None:
    """Show which documents changed fate, and by which rule."""
    difference = curate.diff(before, after, ids)
    if as_json:
        return console.print_json(asdict(difference))
    rows = [(f"{each.documents:,}", each.before, each.after, "\n".join(each.ids)) for each in difference.changes]
    if rows:
        console.table((">documents", "before", "after", "such as"), rows, result=True)
    changed = sum(change.documents for change in difference.changes)
    return console.say(f"{changed:,} documents changed fate and {difference.unchanged:,} did not.", result=True)


@app.command()
def report(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A corpus, run, score or search; or a mixture file.")],
    as_json: AsJson = False,
) -> None:
    """Write a report.html that opens offline."""
    from curate.report import write_report

    address = write_report(folder)
    console.say(f"Wrote {address}")
    if as_json:
        console.print_json({"report": address})
