"""What the user asked for, beside the tables and the models."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from xdrift.checks.audit.rules import Thresholds
from xdrift.models import Model

QUIET_SECONDS = 5
"""How long a stage may take before it shows its progress."""


class Settings(NamedTuple):
    """The options of `xdrift.audit` that have these names, checked."""

    thresholds: Thresholds
    k: int
    seed: int
    season: str
    cutoff: float | None
    baseline: float | None
    explainer: Callable[[Model, pd.DataFrame], Any] | None
    reference_is_training: bool
    identifier: Any
    n_shuffles: int
    progress: bool

    def bar(self, stage: str, total: int) -> Any:
        """A stage's progress on standard error, for a ``with`` statement. A stage within it takes the same line."""
        from tqdm import tqdm

        return tqdm(
            desc=stage,
            total=total,
            disable=not self.progress,
            delay=QUIET_SECONDS,
            mininterval=0.5 if self.progress and sys.stderr.isatty() else 30,  # a job's log wants few lines
            leave=False,
            position=0,
        )
