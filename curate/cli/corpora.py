"""Commands that build corpora."""

from typing import Annotated

import typer

from curate import console
from curate.cli.options import AsJson, ExecutorName, Out, Overrides, Workers

app = typer.Typer()


@app.command()
def run(
    pipeline: Annotated[str, typer.Argument(help="A YAML file, or the name of a preset such as fineweb.")],
    out: Out,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="PATH", help="A file, folder, glob or address. Repeatable.")
    ] = None,
    workers: Workers = None,
    overrides: Overrides = None,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Try N documents, and project the full run.")
    ] = None,
    executor: ExecutorName = "local",
    as_json: AsJson = False,
) -> None:
    """Build a corpus. Run again, it resumes or reuses."""
    import curate
    from curate.config import parse_overrides
    from curate.explain import summary

    settings = parse_overrides(overrides or [])
    corpus = curate.run(
        pipeline, inputs, out=out, overrides=settings, workers=workers, sample=sample, executor=executor
    )
    summary.print_summary(corpus)
    if as_json:
        console.print_json(summary.as_json(corpus))
