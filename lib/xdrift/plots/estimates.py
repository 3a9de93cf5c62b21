"""Estimates with their intervals: side by side, or along an axis of time or k."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from xdrift.explain.excess import OUTCOME_WORDS
from xdrift.intervals import with_limits
from xdrift.plots import style
from xdrift.plots.style import Look, Plot, finished

_MARKERS = "osD^vP<X"
_POINT: Look = {"marker": "o", "ls": "", "ms": 5.5, "zorder": 3}
_PAPER_SEED: Look = {"marker": "x", "ls": "", "zorder": 4}


def points(ax: Axes, table: pd.DataFrame, at: str, look: Look, upright: bool = True) -> None:
    """Each row's ``estimate``, with a stroke from any ``low`` to ``high``. The column `at` places it."""
    strokes, x, y = (ax.vlines, at, "estimate") if upright else (ax.hlines, "estimate", at)
    look = _POINT | look
    if "low" in table:
        strokes(table[at], table["low"], table["high"], color=look["color"], lw=look["ms"] / 4.2)
    ax.plot(table[x], table[y], **look)


def marked_points(ax: Axes, table: pd.DataFrame, at: str, by: str, marks: dict[str, Look]) -> None:
    """Upright `points`, each with the mark for its value of `by`."""
    for name, look in marks.items():
        points(ax, table[table[by] == name], at, dict(look, ms=4.5))


def facets(
    table: pd.DataFrame, panel: str | None, height: float, columns: int = 2, **sharing: bool
) -> tuple[Plot, list[tuple[Axes, Any, pd.DataFrame]]]:
    """A figure with titled axes for each value of `panel`, and each one's title and rows."""
    parts = _groups(table, panel)
    figure, axes = style.panels(len(parts), height, columns, **sharing)
    for ax, title in zip(axes, parts):
        ax.set_title(title)
    return figure, list(zip(axes, parts, parts.values()))


@finished
def dots(
    table: pd.DataFrame,
    y: str,
    xlabel: str | Mapping[Any, str],
    *,
    hue: str | None = None,
    verdict: str | None = None,
    words: Mapping[str, str] = OUTCOME_WORDS,
    panel: str | None = None,
    reference: float | Mapping[Any, float] | None = 0,
    margin: float | Mapping[Any, float] | None = None,
    percent: bool | Mapping[Any, bool] = False,
    reach: float = np.inf,
    columns: int = 2,
    sharex: bool = False,
) -> Plot:
    """A forest plot: a row for each value of `y`, in which its estimates stand side by side.

    A point's look tells its `hue`, or else its `verdict`, which the legend calls by `words`. `margin` shades what
    counts as no effect round `reference`. Those two, `xlabel` and `percent` may be given by `panel`. No interval
    goes farther from zero than `reach`, and an arrow marks what runs on.
    """
    table = with_limits(table).reset_index(drop=True)
    row, names = pd.factorize(table[y])
    slot = pd.factorize(table[hue])[0] if hue else table.groupby([y, panel or y]).cumcount()
    kinds = table[hue or verdict or y]
    if hue:
        looks = with_markers(kinds)
    elif verdict:
        looks = style.marks(kinds, words)
    else:
        kinds = kinds.map(lambda name: style.FIXED.get(name, style.BLUE))
        looks = {colour: {"color": colour} for colour in kinds}
    abreast = slot.max() + 1
    table["at"] = row + min(0.26, 0.75 / abreast) * (slot - slot.max() / 2)

    height = max(0.8 + len(names) * min(0.14 + 0.1 * abreast, 0.5), 1.5)
    figure, parts = facets(table, panel, height, columns, sharex=sharex, sharey=True)
    style.name_ticks(figure.panels[0].yaxis, names)
    for ax, title, part in parts:
        for name, look in looks.items():
            own = part[kinds[part.index] == name]
            _points_within(reach, ax, own, look if abreast < 5 else dict(look, ms=4))
        style.scale(ax.xaxis, _for(reference, title), _for(margin, title), _for(percent, title))
        if abreast > 1:
            for below in range(1, len(names)):
                ax.axhline(below - 0.5, **style.RULE)
        ax.set(xlabel=_for(xlabel, title), ylim=(len(names) - 0.5, -0.5))
    return figure


def _points_within(reach: float, ax: Axes, table: pd.DataFrame, look: Look) -> None:
    """Level `points`, cut off at `reach` on either side, with an arrow for each that runs on."""
    values = table[["estimate", "low", "high"]]
    shown = values.clip(-reach, reach).assign(at=table["at"])
    shown.loc[table["estimate"].abs() > reach, "estimate"] = np.nan
    points(ax, shown, "at", look, upright=False)
    for side, arrow in ((-1, "<"), (1, ">")):
        for at in table["at"][(side * values).max(axis="columns") > reach]:
            ax.plot(side * reach, at, arrow, color=look["color"])


@finished
def lines(
    table: pd.DataFrame,
    x: str,
    ylabel: str,
    *,
    hue: str | None = None,
    panel: str | None = None,
    xlabel: str | None = None,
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
    looks = style.series(table[hue]) if hue else {"": {"color": style.BLUE}}
    figure, parts = facets(table, panel, 3.0 if len(_groups(table, panel)) < 3 else 2.3, sharey=sharey)
    for ax, _, part in parts:
        series = _groups(part, hue)
        shifts = _shifts(part["at"], len(series), figure.columns)
        for (name, line), shift in zip(series.items(), shifts):
            look = looks[name]
            number = list(looks).index(name)
            if len(looks) > style.MOST and number > 0:
                ax.plot(line["at"], line["estimate"], lw=0.6, **look)
            elif max(len(steps), len(looks)) > style.MOST:
                ribbon(ax, line, "at", look)
            else:
                line = line.assign(at=line["at"] + shift)
                points(ax, line, "at", dict(look, ls="-", marker=_MARKERS[number], ms=4.5))
            if paper_seed:
                ax.plot(line["at"], line["paper_seed"], color=look["color"], **_PAPER_SEED)
        if not numeric:
            style.name_ticks(
                ax.xaxis, steps, 8 if len(parts) == 1 and steps.astype(str).str.len().max() < 7 else 5
            )
            ax.set_xlim(-0.4, len(steps) - 0.6)
        elif len(steps) <= style.MOST:
            ax.set_xticks(part[x].unique())
        else:
            ax.locator_params("x", nbins=6, integer=True)
        style.scale(ax.yaxis, reference, percent=percent)
        ax.set_xlabel(xlabel or x)
    for ax in figure.panels[::2]:
        ax.set_ylabel(ylabel)
    if paper_seed:
        figure.panels[-1].plot([], color=style.INK, label="the paper's seed", **_PAPER_SEED)
    return figure


def ribbon(ax: Axes, table: pd.DataFrame, at: str, look: Look) -> None:
    """A line of estimates in a band, whose edges show through other bands."""
    colour = look["color"]
    ax.plot(table[at], table["estimate"], zorder=3, **look)
    ax.fill_between(table[at], table["low"], table["high"], fc=(colour, 0.12), ec=(colour, 0.6), lw=0.5)


def _shifts(places: pd.Series, n_series: int, columns: int) -> np.ndarray:
    """How far each series moves aside: about a marker's width from the next, and never as far as another step."""
    steps = np.unique(places)
    apart = 0.05
    if len(steps) > 1:
        apart = min(0.015 * columns * np.ptp(steps), 0.7 * np.diff(steps).min() / n_series)
    return apart * (np.arange(n_series) - (n_series - 1) / 2)


def with_markers(names: Iterable[Any]) -> dict[Any, Look]:
    """The look of each series, with a marker of its own."""
    looks = style.series(names).items()
    return {name: dict(look, marker=marker) for (name, look), marker in zip(looks, cycle(_MARKERS))}


def _groups(table: pd.DataFrame, column: str | None) -> dict[Any, pd.DataFrame]:
    return dict(list(table.groupby(column, sort=False))) if column else {"": table}


def _for(setting: Any, panel: Any) -> Any:
    return setting.get(panel) if isinstance(setting, Mapping) else setting
