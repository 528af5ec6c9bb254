"""Commands that plan and export mixtures."""

from typing import Annotated

import typer

from curate import console
from curate.cli.options import AsJson, Out, Overrides

app = typer.Typer()


@app.command()
def plan(
    mixture: Annotated[str, typer.Argument(help="A YAML file, or the name of a preset such as smollm3.")],
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Show a mixture's tokens and epochs by source and stage."""
    from curate import Mixture
    from curate.config import parse_overrides

    planned = Mixture.load(mixture, parse_overrides(overrides or [])).plan()
    if as_json:
        console.print_json(planned.to_dict())
    else:
        planned.show()
    for notice in planned.notices:
        console.say(f"note: {notice}")


@app.command()
def export(
    source: Annotated[str, typer.Argument(help="A corpus, a mixture file, or a training run's folder.")],
    format: Annotated[str, typer.Option(metavar="NAME", help="megatron, nanotron, llmc, nanogpt, parquet or hf.")],
    out: Out,
    stage: Annotated[str | None, typer.Option(metavar="NAME", help="Export only this stage of a mixture.")] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Write a corpus, a mixture or a trained model for other tools."""
    from curate import export_as
    from curate.config import parse_overrides

    record = export_as(source, format, out, stage=stage, overrides=parse_overrides(overrides or []))
    tokens = f"{record['tokens']:,} tokens in " if record.get("tokens") else ""
    console.say(f"{out}: {tokens}{len(record['files']):,} files, as {record['format']}.")
    if as_json:
        console.print_json(record)
