"""What a question of the audit is, and the rows of the one table that all of them fill."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from xdrift.checks.audit.case import Case
from xdrift.checks.audit.describe import Remedy
from xdrift.checks.audit.windows import Span
from xdrift.intervals import Interval, Verdict

Action = Literal["none", "watch", "act"]
ACTIONS: tuple[Action, ...] = ("none", "watch", "act")
ALL_SPANS = 99


class Measurement(NamedTuple):
    """One thing that a question measured on one span, such as one feature's shift. It can become an incident.

    Attributes
    ----------
    size : Interval
        Larger for a worse change. `margin` is the size up to which a change counts as none.
    cause, detail : str
        Clauses: what has happened if the change is real, such as "ROC-AUC fell", and the figures.
    subject : str
        What tells it from the question's other measurements, in every span.
    doubt : str
        Sentences on why it may mislead, if it may.
    advice : str
        What to do, if the usual advice for its remedy will not do.
    rows : array or None
        The current rows that it is about, if those are known exactly; and then whether it `is_over`.
    estimate : Interval or None
        What ``findings`` shows, if that is not `size`.
    evidence
        Anything else that the report takes from it.
    """

    span: Span
    size: Interval
    cause: str
    detail: str
    action: Action = "none"
    verdict: Verdict = "no"
    p_value: float = 0.0
    margin: float = 0.0
    subject: str = ""
    column: Any = None
    segment: str = ""
    change: str = ""
    remedy: Remedy = "look"
    doubt: str = ""
    advice: str = ""
    rows: np.ndarray | None = None
    is_over: bool = False
    estimate: Interval | None = None
    evidence: Any = None

    @property
    def urgency(self) -> float:
        """Which of two about one thing counts. A loss that is sure enough for a retrain outranks any other."""
        return ACTIONS.index(self.action) + 1.5 * (self.remedy == "retrain")

    def judged(self, p_value: float, margin: float, is_large: bool | None = None) -> "Measurement":
        """Act on a change that is significant and large, and watch one that is only significant.

        Large means beyond `margin`, unless `is_large` says otherwise. The verdict is no only if the interval rules
        out a change of that size.
        """
        is_significant = p_value <= self.span.level
        is_beyond = self.size.value > margin
        is_urgent = is_significant and (is_beyond if is_large is None else is_large)
        action: Action = "act" if is_urgent else "watch" if is_significant else "none"
        is_found = is_urgent or (is_significant and is_beyond)
        verdict: Verdict = "yes" if is_found else "no" if self.size.high <= margin else "unclear"
        return self._replace(action=action, verdict=verdict, p_value=p_value, margin=margin)

    def doubted(self, doubt: str) -> "Measurement":
        """The same change, to be watched and looked into. A guess can do no more than that, and no less."""
        return self._replace(action="watch", verdict="unclear", remedy="look", doubt=doubt)


class Question:
    """Subclass this, set the first five attributes, write `ask`, and add the class to `QUESTIONS`.

    Attributes
    ----------
    name : str
        Its name in ``findings`` and ``incidents``.
    title : str
    claim, denial : str
        Clauses for a yes and a no.
    measure : str
        What its estimate is.
    asked : "each", "latest" or "once"
        Of each window; of the latest, and of earlier ones for as long as they show a change; or once.
    n_pooled : int
        Of how many pooled spans it is asked too, counted from the longest.
    needs_labels : bool
    is_main : bool
        The question that matters most has more pooled spans. They and the deciding
        window are recent.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    claim: ClassVar[str]
    denial: str
    measure: str
    asked: ClassVar[Literal["each", "latest", "once"]] = "each"
    n_pooled: ClassVar[int] = ALL_SPANS
    needs_labels: ClassVar[bool] = False
    is_main: ClassVar[bool] = False

    def __init__(self, case: Case) -> None:
        self.case = case

    @classmethod
    def applies(cls, case: Case) -> bool:
        """False leaves the question out altogether, as when it is about an option that was not given."""
        return True

    def ask(self, span: Span) -> list[Measurement]:
        """At least one measurement of the rows at ``span.rows``. It raises `TooFew` where none can be made."""
        raise NotImplementedError

    def row_figures(self) -> dict[str, Any]:
        """Columns of ``audit.rows``, with a value for each current row in time order."""
        return {}


def strongest(actions: Iterable[Action]) -> Action:
    """The action that asks the most."""
    return max(actions, key=ACTIONS.index, default="none")


def leading(measurements: list[Measurement]) -> Measurement:
    """The one that speaks for all: the most urgent, and of those the surest and the largest."""
    return max(
        measurements,
        key=lambda each: (
            each.urgency,
            each.verdict == "yes",
            not np.isnan(each.p_value),
            np.nan_to_num(each.size.value) / (each.margin or 1),
        ),
    )
