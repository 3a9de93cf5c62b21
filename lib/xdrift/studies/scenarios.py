"""Chapter 10: how often each monitor fires on tables whose drift is known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from xdrift import parallel, text
from xdrift.data.periods import Periods, split
from xdrift.datasets.scenarios import DISTRIBUTIONS, SCENARIOS, simulate
from xdrift.drift.concept import Effort
from xdrift.errors import checked_count
from xdrift.finding import Finding
from xdrift.intervals import LEVEL, Interval, share, with_limits
from xdrift.studies.cache import cached
from xdrift.studies.drift import link
from xdrift.studies.monitors import MOVED, Reading, Readings, of_forest, of_inputs, of_labels, of_walk
from xdrift.studies.tables import Study

X, Y, LINK = DISTRIBUTIONS
TESTS = {
    "KS, corrected": X,
    "calibrated alarm": X,
    "Wasserstein score": X,
    "label rate": Y,
    "residual test": LINK,
    "conditional test": LINK,
}
"""The monitors that test one distribution, and so should fire whenever it changes."""
WATCHES = {
    **{monitor: (name,) for monitor, name in TESTS.items()},
    "performance drop": (LINK,),
    "detection decline": (X, LINK),
    "structure change": (X,),
    "fidelity change": (X,),
    "transfer gap": (X,),
    "gap beyond seed": (X,),
    **dict.fromkeys(MOVED.values(), (X,)),
    "ExIFFI stability": (X,),
    "SHAP stability": (X, LINK),
}
"""What each monitor can honestly respond to. Firing when none of it has changed is a false alarm."""
ALSO_DUE = {"performance drop": ("concept",), **dict.fromkeys(MOVED.values(), ("sudden", "gradual"))}
"""Where another monitor's own quantity changes by construction. Elsewhere its silence may be right."""
DUE = "should fire"
FREE = "may stay silent"
SILENT = "should stay silent"
SIZES = {"sudden": (0.05, 0.1, 0.2, 0.4), "concept": (0.25, 0.5, 1.0)}
RUNS_FOR_EACH = {"sudden": 4, "concept": 1}
"""The tests of the inputs are cheap, so their power is measured with four times the runs."""
LINK_TESTS = ("residual test", "conditional test", "performance drop")
CATCHES = 0.25
MISSES = 0.5
"""A monitor catches a drift if it clearly fires in over a quarter of the runs, and misses it in under half."""


@dataclass(frozen=True, repr=False)
class Trials(Study):
    """Every monitor on simulated drift, as `run_scenarios` returns it.

    Attributes
    ----------
    findings : list of Finding
        Whether some monitor raises too many false alarms, catches concept drift, or misses a drift.
    truth : DataFrame
        Which of P(X), P(Y) and P(Y|X) each ``scenario`` changes.
    runs : DataFrame
        Each ``monitor``'s ``value`` in each ``run`` of each ``scenario``, and whether it ``fired``. Its
        ``role`` there is "should fire", "may stay silent" or "should stay silent".
    rates : DataFrame
        The share of runs that fired, by monitor and scenario, as an ``estimate`` with Wilson's interval.
    pooled_rates : DataFrame
        The same by monitor and role.
    power : DataFrame
        The same against the ``size`` of the drift, for the tests of the inputs and of the link to the label.
    """

    findings: list[Finding]
    truth: pd.DataFrame
    runs: pd.DataFrame
    rates: pd.DataFrame
    pooled_rates: pd.DataFrame
    power: pd.DataFrame


def run_scenarios(
    *,
    n_runs: int = 6,
    scenario_rows: int = 6000,
    drift_size: float = 1.0,
    slow_tests: bool = True,
    test_effort: str = "default",
    seed: int = 42,
) -> Trials:
    """Run each of the book's monitors on simulated tables, in which the drift is known.

    Parameters
    ----------
    n_runs : int
        Tables for each of the seven scenarios of `xdrift.simulate`.
    scenario_rows : int
        Rows in each table, at least 1,000.
    drift_size : float
        From 0, which plants nothing, to 1.
    slow_tests : bool
        Whether paper A's two tests of concept drift are among the monitors.
    test_effort : "quick", "default" or "paper"
        How much work those two do.
    seed : int

    Returns
    -------
    Trials

    Examples
    --------
    >>> from xdrift import studies
    >>> study = studies.run_scenarios(n_runs=1, scenario_rows=3000, slow_tests=False)  # doctest: +SKIP
    >>> study.runs.pivot(index="monitor", columns="scenario", values="fired").shape  # doctest: +SKIP
    (14, 7)
    """
    n_runs = checked_count("n_runs", n_runs)
    n_rows = checked_count("scenario_rows", scenario_rows, 1000)
    seed = checked_count("seed", seed, 0)
    size_of_tests = link.effort(test_effort)
    effort = size_of_tests if slow_tests else None
    changes = truth(drift_size)
    readings = runs(n_runs, n_rows, drift_size, seed, effort)
    return Trials(
        findings=findings(readings),
        truth=changes,
        runs=readings,
        rates=rates(readings, ["monitor", "scenario", "should_fire", "role"]),
        pooled_rates=rates(readings, ["monitor", "should_fire", "role"]),
        power=power(n_runs, n_rows, drift_size, seed, effort),
    )


def truth(size: float) -> pd.DataFrame:
    """What each scenario changes."""
    return pd.DataFrame(
        {"scenario": name, **simulate(name, size=size, n_rows=10).changes} for name in SCENARIOS
    )


def role(monitor: str, scenario: str, changes: dict[str, bool]) -> str:
    """What is right for a monitor in a scenario that makes these `changes`."""
    if not any(changes[name] for name in WATCHES[monitor]):
        return SILENT
    return DUE if monitor in TESTS or scenario in ALSO_DUE.get(monitor, ()) else FREE


def monitors(periods: Periods, seed: int, effort: Effort | None = None) -> Readings:
    """Every monitor's reading of the last window. Paper A's two tests run only if they are given an `effort`."""
    readings = of_inputs(periods, seed) | of_labels(periods, seed, effort)
    readings |= of_forest(periods, seed) | of_walk(periods, seed)
    return {
        name: Reading(float(readings[name].value), bool(readings[name].fired))
        for name in WATCHES
        if name in readings
    }


@cached
def runs(n_runs: int, n_rows: int, size: float, seed: int, effort: Effort | None = None) -> pd.DataFrame:
    """Each monitor's value in each run, whether it fired, and its `role`.

    ``should_fire`` says only that something which the monitor watches has changed.
    """
    places = [(scenario, run) for scenario in SCENARIOS for run in range(n_runs)]
    tasks = [
        (scenario, size, n_rows, [seed, number], effort, True) for number, (scenario, _) in enumerate(places)
    ]
    changes = truth(size).set_index("scenario").to_dict("index")
    rows = []
    for (scenario, run), readings in zip(places, parallel.run(_readings, tasks)):
        for monitor, reading in readings.items():
            rows.append((scenario, run, monitor, *reading, role(monitor, scenario, changes[scenario])))
    table = pd.DataFrame(rows, columns=["scenario", "run", "monitor", "value", "fired", "role"])
    return table.assign(should_fire=table["role"] != SILENT)


@cached
def power(
    n_runs: int, n_rows: int, main_size: float, seed: int, effort: Effort | None = None
) -> pd.DataFrame:
    """The share of runs that fire against the size of the drift, for the tests of the inputs and of the link.

    Concept drift of `main_size` is not run again, so that the chapter has one figure for it.
    """
    places = [
        (scenario, size)
        for scenario, sizes in SIZES.items()
        for size in sizes
        for _ in range(n_runs * RUNS_FOR_EACH[scenario])
    ]
    tasks = [
        (scenario, size, n_rows, [seed, 1, number], effort, False)
        for number, (scenario, size) in enumerate(places)
        if (scenario, size) != ("concept", main_size)
    ]
    rows = []
    for (scenario, size, *_), readings in zip(tasks, parallel.run(_readings, tasks)):
        rows += [(scenario, size, monitor, reading.fired) for monitor, reading in readings.items()]
    if ("concept", main_size) in places:
        done = runs(n_runs, n_rows, main_size, seed, effort)
        done = done[(done["scenario"] == "concept") & done["monitor"].isin(LINK_TESTS)]
        rows += [
            ("concept", main_size, monitor, fired) for monitor, fired in zip(done["monitor"], done["fired"])
        ]
    table = pd.DataFrame(rows, columns=["scenario", "size", "monitor", "fired"])
    table = table.sort_values(["scenario", "size"], ascending=[False, True], kind="stable")
    return rates(table, ["scenario", "size", "monitor"])


def _readings(
    scenario: str, size: float, n_rows: int, seed: Sequence[int], effort: Effort | None, every_monitor: bool
) -> Readings:
    """On one simulated table: every monitor, or else only the tests of what the scenario changes."""
    rng = np.random.default_rng(seed)
    periods = split(simulate(scenario, size=size, n_rows=n_rows, rng=rng))
    monitors_seed = int(rng.integers(2**30))
    if every_monitor:
        return monitors(periods, monitors_seed, effort)
    if scenario == "sudden":
        return of_inputs(periods, monitors_seed)
    readings = of_labels(periods, monitors_seed, effort)
    return {name: reading for name, reading in readings.items() if name in LINK_TESTS}


def rates(readings: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The share of runs that fired, with Wilson's intervals."""
    groups = readings.groupby(list(by), sort=False)["fired"]
    rows = [(*place, share(fired.sum(), len(fired))) for place, fired in groups]
    return pd.DataFrame(rows, columns=[*by, "estimate"])


def findings(readings: pd.DataFrame) -> list[Finding]:
    """From `runs`. None is ever "no": a handful of runs can expose a monitor, and cannot clear one."""
    cells = with_limits(rates(readings, ["monitor", "scenario", "role"]))
    n_runs = text.counted(readings["run"].nunique(), "run")
    return [_false_alarms(readings), _catches(cells, n_runs), _misses(cells, n_runs)]


def _false_alarms(readings: pd.DataFrame) -> Finding:
    counts = readings[readings["role"] == SILENT].groupby("monitor", sort=False)["fired"].agg(["sum", "size"])
    p_values = stats.binom.sf(counts["sum"] - 1, counts["size"], LEVEL)
    # Among so many monitors, one would look guilty by luck unless the level is shared out (Bonferroni).
    guilty = counts[p_values <= LEVEL / len(counts)]
    named = [f"*{monitor}* ({fired} of {n} runs)" for monitor, fired, n in guilty.itertuples()]
    worst = counts.loc[(counts["sum"] / counts["size"]).idxmax()]
    who = text.listed(named, len(WATCHES)) if named else "none stands out"
    return Finding(
        "false_alarms",
        "yes" if named else "unclear",
        "some monitors raise more than 5% false alarms",
        "no monitor raises more than 5% false alarms",
        f"{who}, by a test that allows for trying {len(counts)} monitors (Bonferroni).",
        "highest rate of false alarms",
        share(worst["sum"], worst["size"]),
    )


def _catches(cells: pd.DataFrame, n_runs: str) -> Finding:
    concept = cells[(cells["scenario"] == "concept") & (cells["role"] != SILENT)]
    catching = concept[concept["low"] > CATCHES]
    named = [f"*{cell.monitor}* ({cell.estimate:.0%} of {n_runs})" for cell in catching.itertuples()]
    return Finding(
        "concept_drift_caught",
        "yes" if named else "unclear",
        "some monitors catch concept drift",
        "no monitor catches concept drift",
        f"{text.listed(named, len(WATCHES))}."
        if named
        else f"none clearly fires in over a quarter of {n_runs}.",
        "highest power against concept drift",
        _first_interval(concept.nlargest(1, "estimate")),
    )


def _misses(cells: pd.DataFrame, n_runs: str) -> Finding:
    due = cells[cells["role"] == DUE]
    missed = due[due["high"] < MISSES]
    named = [
        f"*{cell.monitor}* in the {cell.scenario} scenario ({cell.estimate:.0%} of {n_runs} fire)"
        for cell in missed.itertuples()
    ]
    return Finding(
        "drift_missed",
        "yes" if named else "unclear",
        "some monitors miss a drift that they should find",
        "no monitor misses a drift that it should find",
        f"{text.listed(named, 5)}." if named else f"none clearly fires in under half of {n_runs}.",
        "lowest power where a monitor should fire",
        _first_interval(due.nsmallest(1, "estimate")),
    )


def _first_interval(cells: pd.DataFrame) -> Interval:
    return Interval(*cells[["estimate", "low", "high"]].iloc[0]) if len(cells) else Interval(np.nan)
