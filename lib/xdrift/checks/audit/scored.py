"""A table with a model's scores beside its labels, and the plain figures of any of its rows."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from xdrift.checks.audit import rules
from xdrift.checks.audit.inputs import Inputs, Source
from xdrift.checks.audit.quality import ACCURACY, ERROR, ROC_AUC, Predictions, TooFew
from xdrift.checks.audit.reasons import scores_of
from xdrift.checks.audit.windows import Part, typical_rows
from xdrift.errors import InputError
from xdrift.intervals import Estimate, Interval
from xdrift.models import Model

MOST_CLASSES = 100
"""Each class is scored, explained and tested by itself, unless one is named as the positive one."""


@dataclass(eq=False)
class Scored:
    """`outputs` has a row for each of the table's: its score, and then its score for each of `classes`.

    There are `classes` only if the model has three or more, and none was named as the positive one. `sign` is -1
    if a lower score stands for a positive, and `window_size` and `on_scale` are as for `Predictions`.
    """

    source: Source
    model: Model | None
    classes: list[Any]
    outputs: np.ndarray
    metric: str
    window_size: int
    sign: int = 1
    on_scale: bool = False

    @property
    def scores(self) -> np.ndarray:
        return self.outputs[:, 0]

    @cached_property
    def targets(self) -> np.ndarray:
        """What each of `outputs` should be, with NaN where there is no label."""
        y = self.source.labels
        classes = self.source.data.classes
        of_class = [
            y if classes is None else np.where(classes.isna(), np.nan, classes == c) for c in self.classes
        ]
        return np.column_stack([y, *of_class])

    @cached_property
    def has_label(self) -> np.ndarray:
        return ~np.isnan(self.targets[:, 0])

    @property
    def predicted_classes(self) -> np.ndarray:
        """The position among `classes` of each row's likeliest."""
        return self.outputs[:, 1:].argmax(axis=1)

    @cached_property
    def predictions(self) -> list[Predictions]:
        """The score's own; and with `classes`, accuracy and then each other class against the rest."""
        size = self.window_size
        main = Predictions(self.metric, self.targets[:, 0], self.sign * self.scores, size, self.on_scale)
        if not self.classes:
            return [main]
        assert self.model is not None
        main.of_class = self.model.output
        is_known = ~np.isnan(self.targets[:, 1] + self.scores)
        y = np.where(is_known, self.targets[:, 1:].argmax(axis=1), np.nan)
        others = [
            Predictions(ROC_AUC, self.targets[:, place], self.outputs[:, place], size, self.on_scale, name)
            for place, name in enumerate(self.classes, 1)
            if name != main.of_class
        ]
        return [main, Predictions(ACCURACY, y, self.predicted_classes, size), *others]

    def everything(self, name: str = "the reference") -> Part:
        return Part(name, np.arange(len(self.outputs)))

    def can_judge(self, part: Part) -> bool:
        """Whether these rows have enough labels for a figure of performance."""
        return not np.isnan(self.performance(part).value)

    def performance(self, part: Part) -> Interval:
        """The score's own metric, which is NaN without enough labels."""
        return _quality(self.predictions[0], part)

    def score_figures(self, rows: np.ndarray, cutoff: float | None) -> dict[str, float]:
        """The mean score, and with a `cutoff` what it decides."""
        scores = self.scores[rows]
        y = self.targets[rows, 0] if self.metric != ERROR else np.full(len(rows), np.nan)
        decisions = np.where(np.isnan(scores) | (cutoff is None), np.nan, scores >= (cutoff or 0))
        return {
            "mean_score": _mean(scores),
            "decision_rate": _mean(decisions),
            "precision": _mean(y[decisions == 1]),
            "recall": _mean(decisions[y == 1]),
        }

    def label_figures(self, part: Part) -> dict[str, float]:
        """Performance, and the mean label beside the mean prediction. What has too few labels is NaN."""
        main = self.predictions[0]
        figures = limits("performance", _quality(main, part)) | {"observed": np.nan, "predicted": np.nan}
        with suppress(TooFew):
            means = replace(main, on_scale=True).means(part)
            figures |= {"observed": means.observed, "predicted": means.predicted if self.on_scale else np.nan}
        for each in self.predictions if self.classes else ():
            name = ACCURACY if each.of_class is None else f"roc_auc_{each.of_class}"
            figures[name] = _quality(each, part).value
        return figures


def scored(
    inputs: Inputs, current: Source, window_size: int, like: Scored | None = None
) -> tuple[Scored, Scored]:
    """The reference and the current table. A new model's probabilities run the way of the old one's, `like`."""
    model = inputs.model
    sources = inputs.reference, current
    classes = _classes(model, inputs.options.positive)
    # A label of 0 and 1 alone is two classes, whatever the model is.
    are_flags = all(np.isin(each.labels[~np.isnan(each.labels)], (0, 1)).all() for each in sources)
    metric = ERROR if any(each.data.numeric_label for each in sources) and not are_flags else ROC_AUC
    before, after = (
        Scored(each, model, classes, outputs_of(model, classes, each), metric, window_size)
        for each in sources
    )
    sign = _sign(before, after)
    if like and model.is_probability:
        sign = like.sign if like.model is not None and like.model.is_probability else 1
    # The scores of a function or a log are taken at their word from 0 to 1.
    are_shares = np.nanmin(before.scores) >= 0 and np.nanmax(before.scores) <= 1
    is_probability = are_shares if model is None or model.kind == "regressor" else model.is_probability
    on_scale = bool(sign > 0 and (metric == ERROR or is_probability))
    return replace(before, sign=sign, on_scale=on_scale), replace(after, sign=sign, on_scale=on_scale)


def outputs_of(
    model: Model | None, classes: list[Any], source: Source, rows: Any = slice(None)
) -> np.ndarray:
    """`Scored.outputs` for some rows. Without a model they are the logged scores, which may have gaps."""
    if model is None:
        assert source.scores is not None
        return source.scores[rows, None]
    return scores_of(model, source.table.iloc[rows], bool(classes))


def limits(name: str, interval: Interval) -> dict[str, float]:
    """An interval as three columns of a table."""
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def check_markers(reference: Scored) -> None:
    """Refuse a model that has forgotten a number which marked its gaps, if the reference's rows show one.

    A marker is a pile on one value far outside the rest of its column, unless the labels speak for the number. A 0 or
    a -1 is one only if the labels clearly speak for the gap.
    """
    model = reference.model
    if model is None or not model.forgets_marker:
        return
    rows = typical_rows(len(reference.scores))
    table = reference.source.table.iloc[rows]
    numbers = reference.source.view.iloc[rows].select_dtypes("number")
    far = {value for _, column in numbers.items() for value in _far_piles(column.dropna().to_numpy())}
    y = reference.targets[rows, 0]
    as_number = reference.scores[rows]
    for value in sorted(far | {0.0, -1.0}):
        is_marked = (numbers == value).reindex(columns=table.columns, fill_value=False).astype(bool)
        as_gap = scores_of(model, table.mask(is_marked))[:, 0] if is_marked.any(axis=None) else as_number
        differs = ~np.isclose(as_gap, as_number)
        gains = ((as_number - y) ** 2 - (as_gap - y) ** 2)[differs & ~np.isnan(y)]
        gain = Estimate.mean(gains) if len(gains) >= rules.LEAST_ROWS else Estimate(np.nan)
        if differs.any() and (not gain.value < 0 if value in far else gain.p_above_zero() <= rules.CLEAR):
            raise InputError(
                f"{value:g} seems to mark the gaps of {is_marked.sum().idxmax()!r}, and an XGBoost file or Booster "
                f"does not keep missing={value:g}. Leave those cells empty, or pass the fitted estimator in Python."
            )


def _far_piles(values: np.ndarray) -> list[float]:
    """The lowest and the highest value, if many rows have it and it lies further out than the others are wide."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < rules.FEW_VALUES:
        return []
    steps = np.diff(distinct)
    return [
        distinct[end] for end in (0, -1) if counts[end] >= rules.LEAST_ROWS and 2 * steps[end] > steps.sum()
    ]


def _classes(model: Model | None, positive: Any) -> list[Any]:
    if model is None or model.kind != "classifier" or positive is not None or len(model.outputs) <= 2:
        return []
    if len(model.outputs) > MOST_CLASSES:
        raise InputError(
            f"The model has {len(model.outputs):,} classes; the limit is {MOST_CLASSES}. Name the one to audit with "
            "--positive, or positive in Python."
        )
    return list(model.outputs)


def _sign(reference: Scored, current: Scored) -> int:
    """Where the reference's labels show which way the score runs, they decide. Else a plain number's own do."""
    kind = "regressor" if reference.model is None else reference.model.kind
    usual = -1 if kind == "detector" else 1
    table = reference if reference.has_label.any() or kind != "regressor" else current
    with suppress(TooFew):
        auc = replace(table, sign=usual).predictions[0].quality(table.everything()).estimate
        if table.metric != ERROR and auc.interval(2 * rules.CLEAR).high < 0.5:
            return -usual
    return usual if table.metric != ERROR else 1


def _quality(predictions: Predictions, part: Part) -> Interval:
    try:
        return predictions.quality(part).estimate.interval()
    except TooFew:
        return Interval(np.nan)


def _mean(values: np.ndarray) -> float:
    """The mean of the values that are known, or NaN if they are too few to hide an individual's."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) >= rules.LEAST_ROWS else np.nan
