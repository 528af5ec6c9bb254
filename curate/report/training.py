"""What the reports of a mixture, a run, a score and a search show. They read JSON, and import no trainer."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import orjson

from curate import storage
from curate.report import charts
from curate.report.charts import Chart
from curate.report.page import Page

MAX_POINTS, MAX_LINES, MAX_PLANS = 200, 24, 12
Record = dict[str, Any]


def _schedule(plan: Record) -> Record:
    largest = sorted(plan["sources"], key=lambda name: -plan["sources"][name]["tokens"])
    groups = {name: [name] for name in largest[: len(charts.PALETTE) - 1]}
    if rest := largest[len(groups) :]:
        groups[rest[0] if len(rest) == 1 else f"{len(rest)} others"] = rest
    stages, start, corners = plan["stages"], 0, []
    for before, stage in zip([stages[0], *stages], stages, strict=False):
        ramped = start + stage["tokens"] * stage["ramp_steps"] / max(stage["steps"], 1)
        corners += [(start, before), (ramped, stage), (start + stage["tokens"], stage)]
        start += stage["tokens"]
    traces = []
    for (group, names), colour in zip(groups.items(), charts.PALETTE, strict=False):
        weights = [sum(stage["sources"][name]["weight"] for name in names) for _, stage in corners]
        trace = charts.line(group, [x for x, _ in corners], weights, colour, stackgroup="all", fillcolor=f"{colour}cc")
        traces.append(trace | {"line": {"width": 0}})
    chart = charts.chart(traces, "tokens", "share", yaxis={"tickformat": ".0%", "range": [0, 1]}, **_stage_marks(plan))
    return {"plan": plan, "chart": chart, "sources": {name: plan["sources"][name] for name in largest[:100]}}


def _stage_marks(plan: Record) -> Chart:
    starts = np.cumsum([0, *(stage["tokens"] for stage in plan["stages"])]).tolist()
    named = dict(zip((stage["name"] for stage in plan["stages"][:MAX_LINES]), starts, strict=False))
    return charts.marks(named) if len(named) > 1 else {}


def _metrics(folder: str) -> list[Record]:
    address = f"{folder}/metrics.jsonl"
    return list(map(orjson.loads, storage.read_bytes(address).splitlines())) if storage.exists(address) else []


def _curve(name: str, colour: str, points: Sequence[tuple[int, float | None]], **style: Any) -> Chart:
    """Means over equal stretches, so that a chart has the same size for any length of run."""
    finite = np.array([point for point in points if point[1] is not None]).reshape(-1, 2)
    means = [part.mean(axis=0) for part in np.array_split(finite, MAX_POINTS) if len(part)]
    return charts.line(name, [round(x) for x, _ in means], [round(y, 4) for _, y in means], colour, **style)


def _losses(metrics: Sequence[Record], plan: Record) -> Chart:
    traces = []
    for name, colour in charts.colours(list(plan["sources"])[:MAX_LINES]).items():
        train, held_out = ([(m["tokens"], m[kind].get(name)) for m in metrics] for kind in ("sources", "validation"))
        traces.append(_curve(f"{name}: training", colour, train, opacity=0.45))
        traces.append(_curve(f"{name}: validation", colour, held_out, mode="lines+markers"))
    return charts.chart(
        [trace for trace in traces if trace["x"]], "tokens", "loss (nats a token)", **_stage_marks(plan)
    )


def mixture_page(address: str) -> Page:
    from curate.mixture.mixture import Mixture

    plan = Mixture.load(address).plan().to_dict()
    return Page("mixture.html", plan["name"], {"schedule": _schedule(plan)})


def _run_page(folder: str, run: Record) -> Page:
    metrics = _metrics(folder)
    rate = _curve("rate", charts.INK, [(m["tokens"], m["learning_rate"] * 1e3) for m in metrics])
    values = {
        "run": run,
        "losses": _losses(metrics, run["plan"]),
        "rate": charts.chart([rate], "tokens", "learning rate × 1,000", showlegend=False),
        "schedule": _schedule(run["plan"]),
    }
    return Page("run.html", run["name"], values)


def _ranking(mixtures: Sequence[Record]) -> Chart:
    ranked = [mixture for mixture in mixtures if mixture["rank"]]
    names = [charts.label(f"{mixture['rank']}.  {mixture['name']}") for mixture in ranked]
    widths = [mixture["interval"][1] - mixture["bpb"] if mixture["interval"] else 0 for mixture in ranked]
    seeds = [(bpb, row) for row, mixture in enumerate(ranked) for bpb in mixture["seeds"]]
    each: Chart = {"name": "one seed", "x": [x for x, _ in seeds], "y": [y for _, y in seeds], "mode": "markers"}
    means: Chart = {
        "name": "mean and interval",
        "x": [mixture["bpb"] for mixture in ranked],
        "y": list(range(len(ranked))),
    }
    means |= {"mode": "markers", "marker": {"color": charts.KEPT, "size": 11}, "error_x": {"array": widths}}
    rows = {"tickvals": means["y"], "ticktext": names, "range": [len(ranked) - 0.5, -0.5]}
    traces = [each | {"marker": {"color": charts.ELSEWHERE, "size": 7}}, means]
    return charts.chart(traces, "held-out bits per byte (lower is better)", yaxis=rows, height=130 + 38 * len(ranked))


def _score_values(folder: str, score: Record) -> Record:
    mixtures, details, curves = score["mixtures"], [], []
    for index, (mixture, colour) in enumerate(zip(mixtures[:MAX_LINES], charts.PALETTE * 3, strict=False)):
        run = f"{folder}/{mixture['runs'][0]}"
        metrics = _metrics(run)
        curves.append(_curve(mixture["name"], colour, [(m["tokens"], m["loss"]) for m in metrics]))
        if index < MAX_PLANS:
            samples = storage.read_json(f"{run}/run.json")["samples"] if storage.exists(f"{run}/run.json") else []
            figures = {"schedule": _schedule(mixture["plan"]), "losses": _losses(metrics, mixture["plan"])}
            details.append(mixture | figures | {"samples": samples})
    names = [each["name"] for each in score["evals"]]
    best = {name: min((m["evals"][name] for m in mixtures if name in m["evals"]), default=None) for name in names}
    curve = charts.chart(curves, "tokens", "training loss (nats a token)")
    return {"score": score, "ranking": _ranking(mixtures), "best": best, "curves": curve, "details": details}


def _score_page(folder: str, score: Record) -> Page:
    return Page("score.html", os.path.basename(folder), _score_values(folder, score))


def _search_page(folder: str, search: Record) -> Page:
    measured, predicted = ([trial[key] for trial in search["trials"]] for key in ("bpb", "predicted"))
    span = [min(measured), max(measured)]
    traces = [
        charts.line("equal", span, span, charts.ELSEWHERE),
        charts.line("run", predicted, measured, charts.KEPT, mode="markers"),
    ]
    fit = charts.chart(traces, "predicted without the run", "measured bits per byte", showlegend=False)
    return Page("search.html", search["name"], _score_values(folder, search["check"]) | {"search": search, "fit": fit})


PAGES: dict[str, Callable[[str, Record], Page]] = {"search": _search_page, "score": _score_page, "run": _run_page}
