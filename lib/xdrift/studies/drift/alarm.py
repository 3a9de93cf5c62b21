"""Did the inputs move by more than they do within the training period?"""

import numpy as np
import pandas as pd

from xdrift import text
from xdrift.data.periods import Periods, hidden_changes
from xdrift.drift.alarm import Alarm, calibrated_alarm
from xdrift.finding import Finding, Rule
from xdrift.intervals import LEVEL, Verdict
from xdrift.stats.samples import spaced
from xdrift.studies.cache import cached
from xdrift.studies.drift.distances import shifts
from xdrift.studies.tables import pick

KS_MARGIN = 0.1
GAPS_MATTER = 0.02
"""Beyond this, the alarm's distance and that of the filled column are told apart."""
DRIFT = Rule(
    "covariate_drift",
    side=1,
    margin=KS_MARGIN,
    claim="the inputs drift",
    denial="the inputs show no drift worth noting",
    measure="KS statistic of the clearest shift",
)
ONLY_CALENDAR = "every feature is a function of the clock, and so moves whatever happens."


def inputs(periods: Periods) -> list[str]:
    """The features that can decide whether anything drifted. A calendar column moves because time passes."""
    return [name for name in periods.features if name not in periods.calendar]


@cached
def alarms(periods: Periods, seed: int) -> dict[str, Alarm]:
    """The calibrated alarm of each window, on the inputs with their gaps unfilled.

    It has permutations enough to correct for the number of windows.
    """
    names = inputs(periods)
    if not names:
        return {}
    n_permutations = max(1000, 100 * len(periods.windows)) - 1
    train = periods.train.table[names]
    by_window = {}
    for number, window in enumerate(periods.windows):
        by_window[window.name] = calibrated_alarm(
            train, window.table[names], n_permutations=n_permutations, rng=[seed, number]
        )
    return by_window


def alarm_table(by_window: dict[str, Alarm]) -> pd.DataFrame:
    """A row a window. The distance and threshold are those of its clearest feature."""
    rows = []
    for window, alarm in by_window.items():
        named = text.listed(alarm.features, 3)
        clearest = (alarm.clearest(), alarm.statistic, alarm.threshold())
        rows.append((window, alarm.p_value, alarm.fired, named, *clearest))
    columns = ["window", "p-value", "fired", "features named", "clearest", "its distance", "threshold"]
    return pd.DataFrame(rows, columns=columns)


def alarm_by_feature(by_window: dict[str, Alarm], most: int = 6) -> pd.DataFrame:
    """In a few windows, the distance of the features with the smallest p-values and of those that moved farthest.

    The intervals are those of `covariate_finding`, and a ``verdict`` of yes marks one that is clear of zero.
    """
    rows = []
    for window in spaced(list(by_window)):
        alarm = by_window[window]
        for (name, interval), p_value in zip(alarm.intervals(LEVEL / len(by_window)).items(), alarm.p_values):
            rows.append((window, name, interval, interval.value, p_value))
    table = pd.DataFrame(rows, columns=["window", "feature", "estimate", "distance", "p_value"])
    farthest = table.sort_values("distance", ascending=False, kind="stable")["feature"].unique()
    clearest = table.sort_values("p_value", kind="stable")["feature"].unique()
    shown = list(dict.fromkeys([*farthest[: most // 2], *clearest]))[:most]
    table = table[table["feature"].isin(shown)]
    order = np.lexsort([table["feature"].map(shown.index), table["window"].map(list(by_window).index)])
    verdicts = ["yes" if interval.low > 0 else "unclear" for interval in table["estimate"]]
    return table.assign(verdict=verdicts).drop(columns="distance").iloc[order]


def covariate_finding(periods: Periods, seed: int) -> Finding:
    """Whether the alarm shows a shift beyond the margin, once the number of windows is allowed for (Bonferroni)."""
    by_window = alarms(periods, seed)
    if not by_window:
        return DRIFT.undecided(ONLY_CALENDAR)
    intervals = {
        (window, name): interval
        for window, alarm in by_window.items()
        for name, interval in alarm.intervals(LEVEL / len(by_window)).items()
    }
    verdicts = {place: DRIFT.verdict(interval) for place, interval in intervals.items()}
    window, name = max(
        intervals, key=lambda place: (verdicts[place] == "yes", intervals[place].low, intervals[place].value)
    )
    clearest = intervals[window, name]
    n_fired = sum(alarm.fired for alarm in by_window.values())
    distance = "total variation distance" if name in periods.categories else "KS statistic"
    sentences = [
        f"the calibrated alarm fires in {n_fired} of {text.counted(len(by_window), 'window')}.",
        f"The {'clearest' if clearest.low > 0 else 'largest'} shift is that of {text.name(name)} in {window}, "
        f"with a {distance} of {clearest:.2f}.",
    ]
    filled = pick(shifts(periods), window=window, feature=name)["distance"].item()
    if abs(filled - clearest.value) > GAPS_MATTER:
        sentences.append(
            f"That counts its gaps. With those filled, as a detector sees it, it is {filled:.2f}."
        )
    if periods.calendar:
        sentences.append(f"The calendar ({text.names(periods.calendar)}) is not counted.")
    hidden = _hidden_changes(periods)
    sentences += map(text.plain, hidden[:2])
    verdict = in_any(list(verdicts.values()))
    if verdict == "no" and hidden:
        verdict = "unclear"
    return DRIFT.finding(clearest, " ".join(sentences), verdict)


def _hidden_changes(periods: Periods) -> list[str]:
    calendar = list(periods.data.calendar)
    return hidden_changes(
        periods.missing.drop(columns=calendar, errors="ignore"),
        periods.moved.drop(columns=calendar, errors="ignore"),
    )


def in_any(verdicts: list[Verdict]) -> Verdict:
    """Yes if any window or feature says so, and no only if all do."""
    if "yes" in verdicts:
        return "yes"
    return "unclear" if "unclear" in verdicts else "no"
