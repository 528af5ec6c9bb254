"""Figures as the JSON that plotly.js draws. Names pass through `label`, because plotly reads some HTML in them."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from curate.console import short_count

Chart = dict[str, Any]

BINS = 40
KEPT, DROPPED, ELSEWHERE, INK = "#3b7dd8", "#d9534f", "#c3c9d4", "#30363f"
PALETTE = ["#3b7dd8", "#e8883a", "#3fa577", "#b35fc4", "#d9534f", "#8a6d54", "#2aa8b8", "#b9a325", "#7d8798"]


def label(text: object) -> str:
    return html.escape(str(text)[:60], quote=False)


def colours(names: Sequence[str]) -> dict[str, str]:
    return {name: PALETTE[index % len(PALETTE)] for index, name in enumerate(names)}


def chart(traces: Sequence[Chart], x: str, y: str = "", **layout: Any) -> Chart:
    axes = {
        name: {"title": {"text": label(title)}} | layout.pop(name, {}) for name, title in (("xaxis", x), ("yaxis", y))
    }
    return {"data": list(traces), "layout": axes | layout}


def line(name: str, x: Sequence[float], y: Sequence[float | None], colour: str, **more: Any) -> Chart:
    return {
        "name": label(name),
        "x": list(x),
        "y": list(y),
        "mode": "lines",
        "line": {"color": colour, "width": 2},
    } | more


def marks(places: Mapping[str, float], dash: str = "dot") -> Chart:
    """Layout for labelled vertical lines."""
    style = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": INK, "width": 1.2, "dash": dash}}
    note = {"yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False}
    return {
        "shapes": [style | {"x0": x, "x1": x} for x in places.values()],
        "annotations": [note | {"x": x, "text": label(name)} for name, x in places.items()],
    }


def histogram(series: Sequence[tuple[str, str, np.ndarray]], x: str, threshold: float | None = None) -> Chart:
    """Stacks (name, colour, values). Outliers fall into the end bins, and a long tail gets a log axis."""
    everything = np.sort(np.concatenate([values for _, _, values in series]))
    ends = [everything[len(everything) // 200], everything[-1 - len(everything) // 200]]
    low, high = min([*ends, threshold or ends[0]]), max([*ends, threshold or ends[1]])
    logarithmic = low >= 0 and high > 200 and high > 30 * max(low, 1)

    def place(values: Any) -> Any:
        return np.log10(np.maximum(values, 1)) if logarithmic else values

    whole = not logarithmic and bool((everything % 1 == 0).all())
    width = float(place(high) - place(low)) / BINS or 1 / BINS
    width = float(np.ceil(width)) if whole else width
    origin = float(place(low if threshold is None else threshold)) - 0.5 * whole  # a bin's edge is on the threshold
    traces = []
    for name, colour, values in series:
        bins, counts = np.unique((place(np.clip(values, low, high)) - origin) // width, return_counts=True)
        centres = origin + (bins + 0.5) * width
        bars = {"type": "bar", "x": centres.round(6).tolist(), "y": counts.tolist(), "width": width * 0.92}
        traces.append(bars | {"name": name, "marker": {"color": colour}, "hoverinfo": "y+name"})
    # With bars alone, plotly would put its ticks at their centres.
    traces.append({"x": [origin], "y": [0], "mode": "none", "hoverinfo": "skip"})
    steps = [lead * 10**power for power in range(9) for lead in ((1, 3) if high < 300 * max(low, 1) else (1,))]
    ticks = {"tickvals": np.log10(steps).tolist(), "ticktext": list(map(short_count, steps))} if logarithmic else {}
    mark = {} if threshold is None else marks({f"{threshold:,g}": float(place(threshold))}, "dash")
    return chart(traces, x, "documents", barmode="stack", showlegend=False, xaxis=ticks, **mark)
