"""Commands that plan and export mixtures."""

from typing import Annotated

import typer

from curate import console
from curate.cli.options import AsJson, Overrides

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
