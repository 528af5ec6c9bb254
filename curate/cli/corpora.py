"""Commands that build corpora."""

import shlex
from typing import Annotated

import typer

import curate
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
    from curate.config import parse_overrides
    from curate.explain import summary
    from curate.memory import keep_freed_memory

    keep_freed_memory(however_large=True)
    settings = parse_overrides(overrides or [])
    corpus = curate.run(
        pipeline, inputs, out=out, overrides=settings, workers=workers, sample=sample, executor=executor
    )
    summary.print_summary(corpus)
    if as_json:
        console.print_json(summary.as_json(corpus))


@app.command()
def init(
    preset: Annotated[str, typer.Argument(help="A pipeline or mixture preset, such as fineweb.")],
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Default: PRESET.yaml.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a commented YAML file to edit."""
    address = curate.init(preset, out)
    console.say(f"Wrote {address}")
    if as_json:
        console.print_json({"path": address})


@app.command()
def steps(
    name: Annotated[str | None, typer.Argument(help="A step, or input.")] = None, as_json: AsJson = False
) -> None:
    """List the steps, or one step's options and defaults."""
    from curate.reference import describe_steps, shown_default

    described = describe_steps(name)
    if as_json:
        console.print_json(described)
    elif name:
        console.say(described[0]["description"] + "\n", result=True)
        rows = [(each["name"], shown_default(each), each["description"]) for each in described[0]["options"]]
        console.table(("option", "default", "meaning"), rows, result=True)
    else:
        rows = [(step["name"], step["description"].partition("\n")[0]) for step in described]
        console.table(("step", "does"), rows, result=True)
        console.say("`curate steps NAME` lists a step's options and defaults.")


@app.command()
def schema(kind: Annotated[str, typer.Argument(metavar="[pipeline|mixture]")] = "pipeline", _: AsJson = True) -> None:
    """Print a JSON Schema of the YAML files, for editors."""
    console.print_json(curate.json_schema(kind))


@app.command()
def demo(out: Out = "curate-demo", workers: Workers = None, as_json: AsJson = False) -> None:
    """Go from a synthetic crawl to ranked mixtures, with no network."""
    from curate.demo import run_demo

    ranking = run_demo(out, workers)
    from curate_train.display import show_score

    console.print_json(ranking.model_dump(mode="json")) if as_json else show_score(ranking)
    console.say(
        "\nThe crawl is synthetic and the runs are seconds long: this shows the method, and says nothing of real data."
        f"\nEdit the YAML files and run the commands above again, after: cd {shlex.quote(out)}"
    )
