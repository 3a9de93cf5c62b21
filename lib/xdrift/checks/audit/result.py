"""What an audit found."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit.pictures import Picture
from xdrift.checks.audit.question import Action
from xdrift.checks.audit.rules import Thresholds
from xdrift.checks.audit.wording import visible
from xdrift.checks.retraining.check import RetrainingCheck
from xdrift.errors import InputError
from xdrift.intervals import Verdict


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Audit:
    """The result of `xdrift.audit`. It shows as the action, its reasons, and what to do.

    Attributes
    ----------
    action : "none", "watch" or "act"
    ship : "yes", "no", "unclear" or None
        Whether to ship the new model; None without one.
    why : list of str
        The reasons for the action, the weightiest first.
    advice : list of str
        What to do, in order.
    warnings : list of str
        What could make the action wrong, such as rows that were left out.
    incidents : DataFrame
        A row a change: ``id``, ``finding``, ``column``, ``segment``, ``change``, ``size``, ``began``, ``ended``,
        ``rows``, ``status``, ``remedy``, ``action``, ``accepted_until`` and ``detail``.
    findings : DataFrame
        A row a question: ``finding``, ``verdict``, ``measure``, ``estimate``, ``low``, ``high`` and ``sentence``.
    sentences : dict
        Each finding in words.
    columns : DataFrame
        A row a feature, about the window that decides: ``drifted``, ``change``, ``explanation_shift``,
        ``onset`` and more.
    windows : DataFrame
        A row a window, with its ``action`` and ``cause``, ``performance``, ``score_shift`` and more.
    pooled : DataFrame
        A row for each question and each span of the last 2, 4 and more windows.
    rows : DataFrame
        A row for each of the current table's, on its index: ``score``, ``reasons``, ``incidents`` and more.
    shifts : DataFrame
        Windows by features: the explanation shift.
    distances : DataFrame
        Windows by features: the KS or total variation distance.
    reason_shares : DataFrame
        Windows by reasons: the share of rows that have the reason.
    fidelity : DataFrame
        The explanation's fidelity and each baseline's, in the reference and the window that decides.
    segments : DataFrame or None
        With `segments`, a row a level, about the window that decides.
    comparison : DataFrame or None
        With a new model: ``performance``, ``calibration`` and ``decision_rate`` of the ``old`` and the
        ``new`` one, and their ``difference`` from ``low`` to ``high``.
    swaps : DataFrame or None
        With a new model, the ``share`` of rows that go from each ``old`` leading reason to a ``new`` one.
    retraining : RetrainingCheck or None
        With a new model, all that `xdrift.check_retraining` found.
    not_checked : list of str
    samples : list of str
        Which tests took fewer rows than there are.
    notes : list of str
        What was assumed, or decided in reading.
    thresholds : Thresholds
    checksums : dict
        SHA-256 of the model and of each table.
    about : dict
        The model, the tables and the settings.
    """

    action: Action
    ship: Verdict | None = None
    why: list[str]
    advice: list[str]
    warnings: list[str]
    incidents: pd.DataFrame
    findings: pd.DataFrame
    sentences: dict[str, str]
    columns: pd.DataFrame
    windows: pd.DataFrame
    pooled: pd.DataFrame
    rows: pd.DataFrame
    shifts: pd.DataFrame
    distances: pd.DataFrame
    reason_shares: pd.DataFrame
    fidelity: pd.DataFrame
    segments: pd.DataFrame | None = None
    comparison: pd.DataFrame | None = None
    swaps: pd.DataFrame | None = None
    retraining: RetrainingCheck | None = None
    not_checked: list[str]
    samples: list[str]
    notes: list[str]
    thresholds: Thresholds
    checksums: dict[str, str]
    about: dict[str, Any]
    _stories: list[str]  # all that is known of each incident
    _pictures: list[Picture]  # of the first few
    _explained: Any = None  # the current rows' importance, values and positions, if they were explained
    _logged_scores: tuple[np.ndarray, ...]  # of both tables, where there is no model

    def save(self, folder: str | PathLike[str], *, show_rows: int = 0, title: str | None = None) -> Path:
        """Write ``audit.html``, ``audit.json`` and ``rows.csv``, and return the page's path.

        They replace an earlier audit of the same model or log in `folder`, all three or none, unless it was
        edited. Its page and record are kept in a dated subfolder. The page holds no individual's row, unless
        `show_rows` asks for that many of the flagged ones.
        """
        from xdrift.checks.audit.store import save

        return save(self, Path(folder).expanduser(), show_rows, title)

    def explanation(self) -> Any:
        """Every audited row's importance as a ``shap.Explanation``, in the table's order, for shap's own plots."""
        import shap

        if self._explained is None:
            raise InputError(
                "This audit has no explanations. Give a model, or logged SHAP values (shap_prefix)."
            )
        explained, table, positions = self._explained
        order = np.argsort(positions)
        return shap.Explanation(
            explained.importance[order].astype(float),
            base_values=np.full(len(order), np.nan_to_num(explained.base_value)),
            data=table.to_numpy()[order],
            feature_names=list(self.about["names"].values()),
        )

    def __repr__(self) -> str:
        lines = (
            [f"Ship the new model: {self.ship}", _bullet(self.sentences["new_model_worse"])]
            if self.ship
            else []
        )
        lines += [f"Action: {self.action}", *map(_bullet, self.why)]
        for heading, sentences in (("What to do:", self.advice), ("Beware:", self.warnings)):
            if sentences:
                lines += [heading, *map(_bullet, sentences)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from xdrift.checks.audit.page import summary

        return summary(self)


def _bullet(sentence: str) -> str:
    return fill(visible(sentence), 79, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
