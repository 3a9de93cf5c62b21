"""Models, monitors and methods set against one another."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator

from xdrift.intervals import with_limits
from xdrift.plots import style
from xdrift.plots.estimates import dots, facets, with_markers
from xdrift.plots.style import Look, Plot, finished

_ROLES = {
    "should fire": {"color": style.BLUE},
    "should stay silent": {"color": style.ORANGE},
    "may stay silent": {"color": style.GREY},
}
_FAINT: dict[str, Look] = {"unclear": {"alpha": 0.1}, "no": {"fill": False, "lw": 1, "alpha": 1}}
"""As a tile, the red of "no" would be too like the orange of "wandering", so it is only an outline."""


@finished
def grids(table: pd.DataFrame) -> Plot:
    """A grid of models by windows for each ``measure``, with the ``look_ahead`` cells outlined."""
    models = table["model"].unique()
    windows = table["window"].unique()
    small = len(windows) <= 6
    figure, parts = facets(with_limits(table), "measure", 2.7)
    for ax, _, part in parts:
        values = part.pivot(index="model", columns="window", values="estimate").loc[models, windows]
        top = np.nanmax(values, initial=0.01)
        look: Look = {"cmap": "Blues", "vmin": 0, "vmax": top, "annot": small, "cbar": not small}
        sns.heatmap(
            values, ax=ax, fmt=".2f" if top < 10 else ".1f", xticklabels=False, yticklabels=False, **look
        )
        if small:
            for row, column in np.argwhere(values.isna()):
                ax.text(column + 0.5, row + 0.5, "n/a", ha="center", va="center", size=9)
        ahead = part.groupby("model")["look_ahead"].sum()[models]
        outline = [(x, y) for row, x in enumerate(ahead) for y in (row, row + 1) if x]
        x, y = zip((0, 1), *outline, (0, len(ahead)))
        ax.fill(x, y, fill=False, ec=style.ORANGE, lw=2.5, clip_on=False, label="look-ahead")
        style.name_ticks(ax.xaxis, windows, 6, 0.5)
        style.name_ticks(ax.yaxis, models, 7, 0.5)
        ax.tick_params(labelleft=ax in figure.panels[::2])
        ax.set(xlabel="scored on", ylabel="")
    return figure


@finished
def firing(rates: pd.DataFrame) -> Plot:
    """How often each monitor fired in each scenario, in percent, coloured by its ``role``: what it should have done."""
    rates = with_limits(rates)
    row, monitors = pd.factorize(rates["monitor"])
    cells = rates.assign(row=row, alpha=0.14 + 0.5 * rates["estimate"], clear=False)
    figure = _tiles(cells, "scenario", "role", style.marks(rates["role"], looks=_ROLES))
    style.name_ticks(figure.panels[0].yaxis, monitors)
    return figure


@finished
def excess_grid(changes: pd.DataFrame) -> Plot:
    """The excess of each method on each dataset, in points, coloured by ``outcome`` and bold if ``clear``."""
    rows = _method_rows(changes)
    shades: dict[str, Look] = {
        outcome: {"color": look["color"], "label": look["label"]} | _FAINT.get(outcome, {})
        for outcome, look in style.marks(changes["outcome"]).items()
    }
    figure = _tiles(with_limits(changes).merge(rows, on="method"), "dataset", "outcome", shades)
    figure.question = style.DID_THEY_CHANGE
    _name_methods(figure, rows)
    return figure


def _tiles(cells: pd.DataFrame, x: str, by: str, shades: Mapping[str, Look]) -> Plot:
    """Each ``estimate`` in percent, on a tile at its ``row`` and `x`, which is shaded for its value of `by`."""
    column, names = pd.factorize(cells[x])
    n_rows = cells["row"].max() + 1
    figure, (ax,) = style.panels(1, 1.3 + 0.26 * n_rows)
    plain: Look = {"alpha": 0.45, "lw": 0}
    for look in shades.values():
        ax.fill([], [], **plain | look)
    for at, cell in zip(column, cells.to_dict("records")):
        look = plain | {"alpha": cell.get("alpha", 0.45)} | shades[cell[by]] | {"label": None}
        ax.add_patch(Rectangle((at - 0.47, cell["row"] - 0.44), 0.94, 0.88, **look))
        number = "n/a" if np.isnan(cell["estimate"]) else style.signed(str(round(100 * cell["estimate"])))
        weight = "bold" if cell["clear"] else "normal"
        ax.text(at, cell["row"], number, ha="center", va="center", size=9, weight=weight)
    style.name_ticks(ax.xaxis, names, rotation=40, ha="right", rotation_mode="anchor")
    ax.set(xlabel=x, xlim=(-0.5, len(names) - 0.5), ylim=(n_rows - 0.5, -0.5))
    style.unframe(ax)
    return figure


@finished
def by_method(table: pd.DataFrame, means: pd.DataFrame, xlabel: str, *, ratios: bool = False) -> Plot:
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
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.xaxis.set_major_formatter("{x:g}")
    _name_methods(figure, rows)
    return figure


def _method_rows(table: pd.DataFrame) -> pd.DataFrame:
    """A group for each learner with several explainers, one for each explainer of several, and the rest.

    Each ``row`` has a ``label`` and a ``method``, which a group's heading lacks.
    """
    pairs = table.drop_duplicates("method")
    rows: list[tuple[str, str | None]] = []
    for shared, varied, link in (("learner", "explainer", "with"), ("explainer", "learner", "of")):
        for name, group in pairs.groupby(shared, sort=False):
            if len(group) > 1:
                rows += [(f"{name} {link}", None), *zip(group[varied], group["method"])]
    for pair in pairs[~pairs["method"].isin([method for _, method in rows])].to_dict("records"):
        rows += [(f"{pair['learner']} with", None), (pair["explainer"], pair["method"])]
    return pd.DataFrame(rows, columns=["label", "method"]).reset_index(names="row")


def _name_methods(figure: Plot, rows: pd.DataFrame) -> None:
    first = figure.panels[0]
    first.set_yticks(rows["row"], [style.short(label, 28) for label in rows["label"]], size=9)
    first.set_ylim(len(rows) - 0.4, -0.6)
    for ax in figure.panels:
        ax.tick_params("y", length=0)
        for heading in rows["row"][rows["method"].isna()]:
            ax.yaxis.get_major_ticks()[heading].label1.set_weight("bold")
            ax.axhline(heading - 0.45, **style.RULE)


@finished
def candidates(
    table: pd.DataFrame, extensions: pd.DataFrame, choice: str, measure: str, accurate: tuple[float, float]
) -> Plot:
    """A retrain's losses against its moved shares. The `accurate` losses are shaded, and the `choice` is ringed."""
    figure, (ax,) = style.panels(1, 3.2)
    ax.plot(
        extensions["moved"],
        extensions["loss"],
        ".",
        color=style.PURPLE,
        label="further trees that were tried",
    )
    for name, look in with_markers(table.index).items():
        ax.plot(*table.loc[name, ["moved", "loss"]], ls="", ms=8, **look)
    ax.plot(*table.loc[choice, ["moved", "loss"]], label="chosen", **style.RING)
    ax.axhspan(*accurate, label="tolerance above the table's best", **style.BAND)
    ax.margins(0.07)
    ax.set(xlabel="share of the importance that moves", ylabel=f"{measure} on held-out rows")
    style.scale(ax.xaxis, percent=True)
    return figure
