"""Estimates marked by their verdicts: a report's answers, published claims, the excess and the no-drift bands."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame

from xdrift.explain.excess import MARGIN, OUTCOME_WORDS
from xdrift.finding import WORDS, Finding
from xdrift.intervals import limits, with_limits
from xdrift.plots import style
from xdrift.plots.estimates import dots, facets, marked_points, points
from xdrift.plots.style import Look, Plot, finished, scale, short, wrapped

_EXCESS = "excess: the share that moves beyond chance"
_BAND_REACH = 4
"""Half-widths of a no-drift band from its middle to the edge of the figure."""


@finished
def answers(findings: Sequence[Finding], questions: Mapping[str, str]) -> Plot:
    """A row for each question, by its finding's name: the verdict, and the interval on a scale of its own."""
    figure, (ax,) = style.panels(1, 0.95 * len(questions))
    by_name = {each.name: each for each in findings}
    zero = 0.78  # across the figure, which runs from 0 to 1
    small: Look = {"size": 9, "color": "#555555"}
    for row, (name, question) in enumerate(questions.items()):
        finding = by_name[name]
        outcome = "wandering" if finding.doubt else finding.verdict
        look = style.VERDICTS[outcome]
        interval = limits(finding.estimate)
        ax.text(0, row + 0.08, wrapped(question, 32), va="top")
        ax.text(0, row + 0.68, short(finding.measure, 54), **small)
        ax.text(
            0,
            row + 0.89,
            style.signed(format(interval, ".2f" if name == "covariate_drift" else ".1%")),
            **small,
        )
        verdict = wrapped((OUTCOME_WORDS | WORDS)[outcome], 12)
        ax.text(1, row + 0.08, verdict, color=look["color"], size=9, weight="bold", ha="right", va="top")
        values = with_limits(DataFrame({"estimate": [interval]}))
        strip = zero + 0.2 * values / (values.abs().max(axis=None) or 1)
        points(ax, strip.assign(at=row + 0.78), upright=False, ms=7, **look)
        ax.vlines(zero, row + 0.62, row + 0.94, color=style.INK, lw=0.8)
        ax.axhline(row + 1, **style.RULE)
    ax.set(xlim=(0, 1), ylim=(len(questions), 0), yticks=[])
    ax.set_xticks([zero], ["no effect"], **small)
    style.unframe(ax)
    return figure


@finished
def claim(table: DataFrame, words: Mapping[str, str], statement: str = "") -> Plot:
    """A forest plot by dataset under each ``title``, a quantity behind one claim. `words` name the verdicts."""
    quantities = table.drop_duplicates("title")
    figure = dots(
        table,
        "dataset",
        "",
        verdict="verdict",
        words=words,
        panel="title",
        reference=None,
        # A change from nearly nothing would flatten all the others.
        reach=3 if quantities["spec"].str.endswith("%").all() else np.inf,
        columns=3 if len(quantities) == 3 else 2,
    )
    figure.question = statement
    for ax, each in zip(figure.panels, quantities.itertuples()):
        scale(ax.xaxis, each.null, each.margin, each.spec.endswith("%"))
        ax.set_xlabel(each.published and f"published: {each.published}")
        if figure.columns > 1:  # the datasets' names leave room for only a few labels such as "−300%"
            ax.locator_params("x", nbins=3)
    return figure


@finished
def excess_dots(table: DataFrame, y: str, xlabel: str, **layout: Any) -> Plot:
    """A forest plot of the excess, marked by ``outcome``."""
    figure = dots(table, y, xlabel, verdict="outcome", margin=MARGIN, percent=True, sharex=True, **layout)
    figure.question = style.DID_THEY_CHANGE
    return figure


@finished
def excess_curves(cuts: DataFrame) -> Plot:
    """Each ``dataset``'s excess against the ``share`` of its rows at which it was cut, marked by ``outcome``."""
    cuts = with_limits(cuts).assign(at=cuts["share"])
    figure, parts = facets(
        cuts, "dataset", 1.9, 4 if cuts["dataset"].nunique() <= 12 else 5, sharex=True, sharey=True
    )
    for ax, part in parts.items():
        ax.plot(part["at"], part["estimate"], color=style.GREY, lw=0.8)
        marked_points(ax, part, "outcome", style.marks(cuts["outcome"]))
        scale(ax.yaxis, 0, MARGIN, percent=True)
        scale(ax.xaxis, percent=True)
        ax.set(title=short(ax.get_title(), 16), xticks=cuts["at"].agg(["min", "max"]), xmargin=0.15)
    figure.question = style.DID_THEY_CHANGE
    figure.supxlabel("the end date, as a share of the table's rows", size=10)
    figure.supylabel(wrapped(_EXCESS, 50 if len(parts) > 4 else 22), size=10)
    return figure


@finished
def crossed(cells: DataFrame) -> Plot:
    """The excess under each ``condition``, with axes for each ``kind`` of model and each retrain."""
    cells = cells.sort_values("model", kind="stable")
    table = cells.assign(outcome=cells["verdict"], title=cells["kind"] + ", " + cells["model"])
    return _with_conditions(excess_dots(table, "condition", "excess", panel="title", columns=3), cells)


@finished
def by_retrain(cells: DataFrame) -> Plot:
    """The same with the retrains side by side, and without verdicts."""
    figure = dots(
        cells, "condition", "excess", hue="model", panel="kind", percent=True, sharex=True, columns=3
    )
    return _with_conditions(figure, cells)


def _with_conditions(figure: Plot, cells: DataFrame) -> Plot:
    """With each condition's whole name, and room for it."""
    names = [wrapped(name, 18) for name in cells["condition"].unique()]
    figure.panels[0].set_yticklabels(names, size=9)
    figure.set_figheight((1 + 0.11 * len(names)) * figure.get_figheight())
    return figure


@finished
def bands(table: DataFrame, most: int = 10) -> Plot:
    """Each score on an axis stretched so that all the no-drift bands line up, with the score printed beside it.

    Bands differ in width a hundredfold, so on one scale most would be slivers. The `most` first features are
    shown, and so are those that a chapter names: for each score the lowest, the highest, and the first five on
    each side of their bands.
    """
    table = table.reset_index(drop=True)
    placed = pd.concat(_against_band(table, score) for score in table if f"{score} low" in table)
    shown = placed[placed["stands_out"].groupby(level=0).transform("any") | (placed.index < most)]
    figure = dots(
        shown.reset_index(),
        "feature",
        "",
        verdict="side",
        words={"yes": "inside", "no": "outside"},
        panel="score",
        reference=None,
        reach=_BAND_REACH,
    )
    edge = _BAND_REACH + 2.3
    for ax, (_, values) in zip(figure.panels, shown.groupby("score", sort=False)["value"]):
        if shown["estimate"].abs().max() > _BAND_REACH:
            ax.plot([], ">", color=style.RED, label="far outside")
        ax.axvspan(-1, 1, label="no-drift band", **style.BAND)
        for row, value in enumerate(values):
            ax.text(
                edge, row, format(value, ".3f" if abs(value) < 10 else ".0f"), ha="right", va="center", size=9
            )
            ax.axhline(row, xmax=0.8, **style.RULE)
        ax.set_xticks([-2.7, 0, 2.7], ["lower", "band", "higher"])
        ax.set_xlim(-_BAND_REACH - 0.4, edge)
        style.unframe(ax)
    return figure


def _against_band(table: DataFrame, score: str) -> DataFrame:
    """One score of each feature. The ``estimate`` is its place on a scale on which its band runs from -1 to 1."""
    value, low, high = (table[score + part] for part in ("", " low", " high"))
    below = value < low
    above = value > high
    stands_out = (below & (below.cumsum() <= 5)) | (above & (above.cumsum() <= 5))
    stands_out[[value.idxmin(), value.idxmax()]] = True
    return table.assign(
        score=score,
        value=value,
        estimate=(2 * value - low - high) / (high - low).clip(lower=1e-12),
        side=np.where(below | above, "no", "yes"),
        stands_out=stands_out,
    )
