"""Commands that build corpora."""

import typer

app = typer.Typer()
