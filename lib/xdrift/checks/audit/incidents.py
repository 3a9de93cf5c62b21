"""From the changes that each question found to incidents: one for each thing that happened."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from xdrift.checks.audit import dating, rules
from xdrift.checks.audit.accepted import Acceptance, identity
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.describe import Change, Remedy
from xdrift.checks.audit.history import Episode, History
from xdrift.checks.audit.question import ACTIONS, Action, Measurement
from xdrift.checks.audit.windows import Bounded
from xdrift.checks.audit.wording import capitalised

Status = Literal["new", "continuing", "over"]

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
]
HEADINGS += ["action", "accepted_until", "detail"]
NOT_MOVED = 0.05
"""A column whose values lie this close to the reference's, give or take chance, has not itself moved."""
MAY_BE_REAL = ("higher", "lower", "spread", "shape", "mix", "importance", "score shift")
"""The changes of inputs and scores that take the remedy of a loss which comes with them."""


@dataclass(frozen=True, eq=False)
class Incident(Bounded):
    """A change with its rows. `change` says what it is and what to do, in a clause that can stand alone."""

    finding: str
    episode: Episode
    change: Change
    rows: np.ndarray
    status: Status
    acceptance: Acceptance | None

    @property
    def measurement(self) -> Measurement:
        return self.episode.measurement

    @property
    def id(self) -> str:
        return identity(self.finding, self.measurement.column, self.measurement.segment)

    @property
    def is_open(self) -> bool:
        return self.status != "over"

    @property
    def is_loss(self) -> bool:
        """Whether labels show it."""
        return self.change.kind in ("loss", "calibration", "link")

    @property
    def is_accepted(self) -> bool:
        return self.acceptance is not None and self.acceptance.holds_for(self.measurement.size.value)

    @property
    def action(self) -> Action:
        """What it calls for now."""
        return self.measurement.action if self.is_open and not self.is_accepted else "watch"

    def with_remedy(self, remedy: Remedy) -> "Incident":
        return replace(self, change=self.change._replace(remedy=remedy))

    def sentences(self, case: Case) -> str:
        """All that is known of it, starting with the rows that its figures describe."""
        found = self.measurement
        during = f"{case.windows.during(self.rows, self.is_open)} ({len(self.rows):,} rows), "
        opening = "" if found.change in ("no rows", "new model", "worse model", "new scale") else during
        sentences = [capitalised(f"{'' if self.is_open else 'earlier, '}{opening}{self.change.detail}.")]
        if found.column is not None and found.rows is None:
            sentences.append(f"{capitalised(found.detail)}.")
        sentences += [found.doubt, self.acceptance.sentence(found.size.value) if self.acceptance else ""]
        return " ".join(filter(None, sentences))


def gathered(case: Case, histories: list[History]) -> list[Incident]:
    """One for each change, the weightiest first. `histories` are in the order of the questions."""
    pairs = [(each.question.name, episode) for each in histories for episode in each.episodes]
    pairs.sort(key=lambda pair: _precedence(pair[1]))
    kept: list[Incident] = []
    for finding, episode in pairs:
        if not any(_covers(each, finding, episode, case) for each in kept):
            kept.append(_incident(case, finding, episode))
    kept = [_with_measured_remedy(each, kept) for each in kept if not _is_side_effect(each, kept)]
    order = [each.question.name for each in histories]
    return sorted(
        kept,
        key=lambda each: (
            -ACTIONS.index(each.action),
            not each.is_open,
            order.index(each.finding),
            -each.measurement.size.value if each.measurement.margin else 0,
        ),
    )


def _precedence(episode: Episode) -> tuple[Any, ...]:
    """Of the findings about one column, the first to show names the incident, so next month's has the same ``id``."""
    found = episode.found
    if found.column is None or found.rows is not None:
        return -1, -episode.measurement.urgency, episode.is_over, found.change != "chance"
    return episode.first, -found.urgency


def _covers(incident: Incident, finding: str, episode: Episode, case: Case) -> bool:
    """A column that breaks also shifts and drifts. That is one incident, unless a later finding asks for more."""
    own = incident.measurement
    other = episode.measurement
    if other.rows is not None or own.urgency < other.urgency or not (incident.is_open or episode.is_over):
        return False
    rows = case.windows.span(episode.first, episode.last)
    if other.column is None:
        return incident.id == identity(finding, None, other.segment) and (
            incident.overlaps(rows) or not episode.is_over
        )
    is_no_later = case.windows.number_of_row[incident.start] <= max(episode.first, episode.found.span.last)
    return own.column == other.column and is_no_later and incident.overlaps(rows)


def _incident(case: Case, finding: str, episode: Episode) -> Incident:
    found = episode.measurement
    windows = case.windows
    rows = found.rows
    change = Change(found.change, f"{found.cause}: {found.detail}", found.remedy)
    if rows is None:
        rows = windows.span(episode.first, episode.last if episode.is_over else windows.whole.last).rows
        if found.segment:
            rows = rows[case.levels[found.segment][1][rows]]
    if found.column is not None:
        rows, change = (rows, found.evidence) if found.rows is not None else _dated(case, finding, episode)
        change = change._replace(detail=f"{case.features.quoted(found.column)} {change.detail}")
    status: Status = "over" if episode.is_over else "new" if rows[0] >= windows.latest.start else "continuing"
    acceptance = case.accepted.of(identity(finding, found.column, found.segment))
    return Incident(finding, episode, change, rows, status, acceptance)


def _dated(case: Case, finding: str, episode: Episode) -> tuple[np.ndarray, Change]:
    """The rows of a column's change, and what it is. With calendar windows it begins in the first that shows it."""
    column = episode.measurement.column
    windows = case.windows
    first = next(span for span in windows.tested if span.last >= episode.first)
    start = min(dating.began(case, column, first).start, first.stop - 2 * rules.LEAST_ROWS)
    if windows.period:
        start = max(start, first.start)
    showing = windows.span(first.first, max(episode.last, first.last))
    stop = dating.ended(case, column, showing) if episode.is_over else windows.whole.stop
    rows = np.arange(start, max(stop, start + 2 * rules.LEAST_ROWS))
    change = dating.change_in(case, column, rows)
    if finding == "explanations_shift" and change.distance < NOT_MOVED + 1 / np.sqrt(len(rows)):
        rows = np.arange(first.start, showing.stop if episode.is_over else stop)
        change = Change("importance", "has a new importance, though its own values have hardly moved")
    return rows, change._replace(remedy="look")  # only a break is sure enough to be mended


def _is_side_effect(incident: Incident, others: list[Incident]) -> bool:
    """Where features interact, a column that moves shifts the others' importance a little, and a break far."""
    if incident.change.kind != "importance":
        return False
    if incident.measurement.action == "watch":
        causes = [each for each in others if each.measurement.column is not None]
    else:
        first_shown = incident.episode.found.span
        causes = [
            each
            for each in others
            if each.finding == "breaks" and each.is_open and each.overlaps(first_shown)
        ]
    return any(each.change.kind != "importance" and each.overlaps(incident) for each in causes)


def _with_measured_remedy(incident: Incident, others: list[Incident]) -> Incident:
    """A change of inputs or scores calls for a retrain only beside a loss on unbroken rows, and while it lasts."""
    if not incident.is_open:
        return incident.with_remedy("look") if incident.change.remedy == "retrain" else incident
    has_loss = any(each.is_open and each.change.remedy == "retrain" for each in others)
    broken = [each.measurement.column for each in others if each.is_open and each.finding == "breaks"]
    found = incident.measurement
    may_be_real = incident.change.kind in MAY_BE_REAL and not found.doubt and found.column not in broken
    return (
        incident.with_remedy("retrain") if has_loss and may_be_real and incident.action == "act" else incident
    )


def table(case: Case, incidents: list[Incident]) -> pd.DataFrame:
    """``audit.incidents``."""
    rows = [
        (
            each.id,
            each.finding,
            "" if each.measurement.column is None else each.measurement.column,
            each.measurement.segment,
            each.change.kind,
            each.measurement.size.value,
            case.windows.time_of(each.start),
            None if each.is_open else case.windows.time_of(each.stop - 1),
            len(each.rows),
            each.status,
            each.change.remedy,
            each.action,
            each.acceptance.until if each.acceptance and each.is_accepted else None,
            each.change.detail,
        )
        for each in incidents
    ]
    time = case.windows.time
    kind = "Int64" if time is None else time.dtype if time.dtype.kind == "M" else float
    kinds = {"size": float, "began": kind, "ended": kind, "accepted_until": "datetime64[s]"}
    return pd.DataFrame(rows, columns=HEADINGS).astype(kinds)
