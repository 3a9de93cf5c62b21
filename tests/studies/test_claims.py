"""From quantities to verdicts on the published claims."""

import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from xdrift.intervals import Estimate, Interval
from xdrift.studies import claims, detection, drift, replication, rocket_league
from xdrift.studies.claims import Part
from xdrift.studies.setup import Setup


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setenv("XDRIFT_JOBS", "1")


def sure(value, source="rows"):
    return Estimate.mean(value + np.linspace(-1e-3, 1e-3, 10), source)


@pytest.fixture(scope="module")
def shifted():
    data = xd.simulate("sudden", size=3, rng=0)
    return Setup(xd.split(data), n_trees=60, k=2, n_seeds=4)


def test_verdicts_follow_what_was_planted(shifted):
    parts = replication.parts_a(shifted, [1, 3, 8], drift.link.effort("quick"))
    found = replication.verdicts(parts).set_index("claim")["verdict"]
    assert list(found.index) == [f"A{i}" for i in range(1, 13)]
    assert found[["A7", "A8"]].tolist() == ["holds", "does not hold"]
    assert (
        found["A1"] != "holds" != found["A2"]
    )  # two features of eight moved, and a quiet test proves nothing
    assert parts.set_index("quantity")["verdict"]["KS by the calibrated alarm"] == "holds"


@pytest.mark.parametrize(("p", "verdict"), [(0.01, "no"), (0.04, "unclear"), (0.9, "unclear")])
def test_paper_as_tests_can_only_count_against_no_concept_drift(shifted, monkeypatch, p, verdict):
    tests = {name: pd.DataFrame({"p_value": [value]}) for name, value in (("one", p), ("other", 0.95))}
    monkeypatch.setattr(drift.link, "paper_tests", lambda *_: tests)
    (deciding,) = (
        part
        for part in claims.drift_parts(shifted, drift.link.effort("quick"))
        if part.claim == "A2" and part.decides
    )
    assert deciding.verdict == verdict


def test_detection_claims_on_a_grid_with_known_answers(monkeypatch):
    def parts(values):
        rows = [
            (model, f"W{j}", measure, sure(value, f"W{j}"), i >= j)
            for i, (model, row) in enumerate(values.items())
            for j, value in enumerate(row, 1)
            for measure in ("F1", "PR-AUC", "ROC-AUC")
        ]
        table = pd.DataFrame(rows, columns=["model", "window", "measure", "estimate", "look_ahead"])
        monkeypatch.setattr(detection, "grid", lambda _: table)
        return replication.verdicts(replication.as_table(claims.detection_parts(None), "")).set_index("claim")

    monkeypatch.setattr(detection, "beats_chance", lambda _: True)
    found = parts({"static": (0.4, 0.2), "retrained W1": (0.5, 0.3), "retrained W2": (0.6, 0.33)})
    assert set(found["verdict"]) == {"holds"} and found["estimate"]["A11"].value == pytest.approx(0.1)
    assert found["estimate"]["A3"].value == pytest.approx(-0.4)
    found = parts({"static": (0.8, 0.4), "retrained W1": (0.3, 0.4), "retrained W2": (0.9, 0.2)})
    assert set(found["verdict"]) == {"does not hold"}
    monkeypatch.setattr(detection, "beats_chance", lambda _: False)
    assert not list(claims.detection_parts(None))


def test_a_claim_about_all_is_judged_by_the_weakest_and_a_denial_is_its_mirror():
    strong, weak, wide = Interval(0.5, 0.4, 0.6), Interval(0.2, 0.1, 0.3), Interval(0.9, -1, 3)
    assert claims.judged("A", "", "", [strong, weak], 1).estimate == weak
    assert claims.judged("A", "", "", [strong, wide, weak], 1).verdict == "unclear"
    denials = [claims.denied(claims.judged("A", "", "", [each], 1, 0.35)) for each in (strong, weak, wide)]
    assert [each.verdict for each in denials] == ["no", "yes", "unclear"]


@pytest.mark.parametrize(
    ("other", "verdict"), [((2, 4, 6, 9), "no"), ((9, 6, 4, 2), "no"), ((1, 3, 3, 1), "yes")]
)
def test_measures_that_move_together_need_no_separate_monitoring(other, verdict):
    first, second = ([sure(value, f"W{i}") for i, value in enumerate(each)] for each in ((1, 2, 3, 4), other))
    found = claims.correlation(first, second)
    assert found.value == pytest.approx(np.corrcoef((1, 2, 3, 4), other)[0, 1])
    assert claims.apart("", found).verdict == verdict


def test_our_own_quantities_never_decide():
    def table(dataset, *verdicts):
        parts = [
            Part("A9", f"q{i}", "", Interval(0), verdict, decides=i < 2) for i, verdict in enumerate(verdicts)
        ]
        return replication.as_table(parts, dataset)

    parts = pd.concat(
        [
            table("a", "yes", "yes", "no"),
            table("b", "yes", "unclear", "no"),
            table("c", "unclear", "no", "yes"),
        ]
    )
    parts = parts.reset_index(drop=True)
    assert replication.verdicts(parts)["verdict"].tolist() == [
        "holds",
        "not enough evidence",
        "does not hold",
    ]
    assert replication.tally(parts).loc["A9"].tolist() == [1, 1, 1]


def test_paper_b_is_judged_on_its_claimed_side_or_by_agreement():
    by_side = [rocket_league.verdict_of(Interval(3, 2, 4), side, 0, 9) for side in (-1, 1)]
    near = [
        rocket_league.verdict_of(Interval(x, x - 0.01, x + 0.01), 0, 0.05, 0.7) for x in (0.71, 0.75, 0.9)
    ]
    columns = ["claim", "quantity", "published", "estimate", "side", "null", "margin", "decides", "verdict"]
    rows = [("B1", "", 0.7, Interval(3), 1, 9, 0, True, verdict) for verdict in by_side + near]
    found = replication.parts_b(pd.DataFrame(rows, columns=columns))["verdict"]
    assert found.tolist() == ["holds", "does not hold", "holds", "not enough evidence", "does not hold"]
