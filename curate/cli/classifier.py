"""Commands for quality classifiers."""

from typing import Annotated

import typer

from curate import console
from curate.cli.options import AsJson

app = typer.Typer()
classifier = typer.Typer(help="Make quality classifiers for the `classify` step.", no_args_is_help=True)
app.add_typer(classifier, name="classifier")


@classifier.command()
def train(
    out: Annotated[str, typer.Option(metavar="MODEL", help="The file to write.")],
    labels: Annotated[str | None, typer.Argument(help="Labelled documents: a file, a folder or a corpus.")] = None,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of scores or labels.")] = None,
    good: Annotated[str | None, typer.Option(metavar="NAME", help="If the labels are names, the wanted one.")] = None,
    positive: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Wanted documents, unlabelled.")] = None,
    negative: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Documents to tell them from.")] = None,
    text: Annotated[str, typer.Option(metavar="COLUMN", help="The column of text.")] = "text",
    threshold: Annotated[float | None, typer.Option(metavar="X", help="Give the AUC for labels of X or more.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train a fast quality scorer, and print its held-out figures."""
    from curate.classifiers.training import train_classifier

    result = train_classifier(
        labels,
        out=out,
        label=label,
        good=good,
        positive=positive or (),
        negative=negative or (),
        text=text,
        threshold=threshold,
    )
    unusable = f"; {result.documents_unusable:,} had no text or no label" if result.documents_unusable else ""
    console.say(f"Wrote {result.model}, from {result.documents:,} of {result.documents_read:,} documents{unusable}.")
    if as_json:
        console.print_json(result)
        return
    figures = f"AUC {result.auc:.3f} for labels of {result.threshold:g} or more, Spearman {result.spearman:.3f}"
    console.say(f"On {result.held_out:,} held-out documents: {figures}.", result=True)
    rows = [
        (f"{cut.label:.3g}", f"{cut.share:.1%}", f"{cut.auc:.3f}", f"{cut.min_score:.3g}", f"{cut.precision:.0%}")
        for cut in result.cuts
    ]
    console.table((">label from", ">share", ">AUC", ">min_score for that share", ">precision"), rows, result=True)
