"""Options that several commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value on standard output.")]
Out = Annotated[str, typer.Option("--out", metavar="DIR", help="Where to write.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Processes to use. Default: one for each core.")]
ExecutorName = Annotated[str, typer.Option("--executor", metavar="local|ray", help="Where the work runs.")]
