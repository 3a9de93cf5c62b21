"""A table with a model's scores beside its labels: how well they do on any rows, and how two such figures compare."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from xdrift.checks.audit import rules
from xdrift.checks.audit.inputs import Inputs, Source
from xdrift.checks.audit.windows import Part
from xdrift.checks.audit.wording import number, quoted
from xdrift.errors import InputError
from xdrift.intervals import BATCHES, Estimate, Interval, batch_of, combine, p_above_zero
from xdrift.models import Model
from xdrift.models.adapter import failing
from xdrift.stats.metrics import roc_auc_estimate

ROC_AUC = "ROC-AUC"
ERROR = "mean absolute error"
ACCURACY = "accuracy"

Result = TypeVar("Result")
UNKNOWN = Interval(np.nan)
MOST_CLASSES = 100
"""Each class is explained and tested by itself, unless one is named as the positive one."""


class TooFew(Exception):
    """Something cannot be checked on these rows. The message is a clause."""


def where_enough(test: Callable[[Any], Result], items: Iterable[Any], lack: str = "") -> list[Result]:
    """The test of each item that can be checked. If none can, it raises `TooFew` with `lack` or the first cause."""
    results = []
    for item in items:
        try:
            results.append(test(item))
        except TooFew as error:
            lack = lack or str(error)
    if not results:
        raise TooFew(lack)
    return results


class Measured(NamedTuple):
    """An estimate, and about how many independent rows it is worth."""

    estimate: Estimate
    weight: float


class Means(NamedTuple):
    """Of some labelled rows: the mean label, the mean prediction, and predicted less observed."""

    observed: float
    predicted: float
    bias: Measured


@dataclass(eq=False)
class Predictions:
    """The labels and the scores of one table, as one `metric` takes them. Either may have gaps.

    A higher score stands for a positive. For accuracy, both are the positions of classes. Scores that only rank the
    rows are not `on_scale`: their mean says nothing of the labels' mean. An interval rests on ten batches for each
    `window_size` rows, and on thirty at most.
    """

    metric: str
    y: np.ndarray
    scores: np.ndarray
    window_size: int
    on_scale: bool = False
    of_class: Any = None

    def __post_init__(self) -> None:
        self._known: dict[Any, Measured] = {}
        self.for_class = "" if self.of_class is None else f" for the class {quoted(self.of_class)}"
        self.name = self.metric + self.for_class
        self.loss_name = f"rise in {ERROR}" if self.metric == ERROR else f"loss of {self.metric}"

    def shown(self, quality: float) -> str:
        """A quality in a sentence."""
        return number(quality) if self.metric == ERROR else f"{quality:.3f}"

    def shown_mean(self, mean: float) -> str:
        """A mean label or prediction in a sentence."""
        return number(mean) if self.metric == ERROR else f"{mean:.1%}"

    def quality(self, part: Part) -> Measured:
        """The metric on some rows. It raises `TooFew` without enough labels."""
        if part.key not in self._known:
            self._known[part.key] = self._quality(part)
        return self._known[part.key]

    def figure(self, part: Part) -> Interval:
        """The same with its limits, or NaN."""
        with suppress(TooFew):
            return self.quality(part).estimate.interval()
        return UNKNOWN

    def means(self, part: Part) -> Means:
        if not self.on_scale:
            raise TooFew("the score is no probability of the label")
        y, scores = self.labelled(part)
        return Means(y.mean(), scores.mean(), self._mean(scores - y, part))

    def no_bias(self, part: Part) -> float:
        """The change in the mean label or prediction of some rows that counts as none."""
        return rules.NO_BIAS * self.figure(part).value if self.metric == ERROR else rules.NO_RISK

    def worsening(self, before: Estimate, after: Estimate) -> Estimate:
        """The relative rise in error, or the fall in ROC-AUC or accuracy."""
        # Over a baseline without any error, every rise is infinite, which no interval could show.
        return (after - before) / max(before.value, 1e-12) if self.metric == ERROR else before - after

    def p_of_loss(self, before: Measured, after: Measured) -> float:
        """A share that falls from near 1 grows far noisier, and would hide its fall. Its angle does not."""
        if self.metric != ERROR:
            before, after = (
                side._replace(estimate=combine(_angle_of_misses, side.estimate)) for side in (before, after)
            )
        return p_of_rise(before, after)

    def labelled(self, part: Part) -> tuple[np.ndarray, np.ndarray]:
        y = self.y[part.rows]
        scores = self.scores[part.rows]
        known = ~(np.isnan(y) | np.isnan(scores))
        if known.sum() < rules.FEWEST_LABELS:
            raise TooFew(f"{part} has {known.sum()} labelled rows, and {rules.FEWEST_LABELS} are needed")
        return y[known], scores[known]

    def _batches(self, part: Part) -> int:
        return BATCHES * int(np.clip(len(part) // self.window_size, 1, 3))

    def _mean(self, values: np.ndarray, part: Part, low: float = -np.inf, high: float = np.inf) -> Measured:
        mean = Estimate.mean(values, part.name, batches=self._batches(part))
        return Measured(mean.within(low, high), len(values))

    def _quality(self, part: Part) -> Measured:
        y, scores = self.labelled(part)
        if self.metric == ERROR:
            return self._mean(np.abs(scores - y), part, 0)
        if self.metric == ACCURACY:
            return self._mean(scores == y, part, 0, 1)
        rarer = int(min(y.sum(), len(y) - y.sum()))
        if rarer < rules.FEWEST_EVENTS:
            raise TooFew(f"{part} has {rarer} rows of one class, and {rules.FEWEST_EVENTS} are needed")
        auc = roc_auc_estimate(y, scores, part.name, batch=batch_of(len(y), self._batches(part)))
        if np.isnan(auc.standard_error):
            raise TooFew(f"in {part}, all the rows of one class lie close together")
        return Measured(auc, rarer * (1 - rarer / len(y)))


def _angle_of_misses(share: float) -> float:
    """The scale on which a share is as noisy near 1 as anywhere else. It rises as the share falls."""
    return float(np.arccos(np.sqrt(np.clip(share, 0, 1))))


def p_of_rise(before: Measured, after: Measured) -> float:
    """The one-sided p-value of the rise from `before` to `after`, which are of different rows.

    If nothing has changed, a row is as noisy on one side as on the other. So a side whose ten batches happen
    to agree borrows noise from the other, and raises no alarm.
    """
    variances = np.array([side.estimate.standard_error**2 for side in (before, after)])
    weights = np.array([before.weight, after.weight])
    of_a_row = variances * weights
    n_batches = np.array([min(map(len, side.estimate.replicates.values())) for side in (before, after)])
    least = np.array([of_a_row.mean(), of_a_row.max()]) / weights * (n_batches <= BATCHES)
    error = np.sqrt(np.maximum(least, variances).sum())
    return p_above_zero(after.estimate.value - before.estimate.value, error, 2 * (n_batches.min() - 1))


@dataclass(eq=False)
class Scored(Source):
    """`outputs` has a row for each of the table's: its score, and then its score for each of `classes`.

    There are `classes` only if the model has three or more, and none was named as the positive one. `sign` is -1
    if a lower score stands for a positive, and `window_size` and `on_scale` are as for `Predictions`.

    Attributes
    ----------
    targets : array
        What each of `outputs` should be, with NaN where there is no label.
    decisions : array
        1 where the score reaches the `cutoff`, and NaN without a score or a cutoff.
    predictions : list of Predictions
        `main`, which is the score's own; and with `classes`, accuracy and then each other class against the rest.
    """

    model: Any
    classes: list[Any]
    outputs: np.ndarray
    metric: str
    window_size: int
    cutoff: float | None
    sign: int = 1
    on_scale: bool = False

    def __post_init__(self) -> None:
        size = self.window_size
        self.whole = Part("the reference", np.arange(len(self)))
        self.scores = self.outputs[:, 0]
        self.has_label = ~np.isnan(self.labels)
        is_undecided = np.isnan(self.scores) | (self.cutoff is None)
        self.decisions = np.where(is_undecided, np.nan, self.scores >= (self.cutoff or 0))
        taught = self.data.classes
        of_class = [
            self.labels if taught is None else np.where(taught.isna(), np.nan, taught == name)
            for name in self.classes
        ]
        self.targets = [self.labels, *of_class]
        own_class = self.model.output if self.classes else None
        self.main = Predictions(
            self.metric, self.labels, self.sign * self.scores, size, self.on_scale, own_class
        )
        self.predictions = [self.main]
        if self.classes:
            self.predicted_classes = self.outputs[:, 1:].argmax(axis=1)
            y = np.where(np.isnan(of_class[0] + self.scores), np.nan, np.argmax(of_class, axis=0))
            self.predictions.append(Predictions(ACCURACY, y, self.predicted_classes, size))
            self.predictions += [
                Predictions(ROC_AUC, y, scores, size, self.on_scale, name)
                for name, y, scores in zip(self.classes, of_class, self.outputs.T[1:])
                if name != own_class
            ]

    def can_judge(self, part: Part) -> bool:
        """Whether these rows have enough labels for a figure of performance."""
        return not np.isnan(self.main.figure(part).value)

    def score_figures(self, part: Part) -> dict[str, float]:
        """The mean score, and with a cutoff what it decides."""
        decisions = self.decisions[part.rows]
        y = self.labels[part.rows] * (np.nan if self.metric == ERROR else 1)
        return {
            "mean_score": known_mean(self.scores[part.rows]),
            "decision_rate": known_mean(decisions),
            "precision": known_mean(y[decisions == 1]),
            "recall": known_mean(decisions[y == 1]),
        }

    def label_figures(self, part: Part) -> dict[str, float]:
        """Performance, and the mean label beside the mean prediction. What has too few labels is NaN."""
        figures = limits("performance", self.main.figure(part)) | {"observed": np.nan, "predicted": np.nan}
        with suppress(TooFew):
            y, scores = self.main.labelled(part)
            figures |= {"observed": y.mean(), "predicted": scores.mean() if self.on_scale else np.nan}
        for each in self.predictions if self.classes else ():
            name = ACCURACY if each.of_class is None else f"roc_auc_{each.of_class}"
            figures[name] = each.figure(part).value
        return figures


def scored(
    inputs: Inputs, current: Source, window_size: int, cutoff: float | None, like: Scored | None = None
) -> list[Scored]:
    """The reference and the current table. A new model's probabilities run the way of the old one's, `like`."""
    model = inputs.model
    sources = inputs.reference, current
    classes = _classes(model, inputs.options.positive)
    # A label of 0 and 1 alone is two classes, whatever the model is.
    are_flags = all(np.isin(np.nan_to_num(each.labels), (0, 1)).all() for each in sources)
    metric = ERROR if any(each.data.numeric_label for each in sources) and not are_flags else ROC_AUC
    before, after = (
        Scored(
            **vars(each),
            model=model,
            classes=classes,
            outputs=scores_of(model, each.table, classes) if model else np.c_[each.logged],
            metric=metric,
            window_size=window_size,
            cutoff=cutoff,
        )
        for each in sources
    )
    sign = _sign(before, after)
    if like and model.is_probability:
        sign = like.sign if like.model and like.model.is_probability else 1
    # The scores of a function or a log are taken at their word from 0 to 1.
    are_shares = np.nanmin(before.scores) >= 0 and np.nanmax(before.scores) <= 1
    is_probability = are_shares if model is None or model.kind == "regressor" else model.is_probability
    on_scale = bool(sign > 0 and (metric == ERROR or is_probability))
    _check_markers(before)
    return [replace(each, sign=sign, on_scale=on_scale) for each in (before, after)]


def limits(name: str, interval: Interval) -> dict[str, float]:
    """An interval as three columns of a table."""
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def _check_markers(reference: Scored) -> None:
    """Refuse a model that has forgotten a number which marked its gaps, if the reference's rows show one.

    A marker is a pile on one value far outside the rest of its column, unless the labels speak for the number. A 0 or
    a -1 is one only if the labels clearly speak for the gap.
    """
    model = reference.model
    if model is None or not model.forgets_marker:
        return
    rows = reference.typical
    table = reference.table.iloc[rows]
    numbers = reference.view.iloc[rows].select_dtypes("number")
    far = {value for _, column in numbers.items() for value in _far_piles(column.dropna().to_numpy())}
    y = reference.labels[rows]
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
    if reference.metric == ERROR:
        return 1
    kind = reference.model.kind if reference.model else "regressor"
    usual = -1 if kind == "detector" else 1
    table = reference if reference.has_label.any() or kind != "regressor" else current
    with suppress(TooFew):
        auc = replace(table.main, scores=usual * table.scores).quality(table.whole).estimate
        if auc.interval(2 * rules.CLEAR).high < 0.5:
            return -usual
    return usual


def known_mean(values: np.ndarray) -> float:
    """The mean of the values that are known, or NaN if they are too few to hide an individual's."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) >= rules.LEAST_ROWS else np.nan


def scores_of(model: Model, table: pd.DataFrame, classes: Sequence[Any] = ()) -> np.ndarray:
    """Each row's score, and then its score for each of the model's `classes`; or one message if a row has none."""
    score = model.all_scores if classes else model.score
    step = rules.MOST_CELLS // table.shape[1] + 1
    with scoring(model):
        scores = np.concatenate(
            [score(table.iloc[start : start + step]) for start in range(0, len(table), step)]
        )
    scores = np.column_stack([scores[:, model.position], scores] if classes else [scores]).astype(float)
    if len(unscored := table[~np.isfinite(scores).all(axis=1)]):
        raise not_finite(unscored)
    return scores


def scoring(model: Model) -> Any:
    return failing(f"The {model.name} could not score the rows", "Give each column as it was in training.")


def not_finite(table: pd.DataFrame) -> InputError:
    gappy = table.columns[table.isna().any()]
    cause = f", perhaps for the gaps in {gappy[0]!r}" if len(gappy) else ""
    return InputError(f"The model gives some rows no finite score{cause}. Mend or leave out those rows.")
