"""Models, monitors, methods and retrains set against one another."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator
from pandas import DataFrame

from xdrift.explain.excess import History
from xdrift.intervals import with_limits
from xdrift.plots import style
from xdrift.plots.estimates import dots, facets, with_markers
from xdrift.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    Looks,
    Plot,
    finished,
    marks,
    name_ticks,
    panels,
    scale,
)

_ROLES: Looks = {
    "should fire": {"color": BLUE},
    "should stay silent": {"color": ORANGE},
    "may stay silent": {"color": GREY},
}
_OUTCOMES: Looks = {
    "yes": {"color": BLUE},
    "no": {"color": RED, "fill": False, "lw": 1, "alpha": 1},  # a red tile would be too like an orange one
    "unclear": {"color": "#666666", "alpha": 0.1},
    "wandering": {"color": ORANGE},
}


@finished
def grids(table: DataFrame) -> Plot:
    """A grid of models by windows for each ``measure``, with the ``look_ahead`` cells outlined."""
    models = table["model"].unique()
    windows = table["window"].unique()
    is_large = len(windows) > 6
    figure, parts = facets(with_limits(table), "measure", 2.7)
    for ax, part in parts.items():
        values = (
            part.pivot(index="model", columns="window", values="estimate").loc[models, windows].to_numpy()
        )
        top = np.nanmax(values, initial=0.01)
        sns.heatmap(
            values,
            ax=ax,
            cmap="Blues",
            vmin=0,
            vmax=top,
            annot=not is_large,
            fmt=".2f" if top < 10 else ".1f",
            cbar=is_large,
            rasterized=is_large,
            xticklabels=False,
            yticklabels=False,
        )
        if not is_large:
            for row, column in np.argwhere(np.isnan(values)) + 0.5:
                ax.text(column, row, "n/a", ha="center", va="center", size=9)
        ahead = part.groupby("model")["look_ahead"].sum()[models]
        outline = [(x, y) for row, x in enumerate(ahead) for y in (row, row + 1) if x]
        x, y = zip((0, 1), *outline, (0, len(ahead)))
        ax.fill(x, y, fill=False, ec=ORANGE, lw=2.5, clip_on=False, label="look-ahead")
        name_ticks(ax.xaxis, windows, 6, 0.5)
        name_ticks(ax.yaxis, models, 7, 0.5)
        ax.tick_params(labelleft=ax in figure.panels[::2])
        ax.set_xlabel("scored on")
    return figure


@finished
def firing(rates: DataFrame) -> Plot:
    """How often each monitor fired in each scenario, in percent, coloured by its ``role``: what it should have done."""
    rates = with_limits(rates)
    row, monitors = pd.factorize(rates["monitor"])
    cells = rates.assign(row=row, alpha=0.14 + 0.5 * rates["estimate"], clear=False)
    figure = _tiles(cells, "scenario", "role", _ROLES)
    name_ticks(figure.panels[0].yaxis, monitors)
    return figure


@finished
def excess_grid(changes: DataFrame) -> Plot:
    """The excess of each method on each dataset, in points, coloured by ``outcome`` and bold if ``clear``."""
    rows = _method_rows(changes)
    cells = with_limits(changes).merge(rows, on="method").assign(alpha=0.45)
    figure = _tiles(cells, "dataset", "outcome", _OUTCOMES)
    figure.question = style.DID_THEY_CHANGE
    _name_methods(figure, rows)
    return figure


def _tiles(cells: DataFrame, x: str, by: str, shades: Looks) -> Plot:
    """Each ``estimate`` in percent, on a tile at its ``row`` and `x`, which is shaded for its value of `by`."""
    column, names = pd.factorize(cells[x])
    n_rows = cells["row"].max() + 1
    figure, (ax,) = panels(1, 1.3 + 0.26 * n_rows)
    for look in marks(cells[by], looks=shades).values():
        look = {"alpha": 0.45, "lw": 0} | look
        ax.fill([], [], **look)
    for at, cell in zip(column, cells.itertuples()):
        look = {"alpha": cell.alpha, "lw": 0} | shades[getattr(cell, by)]
        ax.add_patch(Rectangle((at - 0.47, cell.row - 0.44), 0.94, 0.88, **look))
        number = "n/a" if np.isnan(cell.estimate) else style.signed(str(round(100 * cell.estimate)))
        ax.text(
            at, cell.row, number, ha="center", va="center", size=9, weight="bold" if cell.clear else "normal"
        )
    name_ticks(ax.xaxis, names, rotation=40, ha="right", rotation_mode="anchor")
    ax.set(xlabel=x, xlim=(-0.5, len(names) - 0.5), ylim=(n_rows - 0.5, -0.5))
    style.unframe(ax)
    return figure


@finished
def by_method(table: DataFrame, means: DataFrame, xlabel: str, *, ratios: bool = False) -> Plot:
    """In each ``panel``, each method's mean ``estimate`` with its interval, over a dot for each dataset in `table`.

    Shares are shown as percentages, and `ratios` on a logarithmic scale. A ``floor`` in `means` is marked.
    """
    rows = _method_rows(table)
    each = with_limits(table).merge(rows, on="method")
    means = rows.merge(with_limits(means), how="left", on="method").assign(what="mean, with 95% interval")
    figure = dots(
        means,
        "row",
        xlabel,
        hue="what",
        panel="panel",
        reference=int(ratios),
        percent=not ratios,
        sharex=not ratios,
    )
    for ax, (title, mean) in zip(figure.panels, means.groupby("panel", sort=False)):
        own = each[each["panel"] == title]
        ax.plot(own["estimate"], own["row"] + 0.22, ".", color=style.SKY, mew=0, ms=7, label="one dataset")
        if "floor" in mean:
            ax.plot(
                mean["floor"], mean["row"], "|", color="#777777", ms=13, mew=2.5, label="constant explanation"
            )
        if ratios:
            ax.set_xscale("log", subs=[])
            ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
    _name_methods(figure, rows)
    return figure


def _method_rows(table: DataFrame) -> DataFrame:
    """A group for each learner with several explainers, one for each explainer of several, and the rest.

    Each ``row`` has a ``label`` and a ``method``, which a group's heading lacks.
    """
    pairs = table.drop_duplicates("method")
    rows: list[tuple[str, str | None]] = []
    for shared, varied, link in (("learner", "explainer", "with"), ("explainer", "learner", "of")):
        for name, group in pairs.groupby(shared, sort=False):
            if len(group) > 1:
                rows += [(f"{name} {link}", None), *zip(group[varied], group["method"])]
    for pair in pairs.itertuples():
        if all(pair.method != method for _, method in rows):
            rows += [(f"{pair.learner} with", None), (pair.explainer, pair.method)]
    return DataFrame(rows, columns=["label", "method"]).reset_index(names="row")


def _name_methods(figure: Plot, rows: DataFrame) -> None:
    for ax in figure.panels:
        ax.set_yticks(rows["row"], [style.short(label, 28) for label in rows["label"]], size=9)
        ax.set_ylim(len(rows) - 0.4, -0.6)
        ax.tick_params("y", length=0)
        for heading in rows["row"][rows["method"].isna()]:
            ax.yaxis.get_major_ticks()[heading].label1.set_weight("bold")
            ax.axhline(heading - 0.45, **style.RULE)


@finished
def candidates(
    table: DataFrame, extensions: DataFrame, choice: str, measure: str, accurate: tuple[float, float]
) -> Plot:
    """A retrain's losses against its moved shares. The `accurate` losses are shaded, and the `choice` is ringed."""
    figure, (ax,) = panels(1, 3.2)
    ax.plot(
        extensions["moved"],
        extensions["loss"],
        ".",
        color=style.PURPLE,
        label="further trees that were tried",
    )
    places = table[["moved", "loss"]].T
    for name, look in with_markers(places).items():
        ax.plot(*places[name], ls="", ms=8, **look)
    ax.plot(*places[choice], label="chosen", **style.RING)
    ax.axhspan(*accurate, label="tolerance above the table's best", **style.BAND)
    ax.margins(0.07)
    ax.set(xlabel="share of the importance that moves", ylabel=f"{measure} on held-out rows")
    scale(ax.xaxis, percent=True)
    return figure


@finished
def reasons(table: DataFrame, xlabel: str) -> Plot:
    """A pair of bars for each row of `table`, whose two columns are its importance under an old and a new model."""
    figure, (ax,) = panels(1, 0.9 + 0.45 * len(table))
    table.plot.barh(ax=ax, color=[BLUE, RED], width=0.75, legend=False)
    ax.set_yticklabels([style.wrapped(name, 22) for name in table.index], size=9)
    ax.set(xlabel=xlabel, ylim=(len(table) - 0.5, -0.5))
    scale(ax.xaxis, 0)
    return figure


@finished
def beside_chance(history: History) -> Plot:
    """The moved share of the real retrain, and of each one with history shuffled, on one scale from zero."""
    figure, (ax,) = panels(1, 1.9)
    real = history.moved
    null = history.null
    ax.plot(
        null,
        np.linspace(-0.2, 0.2, len(null)),
        "o",
        color=GREY,
        ms=5,
        label="a retrain with history shuffled",
    )
    ax.plot(real, 0, "D", color=RED, ms=8, label=f"the real retrain: {real:.0%}")
    for start, stop, words in ((0, null.mean(), "chance"), (null.mean(), real, "excess")):
        ax.annotate("", (start, 0.4), (stop, 0.4), arrowprops={"arrowstyle": "<->", "color": style.INK})
        ax.text((start + stop) / 2, 0.5, f"{words}: {stop - start:.0%}", ha="center")
    ax.set(xlabel="moved share", xlim=(0, 1.1 * max(real, *null)), ylim=(-0.35, 0.75), yticks=[])
    ax.spines["left"].set_visible(False)
    scale(ax.xaxis, percent=True)
    return figure
