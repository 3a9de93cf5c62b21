"""Paper B's scores: the diagnosis, the no-drift bands, and the weights."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.ticker import MaxNLocator

from xdrift.plots import style
from xdrift.plots.style import Plot, styled


@styled()
def diagnosis(table: pd.DataFrame, named: Sequence[str]) -> Plot:
    """Stability against drift, split at the medians, with the `named` features marked."""
    figure, (ax,) = style.panels(1, 3.5)
    # Drift spans orders of magnitude, and only its order matters to the diagnosis.
    drift, middle = table["drift"].rank(), (len(table) + 1) / 2
    ax.scatter(drift, table["stability"], color=style.GREY, s=16)
    handles = {}
    for (name, colour), marker in zip(style.colours(named).items(), style.MARKERS):
        row = table["feature"] == name
        handles[name] = ax.scatter(drift[row], table["stability"][row], color=colour, marker=marker, s=70)
    ax.axvline(middle, color=style.GREY, lw=1, ls="--")
    ax.axhline(table["stability"].median(), color=style.GREY, lw=1, ls="--")
    corners = {
        "dependable": (0, 1),
        "robust to drift": (1, 1),
        "unstable model": (0, 0),
        "adapting to drift": (1, 0),
    }
    for words, (x, y) in corners.items():
        label = ax.text(0.02 + 0.96 * x, 0.02 + 0.96 * y, words, style="italic", transform=ax.transAxes)
        label.set(ha=("left", "right")[x], va=("bottom", "top")[y])
    ax.margins(x=0.12, y=0.22)
    ax.set_xticks(range(1, len(table) + 1, len(table) // 9 + 1))
    ax.set(xlabel="rank by drift score (1: least drift)", ylabel="stability score")
    style.legend(figure, handles)
    return figure


@styled()
def bands(table: pd.DataFrame, most: int = 10) -> Plot:
    """The first features of `table`, each score against its own no-drift band."""
    table, scores = table.head(most), [name for name in table if f"{name} low" in table]
    figure, axes = style.panels(len(scores), 0.9 + 0.27 * len(table), sharey=True)
    at = range(len(table))
    for ax, name in zip(axes, scores):
        band = ax.hlines(at, table[f"{name} low"], table[f"{name} high"], color=style.GREY, lw=7, alpha=0.5)
        found = ax.scatter(table[name], at, color=style.BLUE, s=26, zorder=3)
        ax.set_yticks(at, [style.short(feature, 22) for feature in table["feature"]])
        ax.set(xlabel=name, ylim=(len(table) - 0.5, -0.5))
        ax.xaxis.set_major_locator(MaxNLocator(4))
    style.legend(figure, {"in the real order": found, "no-drift band": band})
    return figure


@styled()
def performance(table: pd.DataFrame) -> Plot:
    """The model's performance in each window, marked by the measure that gave it."""
    figure, (ax,) = style.panels(1, 2.0)
    ax.plot(table["performance"], color=style.GREY, lw=1)
    looks = {
        "ROC-AUC": (style.BLUE, "o"),
        "F1 (one class)": (style.ORANGE, "s"),
        "no labels": (style.GREY, "x"),
    }
    handles = {
        name: ax.scatter(
            part.index, part["performance"].fillna(0), color=looks[name][0], marker=looks[name][1], zorder=3
        )
        for name, part in table.groupby("measure")
    }
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="window", ylabel="performance", ylim=(-0.06, 1.06))
    style.legend(figure, handles)
    return figure
