"""Figures that a reader can work in the page. Each is a still picture that carries the data for the moving one.

Every number is computed here. ``book/_static/explorables.js`` only chooses among them and draws.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from xdrift.explain.stability_score import stability_score, trend
from xdrift.forest.exiffi import exiffi
from xdrift.forest.packed import as_forest
from xdrift.forest.paths import path_through
from xdrift.forest.scores import anomaly_score
from xdrift.intervals import Interval, with_limits
from xdrift.plots import style
from xdrift.plots.estimates import marked_points
from xdrift.plots.style import GREY, MOST, Plot, finished, panels, scale, short, signed


def _carrying(figure: Plot, **data: Any) -> Plot:
    """`figure` with `data` as JSON, in which arrays are lists and what is undefined is null."""
    figure.explorable = pd.Series(data).to_json()
    return figure


@finished
def decay(importance: pd.DataFrame, weights: Any, decay: float) -> Plot:
    """The first feature's importance by window with its trend, beside each feature's stability at any decay.

    The arguments are those of `xdrift.stability_score`. The first eight columns are shown.
    """
    importance = importance.iloc[:, :MOST].rename(columns=str)
    values = importance.to_numpy(float)
    names = list(importance)
    decays = sorted({*(step / 20 for step in range(21)), decay})
    scores = pd.DataFrame(stability_score(importance, weights, each) for each in decays)

    figure, (left, right) = panels(2, 2.7)
    looks = style.series(names)
    colour = looks[names[0]]["color"]
    first = values[:, 0]
    smooth = trend(values, decay)[:, 0]
    left.vlines(range(len(first)), first, smooth, color=GREY, lw=1)
    left.plot(first, "o", color=colour, ms=4.5)
    left.plot(smooth, color=colour)
    style.name_ticks(left.xaxis, importance.index, 6)
    left.set(title=f"{short(names[0], 18)} and its trend", xlabel="window", ylabel="importance")
    for name, look in looks.items():
        right.plot(decays, scores[name], **look)
    scale(right.xaxis, decay)
    right.set(title="the score at each decay", xlabel="decay", ylabel="stability score")
    return _carrying(
        figure,
        kind="decay",
        features=names,
        windows=importance.index.map(str),
        decays=decays,
        start=decays.index(decay),
        values=values.T,
        trends=[trend(values, each).T for each in decays],
        scores=scores.to_numpy(),
    )


@finished
def paths(forest: Any, rows: pd.DataFrame, trees: int = 5) -> Plot:
    """The first row's path down the first tree, beside its ExIFFI importance over the whole forest.

    The index of `rows` names them. The reader can pick any row, and any of the first `trees`.
    """
    forest = as_forest(forest)
    described = [
        {
            "name": name,
            "score": score,
            "importance": list(shares.rename(str).nlargest(MOST).items()),
            "paths": [
                list(map(_cut, path_through(forest, rows.loc[[name]], tree).itertuples()))
                for tree in range(min(trees, forest.n_estimators))
            ],
        }
        for (name, shares), score in zip(exiffi(forest, rows).iterrows(), anomaly_score(forest, rows))
    ]

    cuts = [(f"{short(cut['feature'], 14)} {cut['test']}", cut["credit"]) for cut in described[0]["paths"][0]]
    leading = [(short(feature, 16), share) for feature, share in described[0]["importance"]]
    figure, (left, right) = panels(2, 0.9 + 0.25 * max(len(cuts), len(leading)))
    for ax, bars, colour in ((left, cuts, GREY), (right, leading, style.BLUE)):
        ax.barh(
            range(len(bars)), [size for _, size in bars], color=colour, tick_label=[name for name, _ in bars]
        )
        ax.invert_yaxis()
    left.set(title="the row's cuts in one tree", xlabel="credit: rows before / rows after")
    right.set(title="the row's importance in all trees", xlabel="share of importance")
    scale(right.xaxis, percent=True)
    return _carrying(figure, kind="paths", rows=described)


def _cut(cut: Any) -> dict[str, Any]:
    threshold = signed(format(cut.threshold, ",.0f" if abs(cut.threshold) >= 999.5 else ".3g"))
    side = "≤" if cut.value <= cut.threshold else ">"
    return {
        "feature": str(cut.feature),
        "test": "is missing" if pd.isna(cut.value) else f"{side} {threshold}",
        "before": cut.rows_before,
        "after": cut.rows_after,
        "credit": cut.credit,
    }


@finished
def draws(table: pd.DataFrame, label: str, words: Mapping[str, str], margin: float) -> Plot:
    """One estimate of a share for each seed or shuffle, with the verdict that it would have given alone.

    `table` has the columns ``group``, ``draw`` (a name), ``estimate`` and ``real``, which marks the draw that
    happened. Without a ``verdict`` column, a draw says yes if it is above zero by more than `margin`. The
    legend calls the verdicts by `words`.
    """
    table = with_limits(table).assign(rank=pd.factorize(table["group"])[0])
    table = table.sort_values("rank", kind="stable", ignore_index=True)
    table["at"] = table.index + 2 * table["rank"]
    intervals = list(map(Interval, table["estimate"], table["low"], table["high"]))
    if "verdict" not in table:
        table["verdict"] = [each.judge(1, margin) for each in intervals]

    figure, (ax,) = panels(1, 3.0)
    marked_points(ax, table, "verdict", style.marks(table["verdict"], words))
    if len(real := table[table["real"].astype(bool)]):
        ax.plot(real["at"], real["estimate"], label="the real one", **style.RING)
    scale(ax.yaxis, 0, margin, percent=True)
    middles = table.groupby("group", sort=False)["at"].mean()
    ax.set_xticks(middles, [style.wrapped(name, 12) for name in middles.index])
    ax.set_ylabel(label)
    described = table[["group", "real", "verdict"]].assign(
        name=table["draw"].astype(str),
        limits=table[["low", "estimate", "high"]].to_numpy().tolist(),
        text=[signed(f"{each:.1%}") for each in intervals],
    )
    draws = described.to_dict("records")
    return _carrying(figure, kind="draws", label=label, margin=margin, percent=True, words=words, draws=draws)
