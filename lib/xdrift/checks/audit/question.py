"""What a question is, what it measures, and how its changes are followed through the windows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case, Level
from xdrift.checks.audit.changes import Remedy
from xdrift.checks.audit.scored import TooFew
from xdrift.checks.audit.windows import Span
from xdrift.checks.audit.wording import capitalised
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
    def shows(self) -> bool:
        """Whether it asks for anything."""
        return self.action != "none"

    @property
    def is_plain(self) -> bool:
        """Whether it is beyond its margin with an interval that excludes 0, significant or not."""
        return self.size.value > self.margin and self.size.low > 0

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
        return self._replace(action=action, verdict=verdict, p_value=min(p_value, 1.0), margin=margin)

    def about(self, level: Level) -> "Measurement":
        """The same, under the name of the level whose rows it is of."""
        subject = f"{self.subject} {level.key}"
        return self._replace(cause=f"{self.cause} {level.phrase}", subject=subject, segment=level.key)

    def doubted(self, doubt: str) -> "Measurement":
        """The same change, to be watched and looked into. A guess can do no more than that, and no less."""
        return self._replace(action="watch", verdict="unclear", remedy="look", doubt=doubt)


Answer = list[Measurement]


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
        What its estimate is. ``{}`` stands for the name of the loss of performance.
    asked : "each", "latest" or "once"
        Of each window; of the latest, and of earlier ones for as long as they show a change; or once.
    n_pooled : int
        Of how many pooled spans it is asked too, counted from the longest.
    needs_labels : bool
    is_main : bool
        The question that matters most has more pooled spans. They and the deciding window are recent.
    """

    name: str
    title: str
    claim: str
    denial: str
    measure: str
    asked: Literal["each", "latest", "once"] = "each"
    n_pooled: int = ALL_SPANS
    needs_labels: bool = False
    is_main: bool = False

    def __init__(self, case: Case) -> None:
        self.case = case

    @staticmethod
    def applies(case: Case) -> bool:
        """False leaves the question out altogether, as when it is about an option that was not given."""
        return True

    def ask(self, span: Span) -> Answer:
        """At least one measurement of the rows at ``span.rows``. It raises `TooFew` where none can be made."""
        raise NotImplementedError

    def row_figures(self) -> dict[str, Any]:
        """Columns of ``audit.rows``, with a value for each current row in time order."""
        return {}

    def results(self, answer: Answer) -> dict[str, Any]:
        """Any attributes of the `Audit` that it alone fills, given the answer that its finding rests on."""
        return {}


def strongest(actions: Iterable[Action]) -> Action:
    """The action that asks the most."""
    return max(actions, key=ACTIONS.index, default="none")


def leading(answer: Answer) -> Measurement:
    """The one that speaks for all: the most urgent, and of those the surest and the largest."""
    return max(
        answer,
        key=lambda each: (
            each.urgency,
            each.verdict == "yes",
            not np.isnan(each.p_value),
            np.nan_to_num(each.size.value) / (each.margin or 1),
        ),
    )


@dataclass(eq=False)
class Episode:
    """A change that showed from window number `first` to number `last`.

    `found` is its first measurement, and `measurement` the latest that asked for the most.
    """

    finding: str
    found: Measurement
    measurement: Measurement
    first: int
    last: int
    is_over: bool = False

    def is_ruled_out_by(self, answer: Answer) -> bool:
        """Whether other rows show less of it, and their interval lies below the size that it had.

        A change is likelier to be found when chance has made it look large, so its size is taken a little low.
        What many windows show together is taken lower still, since a few of them can look quiet by chance.
        """
        own = self.measurement
        later = same_subject(own, answer)
        if later is None or later.urgency >= own.urgency:
            return False
        # A change within its threshold is small beside any interval, so it is over once half of it is gone.
        is_slight = own.action == "watch" and own.remedy != "retrain"
        has_faded = is_slight and later.size.value < own.size.value / 2
        least = (own.size.value + own.size.low) / 2
        if own.span.first < own.span.last:
            least = min(own.size.low, own.size.value / 2)
        return later.size.high < least or has_faded


class History:
    """A question's answers, and the changes in them.

    Attributes
    ----------
    by_window : dict
        The answer about all the rows of each window that could be checked, by the window's number.
    timeline : Timeline
        The same without the rows of breaks that are over, which are part of those breaks.
    episodes : list of Episode
        Each with the remedy that the unbroken rows support. A change may stand twice.
    answer : list of Measurement
        What the finding rests on. It is empty if nothing could be checked, and `lack` then says why.
    """

    def __init__(self, question: Question) -> None:
        case = question.case
        self.question = question
        self.lack = "every row is in a break"
        self._answers: dict[Any, Answer] = {}
        self.timeline = Timeline(self, case.mended)
        self.episodes = list(map(self._beside_breaks, self.timeline.episodes))
        if case.open_breaks and question.needs_labels:  # a later fault must not hide a loss, or end it
            self.episodes = Timeline(self, case.broken).episodes + self.episodes
        spans = [
            each
            for each in case.windows.tested
            if question.asked == "each" or each.last in self.timeline.by_window
        ]
        self.by_window = {span.last: answer for span in spans if (answer := self.ask(span))}
        self.answer = self._deciding_answer()
        verdicts = {each.verdict for each in self.answer}
        self.verdict = "yes" if "yes" in verdicts else "no" if verdicts == {"no"} else "unclear"

    def ask(self, span: Span) -> Answer:
        """The question's answer, which is empty where it cannot be had."""
        key = span.key, span.level, span.is_recent
        if key not in self._answers:
            self._answers[key] = []
            try:
                if len(span) >= rules.FEWEST_ROWS:
                    self._answers[key] = self.question.ask(span)
            except TooFew as error:
                self.lack = str(error)
        return self._answers[key]

    def of(self, window: Span) -> Answer:
        """The answer about all the rows of a window, which is empty if there is none."""
        return self.by_window.get(window.last, [])

    @property
    def sentence(self) -> str:
        """The finding in words."""
        question = self.question
        if not self.answer:
            return f"{question.title} could not be checked: {self.lack}."
        lead = leading(self.answer)
        if self.verdict == "yes" or (lead.shows and not lead.doubt):
            opening = capitalised(lead.cause)
        elif self.verdict == "no":
            opening = capitalised(question.denial)
            if lead.doubt and (clearing := [each for each in self.answer if not each.doubt]):
                opening += f": {leading(clearing).detail}. But {lead.cause}"
        else:
            opening = f"There is not enough evidence to say whether {question.claim}"
        others = {each.cause: None for each in self.answer if each.action == lead.action != "none"}
        likewise = [f"Also, {cause}." for cause in others if cause != lead.cause]
        return " ".join([f"{opening}: {lead.detail}.", *filter(None, [lead.doubt]), *likewise[:2]])

    def _deciding_answer(self) -> Answer:
        """The answer behind the weightiest open change. Where there is none, that of the longest span."""
        running = [each.measurement for each in self.episodes if not each.is_over]
        if running and self.question.asked != "once":
            return self.ask(
                max(running, key=lambda each: (each.urgency, each.verdict == "yes", each.span.last)).span
            )
        latest = list(self.timeline.by_window.values())[-1:] or list(self.by_window.values())[-1:]
        quiet = [each for each in self.timeline.pooled if not leading(each).shows]
        return [[], *latest, *quiet][-1]

    def _beside_breaks(self, episode: Episode) -> Episode:
        """A change that shares rows with a break is put down to it only if its unbroken rows rule it out."""
        case = self.question.case
        own = episode.measurement
        breaks = [each for each in case.open_breaks if np.isin(each.rows, own.span.rows).any()]
        if not breaks or own.column is not None or self.question.asked == "once":
            return episode
        span = case.windows.span(episode.first, episode.last).without(case.broken)
        unbroken = same_subject(own, self.ask(span))
        columns = case.features.listed(dict.fromkeys(each.column for each in breaks))
        if unbroken and unbroken.urgency >= own.urgency:
            return replace(episode, measurement=unbroken)
        if episode.is_ruled_out_by(self.ask(own.span.without(case.broken))):
            remedy: Any = "mend" if any(each.change.remedy == "mend" for each in breaks) else "look"
            doubt = f"The unbroken rows rule that out, so it is put down to the break in {columns}."
        else:
            remedy = "look"
            doubt = f"Too few unbroken rows remain to tell that from the break in {columns}."
        advice = f"Once the break in {columns} is settled, audit again."
        return replace(episode, measurement=own._replace(remedy=remedy, doubt=doubt, advice=advice))


class Timeline:
    """Asks of each window in turn and then of the pooled spans, always without the rows that `skipped` marks."""

    def __init__(self, history: History, skipped: np.ndarray) -> None:
        self.question = history.question
        self.windows = self.question.case.windows
        self.episodes: list[Episode] = []
        self.pooled: list[Answer] = []
        self._history = history
        self._skipped = skipped
        if self.question.asked == "once":
            answer = history.ask(self.windows.latest)
            self.by_window = {self.windows.latest.last: answer} if answer else {}
            self.episodes = [
                Episode(self.question.name, each, each, each.span.first, each.span.last, each.is_over)
                for each in answer
                if each.shows
            ]
            return
        self.by_window = self._window_answers()
        for number, answer in self.by_window.items():
            self._close(answer, number)
            self._open(answer)
        self._pool()

    def _ask(self, span: Span) -> Answer:
        return self._history.ask(span.without(self._skipped))

    def _window_answers(self) -> dict[int, Answer]:
        goes_back = self.question.asked == "latest"
        spans = self.windows.tested
        answers = {}
        with self.question.case.settings.bar(self.question.title, len(spans)) as bar:
            for span in reversed(spans) if goes_back else spans:
                if answer := self._ask(span):
                    answers[span.last] = answer
                    if goes_back and not leading(answer).shows:
                        break
                bar.update()
        return dict(sorted(answers.items()))

    @property
    def _running(self) -> dict[str, Episode]:
        return {each.measurement.subject: each for each in self.episodes if not each.is_over}

    def _close(self, answer: Answer, number: int) -> None:
        """End the changes that a window rules out, alone or with the others since they last showed."""
        for episode in self._running.values():
            later = same_subject(episode.measurement, answer)
            n_since = number - episode.last
            is_due = n_since > 1 and (n_since.bit_count() == 1 or number == max(self.by_window))
            if later and later.shows:
                if episode.is_ruled_out_by(answer):  # it goes on, but it has shrunk
                    episode.measurement = later
            elif episode.is_ruled_out_by(answer):
                episode.is_over = True
            elif is_due and self.question.n_pooled:
                episode.is_over = episode.is_ruled_out_by(
                    self._ask(self.windows.span(episode.last + 1, number))
                )

    def _open(self, answer: Answer, later: list[Answer] | None = None) -> None:
        """Start or extend an episode for each change that shows. A pooled span comes with the `later` answers."""
        running = self._running
        for each in (each for each in answer if each.shows):
            episode = running.get(each.subject)
            earlier = [other for other in self.episodes if other.measurement.subject == each.subject]
            new = Episode(self.question.name, each, each, each.span.last, each.span.last)
            new.is_over = any(map(new.is_ruled_out_by, later or ()))
            if earlier and new.is_over:
                continue
            if episode is None:
                new.first = self._first_window(each, earlier[-1].last + 1 if earlier and later is None else 0)
                self.episodes = [
                    other for other in self.episodes if other not in earlier or other.last < new.first
                ]
                self.episodes.append(new)
            elif each.urgency > episode.measurement.urgency or (
                later is None and each.urgency == episode.measurement.urgency
            ):
                episode.measurement = each
                episode.last = each.span.last

    def _first_window(self, found: Measurement, earliest: int) -> int:
        """Where a change began: as far back as the windows' own sizes are, on balance, half of it and large.

        It depends on no later row, so next month's audit finds the same.
        """
        bar = max(found.size.value / 2, found.margin)
        first = found.span.last if found.span.last in self.by_window else found.span.first
        balance = best = 0.0
        for number in reversed([each for each in self.by_window if earliest <= each < found.span.last]):
            if own := same_subject(found, self.by_window[number]):
                balance += min(own.size.value - bar, bar)
                if balance > best:
                    best, first = balance, number
        return next((span.first for span in self.windows.tested if span.last == first), first)

    def _pool(self) -> None:
        """A shift that is over would show again in a pooled span, so its windows are left out.

        A loss's are not: one noisy window may have ended it, and its batches allow for a burst.
        """
        question = self.question
        case = question.case
        numbers = self.windows.number_of_row
        usable = numbers[~self._skipped & (case.current.has_label | (not question.needs_labels))]
        if not len(usable):
            return
        earliest, last = usable[[0, -1]].tolist()
        if question.needs_labels and case.baseline.first_window and case.baseline.approved is None:
            earliest = min(max(earliest, case.baseline.first_window.last + 1), last)
        is_past = np.zeros(len(numbers), bool)
        for each in self.episodes:
            if each.is_over and each.measurement.action == "act" and not question.needs_labels:
                is_past |= (numbers >= each.first) & (numbers <= each.last)
        spans = self.windows.pooled(earliest, last, question.is_main)
        later = list(self.by_window.values())[-1:]
        for span in spans[max(len(spans) - question.n_pooled, 0) :]:
            if answer := self._ask(span.without(is_past, "other")):
                self._open(answer, [*later, *self.pooled])
                self.pooled.append(answer)
        if question.is_main:
            deciding = [span for span in self.windows.tested if span.last in self.by_window][-1:]
            for span in deciding or [self.windows.span(last, last)]:
                self._open(self._ask(replace(span, is_recent=True)), [])


def same_subject(measurement: Measurement, answer: Answer) -> Measurement | None:
    """What another answer says of the same thing."""
    return next((each for each in answer if each.subject == measurement.subject), None)
