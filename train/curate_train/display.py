"""The records as tables and sentences for a terminal."""

from collections.abc import Iterable

from curate.console import say, short_count, short_time, table
from curate_train.records import BEST_MIXTURE, Finding, RunRecord, ScoreRecord, SearchRecord

SPIKE_DOCUMENTS = 5


def show_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        say(f"note: {notice}")


def show_findings(findings: Iterable[Finding], name: str) -> None:
    for finding in findings:
        say(f"{name}: {finding.title}. {finding.evidence} {finding.remedy}")


def show_run(record: RunRecord) -> None:
    ending = {"finished": "Trained on", "stopped_early": "Stopped early after", "diverged": "Diverged after"}
    use = f", {record.flops_utilisation:.0%} of peak FLOPs" if record.flops_utilisation else ""
    speed = f"{short_count(record.tokens_per_second)} tokens/s on {record.hardware}{use}"
    spent = f"{short_count(record.tokens)} tokens in {short_time(record.seconds)}"
    say(f"{ending[record.status]} {spent} ({speed}).", result=True)
    rows = [
        [
            name,
            f"{each.loss:.4f}",
            f"{each.bpb:.4f}",
            f"{each.bytes:,}",
            "" if each.accuracy is None else f"{each.accuracy:.1%}",
        ]
        for name, each in record.evals.items()
    ]
    if rows:
        accuracy = ">accuracy" if any(row[-1] for row in rows) else ""
        table(["eval", ">loss", ">bits per byte", ">bytes", accuracy], rows, result=True)


def show_spikes(record: RunRecord) -> None:
    for spike in record.spikes:
        names = ", ".join(f"{each.source}/{each.id}" for each in spike.documents[:SPIKE_DOCUMENTS])
        rest = f", and more in {record.FILE}" if len(spike.documents) > SPIKE_DOCUMENTS else ""
        say(f"Loss spike at step {spike.step} ({spike.loss:.2f}, not {spike.expected:.2f}). Documents: {names}{rest}")


def show_score(record: ScoreRecord) -> None:
    names, rows = [each.name for each in record.evals], []
    for each in record.mixtures:
        if each.bpb is None:
            rows.append(["-", each.name, "diverged"])
            continue
        interval = "{:.4f} to {:.4f}".format(*each.interval) if each.interval else "-"
        accuracy = {name: f" ({value:.1%})" for name, value in each.accuracy.items()}
        evals = [f"{each.evals[name]:.4f}{accuracy.get(name, '')}" for name in names]
        rows.append([str(each.rank), each.name, f"{each.bpb:.4f}", interval, *evals])
    seeds = f"{record.seeds} seed{'s' * (record.seeds > 1)}"
    runs = f"{record.model}, {short_count(record.tokens)} tokens, {seeds}"
    say(f"Held-out bits per byte, lower is better ({runs})", result=True)
    table([">rank", "mixture", ">overall", ">interval", *(f">{name}" for name in names)], rows, result=True)
    if record.smallest_gap is not None:
        gap = f"{record.smallest_gap:.4f}"
        say(f"The smallest gap that these runs could show is {gap}. Closer mixtures share a rank.", result=True)
    if record.differences:
        say(f"An ablation of: {'; '.join(record.differences)}.", result=True)


def show_search(record: SearchRecord) -> None:
    laws = [[name, law.form, f"{law.error:.4f}", f"{law.spearman:.2f}"] for name, law in record.laws.items()]
    table(["eval", "law", ">held-out error", ">Spearman"], laws, result=True)
    say("", result=True)
    rows = [[name, *(f"{each[name]:.1%}" for each in (*record.weights.values(), record.caps))] for name in record.caps]
    table(["source", *(f">{name}" for name in record.weights), ">cap"], rows, result=True)
    say("", result=True)
    show_score(record.check)
    say(f"{record.verdict} {BEST_MIXTURE} holds '{record.best}'.", result=True)
