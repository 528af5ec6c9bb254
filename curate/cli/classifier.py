"""Commands for quality classifiers."""

import typer

app = typer.Typer()
