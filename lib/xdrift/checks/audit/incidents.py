"""From the changes that each question found to incidents, one for each thing that happened, and what to do."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.checks.audit import rules
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.changes import Change
from xdrift.checks.audit.declared import identity
from xdrift.checks.audit.question import ACTIONS, Action, Episode, History
from xdrift.checks.audit.windows import Bounded, Windows
from xdrift.checks.audit.wording import capitalised
from xdrift.data.times import moment

HEADINGS = [
    "id",
    "finding",
    "column",
    "segment",
    "change",
    "size",
    "began",
    "ended",
    "rows",
    "status",
    "remedy",
    "action",
    "accepted_until",
    "detail",
]
NOT_MOVED = 0.05
"""A column whose values lie this close to the reference's, give or take chance, has not itself moved."""
MAY_BE_REAL = ("higher", "lower", "spread", "shape", "mix", "importance", "score shift")
"""The changes of inputs and scores that take the remedy of a loss which comes with them."""
LOSSES = ("loss", "calibration", "link")
MOST_TOLD = 6
COME_FIRST = ("scores_differ", "new_model_worse")


class Incident(Bounded):
    """An episode with its rows, its remedy, and the action that it calls for now.

    Attributes
    ----------
    found : Measurement
        What its figures come from.
    kind, detail : str
        What it is: as one of a few fixed words, and as a clause that can stand alone.
    sentences : str
        All that is known of it, starting with the rows that its figures describe.
    """

    def __init__(self, case: Case, episode: Episode) -> None:
        windows = case.windows
        self.episode = episode
        self.finding = episode.finding
        self.found = found = episode.measurement
        self.column = found.column
        self.id = identity(self.finding, found.column, found.segment)
        self.is_open = not episode.is_over

        self.rows, change = self._described(case)
        self.kind, self.detail, self.remedy, _ = change
        if self.column is not None:
            self.detail = f"{case.features.quoted(self.column)} {change.detail}"
        self.status = (
            "over" if episode.is_over else "new" if self.start >= windows.latest.start else "continuing"
        )

        self.accepted_until = None
        terms = ""
        if acceptance := case.accepted.of(self.id):
            terms = acceptance.objection(found.size.value)
            if not terms:
                self.accepted_until = acceptance.until
                reason = acceptance.why.rstrip(".") or "no reason was given"
                terms = f"It is accepted until {moment(acceptance.until)}: {reason}."
        self.action: Action = found.action if self.is_open and not self.accepted_until else "watch"

        has_time = found.change not in ("no rows", "new model", "worse model", "new scale")
        during = f"{windows.during(self.rows, self.is_open)} ({len(self.rows):,} rows), " if has_time else ""
        opening = capitalised(f"{'' if self.is_open else 'earlier, '}{during}{self.detail}.")
        figures = f"{capitalised(found.detail)}." if self.column is not None and found.rows is None else ""
        self.sentences = " ".join(filter(None, [opening, figures, found.doubt, terms]))

    def covers(self, episode: Episode, windows: Windows) -> bool:
        """A column that breaks also shifts and drifts. That is one incident, unless a later finding asks for more."""
        other = episode.measurement
        if (
            other.rows is not None
            or self.found.urgency < other.urgency
            or not (self.is_open or episode.is_over)
        ):
            return False
        overlaps = self.overlaps(windows.span(episode.first, episode.last))
        if other.column is None:
            is_the_same = self.id == identity(episode.finding, None, other.segment)
            return is_the_same and (overlaps or not episode.is_over)
        is_no_later = windows.number_of_row[self.start] <= max(episode.first, episode.found.span.last)
        return self.column == other.column and is_no_later and overlaps

    def is_side_effect(self, others: list[Self]) -> bool:
        """Where features interact, a column that moves shifts the others' importance a little, and a break far."""
        if self.kind != "importance":
            return False
        causes = [each for each in others if each.kind != "importance" and each.overlaps(self)]
        if self.found.action == "watch":
            return any(each.column is not None for each in causes)
        first_shown = self.episode.found.span
        return any(
            each.finding == "breaks" and each.is_open and each.overlaps(first_shown) for each in causes
        )

    def _described(self, case: Case) -> tuple[np.ndarray, Change]:
        """Its rows, and what happened in them. With calendar windows it begins in the first that shows it."""
        episode = self.episode
        found = self.found
        windows = case.windows
        change = Change(found.change, f"{found.cause}: {found.detail}", found.remedy)
        if found.rows is not None:
            return found.rows, found.evidence or change
        if self.column is None:
            span = windows.span(episode.first, windows.whole.last if self.is_open else episode.last)
            return (span.where(case.levels[found.segment].flags[1]) if found.segment else span).rows, change

        first = next(span for span in windows.tested if span.last >= episode.first)
        start = min(case.began(self.column, first).start, first.stop - 2 * rules.LEAST_ROWS)
        if windows.period:
            start = max(start, first.start)
        showing = windows.span(first.first, max(episode.last, first.last))
        stop = windows.whole.stop if self.is_open else case.ended(self.column, showing)
        rows = np.arange(start, max(stop, start + 2 * rules.LEAST_ROWS))
        change = case.change_in(self.column, rows)
        if self.finding == "explanations_shift" and change.distance < NOT_MOVED + 1 / np.sqrt(len(rows)):
            rows = np.arange(first.start, stop if self.is_open else showing.stop)
            change = Change("importance", "has a new importance, though its own values have hardly moved")
        return rows, change._replace(remedy="look")  # only a break is sure enough to be mended


def gathered(case: Case, histories: dict[str, History]) -> list[Incident]:
    """One for each change, the weightiest first. `histories` are in the order of the questions."""
    found: list[Incident] = []
    episodes = [episode for each in histories.values() for episode in each.episodes]
    for episode in sorted(episodes, key=_precedence):
        if not any(each.covers(episode, case.windows) for each in found):
            found.append(Incident(case, episode))
    kept = [each for each in found if not each.is_side_effect(found)]

    # A change of inputs or scores calls for a retrain only beside a loss on unbroken rows, and while it lasts.
    has_loss = any(each.is_open and each.remedy == "retrain" for each in kept)
    broken = [each.column for each in kept if each.is_open and each.finding == "breaks"]
    for each in kept:
        may_be_real = each.kind in MAY_BE_REAL and not each.found.doubt and each.column not in broken
        if has_loss and may_be_real and each.action == "act":
            each.remedy = "retrain"
        elif each.remedy == "retrain" and not each.is_open:
            each.remedy = "look"
    return sorted(
        kept,
        key=lambda each: (
            -ACTIONS.index(each.action),
            not each.is_open,
            list(histories).index(each.finding),
            -each.found.size.value if each.found.margin else 0,
        ),
    )


def _precedence(episode: Episode) -> tuple[Any, ...]:
    """Of the findings about one column, the first to show names the incident, so next month's has the same ``id``."""
    found = episode.found
    if found.column is None or found.rows is not None:
        return -1, -episode.measurement.urgency, episode.is_over, found.change != "chance"
    return episode.first, -found.urgency


def incident_table(case: Case, incidents: list[Incident]) -> pd.DataFrame:
    """``audit.incidents``."""
    rows = [
        (
            each.id,
            each.finding,
            "" if each.column is None else each.column,
            each.found.segment,
            each.kind,
            each.found.size.value,
            case.windows.time_of(each.start),
            None if each.is_open else case.windows.time_of(each.stop - 1),
            len(each.rows),
            each.status,
            each.remedy,
            each.action,
            each.accepted_until,
            each.detail,
        )
        for each in incidents
    ]
    time = case.windows.time
    kind = "Int64" if time is None else time.dtype if time.dtype.kind == "M" else float
    kinds = {"size": float, "began": kind, "ended": kind, "accepted_until": "datetime64[s]"}
    return pd.DataFrame(rows, columns=HEADINGS).astype(kinds)


def why(case: Case, incidents: list[Incident]) -> Iterator[str]:
    """The sentences behind the action, the weightiest first."""
    windows = case.windows
    yield from (each.sentences for each in incidents[:MOST_TOLD])
    if len(incidents) > MOST_TOLD:
        yield f"The incidents list {text.counted(len(incidents) - MOST_TOLD, 'more change')}."
    if not incidents:
        or_before = " or before it" if windows.latest.first else ""
        yield f"No test finds a significant change in {windows.latest}{or_before}."
    if later := windows.names[windows.latest.last + 1 :]:
        yield (
            f"{capitalised(windows.latest.name)} decides, since {text.listed(later, 2)} "
            f"{'has' if len(later) == 1 else 'have'} fewer than {rules.FEWEST_ROWS} rows, which is not enough evidence."
        )


def advice(case: Case, incidents: list[Incident], ship: str | None) -> list[str]:
    """What to do, in the order in which to do it."""
    running = [each for each in incidents if each.is_open and not each.accepted_until]
    own = [each for each in running if each.found.advice]
    plain = [each for each in running if each not in own]
    past = [each for each in incidents if not each.is_open]
    steps = [each.found.advice for each in own if each.finding in COME_FIRST]

    if faults := [each for each in plain if each.remedy == "mend"]:
        steps.append(
            f"Mend the export of {_subjects(case, faults)}, and score the rows that rows.csv marks as broken "
            "again. Do not train on them."
        )
    needs_retrain = any(each.remedy == "retrain" for each in plain)
    if ship == "yes":
        steps.append(
            f"Ship the new model, {'in place of the failing one' if needs_retrain else 'if you want it'}."
        )
    elif needs_retrain:
        losses = [each for each in incidents if each.remedy == "retrain" and each.kind in LOSSES]
        steps.append(
            f"Retrain on recent{' unbroken' if case.broken.any() else ''} rows, since {_causes(losses)}. In Python, "
            "xd.retrain keeps as much of the old reasons as it can. Check the result with --new-model."
        )
    doubtful = [each for each in plain if each.remedy == "look"]
    if urgent := [each for each in doubtful if each.action == "act"]:
        steps.append(
            f"Look into {_subjects(case, urgent)}. These rows cannot tell a fault from a real change. Mend a fault. "
            "If the change is real and does no harm, accept it until a date (--accepted)."
        )
    steps += [each.found.advice for each in own]
    if watched := [each for each in doubtful if each.action == "watch"]:
        steps.append(f"At the next audit, look again at {_subjects(case, watched)}.")
    if faults := [each for each in past if each.finding == "breaks" and each.remedy == "mend"]:
        steps.append(
            f"The fault in {_subjects(case, faults)} is over. Review the decisions on the rows that rows.csv marks "
            "as broken, and keep those rows out of any training."
        )
    steps += [each.found.advice for each in past if each.finding == "table_incomplete"]
    if any(each.is_open and each.accepted_until for each in incidents):
        steps.append("Review each accepted change by its date.")
    if not steps:
        steps.append("Read what came and went, and file this audit." if past else "File this audit.")
    return list(dict.fromkeys(steps))


def _causes(incidents: list[Incident]) -> str:
    return text.listed({each.found.cause: None for each in incidents}, 3)


def _subjects(case: Case, incidents: list[Incident]) -> str:
    """Their columns, and then their causes."""
    columns = {each.column: None for each in incidents if each.column is not None}
    others = [each for each in incidents if each.column is None]
    parts = [case.features.listed(columns)] if columns else []
    return ", and ".join(parts + ([f"the signs that {_causes(others)}"] if others else []))
