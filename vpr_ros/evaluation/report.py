"""One HTML file that holds its own pictures."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from vpr_ros.common.arrays import Array, evenly, top
from vpr_ros.common.files import atomically
from vpr_ros.common.scores import everywhere
from vpr_ros.evaluation.methods import Result
from vpr_ros.evaluation.traverse import Traverse, thumbnail
from vpr_ros.evaluation.truth import Truth
from vpr_ros.matching.base import MatchSettings
from vpr_ros.matching.published.music import Sic

MISTAKES = 12
MAX_SIDE = 1000  # of a drawn matrix


def write_report(
    file: Path, title: str, traverse: Traverse, truth: Truth, results: list[Result]
) -> None:
    page = Environment(loader=PackageLoader("vpr_ros.evaluation", "."), autoescape=True)
    settings = results[-1].method.settings
    html = page.get_template("report.html").render(
        title=title,
        traverse=traverse,
        unmatched=sum(not len(places) for places in truth),
        results=results,
        curves=_png(_curves(results)),
        matrices={name: _png(_matrices(traverse, name, settings)) for name in traverse.techniques},
        choices=_png(_choices(traverse, results)),
        mistakes=_mistakes(traverse, truth, results[-1]),
    )
    with atomically(file) as path:
        path.write_text(html, "utf-8", "replace")


def _curves(results: list[Result]) -> Figure:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    for index, result in enumerate(results):
        axes.plot(
            *result.curve[::-1], "-" if index < 10 else "--", label=_plain(result.method.name)
        )
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.01), ylim=(0, 1.02))
    figure.legend(loc="outside right upper")
    return figure


def _matrices(traverse: Traverse, name: str, settings: MatchSettings) -> Figure:
    """Figure 3 of MuSIC."""
    count, places = len(traverse.queries), traverse.route.places
    sic, rows = Sic(places, settings.history, settings.window), []
    shown, columns = set(evenly(count, MAX_SIDE).tolist()), evenly(places, MAX_SIDE)
    for index, query in enumerate(traverse.queries):
        sic.push(scores := everywhere(query.scored.scores.get(name, np.zeros(places))))
        if index in shown:
            theta, candidates = np.full(places, np.nan), top(scores, settings.top_k)
            theta[candidates] = sic.consistency(candidates)
            rows.append(
                np.array([scores, theta])[:, columns] * (1 if query.scored.scores else np.nan)
            )
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    titles = ("scores", "sequential consistency")
    for axes, matrix, title in zip(figure.subplots(1, 2), np.stack(rows, 1), titles, strict=True):
        figure.colorbar(axes.imshow(matrix, aspect="auto", extent=(0, places, count, 0)))
        axes.set(title=title, xlabel="place", ylabel="query")
    return figure


def _choices(traverse: Traverse, results: list[Result]) -> Figure:
    """Figure 5 of MuSIC."""
    names = traverse.techniques
    results = [result for result in results if len(result.method.techniques) > 1] or results[-1:]
    figure = Figure(figsize=(9, 0.6 + 1.2 * len(results)), layout="constrained")
    for axes, result in zip(
        figure.subplots(len(results), squeeze=False)[:, 0], results, strict=True
    ):
        chosen = [names.index(d.technique) if d.technique else np.nan for d in result.matches]
        axes.scatter(range(len(chosen)), chosen, 8, np.where(result.right, "tab:blue", "tab:red"))
        axes.set_yticks(range(len(names)), map(_plain, names))
        axes.set(title=_plain(result.method.name), ylim=(-0.5, len(names) - 0.5))
    figure.supxlabel("query")
    return figure


def _mistakes(traverse: Traverse, truth: Truth, result: Result) -> list[dict[str, Any]]:
    """The wrong matches that the method was surest of."""

    def place(index: int) -> dict[str, str]:
        if not (map := traverse.map):
            return {"caption": f"place {index}"}
        found = map.place(index)
        caption = f"place {index}: {found.name} {found.label}"
        return {"caption": caption, "image": _uri("jpeg", thumbnail(map.image(index)))}

    wrong = [i for i, d in enumerate(result.matches) if d.place >= 0 and not result.right[i]]
    rows = []
    for index in sorted(wrong, key=lambda i: -result.matches[i].score)[:MISTAKES]:
        query, right = traverse.queries[index], truth[index]
        cells = [
            {"caption": f"query {index}: {query.name}", "image": _uri("jpeg", query.jpeg)},
            place(result.matches[index].place),
            place(_middle(right)) if len(right) else {"caption": "no true match"},
        ]
        rows.append({"score": result.matches[index].score, "cells": cells})
    return rows


def _middle(places: Array) -> int:
    return int(places[len(places) // 2])


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # or Matplotlib reads it as mathematics


def _png(figure: Figure) -> str:
    figure.savefig(stream := io.BytesIO(), format="png", dpi=100)
    return _uri("png", stream.getvalue())


def _uri(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}" if data else ""
