"""The periods themselves, and what a feature or a measure does through them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import dates

from xdrift.data.periods import Period, Periods
from xdrift.plots import style
from xdrift.plots.estimates import marked_points, points, ribbon
from xdrift.plots.style import Look, Plot, finished

_MEASURES = {
    "ROC-AUC": {"color": style.BLUE, "marker": "o"},
    "concordance": {"color": style.BLUE, "marker": "o"},
    "F1 (one class)": {"color": style.ORANGE, "marker": "s"},
    "no labels": {"color": style.GREY, "marker": "x"},
}
_JOINED: Look = {"color": style.BLUE, "marker": "o", "ms": 4.5, "ls": "-"}


@finished
def timeline(summary: pd.DataFrame, xlabel: str) -> Plot:
    """The span of each period."""
    figure, (ax,) = style.panels(1, 1.9)
    colours = [look["color"] for look in style.series(summary["period"]).values()]
    ax.hlines(range(len(summary)), summary["from"], summary["to"], colours, lw=min(14, 90 / len(summary)))
    style.name_ticks(ax.yaxis, list(summary["period"]), 7)
    ax.set(xlabel=style.short(xlabel, 60), ylim=(len(summary) - 0.4, -0.6))
    if summary["from"].dtype.kind == "M":
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    return figure


@finished
def distributions(periods: Sequence[Period], features: Sequence[str], units: Mapping[str, str]) -> Plot:
    """Each feature's cumulative distribution in each period, without the outer half percent."""
    figure, axes = style.panels(len(features), 2.6, sharey=True)
    looks = style.series(period.name for period in periods)
    levels = np.linspace(0.005, 0.995, 199)
    for ax, feature in zip(axes, features):
        for period in periods:
            quantiles = np.quantile(period.X[feature], levels, method="inverted_cdf")
            ax.step(
                quantiles, levels, where="post", lw=2.4 if period is periods[0] else 1.2, **looks[period.name]
            )
        label = style.short(feature, 36)
        ax.set_xlabel(f"{label} ({units[feature]})" if feature in units else label)
    axes[0].set_ylabel("share of rows at or below")
    return figure


@finished
def swing(periods: Periods, stretches: pd.DataFrame, windows: pd.DataFrame, ylabel: str) -> Plot:
    """A measure on stretches of the training period and then on each window, each drawn at its middle row.

    Both tables have ``estimate``, ``low`` and ``high``.
    """
    figure, (ax,) = style.panels(1, 2.6)
    stretches = stretches.assign(middle=(stretches["first row"] + stretches["last row"]) / 2)
    windows = windows.assign(middle=(periods.edges[1:-1] + periods.edges[2:]) / 2)
    ribbon(ax, stretches, "middle", {"color": style.GREY, "label": "stretches of the training period"})
    points(ax, windows, "middle", dict(_JOINED, label="windows"))
    ax.axvline(periods.edges[1], color=style.INK, lw=1, ls="--")
    ax.set(xlabel="row, in time order", ylabel=ylabel, xlim=(0, len(periods.rows)))
    ax.locator_params("x", nbins=4)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    return figure


@finished
def performance(table: pd.DataFrame, xlabel: str = "window") -> Plot:
    """The model's performance in each window, marked by the measure that gave it."""
    figure, (ax,) = style.panels(1, 2.0)
    ax.plot(table["performance"], color=style.GREY, lw=1)
    table = table.assign(at=table.index, estimate=table["performance"].fillna(0))
    marked_points(ax, table, "at", "measure", style.marks(table["measure"], looks=_MEASURES))
    ax.locator_params("x", integer=True)
    ax.set(xlabel=xlabel, ylabel="performance", ylim=(-0.06, 1.06))
    return figure


@finished
def onsets(means: pd.DataFrame, columns: pd.DataFrame, reference_ends: pd.Timestamp) -> Plot:
    """A panel for each column of `means`, which is indexed by date, with its onset from an audit's `columns`."""
    figure, axes = style.panels(means.shape[1], 2.4)
    for ax, (name, values) in zip(axes, means.items()):
        column = columns.loc[name]
        ax.plot(values, **_JOINED)
        ax.plot(values[:reference_ends], label="reference", **dict(_JOINED, color=style.GREY))
        if column["drifted"]:
            ax.axvline(column["onset"], color=style.ORANGE, label="onset")
            low, high = column[["onset_low", "onset_high"]]
            if low < high:
                ax.axvspan(low, high, color=style.ORANGE, alpha=0.18, lw=0, label="its range")
        ax.xaxis.set_major_locator(dates.AutoDateLocator(minticks=2, maxticks=4))
        ax.xaxis.set_major_formatter(dates.DateFormatter("%Y-%m"))
        ax.set(title=style.short(name), xlabel="month", ylabel="monthly mean")
    return figure
