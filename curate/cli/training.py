"""Commands that train proxy models. Each is the function of the same name in `curate_train`."""

from typing import TYPE_CHECKING, Annotated

import typer

from curate import console
from curate.cli.options import AsJson, ExecutorName, Out, Overrides, Workers
from curate.errors import RunError, UserError

if TYPE_CHECKING:
    from curate_train.records import ScoreRecord

app = typer.Typer()

MixtureFile = Annotated[str, typer.Argument(metavar="MIXTURE", help="A mixture's YAML file.")]
Model = Annotated[str | None, typer.Option(metavar="NAME", help="A size, such as micro, small or 124m. Default: tiny.")]
Seeds = Annotated[int, typer.Option(metavar="N", help="Runs of each mixture.")]
Tokens = Annotated[str | None, typer.Option(metavar="N", help="Scale down to a proxy of this many tokens, such as 2M.")]
EvalPaths = Annotated[
    list[str] | None, typer.Option("--eval", metavar="PATH", help="A corpus, document file or cloze task to judge by.")
]
Weights = Annotated[
    list[str] | None, typer.Option("--weight", metavar="EVAL=N", help="An eval's weight in the score. Default: 1.")
]


def _weights(assignments: list[str] | None) -> dict[str, float]:
    weights = {}
    for assignment in assignments or []:
        name, _, number = assignment.rpartition("=")
        try:
            weights[name.strip()] = float(number)
        except ValueError:
            raise UserError(f"--weight {assignment}: write it as EVAL=NUMBER, such as code=2.") from None
    return weights


def _warn(record: "ScoreRecord") -> None:
    from curate_train import display

    display.show_notices(record.notices)
    for each in record.mixtures:
        display.show_findings(each.findings, each.name)


@app.command()
def train(
    mixture: MixtureFile,
    out: Out,
    model: Model = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="For the initial weights and the data order.")] = None,
    evals: EvalPaths = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Train one model on a mixture. Run again, it resumes."""
    import os

    import curate_train
    from curate.config import parse_overrides
    from curate_train import display

    changes = parse_overrides(overrides or [])
    record = curate_train.train(mixture, out=out, model=model, seed=seed, evals=evals or [], overrides=changes)
    if "WORLD_SIZE" in os.environ and os.environ.get("RANK", "0") != "0":
        return
    console.print_json(record.model_dump(mode="json")) if as_json else display.show_run(record)
    display.show_notices(record.notices)
    display.show_spikes(record)
    display.show_findings(record.findings, record.name)
    if record.status == "diverged":
        raise RunError("The run diverged, and left no model.")


@app.command()
def score(
    mixtures: Annotated[list[str], typer.Argument(metavar="MIXTURE...", help="The YAML files to compare.")],
    out: Out,
    model: Model = None,
    seeds: Seeds = 3,
    tokens: Tokens = None,
    evals: EvalPaths = None,
    weights: Weights = None,
    ablation: Annotated[bool, typer.Option("--ablation", help="Allow different budgets or trainer settings.")] = False,
    overrides: Overrides = None,
    executor: ExecutorName = "local",
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Rank mixtures by the held-out loss of proxy runs."""
    import curate_train
    from curate.config import parse_overrides
    from curate_train import display

    record = curate_train.score(
        mixtures,
        out=out,
        model=model,
        seeds=seeds,
        tokens=tokens,
        evals=evals or [],
        weights=_weights(weights),
        overrides=parse_overrides(overrides or []),
        ablation=ablation,
        executor=executor,
        workers=workers,
    )
    console.print_json(record.model_dump(mode="json")) if as_json else display.show_score(record)
    _warn(record)


@app.command()
def search(
    mixture: MixtureFile,
    out: Out,
    stage: Annotated[str | None, typer.Option(metavar="NAME", help="Search this stage only.")] = None,
    runs: Annotated[int | None, typer.Option(metavar="N", help="Weights to try. Default: 3 × (sources + 1).")] = None,
    model: Model = None,
    seeds: Seeds = 3,
    tokens: Tokens = None,
    evals: EvalPaths = None,
    weights: Weights = None,
    overrides: Overrides = None,
    executor: ExecutorName = "local",
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Propose better weights, check them, and write best.yaml."""
    import curate_train
    from curate.config import parse_overrides
    from curate_train import display

    record = curate_train.search(
        mixture,
        out=out,
        stage=stage,
        runs=runs,
        model=model,
        seeds=seeds,
        tokens=tokens,
        evals=evals or [],
        weights=_weights(weights),
        overrides=parse_overrides(overrides or []),
        executor=executor,
        workers=workers,
    )
    console.print_json(record.model_dump(mode="json")) if as_json else display.show_search(record)
    display.show_notices(record.notices)
    _warn(record.check)


@app.command()
def generate(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The folder of a trained model.")],
    prompt: Annotated[str, typer.Option(metavar="TEXT", help="How the text begins.")] = "",
    count: Annotated[int, typer.Option(min=1, metavar="N", help="Texts to sample.")] = 1,
    tokens: Annotated[int, typer.Option(min=0, metavar="N", help="The most tokens to add.")] = 200,
    temperature: Annotated[float, typer.Option(min=0, metavar="T", help="0 always takes the likeliest token.")] = 0.8,
    top_k: Annotated[int, typer.Option(min=0, metavar="N", help="Choose among this many tokens. 0 means all.")] = 50,
    seed: Annotated[int, typer.Option(min=0, max=(1 << 63) - 1, metavar="N", help="For the sampling.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Sample text from a trained model."""
    import curate_train

    texts = curate_train.generate(
        run, prompt, count=count, tokens=tokens, temperature=temperature, top_k=top_k, seed=seed
    )
    console.print_json({"samples": texts}) if as_json else console.say("\n\n---\n\n".join(texts), result=True)
