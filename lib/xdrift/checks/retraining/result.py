"""What a steady retrain chose, and why."""

from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class SteadyRetrain:
    """The result of `retrain`. It shows as a few sentences and a table.

    Attributes
    ----------
    model : fitted model
        Of your own library and class. It saves, loads and predicts without xdrift.
    choice : "keep", "extend", "fresh" or "cumulative"
    table : DataFrame
        A row for each candidate, with its ``loss`` and ``moved`` share on the held-out rows, its number of
        ``further trees`` and their ``depth``, and whether it is ``accurate``: within the tolerance of the best loss.
    extensions : DataFrame
        The same for each number and depth of further trees that was tried. ``table`` has the one that stands for them.
    measure : str
        The name of the loss, such as "log loss".
    best_loss : float
        The lowest loss of all that was tried.
    summary : str
        The choice in words, with the reason for any candidate that could not be tried.
    """

    model: Any
    choice: str
    table: pd.DataFrame
    extensions: pd.DataFrame
    measure: str
    best_loss: float
    tolerance: float
    n_held_out: int
    notes: list[str]

    @property
    def summary(self) -> str:
        chosen = self.table.loc[self.choice]
        action = {
            "keep": "Keep the model as it is",
            "extend": f"Extend the model by {chosen['further trees']:.0f} trees of depth {chosen['depth']:.0f}",
            "fresh": "Fit afresh on the new rows",
            "cumulative": "Fit afresh on all rows",
        }[self.choice]
        evidence = (
            f"On the latest {self.n_held_out:,} rows, held out, that has a {self.measure} of {chosen['loss']:.4g} "
            f"(the best is {self.best_loss:.4g}), and moves {chosen['moved']:.1%} of the importance."
        )
        sentences = [f"{action}.", evidence]
        if self.choice != "fresh" and "fresh" in self.table.index:
            sentences.append(f"A fresh fit moves {self.table.loc['fresh', 'moved']:.1%}.")
        return " ".join([*sentences, *self.notes])

    def plot(self) -> Any:
        """Each candidate's loss against its moved share, as a matplotlib figure."""
        from xdrift import plots

        accurate = self.best_loss, (1 + self.tolerance) * self.best_loss
        return plots.candidates(self.table, self.extensions, self.choice, self.measure, accurate)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.table.round(4)}"

    def _repr_html_(self) -> str:
        from xdrift.plots.tables import as_html

        formats = {"loss": ".4g", "moved": ".1%"}
        return f"<p>{escape(self.summary)}</p>{as_html(self.table.reset_index(), formats=formats)}"
