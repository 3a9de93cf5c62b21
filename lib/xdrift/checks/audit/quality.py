"""How well scores do on labelled rows, and how two such figures compare."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from xdrift.checks.audit import rules
from xdrift.checks.audit.windows import Part
from xdrift.checks.audit.wording import number, quoted
from xdrift.intervals import BATCHES, Estimate, batch_of, combine, p_above_zero
from xdrift.stats.metrics import roc_auc_estimate

ROC_AUC = "ROC-AUC"
ERROR = "mean absolute error"
ACCURACY = "accuracy"

Item = TypeVar("Item")
Result = TypeVar("Result")


class TooFew(Exception):
    """Something cannot be checked on these rows. The message is a clause."""


def where_enough(test: Callable[[Item], Result], items: Iterable[Item], lack: str = "") -> list[Result]:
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
    _known: dict[Any, Measured] = field(default_factory=dict)

    @property
    def for_class(self) -> str:
        """The end of a phrase about one class among three or more."""
        return "" if self.of_class is None else f" for the class {quoted(self.of_class)}"

    @property
    def name(self) -> str:
        return f"{self.metric}{self.for_class}"

    @property
    def loss_name(self) -> str:
        return f"rise in {ERROR}" if self.metric == ERROR else f"loss of {self.metric}"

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

    def means(self, part: Part) -> Means:
        if not self.on_scale:
            raise TooFew("the score is no probability of the label")
        y, scores = self._labelled(part)
        return Means(y.mean(), scores.mean(), self._mean(scores - y, part))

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

    def _labelled(self, part: Part) -> tuple[np.ndarray, np.ndarray]:
        y = self.y[part.rows]
        scores = self.scores[part.rows]
        known = ~(np.isnan(y) | np.isnan(scores))
        if known.sum() < rules.FEWEST_LABELS:
            raise TooFew(f"{part} has {known.sum()} labelled rows, and {rules.FEWEST_LABELS} are needed")
        return y[known], scores[known]

    def _batches(self, part: Part) -> int:
        return BATCHES * int(np.clip(len(part) // self.window_size, 1, 3))

    def _mean(self, values: np.ndarray, part: Part, *bounds: float) -> Measured:
        mean = Estimate.mean(values, part.name, batches=self._batches(part))
        return Measured(mean.within(*bounds) if bounds else mean, len(values))

    def _quality(self, part: Part) -> Measured:
        y, scores = self._labelled(part)
        if self.metric == ERROR:
            return self._mean(np.abs(scores - y), part, 0, np.inf)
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
