"""Commands that explain what was built."""

import typer

app = typer.Typer()
