"""Estimates with their intervals: side by side, or along an axis of time or k.

The parts of a plot take a table whose column ``at`` places each row's ``estimate``, ``low`` and ``high``.
"""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from pandas import DataFrame

from xdrift.explain.excess import OUTCOME_WORDS
from xdrift.intervals import with_limits
from xdrift.plots.style import (
    BLUE,
    FIXED,
    INK,
    MOST,
    RULE,
    Look,
    Looks,
    Plot,
    finished,
    marks,
    name_ticks,
    panels,
    scale,
    series,
)

_POINT: Look = {"marker": "o", "ls": "", "zorder": 3}
_PAPER_SEED: Look = {"marker": "x", "ls": "", "zorder": 4}


def points(ax: Axes, table: DataFrame, upright: bool = True, ms: float = 4.5, **look: Any) -> None:
    """A point for each estimate, with a stroke for any interval."""
    strokes, x, y = (ax.vlines, "at", "estimate") if upright else (ax.hlines, "estimate", "at")
    if "low" in table:
        strokes(table["at"], table["low"], table["high"], color=look["color"], lw=ms / 4.2)
    ax.plot(table[x], table[y], ms=ms, **_POINT | look)


def marked_points(ax: Axes, table: DataFrame, by: str, looks: Looks) -> None:
    """Upright `points`, each with the look for its value of `by`."""
    for name, look in looks.items():
        points(ax, table[table[by] == name], **look)


def ribbon(ax: Axes, table: DataFrame, color: str, **look: Any) -> None:
    """A line of estimates in a band, whose edges show through other bands."""
    ax.plot(table["at"], table["estimate"], color=color, zorder=3, **look)
    ax.fill_between(table["at"], table["low"], table["high"], fc=(color, 0.12), ec=(color, 0.6), lw=0.5)


def facets(
    table: DataFrame, panel: str | None, height: float, columns: int = 2, **sharing: bool
) -> tuple[Plot, dict[Axes, DataFrame]]:
    """A figure with titled axes for each value of `panel`, and the rows of each."""
    parts = _groups(table, panel)
    figure, axes = panels(len(parts), height, columns, **sharing)
    for ax, title in zip(axes, parts):
        ax.set_title(title)
    return figure, dict(zip(axes, parts.values()))


@finished
def dots(
    table: DataFrame,
    y: str,
    xlabel: str,
    *,
    hue: str | None = None,
    verdict: str | None = None,
    words: Mapping[str, str] = OUTCOME_WORDS,
    panel: str | None = None,
    reference: float | dict[Any, float] | None = 0,
    margin: float = 0,
    percent: bool = False,
    reach: float = np.inf,
    columns: int = 2,
    sharex: bool = False,
) -> Plot:
    """A forest plot: a row for each value of `y`, in which its estimates stand side by side.

    A point's look tells its `hue`, or else its `verdict`, which the legend calls by `words`. `margin` shades what
    counts as no effect round `reference`. No interval goes farther from zero than `reach`, and an arrow marks what
    runs on.
    """
    table = with_limits(table)
    row, names = pd.factorize(table[y])
    slot = pd.factorize(table[hue])[0] if hue else table.groupby([y, panel or y]).cumcount()
    kinds = table[hue or verdict or y]
    if hue:
        looks = with_markers(kinds)
    elif verdict:
        looks = marks(kinds, words)
    else:
        kinds = kinds.map(lambda name: FIXED.get(name, BLUE))
        looks = {colour: {"color": colour} for colour in kinds}
    abreast = slot.max() + 1
    table = table.assign(at=row + min(0.26, 0.75 / abreast) * (slot - slot.max() / 2), looks_like=kinds)

    height = max(0.8 + len(names) * min(0.14 + 0.1 * abreast, 0.5), 1.5)
    figure, parts = facets(table, panel, height, columns, sharex=sharex, sharey=True)
    name_ticks(figure.panels[0].yaxis, names)
    for ax, part in parts.items():
        for name, look in looks.items():
            _points_within(reach, ax, part[part["looks_like"] == name], ms=5.5 if abreast < 5 else 4, **look)
        line = reference.get(part[panel].iloc[0]) if isinstance(reference, dict) else reference
        scale(ax.xaxis, line, margin, percent)
        if abreast > 1:
            for below in range(1, len(names)):
                ax.axhline(below - 0.5, **RULE)
        ax.set(xlabel=xlabel, ylim=(len(names) - 0.5, -0.5))
    return figure


def _points_within(reach: float, ax: Axes, table: DataFrame, **look: Any) -> None:
    """Level `points`, cut off at `reach` on either side, with an arrow for each that runs on."""
    values = table.set_index("at")[["estimate", "low", "high"]]
    shown = values.clip(-reach, reach)
    shown.loc[values["estimate"].abs() > reach, "estimate"] = np.nan
    points(ax, shown.reset_index(), upright=False, **look)
    for side, arrow in ((-1, "<"), (1, ">")):
        for at in values.index[(side * values).max(axis="columns") > reach]:
            ax.plot(side * reach, at, arrow, color=look["color"])


@finished
def lines(
    table: DataFrame,
    x: str,
    ylabel: str,
    *,
    hue: str | None = None,
    panel: str | None = None,
    xlabel: str = "",
    reference: float | None = None,
    percent: bool = False,
    sharey: bool = False,
    paper_seed: bool = False,
) -> Plot:
    """The ``estimate`` column against `x`, with a line for each `hue` and axes for each `panel`.

    The lines are shifted a little along `x`, so that no interval hides another. With many steps, a band stands
    for a line's intervals, and of many lines only the first has one. `paper_seed` marks the column of that name.
    """
    step, steps = pd.factorize(table[x])
    numeric = steps.dtype.kind in "if"
    table = with_limits(table).assign(at=table[x] if numeric else step)
    is_dense = max(len(steps), len(_groups(table, hue))) > MOST
    looks_of = series if is_dense else with_markers
    looks = looks_of(table[hue]) if hue else {"": {"color": BLUE}}
    figure, parts = facets(table, panel, 3.0 if len(_groups(table, panel)) < 3 else 2.3, sharey=sharey)
    for ax, part in parts.items():
        own = _groups(part, hue)
        for (name, line), shift in zip(own.items(), _shifts(part["at"], len(own), figure.columns)):
            look = looks[name]
            if not is_dense:
                line = line.assign(at=line["at"] + shift)
                points(ax, line, ls="-", **look)
            elif len(looks) <= MOST or name == next(iter(looks)):
                ribbon(ax, line, **look)
            else:
                ax.plot(line["at"], line["estimate"], lw=0.6, **look)
            if paper_seed:
                ax.plot(line["at"], line["paper_seed"], color=look["color"], **_PAPER_SEED)
        if not numeric:
            name_ticks(ax.xaxis, steps, 8 if len(parts) == 1 and steps.astype(str).str.len().max() < 7 else 5)
            ax.set_xlim(-0.4, len(steps) - 0.6)
        elif len(steps) <= MOST:
            ax.set_xticks(part[x].unique())
        else:
            ax.locator_params("x", nbins=6, integer=True)
        scale(ax.yaxis, reference, percent=percent)
        ax.set(xlabel=xlabel or x, ylabel=ylabel if ax in figure.panels[::2] else "")
    if paper_seed:
        ax.plot([], color=INK, label="the paper's seed", **_PAPER_SEED)
    return figure


def _shifts(places: pd.Series, n_series: int, columns: int) -> np.ndarray:
    """How far each series moves aside: about a marker's width from the next, and never as far as another step."""
    steps = np.unique(places)
    apart = 0.05
    if len(steps) > 1:
        apart = min(0.015 * columns * np.ptp(steps), 0.7 * np.diff(steps).min() / n_series)
    return apart * (np.arange(n_series) - (n_series - 1) / 2)


def with_markers(names: Iterable[Any]) -> Looks:
    """The look of each series, with a marker of its own."""
    looks = series(names)
    for look, marker in zip(looks.values(), cycle("osD^vP<X")):
        look["marker"] = marker
    return looks


def _groups(table: DataFrame, column: str | None) -> dict[Any, DataFrame]:
    return dict(list(table.groupby(column, sort=False))) if column else {"": table}
