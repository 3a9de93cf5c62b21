"""A change between windows counts only beyond what the training period shows by itself."""

import numpy as np
import pytest

import xdrift as xd
from benchmarks.calibration.swings import years
from xdrift.intervals import Estimate, Interval
from xdrift.studies import claims, detection, fidelity, plans, probes, structure, swings, transfer
from xdrift.studies.engine import as_table
from xdrift.studies.setup import Setup
from xdrift.studies.tables import first_to_last, pick, values_of


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setenv("XDRIFT_JOBS", "1")


def small(periods, **settings):
    return Setup(periods, n_trees=40, **{"n_seeds": 4} | settings)


def measured(value, noise=0.0):
    return Estimate.mean(value + noise * np.tile([-3.0, 3.0], 5))  # its standard error is `noise`


def stretches_at(levels, noise=0.0):
    cells = {(10 * i + 1, 10 * i + 10): measured(level, noise) for i, level in enumerate(levels)}
    return as_table(cells, "first row", "last row")


def test_five_alike_years_show_no_change_although_the_papers_claims_hold_as_stated():
    setup = small(years(5, False, 0))
    for finding in (detection.finding, fidelity.finding, structure.finding, transfer.widening_finding):
        assert finding(setup).verdict != "yes"
    decline = detection.finding(setup)
    assert decline.estimate.value < -0.1 < 0 < decline.estimate.high
    assert "Swings within the training period" in decline.evidence
    assert next(claims._decline_parts(detection.grid(setup))).verdict == "yes"
    parts = {part.quantity: part.verdict for part in claims.fidelity_parts(setup, [1])}
    assert parts["change for the static model"] == "yes"
    assert "yes" not in set(swings.by_window_count(detection.finding, setup, [2, 3, 8])["verdict"])


def test_a_rise_into_the_high_season_does_not_rule_a_decline_out():
    finding = detection.finding(small(years(5, False, 0, phase=np.pi)))
    assert finding.estimate.value > 0.1 and finding.verdict == "unclear"


def test_a_planted_decline_is_found():
    setup = small(years(0, True, 0))
    assert detection.finding(setup).verdict == fidelity.finding(setup).verdict == "yes"


def test_a_decline_beyond_the_seasons_is_found_among_them():
    assert fidelity.finding(small(years(5, True, 0))).verdict == "yes"
    rows = years(5, False, 0).rows
    reversed_late = np.where(np.arange(len(rows)) < 8000, rows.y, 1 - rows.y)
    periods = xd.split(xd.load(rows.X.assign(label=reversed_late), label="label"))
    assert detection.finding(small(periods)).verdict == "yes"


def test_the_real_swing_is_the_range_less_what_sampling_explains():
    def extremes(*arguments):
        return np.ravel(swings.extremes(stretches_at(*arguments)))

    assert extremes([1, 3, 2], 1e-9) == pytest.approx([1, 3, 1, 3])
    assert extremes([1, 3, 2], 1.0) == pytest.approx([1, 3, 2, 2])
    assert extremes([1, 3], 0.6) == pytest.approx([1, 3, 1.2, 2.8])
    assert np.isnan(extremes([1, np.nan])).all()


def test_a_relative_change_is_widened_by_a_factor_and_a_difference_by_the_range():
    table = stretches_at([4, 5], 1e-9)
    halved = swings.Change(Interval(-0.5, -0.6, -0.4), table, fidelity.DECLINE).widened
    assert (halved.low, halved.high) == pytest.approx((0.4 * 0.8 - 1, 0.6 * 1.25 - 1))
    moved = swings.Change(Interval(3, 2, 4), table, fidelity.DECLINE, relative=False, leverage=0.4).widened
    assert (moved.low, moved.high) == pytest.approx((1.6, 4.4))
    assert swings.Change(Interval(0, -0.01, 0.01), table, fidelity.DECLINE).widened == Interval(
        0, -0.01, 0.01
    )


def test_a_change_must_exceed_every_difference_that_was_seen_even_if_sampling_explains_it():
    noisy = stretches_at([4, 5], 1.0)
    for value, verdict in ((0.9, "unclear"), (1.1, "yes")):
        change = swings.Change(
            Interval(value, value - 0.1, value + 0.1), noisy, fidelity.DECLINE, relative=False
        )
        assert change.widened.judge(1, 0.03) == verdict


def test_without_positives_in_training_a_season_cannot_be_ruled_out():
    rows = years(0, True, 0).rows
    table = rows.X.assign(label=np.where(np.arange(len(rows)) < 6000, 0, rows.y))
    finding = detection.finding(small(xd.split(xd.load(table, label="label"))))
    assert finding.verdict == "unclear" and finding.estimate.value < -0.2 and "too thin" in finding.evidence


def test_a_stretch_is_as_long_as_a_window_and_holds_the_mean_of_its_own_rows():
    setup = small(years(5, False, 0), forests="paper")
    table = probes.training_stretches(setup, setup, "fidelity")
    assert table.iloc[[0, 1, -1], :2].to_numpy().tolist() == [[1, 1000], [251, 1250], [5001, 6000]]
    static = xd.fit_detector(setup.periods.train.X, n_trees=40)
    X = setup.periods.train.X[250:1250]
    by_hand = xd.fidelity(static.model, X, static.explain(X), setup.periods.medians, 3)
    assert values_of(table)[1] == pytest.approx(by_hand.mean())


def test_another_cut_measures_its_ends_as_the_whole_experiment_would():
    setup = small(years(5, False, 0))
    whole = small(setup.periods.recut(6))
    for study, measure in ((detection.grid, "ROC-AUC"), (structure.grid, "entropy")):
        ends = pick(study(whole, plans.ends), measure=measure)
        assert ends["window"].tolist() == ["W1", "W6"]
        assert (
            first_to_last(ends).interval()
            == first_to_last(pick(study(whole, plans.static), measure=measure)).interval()
        )


def test_no_measure_falls_by_more_than_all_of_it():
    first = Estimate.mean([0.1] * 9 + [4.1], "W1")
    last = Estimate.mean([0] * 9 + [1], "W2")
    assert first_to_last(as_table({("W1",): first, ("W2",): last}, "window")).interval().low == -1
