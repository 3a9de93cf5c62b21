"""The audit's questions. Their order is that of the page, and of the reasons for an action."""

from xdrift.checks.audit.question import Question
from xdrift.checks.audit.questions.export import Breaks, Logged
from xdrift.checks.audit.questions.faithfulness import Faithfulness
from xdrift.checks.audit.questions.link import Concept, Estimated
from xdrift.checks.audit.questions.new_model import NewPerformance
from xdrift.checks.audit.questions.new_reasons import NewReasons
from xdrift.checks.audit.questions.performance import Calibration, Performance
from xdrift.checks.audit.questions.segments import Segments
from xdrift.checks.audit.questions.shifts import Columns, ExplanationShift, ScoreShift, Unfamiliar
from xdrift.checks.audit.questions.whole_table import WholeTable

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
