"""Each row's importance, and its reasons: the features with the largest importance, and their signs."""

from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit import rules
from xdrift.checks.audit.declared import Features
from xdrift.checks.audit.rules import Settings
from xdrift.checks.audit.scored import Scored, not_finite, scoring
from xdrift.data.cells import LARGEST
from xdrift.explain.ranking import top_features
from xdrift.models import Model, adapt
from xdrift.models.adapter import EXIFFI

STEPS = 10
LEAST_STEP = 2000
"""A long table is explained in steps, to show progress. In shorter ones a call's fixed cost would tell."""


class Explained:
    """Some rows' `importance` for the features in `names`. A value of 0 is no reason.

    Attributes
    ----------
    total : array
        The summed size of each row's importance.
    order, leading : arrays
        Each row's k leading features, as positions and as values.
    """

    def __init__(self, importance: np.ndarray, names: pd.Index, k: int, base_value: float = np.nan) -> None:
        self.importance = importance
        self.names = names
        self.base_value = base_value
        self.total = np.empty(len(importance))
        self.order = np.empty((len(importance), min(k, len(names))), np.int32)
        for rows in _pieces(*importance.shape):
            sizes = np.abs(importance[rows], dtype=float)
            self.total[rows] = sizes.sum(axis=1)
            self.order[rows] = top_features(sizes, k)
        self.leading = np.take_along_axis(importance, self.order, axis=1)

    def grouped(self, features: Features) -> "Explained":
        """The same rows by reasons: the features of one group are summed."""
        reason_of, reasons = features.grouped(self.names)
        if reasons.equals(self.names):
            return self
        membership = np.eye(len(reasons), dtype=np.float32)[reason_of]
        return Explained(self.importance @ membership, reasons, self.order.shape[1])

    def leaders(self) -> np.ndarray:
        """The name of each row's leading reason."""
        names = np.array([*map(str, self.names), "(none)"], object)
        return names[np.where(self.leading[:, 0] == 0, -1, self.order[:, 0])]

    def shares(self, rows: Any = slice(None)) -> np.ndarray:
        """Each feature's share of all the importance of some rows."""
        sizes = np.abs(self.importance[rows]).mean(axis=0, dtype=float)
        return sizes / (sizes.sum() or 1.0)

    def reason_shares(self, rows: Any = slice(None)) -> np.ndarray:
        """The share of `rows` in which each feature is a reason."""
        order = self.order[rows]
        return np.bincount(order[self.leading[rows] != 0], minlength=len(self.names)) / len(order)

    def as_columns(self, is_signed: bool) -> dict[str, Any]:
        """``reasons`` as one text a row, such as "age (+); job (-)", then each reason and its importance apart."""
        names = list(map(str, self.names))
        signs = [" (+)", " (-)"] if is_signed else ["", ""]
        words = [name + sign for name in names for sign in signs]
        codes = np.where(self.leading == 0, -1, 2 * self.order + (self.leading < 0))
        as_first = np.array([*words, ""], object)  # the code -1 is no reason
        as_later = np.array([*(f"; {word}" for word in words), ""], object)
        pieces = np.hstack([as_first[codes[:, :1]], as_later[codes[:, 1:]]])
        columns: dict[str, Any] = {"reasons": pieces.sum(axis=1)}
        for place, (code, values) in enumerate(zip(codes.T, self.leading.T), 1):
            columns[f"reason_{place}"] = pd.Categorical.from_codes(code // 2, names)
            columns[f"importance_{place}"] = values
        return columns


class Explanations:
    """The importance of every `current` row, and of the reference's rows as they are needed. None is explained twice.

    Without a model it is what was logged. `typical` is of the reference's typical rows, and `by_reason` has that
    and `current`, with each group of columns as one reason.
    """

    def __init__(self, reference: Scored, current: Scored, features: Features, settings: Settings) -> None:
        self._reference = reference
        self._settings = settings
        self._importance = np.empty(reference.view.shape, np.float32)
        self._is_done = np.zeros(len(reference), bool)
        self.typical = Explained(self.of_reference(reference.typical), features.columns, settings.k)
        self.current = explained(current, settings)
        self.by_reason = self.typical.grouped(features), self.current.grouped(features)

    def of_reference(self, rows: np.ndarray) -> np.ndarray:
        needed = np.unique(rows[~self._is_done[rows]])
        if len(needed):
            self._importance[needed] = explained(self._reference, self._settings, needed).importance
            self._is_done[needed] = True
        return self._importance[rows]


def least_share(n_features: int) -> float:
    """The share of importance from which a feature matters: half an equal share, and at most a tenth."""
    return min(0.5 / n_features, 0.1)


def explained(
    table: Scored, settings: Settings, rows: Any = slice(None), by_class: bool = False
) -> Explained:
    """Some rows' importance for the table's score, or `by_class` each row's for the class that it is given."""
    if table.model is None:
        assert table.shap is not None
        logged = table.shap.iloc[rows].reindex(columns=table.view.columns).fillna(0)
        return Explained(logged.to_numpy(np.float32), logged.columns, settings.k)
    cells = table.table.iloc[rows]
    models = [adapt(table.model, name) for name in table.classes] if by_class else [table.model]
    model_of_row = table.predicted_classes[rows] if by_class else np.zeros(len(cells))
    explain = settings.explainer or (lambda model, part: model.explain(part))
    importance = np.empty(cells.shape, np.float32)
    with settings.bar("Explaining rows", len(cells)) as bar:
        for number, model in enumerate(models):
            places = np.flatnonzero(model_of_row == number)
            for piece in _pieces(len(places), cells.shape[1]):
                part = cells.iloc[places[piece]]
                with scoring(model):
                    values = explain(model, part)
                if not np.abs(values.to_numpy(float)).max() <= LARGEST:
                    raise not_finite(part)
                importance[places[piece]] = values
                bar.update(len(part))
    return Explained(importance, cells.columns, settings.k, values.attrs.get("base_value", np.nan))


def is_signed(model: Model | None, settings: Settings) -> bool:
    """Whether a model's importance has a direction. ExIFFI has none."""
    return model is None or settings.explainer is not None or model.explainer != EXIFFI


def _pieces(n_rows: int, n_columns: int) -> list[slice]:
    size = min(max(n_rows // STEPS + 1, LEAST_STEP), rules.MOST_CELLS // n_columns + 1)
    return [slice(start, start + size) for start in range(0, n_rows, size)]
