"""Two features drawn as a plane: rows, the cuts that isolate them, and a forest's score."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from pandas import DataFrame

from xdrift.data.periods import Period
from xdrift.forest.paths import path_through
from xdrift.plots.style import BLUE, GREY, INK, ORANGE, RED, Plot, finished, panels

_LIMITS = (-4.5, 4.5)


def _planes(titles: Any, X: DataFrame) -> tuple[Plot, list[Axes]]:
    """Titled axes over the first two features."""
    figure, axes = panels(len(titles), 2.9, sharey=True)
    for ax, title in zip(axes, titles):
        ax.set(title=title, xlabel=X.columns[0], xlim=_LIMITS, ylim=_LIMITS)
    for ax in axes[::2]:
        ax.set_ylabel(X.columns[1])
    return figure, axes


@finished
def scatters(periods: Mapping[str, Period]) -> Plot:
    """The first two features of each period, with the machine's failures marked. Pixels keep the page light."""
    figure, axes = _planes(periods, next(iter(periods.values())).X)
    for ax, period in zip(axes, periods.values()):
        for label, (colour, marker, name) in enumerate([(GREY, "o", "works"), (RED, "^", "fails")]):
            x, y = period.values[period.y == label, :2].T
            ax.scatter(x, y, 10, colour, marker=marker, lw=0, label=name, rasterized=True)
    return figure


@finished
def isolation(forest: Any, X: DataFrame, row: DataFrame) -> Plot:
    """The cuts by which one tree isolates `row`, beside the whole forest's score."""
    figure = _scores({"one tree's cuts": None, "the forest's score": forest}, row)
    ax = figure.panels[0]
    x, y = X.columns
    ax.scatter(X[x], X[y], 6, GREY, lw=0)
    # A path is easy to read if it cuts both features, about four times in all.
    paths = [path_through(forest, row, tree) for tree in range(10)]
    path = max(paths, key=lambda path: (path["feature"].nunique(), -abs(len(path) - 4)))
    # Each cut spans only the box that the earlier cuts left round the row.
    box = {x: list(_LIMITS), y: list(_LIMITS)}
    for cut in path.itertuples():
        draw, across = (ax.vlines, y) if cut.feature == x else (ax.hlines, x)
        draw(cut.threshold, *box[across], color=BLUE)  # type: ignore[arg-type]
        box[cut.feature][int(cut.value <= cut.threshold)] = cut.threshold
    return figure


@finished
def score_maps(forests: Mapping[str, Any], X: DataFrame, row: DataFrame) -> Plot:
    """Each forest's score, under some rows of `X`."""
    figure = _scores(forests, row)
    for ax in figure.panels:
        ax.scatter(X.iloc[:300, 0], X.iloc[:300, 1], 3, INK, lw=0)
    return figure


def _scores(forests: Mapping[str, Any], row: DataFrame) -> Plot:
    """A plane for each title, shaded by any forest's score. Further features are as in `row`, which is starred."""
    figure, axes = _planes(forests, row)
    steps = np.linspace(*_LIMITS, 80)
    x, y = np.meshgrid(steps, steps)
    grid = row.iloc[np.zeros(x.size, int)].copy()
    grid[row.columns[:2]] = np.c_[x.ravel(), y.ravel()]
    for ax, forest in zip(axes, forests.values()):
        ax.plot(*row.iloc[0, :2], "*", color=ORANGE, mec=INK, ms=13, zorder=3)
        if forest is not None:
            scores = forest.score_samples(grid).reshape(x.shape)
            surface = ax.contourf(x, y, scores, np.linspace(-0.8, -0.35, 10), cmap="Blues_r", extend="both")
    figure.colorbar(surface, label="score (lower is odder)", ticks=[-0.8, -0.6, -0.4])
    return figure


@finished
def oblique_cut(points: DataFrame, direction: np.ndarray, cut: float) -> Plot:
    """A few named points in the plane, a direction, and the line across it at `cut`."""
    figure, (ax,) = panels(1, 3.0)
    ax.axline(cut * direction, slope=-direction[0] / direction[1], color=BLUE, label="the cut")
    ax.arrow(0, 0, *direction, color=INK, head_width=0.15, length_includes_head=True)
    ax.annotate("v", -0.5 * direction, style="italic")
    for name, point in points.iterrows():
        ax.plot(*point, "o", color=ORANGE if point @ direction > cut else GREY)
        ax.annotate(name, point - 0.4)
    x, y = points.columns
    ax.set(xlabel=x, ylabel=y, xlim=(-3, 3), ylim=(-3, 3), aspect="equal")
    return figure
