"""Figures that a reader can work in the page. Each is a still picture that carries the data for the moving one.

Every number is computed here. ``book/_static/explorables.js`` only chooses among them and draws.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from xdrift.explain.stability_score import stability_score, trend
from xdrift.forest.exiffi import exiffi
from xdrift.forest.packed import as_forest
from xdrift.forest.paths import path_through
from xdrift.forest.scores import anomaly_score
from xdrift.intervals import Interval, with_limits
from xdrift.plots import style
from xdrift.plots.estimates import marked_points
from xdrift.plots.style import MOST, Plot, finished


def _carrying(figure: Plot, **data: Any) -> Plot:
    """`figure` with `data` as JSON, in which arrays are lists and what is undefined is null."""
    figure.explorable = pd.Series(data).to_json()
    return figure


@finished
def decay(importance: pd.DataFrame, weights: Any = None, decay: float = 0.7) -> Plot:
    """The first feature's importance by window with its trend, beside each feature's stability at any decay.

    The arguments are those of `xdrift.stability_score`. The first eight columns are shown.
    """
    decays = sorted({*(step / 20 for step in range(21)), decay})
    scores = np.array([stability_score(importance, weights, each).to_numpy()[:MOST] for each in decays])
    values = importance.to_numpy(float)[:, :MOST]
    names = [str(name) for name in importance.columns[:MOST]]
    windows = [str(window) for window in importance.index]

    figure, (left, right) = style.panels(2, 2.7)
    looks = style.series(names)
    colour = looks[names[0]]["color"]
    first = values[:, 0]
    smooth = trend(values, decay)[:, 0]
    left.vlines(range(len(first)), first, smooth, color=style.GREY, lw=1)
    left.plot(first, "o", color=colour, ms=4.5)
    left.plot(smooth, color=colour)
    style.name_ticks(left.xaxis, windows, 6)
    left.set(title=f"{style.short(names[0], 18)} and its trend", xlabel="window", ylabel="importance")
    for name, line in zip(names, scores.T):
        right.plot(decays, line, **looks[name])
    style.scale(right.xaxis, decay)
    right.set(title="the score at each decay", xlabel="decay", ylabel="stability score")
    return _carrying(
        figure,
        kind="decay",
        features=names,
        windows=windows,
        decays=decays,
        start=decays.index(decay),
        values=values.T,
        trends=[trend(values, each).T for each in decays],
        scores=scores,
    )


@finished
def paths(forest: Any, rows: pd.DataFrame, trees: int = 5) -> Plot:
    """The first row's path down the first tree, beside its ExIFFI importance over the whole forest.

    The index of `rows` names them. The reader can pick any of the first eight, and any of the first `trees`.
    """
    rows = rows.iloc[:MOST]
    forest = as_forest(forest)
    importance = exiffi(forest, rows)
    scores = anomaly_score(forest, rows)
    described = []
    for i, name in enumerate(rows.index):
        leading = importance.iloc[i].nlargest(MOST)
        walks = [
            path_through(forest, rows.iloc[[i]], tree) for tree in range(min(trees, forest.n_estimators))
        ]
        described.append(
            {
                "name": str(name),
                "score": scores.iloc[i],
                "importance": [[str(feature), share] for feature, share in leading.items()],
                "paths": [[_cut(cut) for cut in walk.to_dict("records")] for walk in walks],
            }
        )

    cuts = described[0]["paths"][0]
    leading = described[0]["importance"]
    figure, (left, right) = style.panels(2, 0.9 + 0.25 * max(len(cuts), len(leading)))
    for ax, bars, colour in (
        (left, [(f"{style.short(c['feature'], 14)} {c['test']}", c["credit"]) for c in cuts], style.GREY),
        (right, [(style.short(feature, 16), share) for feature, share in leading], style.BLUE),
    ):
        ax.barh(
            range(len(bars)), [size for _, size in bars], color=colour, tick_label=[name for name, _ in bars]
        )
        ax.invert_yaxis()
    left.set(title="the row's cuts in one tree", xlabel="credit: rows before / rows after")
    right.set(title="the row's importance in all trees", xlabel="share of importance")
    style.scale(right.xaxis, percent=True)
    return _carrying(figure, kind="paths", rows=described)


def _cut(cut: dict[Any, Any]) -> dict[str, Any]:
    spec = ",.0f" if abs(cut["threshold"]) >= 999.5 else ".3g"
    threshold = style.signed(format(cut["threshold"], spec))
    side = "≤" if cut["value"] <= cut["threshold"] else ">"
    return {
        "feature": str(cut["feature"]),
        "test": "is missing" if pd.isna(cut["value"]) else f"{side} {threshold}",
        "before": cut["rows_before"],
        "after": cut["rows_after"],
        "credit": cut["credit"],
    }


@finished
def draws(
    table: pd.DataFrame, xlabel: str, words: Mapping[str, str], *, margin: float = 0.0, percent: bool = False
) -> Plot:
    """One estimate of `xlabel` for each seed or shuffle, with the verdict that it would have given alone.

    `table` has the columns ``group``, ``draw`` (a name), ``estimate`` and ``real``, which marks the draw that
    happened. Without a ``verdict`` column, a draw says yes if it is above zero by more than `margin`. The
    legend calls the verdicts by `words`.
    """
    table = with_limits(table).assign(rank=pd.factorize(table["group"])[0])
    table = table.sort_values("rank", kind="stable", ignore_index=True)
    table["at"] = table.index + 2 * table["rank"]
    intervals = [Interval(*row) for row in table[["estimate", "low", "high"]].to_numpy(float)]
    if "verdict" not in table:
        table["verdict"] = [each.judge(1, margin) for each in intervals]

    figure, (ax,) = style.panels(1, 3.0)
    marked_points(ax, table, "at", "verdict", style.marks(table["verdict"], words))
    if len(real := table[table["real"].astype(bool)]):
        ax.plot(real["at"], real["estimate"], label="the real one", **style.RING)
    style.scale(ax.yaxis, 0, margin, percent)
    middles = table.groupby("group", sort=False)["at"].mean()
    ax.set_xticks(middles, [style.wrapped(name, 12) for name in middles.index])
    ax.set_ylabel(xlabel)
    described = table[["group", "real", "verdict"]].assign(
        name=table["draw"].astype(str),
        limits=[(each.low, each.value, each.high) for each in intervals],
        text=[style.signed(format(each, ".1%" if percent else ".3g")) for each in intervals],
    )
    draws = described.to_dict("records")
    return _carrying(
        figure, kind="draws", label=xlabel, margin=margin, percent=percent, words=words, draws=draws
    )
