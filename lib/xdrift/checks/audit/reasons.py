"""Each row's importance, and its reasons: the features with the largest importance, and their signs."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.audit.feature_names import Features
from xdrift.checks.audit.inputs import Source
from xdrift.checks.audit.settings import Settings
from xdrift.checks.audit.windows import typical_rows
from xdrift.errors import InputError
from xdrift.explain.fidelity import importance_table
from xdrift.explain.ranking import top_features
from xdrift.models import Model, adapt
from xdrift.models.adapter import EXIFFI, failing

MOST_CELLS = 2_500_000
FIRST_ROWS = 250
SECONDS_A_PIECE = 2.0


class Explained(NamedTuple):
    """For each row: all its `importance`, the `total` size of that, and its k leading features as positions
    (`order`) and values (`leading`). A value of 0 is no reason."""

    importance: np.ndarray
    total: np.ndarray
    order: np.ndarray
    leading: np.ndarray

    @classmethod
    def of(cls, importance: np.ndarray, k: int) -> "Explained":
        """Rank the features of each row."""
        total = np.empty(len(importance))
        order = np.empty((len(importance), min(k, importance.shape[1])), np.int32)
        step = max(MOST_CELLS // importance.shape[1], 1)
        for start in range(0, len(importance), step):
            sizes = np.abs(importance[start : start + step], dtype=float)
            total[start : start + step] = sizes.sum(axis=1)
            order[start : start + step] = top_features(sizes, k)
        return cls(importance, total, order, np.take_along_axis(importance, order, axis=1))

    def grouped(self, reason_of: np.ndarray) -> "Explained":
        """The same rows by reasons. `reason_of` numbers each feature's, and those that share one are summed."""
        if reason_of.max() + 1 == len(reason_of):
            return self
        membership = np.eye(reason_of.max() + 1, dtype=np.float32)[reason_of]
        return Explained.of(self.importance @ membership, self.order.shape[1])

    def leaders(self, reasons: Any) -> np.ndarray:
        """The name of each row's leading reason."""
        names = np.array([*map(str, reasons), "(none)"], object)
        return names[np.where(self.leading[:, 0] == 0, -1, self.order[:, 0])]

    def reason_shares(self, rows: Any = slice(None)) -> np.ndarray:
        """The share of `rows` in which each feature is a reason."""
        order = self.order[rows]
        return np.bincount(order[self.leading[rows] != 0], minlength=self.importance.shape[1]) / len(order)


class Explanations:
    """The importance of every `current` row, and of the reference's rows as they are needed. None is explained twice.

    Without a model it is what was logged. `typical` is of the reference's `typical_rows`, and `by_reason` has that
    and `current`, with each group of columns as one reason.
    """

    def __init__(
        self, model: Model | None, sources: tuple[Source, Source], features: Features, settings: Settings
    ) -> None:
        self._model = model
        self._settings = settings
        self._reference, current = sources
        self._importance = np.empty(self._reference.view.shape, np.float32)
        self._is_done = np.zeros(len(self._importance), bool)
        self.typical_rows = typical_rows(len(self._importance))
        self.typical = Explained.of(self.of_reference(self.typical_rows), settings.k)
        importance, self.base_value = self._of(current, slice(None))
        self.current = Explained.of(importance, settings.k)
        self.by_reason = [each.grouped(features.reason_of) for each in (self.typical, self.current)]

    def of_reference(self, rows: np.ndarray) -> np.ndarray:
        needed = np.unique(rows[~self._is_done[rows]])
        if len(needed):
            self._importance[needed], _ = self._of(self._reference, needed)
            self._is_done[needed] = True
        return self._importance[rows]

    def _of(self, source: Source, rows: Any) -> tuple[np.ndarray, float]:
        if self._model is not None:
            return importance_of(self._model, source.table.iloc[rows], self._settings)
        assert source.shap is not None
        logged = source.shap.iloc[rows].reindex(columns=source.view.columns)
        return logged.fillna(0).to_numpy(np.float32), np.nan


def shares(importance: np.ndarray) -> np.ndarray:
    """Each feature's share of all the importance."""
    sizes = np.abs(importance).mean(axis=0, dtype=float)
    return sizes / (sizes.sum() or 1.0)


def least_share(n_features: int) -> float:
    """The share of importance from which a feature matters: half an equal share, and at most a tenth."""
    return min(0.5 / n_features, 0.1)


def scores_of(model: Model, table: pd.DataFrame, by_class: bool = False) -> np.ndarray:
    """Each row's score, and if `by_class` then its score for each class; or one message if a row has none."""
    step = max(MOST_CELLS // table.shape[1], 1)
    score = model.all_scores if by_class else model.score
    with _scoring(model):
        pieces = [score(table.iloc[start : start + step]) for start in range(0, len(table), step)]
    scores = np.concatenate(pieces, dtype=float).reshape(len(table), -1)
    if not np.isfinite(scores).all():
        raise _not_finite(table[~np.isfinite(scores).all(axis=1)])
    return np.column_stack([scores[:, model.position], scores]) if by_class else scores


def importance_of(model: Model, table: pd.DataFrame, settings: Settings) -> tuple[np.ndarray, float]:
    """Rows by features, and the base value if there is one."""
    importance = np.empty(table.shape, np.float32)
    base_value = np.nan
    explainer = settings.explainer
    with settings.bar("Explaining rows", len(table)) as bar:
        for rows in _pieces(*table.shape):
            piece = table.iloc[rows]
            with _scoring(model):
                values = (
                    importance_table(explainer(model, piece), piece) if explainer else model.explain(piece)
                )
            if not np.abs(values.to_numpy(float)).max() <= np.finfo(np.float32).max:
                raise _not_finite(piece)
            importance[rows] = values.to_numpy(float)
            base_value = values.attrs.get("base_value", np.nan)
            bar.update(len(piece))
    return importance, base_value


def importance_by_class(
    model: Model, table: pd.DataFrame, classes: np.ndarray, settings: Settings
) -> np.ndarray:
    """Each row's importance for a class of its own, given by its position."""
    importance = np.empty(table.shape, np.float32)
    for place, name in enumerate(model.outputs):
        importance[classes == place], _ = importance_of(adapt(model, name), table[classes == place], settings)
    return importance


def is_signed(model: Model | None, settings: Settings) -> bool:
    """Whether a model's importance has a direction. ExIFFI has none."""
    return model is None or settings.explainer is not None or model.explainer != EXIFFI


def _pieces(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Consecutive rows, in pieces that grow until one takes a few seconds, so that a slow model shows progress."""
    most = max(MOST_CELLS // n_columns, 1)
    size = min(FIRST_ROWS, most)
    start = 0
    allowed = None
    while start < n_rows:
        began = time.perf_counter()
        yield slice(start, start + size)
        seconds = time.perf_counter() - began + 1e-6
        allowed = allowed or max(SECONDS_A_PIECE, 8 * seconds)  # a call's fixed cost must stay a small part
        start += size
        size = int(np.clip(size * allowed / seconds, size, most))


def _scoring(model: Model) -> Any:
    return failing(f"The {model.name} could not score the rows", "Give each column as it was in training.")


def _not_finite(table: pd.DataFrame) -> InputError:
    gappy = table.columns[table.isna().any()]
    cause = f", perhaps for the gaps in {gappy[0]!r}" if len(gappy) else ""
    return InputError(f"The model gives some rows no finite score{cause}. Mend or leave out those rows.")


def as_columns(rows: Explained, reasons: Any, is_signed: bool) -> dict[str, Any]:
    """``reasons`` as one text a row, such as "age (+); job (-)", then each reason and its importance apart."""
    names = [str(reason) for reason in reasons]
    signs = [" (+)", " (-)"] if is_signed else ["", ""]
    words = np.array([*(name + sign for name in names for sign in signs), ""], object)
    codes = np.where(rows.leading == 0, -1, 2 * rows.order + (rows.leading < 0))
    columns: dict[str, Any] = {"reasons": ["; ".join(filter(None, row)) for row in words[codes]]}
    for place in range(codes.shape[1]):
        columns[f"reason_{place + 1}"] = pd.Categorical.from_codes(codes[:, place] // 2, names)
        columns[f"importance_{place + 1}"] = rows.leading[:, place]
    return columns
