import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from xdrift.drift import concept
from xdrift.intervals import share
from xdrift.studies import monitors, scenarios
from xdrift.studies.drift.link import EFFORTS
from xdrift.studies.scenarios import DUE, FREE, SILENT


@pytest.mark.parametrize(
    ("monitor", "scenario", "size", "role"),
    [
        ("calibrated alarm", "missingness", 1, DUE),
        ("calibrated alarm", "sudden", 0, SILENT),
        ("residual test", "sudden", 1, SILENT),
        ("performance drop", "concept", 1, DUE),
        ("performance drop", "label", 1, FREE),
        ("fidelity change", "sudden", 1, FREE),
        ("fidelity change", "concept", 1, SILENT),
        ("moved share, window only", "gradual", 1, DUE),
    ],
)
def test_what_is_right_for_a_monitor(monitor, scenario, size, role):
    assert scenarios.role(monitor, scenario, xd.simulate(scenario, size=size, n_rows=10).changes) == role


def readings(cells, n_runs=10):
    rows = [(run, *cell) for run in range(n_runs) for cell in cells]
    return pd.DataFrame(rows, columns=["run", "monitor", "scenario", "role", "fired"])


def test_a_monitor_that_is_rightly_silent_misses_nothing():
    roles = {"quiet": (FREE, False), "blind": (DUE, False), "sharp": (DUE, True), "jumpy": (SILENT, True)}
    findings = scenarios.findings(readings([(name, "concept", *cell) for name, cell in roles.items()]))
    named = [[name for name in roles if f"*{name}*" in each.sentence] for each in findings]
    assert named == [["jumpy"], ["sharp"], ["blind"]]
    assert [each.verdict for each in findings] == ["yes"] * 3


def test_a_missed_drift_is_not_hidden_by_those_that_are_found():
    cells = [("m", "sudden", DUE, True), ("m", "missingness", DUE, False), ("m", "none", SILENT, False)]
    false_alarms, _, missed = scenarios.findings(readings(cells, 6))
    assert missed.verdict == "yes" and "*m* in the missingness scenario" in missed.sentence
    assert false_alarms.verdict == "unclear"
    assert scenarios.findings(readings(cells, 1))[2].verdict == "unclear"


def test_the_power_against_the_main_concept_drift_is_that_of_the_main_runs(monkeypatch):
    fired = readings([("residual test", "concept", DUE, True), ("label rate", "concept", SILENT, True)], 7)
    monkeypatch.setattr(scenarios, "SIZES", {"concept": (0.5,)})
    monkeypatch.setattr(scenarios, "runs", lambda *_: fired)
    power = scenarios.power(7, 1000, 0.5, 0)
    assert power["monitor"].tolist() == ["residual test"] and power["estimate"].item() == share(7, 7)


def test_a_large_shift_fires_the_monitors_of_the_inputs_and_not_those_of_the_link():
    found = scenarios.monitors(
        xd.split(xd.simulate("sudden", size=1.5, n_rows=3000, rng=0)), 0, EFFORTS["quick"]
    )
    fired = {name for name, (_, fires) in found.items() if fires}
    assert list(found) == list(scenarios.WATCHES)
    assert {"calibrated alarm", "Wasserstein score", "label rate", "moved share, window only"} <= fired
    assert not fired & {"residual test", "conditional test", "performance drop"}


def test_importance_that_swings_from_window_to_window_is_unstable():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    calm = table.assign(y=table.a + rng.normal(size=2000) > 0)
    table.loc[1200:, "a"] += 2 * (-1) ** (np.arange(800) * 6 // 800)
    swinging = table.assign(y=table.a + rng.normal(size=2000) > 0)
    for rows, fires in ((calm, False), (swinging, True)):
        found = monitors.of_walk(xd.split(xd.load(rows, label="y")), 0)
        assert [bool(fired) for _, fired in found.values()] == [fires, fires]


@pytest.mark.parametrize("exceeding", [4, 5])
def test_stopping_as_soon_as_the_verdict_is_settled_does_not_change_it(exceeding):
    null = np.r_[np.zeros(99 - exceeding), np.ones(exceeding)][:, None]
    for effort in (concept.Effort(), concept.Effort(exceedances=5)):
        (p,), _ = concept._p_values(np.ones(1), lambda count: null, effort, 99)
        assert (p <= 0.05) == (exceeding == 4)


def test_power_rises_with_the_size_of_the_drift(monkeypatch):
    monkeypatch.setattr(scenarios, "SIZES", {"sudden": (0, 1)})
    found = scenarios.power(1, 1000, 1.0, 0).set_index(["monitor", "size"])["estimate"]
    assert found["calibrated alarm", 0].value <= 0.25 and found["calibrated alarm", 1].value == 1
