"""The periods themselves, and what a feature or a measure does through them."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import dates
from pandas import DataFrame, Timestamp

from xdrift.data.periods import Period, Periods
from xdrift.plots.estimates import marked_points, points, ribbon
from xdrift.plots.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Looks,
    Plot,
    finished,
    marks,
    name_ticks,
    panels,
    series,
    short,
)

_MEASURES: Looks = {
    "ROC-AUC": {"color": BLUE},
    "concordance": {"color": BLUE},
    "F1 (one class)": {"color": ORANGE, "marker": "s"},
    "no labels": {"color": GREY, "marker": "x"},
}


@finished
def timeline(summary: DataFrame, xlabel: str) -> Plot:
    """The span of each period."""
    figure, (ax,) = panels(1, 1.9)
    looks = series(summary["period"])
    colours = [look["color"] for look in looks.values()]
    ax.hlines(range(len(looks)), summary["from"], summary["to"], colours, lw=min(14, 90 / len(looks)))
    name_ticks(ax.yaxis, list(looks), 7)
    ax.set(xlabel=short(xlabel, 60), ylim=(len(looks) - 0.4, -0.6))
    if summary["from"].dtype.kind == "M":
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    return figure


@finished
def distributions(periods: Sequence[Period], features: Sequence[str], units: Mapping[str, str]) -> Plot:
    """Each feature's cumulative distribution in each period, without the outer half percent."""
    figure, axes = panels(len(features), 2.6, sharey=True)
    looks = series(period.name for period in periods)
    levels = np.linspace(0.005, 0.995, 199)
    for ax, feature in zip(axes, features):
        for period in periods:
            quantiles = np.quantile(period.X[feature], levels, method="inverted_cdf")
            ax.step(
                quantiles, levels, where="post", lw=2.4 if period is periods[0] else 1.2, **looks[period.name]
            )
        label = short(feature, 36)
        ax.set_xlabel(f"{label} ({units[feature]})" if feature in units else label)
    axes[0].set_ylabel("share of rows at or below")
    return figure


@finished
def swing(periods: Periods, stretches: DataFrame, windows: DataFrame, ylabel: str) -> Plot:
    """A measure on stretches of the training period and then on each window, each drawn at its middle row.

    Both tables have ``estimate``, ``low`` and ``high``.
    """
    figure, (ax,) = panels(1, 2.6)
    edges = periods.edges
    stretches = stretches.assign(at=(stretches["first row"] + stretches["last row"]) / 2)
    ribbon(ax, stretches, GREY, label="stretches of the training period")
    points(ax, windows.assign(at=(edges[1:-1] + edges[2:]) / 2), color=BLUE, ls="-", label="windows")
    ax.axvline(edges[1], color=INK, lw=1, ls="--")
    ax.set(xlabel="row, in time order", ylabel=ylabel, xlim=(0, edges[-1]))
    ax.locator_params("x", nbins=4)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    return figure


@finished
def performance(table: DataFrame, xlabel: str = "window") -> Plot:
    """The model's performance in each window, marked by the measure that gave it."""
    figure, (ax,) = panels(1, 2.0)
    ax.plot(table["performance"], color=GREY, lw=1)
    table = table.assign(at=table.index, estimate=table["performance"].fillna(0))
    marked_points(ax, table, "measure", marks(table["measure"], looks=_MEASURES))
    ax.locator_params("x", integer=True)
    ax.set(xlabel=xlabel, ylabel="performance", ylim=(-0.06, 1.06))
    return figure


@finished
def onsets(means: DataFrame, columns: DataFrame, reference_ends: Timestamp) -> Plot:
    """A panel for each column of `means`, which is indexed by date, with its onset from an audit's `columns`."""
    figure, axes = panels(means.shape[1], 2.4)
    for ax, (name, values) in zip(axes, means.items()):
        ax.plot(values, "o-", ms=4.5, color=BLUE)
        ax.plot(values[:reference_ends], "o-", ms=4.5, color=GREY, label="reference")
        column = columns.loc[name]
        if column.drifted:
            ax.axvline(column.onset, color=ORANGE, label="onset")
            if column.onset_low < column.onset_high:
                ax.axvspan(
                    column.onset_low, column.onset_high, color=ORANGE, alpha=0.18, lw=0, label="its range"
                )
        ax.xaxis.set_major_locator(dates.AutoDateLocator(minticks=2, maxticks=4))
        ax.xaxis.set_major_formatter(dates.DateFormatter("%Y-%m"))
        ax.set(title=short(name), xlabel="month", ylabel="monthly mean")
    return figure
