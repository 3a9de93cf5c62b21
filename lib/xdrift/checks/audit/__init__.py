"""The audit of a deployed model: do its explanations, inputs and performance still hold?"""

from xdrift.checks.audit.result import Audit
from xdrift.checks.audit.rules import Thresholds
from xdrift.checks.audit.run import audit

__all__ = ["Audit", "Thresholds", "audit"]
