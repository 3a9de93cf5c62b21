"""What a steady retrain chose, and why."""

from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from xdrift.errors import some
from xdrift.intervals import Interval

NAMES = {
    "keep": "the model as it is",
    "extend": "further trees",
    "fresh": "a fresh fit",
    "cumulative": "a refit on all rows",
}


@dataclass(frozen=True, repr=False, eq=False)
class SteadyRetrain:
    """The result of `retrain`. It shows as a few sentences and a table.

    Attributes
    ----------
    model : fitted model
        Of your own library and class. It saves, loads and predicts without xdrift.
    choice : "keep", "extend", "fresh" or "cumulative"
    changed : list
        The features whose SHAP values may differ from the old model's. Every other feature's are as they were.
    cost : Interval or None
        How much larger the choice's loss is than that of the most accurate candidate, as a share of it, over both
        held-out quarters. It has a ``value``, and the 95% limits ``low`` and ``high``. None if the choice is that one.
    table : DataFrame
        A row for each candidate, with its ``loss`` and ``moved`` share on the latest quarter, its ``earlier loss`` on
        the quarter before, its number of ``further trees``, their ``depth`` and the ``features`` that they may use,
        and whether it is ``accurate``: within the tolerance of ``best_loss``.
    extensions : DataFrame
        The same for each kind of further trees that was tried. ``table`` has the chosen one, or else the best.
    measure : str
        The name of the loss, such as "log loss".
    best_loss : float
        The lowest ``loss`` in ``table``.
    summary : str
        The choice in words, with the order of the rows and the reason for any candidate that could not be tried.
    """

    model: Any
    choice: str
    changed: list[Any]
    cost: Interval | None
    table: pd.DataFrame
    extensions: pd.DataFrame
    measure: str
    best_loss: float
    tolerance: float
    n_held_out: int
    rival: str
    notes: list[str]

    @property
    def summary(self) -> str:
        chosen = self.table.loc[self.choice]
        action = {
            "keep": "Keep the model as it is.",
            "extend": f"Extend the model by {chosen['further trees']} trees of depth {chosen['depth']}.",
            "fresh": "Fit afresh on the new rows.",
            "cumulative": "Fit afresh on all rows.",
        }[self.choice]
        sentences = [action]
        if self.choice == "extend" and chosen["features"] == "all":
            sentences.append("Every feature's SHAP values may change.")
        elif self.choice == "extend":
            sentences.append(f"Only the SHAP values of {some(map(repr, self.changed))} change.")
        sentences.append(
            f"On the latest {self.n_held_out:,} rows, held out, that has a {self.measure} of {chosen['loss']:.4g}, "
            f"and moves {chosen['moved']:.1%} of the importance."
        )
        for refit in ("cumulative", "fresh"):
            if refit != self.choice and refit in self.table.index:
                sentences.append(f"{NAMES[refit].capitalize()} moves {self.table.loc[refit, 'moved']:.1%}.")
        if self.cost is not None:
            rival = "other further trees" if self.rival == self.choice else NAMES[self.rival]
            sentences.append(
                f"Over both held-out quarters, its loss is {self.cost:.1%} above that of {rival}."
            )
        return " ".join([*sentences, *self.notes])

    def plot(self) -> Any:
        """Each candidate's loss against its moved share, as a matplotlib figure."""
        from xdrift import plots

        accurate = self.best_loss, (1 + self.tolerance) * self.best_loss
        return plots.candidates(self.table, self.extensions, self.choice, self.measure, accurate)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.table.round(4).to_string()}"

    def _repr_html_(self) -> str:
        from xdrift.plots.tables import as_html

        formats = {"loss": ".4g", "earlier loss": ".4g", "moved": ".1%"}
        return f"<p>{escape(self.summary)}</p>{as_html(self.table.reset_index(), formats=formats)}"
