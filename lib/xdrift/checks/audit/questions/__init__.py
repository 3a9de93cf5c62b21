"""The audit's questions. Their order is that of the page, and of the reasons for an action."""

from xdrift.checks.audit.question import Question
from xdrift.checks.audit.questions.export import Breaks, Logged, WholeTable
from xdrift.checks.audit.questions.new_model import NewPerformance, NewReasons
from xdrift.checks.audit.questions.performance import Calibration, Concept, Estimated, Performance, Segments
from xdrift.checks.audit.questions.shifts import (
    Columns,
    ExplanationShift,
    Faithfulness,
    ScoreShift,
    Unfamiliar,
)

QUESTIONS: list[type[Question]] = [
    Logged,
    Breaks,
    WholeTable,
    NewPerformance,
    Performance,
    Calibration,
    Segments,
    ExplanationShift,
    ScoreShift,
    Unfamiliar,
    Columns,
    NewReasons,
    Estimated,
    Concept,
    Faithfulness,
]
