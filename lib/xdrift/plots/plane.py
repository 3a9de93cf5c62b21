"""Two features drawn as a plane: rows, the cuts that isolate them, and a forest's score."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from xdrift.data.periods import Period
from xdrift.forest.paths import path_through
from xdrift.plots import style
from xdrift.plots.style import Plot, finished

_LIMITS = (-4.5, 4.5)


def _planes(titles: Any, features: Any, row: pd.DataFrame | None = None) -> tuple[Plot, list[Axes]]:
    """Titled axes over the first two `features`, on which `row` is starred."""
    figure, axes = style.panels(len(titles), 2.9, sharey=True)
    x, y = features[:2]
    for ax, title in zip(axes, titles):
        ax.set(title=title, xlabel=x, xlim=_LIMITS, ylim=_LIMITS)
        if row is not None:
            ax.plot(row[x], row[y], "*", color=style.ORANGE, mec=style.INK, ms=13)
    for ax in axes[::2]:
        ax.set_ylabel(y)
    return figure, axes


@finished
def scatters(periods: Mapping[str, Period]) -> Plot:
    """The first two features of each period, with the machine's failures marked."""
    figure, axes = _planes(periods, next(iter(periods.values())).features)
    for ax, period in zip(axes, periods.values()):
        x, y = period.values.T[:2]
        fails = period.y == 1
        ax.scatter(x[~fails], y[~fails], 10, style.GREY, lw=0, label="works")
        ax.scatter(x[fails], y[fails], 10, style.RED, marker="^", lw=0, label="fails")
    return figure


@finished
def isolation(forest: Any, X: pd.DataFrame, row: pd.DataFrame) -> Plot:
    """The cuts by which one tree isolates `row`, beside the whole forest's score."""
    figure, (left, right) = _planes(["one tree's cuts", "the forest's score"], X.columns, row)
    x, y = X.columns
    left.scatter(X[x], X[y], 6, style.GREY, lw=0)
    # A path is easy to read if it cuts both features, about four times in all.
    paths = [path_through(forest, row, tree) for tree in range(10)]
    path = max(paths, key=lambda path: (path["feature"].nunique(), -abs(len(path) - 4)))
    # Each cut spans only the box that the earlier cuts left round the row.
    box = {x: list(_LIMITS), y: list(_LIMITS)}
    for cut in path.to_dict("records"):
        draw, other = (left.vlines, y) if cut["feature"] == x else (left.hlines, x)
        low, high = box[other]
        draw(cut["threshold"], low, high, color=style.BLUE)
        side = 1 if cut["value"] <= cut["threshold"] else 0
        box[cut["feature"]][side] = cut["threshold"]
    _shade(figure, {right: forest}, row)
    return figure


@finished
def score_maps(forests: Mapping[str, Any], X: pd.DataFrame, row: pd.DataFrame) -> Plot:
    """Each forest's score over the first two features, with the others as in `row`, which is starred."""
    figure, axes = _planes(forests, X.columns, row)
    _shade(figure, dict(zip(axes, forests.values())), row)
    for ax in axes:
        ax.scatter(X.iloc[:300, 0], X.iloc[:300, 1], 3, style.INK, lw=0)
    return figure


def _shade(figure: Plot, forests: Mapping[Axes, Any], row: pd.DataFrame) -> None:
    """Shade each axes by its forest's score, on one scale. Further features are as in `row`."""
    steps = np.linspace(*_LIMITS, 80)
    x, y = np.meshgrid(steps, steps)
    grid = row.iloc[np.zeros(x.size, int)].copy()
    grid[row.columns[:2]] = np.c_[x.ravel(), y.ravel()]
    for ax, forest in forests.items():
        scores = forest.score_samples(grid).reshape(x.shape)
        surface = ax.contourf(x, y, scores, np.linspace(-0.8, -0.35, 10), cmap="Blues_r", extend="both")
    figure.colorbar(surface, label="score (lower is odder)", ticks=[-0.8, -0.6, -0.4])


@finished
def oblique_cut(points: pd.DataFrame, direction: np.ndarray, cut: float) -> Plot:
    """A few named points in the plane, a direction, and the line across it at `cut`."""
    figure, (ax,) = style.panels(1, 3.0)
    across = np.array([-direction[1], direction[0]])
    ax.axline(cut * direction, cut * direction + across, color=style.BLUE, label="the cut")
    ax.arrow(0, 0, *direction, color=style.INK, head_width=0.15, length_includes_head=True)
    ax.annotate("v", -0.5 * direction, style="italic")
    for name, point in zip(points.index, points.to_numpy()):
        ax.plot(*point, "o", color=style.ORANGE if point @ direction > cut else style.GREY)
        ax.annotate(name, point - 0.4)
    ax.set(xlabel=points.columns[0], ylabel=points.columns[1], xlim=(-3, 3), ylim=(-3, 3), aspect="equal")
    return figure
