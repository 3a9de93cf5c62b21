"""The periods themselves: on a timeline, and feature by feature."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import dates

from xdrift.data.periods import Period
from xdrift.plots import style
from xdrift.plots.style import Plot, styled


@styled()
def timeline(summary: pd.DataFrame, xlabel: str) -> Plot:
    """The span of each period."""
    figure, (ax,) = style.panels(1, 1.9)
    for i, (row, colour) in enumerate(
        zip(summary.to_dict("records"), style.colours(summary["period"]).values())
    ):
        ax.plot(
            [row["from"], row["to"]],
            [i, i],
            color=colour,
            lw=min(14, 90 / len(summary)),
            solid_capstyle="butt",
        )
    style.sparse_ticks(ax.yaxis, list(summary["period"]), 7)
    ax.set(xlabel=style.short(xlabel, 60), ylim=(len(summary) - 0.4, -0.6))
    if summary["from"].dtype.kind == "M":
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    return figure


@styled()
def distributions(periods: Sequence[Period], features: Sequence[str]) -> Plot:
    """Each feature's cumulative distribution in each period, without the outer half percent."""
    figure, axes = style.panels(len(features), 2.6, sharey=True)
    palette, levels, handles = style.colours(p.name for p in periods), np.linspace(0.005, 0.995, 199), {}
    for ax, feature in zip(axes, features):
        for period in periods:
            quantiles = np.quantile(period.X[feature], levels, method="inverted_cdf")
            look = {"color": palette[period.name], "lw": 2.4 if period is periods[0] else 1.2}
            (handles[period.name],) = ax.step(quantiles, levels, where="post", **look)
        ax.set_xlabel(style.short(feature, 36))
    axes[0].set_ylabel("share of rows at or below")
    style.legend(figure, handles)
    return figure
