"""The `curate` command. Each module here declares commands and imports the code behind them only when they run."""

import os
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from curate import __version__
from curate.cli.startup import start_lean
from curate.console import say
from curate.errors import RunError, UserError

COMMAND_MODULES = ("corpora", "inspection", "classifier", "mixtures", "training")


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Turn raw text into tokenized corpora, mix them by training stage, and rank the mixtures.",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )

    @app.callback(invoke_without_command=True)
    def show_version(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
        if version:
            say(f"curate {__version__}", result=True)
            raise typer.Exit

    for name in COMMAND_MODULES:
        app.add_typer(import_module(f"curate.cli.{name}").app)
    return app


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.write(2, b"\nStopped. Finished work is saved: run the same command again to resume.\n")
    raise KeyboardInterrupt


def main() -> None:
    start_lean()
    signal.signal(signal.SIGINT, _interrupt)
    try:
        build_app()(prog_name="curate")
    except (UserError, RunError, OSError) as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, UserError) else 1)
