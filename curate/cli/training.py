"""Commands that train proxy models."""

import typer

app = typer.Typer()
