"""One retrain, as the front page shows it: a row's reasons, and how far all rows' reasons move."""

import numpy as np
import pandas as pd

from xdrift.explain.excess import History
from xdrift.plots import style
from xdrift.plots.style import Plot, finished


@finished
def reasons(table: pd.DataFrame, xlabel: str) -> Plot:
    """A pair of bars for each row of `table`, whose two columns are its importance under an old and a new model."""
    figure, (ax,) = style.panels(1, 0.9 + 0.45 * len(table))
    rows = np.arange(len(table))
    for name, colour, offset in zip(table, (style.BLUE, style.RED), (-0.19, 0.19)):
        ax.barh(rows + offset, table[name], 0.36, color=colour, label=name)
    ax.set_yticks(rows, [style.wrapped(name, 22) for name in table.index], size=9)
    ax.set(xlabel=xlabel, ylim=(len(table) - 0.5, -0.5))
    style.scale(ax.xaxis, 0)
    return figure


@finished
def beside_chance(history: History) -> Plot:
    """The moved share of the real retrain, and of each one with history shuffled, on one scale from zero."""
    figure, (ax,) = style.panels(1, 1.9)
    by_chance = history.null.mean()
    heights = np.linspace(-0.2, 0.2, len(history.null))
    ax.plot(history.null, heights, "o", color=style.GREY, ms=5, label="a retrain with history shuffled")
    ax.plot(history.moved, 0, "D", color=style.RED, ms=8, label=f"the real retrain: {history.moved:.0%}")
    for start, stop, words in ((0, by_chance, "chance"), (by_chance, history.moved, "excess")):
        ax.annotate("", (start, 0.4), (stop, 0.4), arrowprops={"arrowstyle": "<->", "color": style.INK})
        ax.text((start + stop) / 2, 0.5, f"{words}: {stop - start:.0%}", ha="center")
    ax.set(xlabel="moved share", ylim=(-0.35, 0.75), yticks=[])
    ax.set_xlim(0, 1.1 * max(history.moved, *history.null))
    ax.spines["left"].set_visible(False)
    style.scale(ax.xaxis, percent=True)
    return figure
