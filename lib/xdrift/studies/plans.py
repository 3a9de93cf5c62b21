"""Which models meet which windows. Each plan takes a table's periods, and lists the steps of `engine.measure`."""

from collections.abc import Sequence

from xdrift.data.periods import Periods
from xdrift.explain.history import CUMULATIVE, WINDOW_ONLY
from xdrift.stats.samples import spaced
from xdrift.studies.engine import Step
from xdrift.studies.setup import Span

STATIC = "static"
PLACEBO = "placebo"
"""The static model again, with another seed."""
RETRAINS = (CUMULATIVE, WINDOW_ONLY)


def span_of(model: str, periods: Periods, window: int) -> Span:
    """The rows that a model of this kind has learnt from, by the end of a window."""
    edges = periods.edges.tolist()
    starts = {WINDOW_ONLY: edges[window]}
    stops = {STATIC: edges[1], PLACEBO: edges[1]}
    return starts.get(model, 0), stops.get(model, edges[window + 1])


def steps(periods: Periods, models: Sequence[str], most_windows: int | None = None) -> list[Step]:
    """These kinds of model on each window, or on `most_windows` that are evenly spaced back from the last."""
    last = len(periods.windows)
    windows = spaced(range(last, 0, -1), most_windows or last)[::-1]
    return [
        Step(model, span_of(model, periods, window), window, model == PLACEBO)
        for window in windows
        for model in models
    ]


def static(periods: Periods) -> list[Step]:
    """The static model on each window."""
    return steps(periods, [STATIC])


def ends(periods: Periods) -> list[Step]:
    """The static model on the first window and the last."""
    return steps(periods, [STATIC], most_windows=2)


def retrains(periods: Periods) -> list[Step]:
    """Each window's cumulative and window-only model, on that window."""
    return steps(periods, RETRAINS)


def last(periods: Periods) -> list[Step]:
    """The static, the cumulative and the window-only model on the last window."""
    return steps(periods, [STATIC, *RETRAINS], most_windows=1)


def walk(periods: Periods) -> list[Step]:
    """On each window, the model of all the rows before it."""
    return [
        Step("latest", (0, start), window) for window, start in enumerate(periods.edges[1:-1].tolist(), 1)
    ]


def grid(periods: Periods) -> list[Step]:
    """The static model and every window-only model, under its stored name, on every window."""
    windows = range(1, len(periods.windows) + 1)
    spans = {f"retrained W{window}": span_of(WINDOW_ONLY, periods, window) for window in windows}
    return static(periods) + [
        Step(model, span, window) for model, span in spans.items() for window in windows
    ]
