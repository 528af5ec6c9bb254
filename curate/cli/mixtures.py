"""Commands that plan and export mixtures."""

import typer

app = typer.Typer()
