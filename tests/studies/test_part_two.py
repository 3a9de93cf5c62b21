from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score
from xgboost import XGBClassifier

import xdrift as xd
from xdrift.studies import record, replication, scenarios, stability
from xdrift.studies.assignment import assignment
from xdrift.studies.experiment import Experiment
from xdrift.studies.walk import walk_forward

SETTINGS = stability.Settings(n_rounds=5)


@pytest.fixture(scope="module")
def bipolar():
    return record.of_periods(xd.split(xd.load("bipolar")), 10)


def test_the_bipolar_schedule(bipolar):
    assert (bipolar.edges[0], len(bipolar.spans), set(np.diff(bipolar.edges))) == (180, 25, {73})
    assert (bipolar.y[:180].sum(), bipolar.visible.sum()) == (120, 180 + 25 * 9)


def test_a_window_is_scored_by_a_model_of_the_earlier_visible_rows(bipolar):
    walk = walk_forward(bipolar, 5)
    assert set(walk.performance["measure"]) == {"ROC-AUC", "F1 (one class)"}
    for t in walk.performance.drop_duplicates("measure", keep="last").index:
        span = bipolar.spans[t - 1]
        known = np.flatnonzero(bipolar.visible[: span.start])
        model = XGBClassifier(n_estimators=5).fit(bipolar.values[known], bipolar.y[known])
        X, y = bipolar.values[span], bipolar.y[span]
        expected = (
            roc_auc_score(y, model.predict_proba(X)[:, 1])
            if np.ptp(y)
            else f1_score(y, model.predict(X), pos_label=y[0])
        )
        assert walk.weights[t] == pytest.approx(expected)
        np.testing.assert_allclose(walk.mean.loc[t], xd.shap_values(model, X).mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(walk_forward(bipolar, 5, through_shap=False).mean, walk.mean, atol=1e-6)


def test_later_rows_and_a_windows_own_labels_never_reach_its_fit(bipolar):
    values, y = bipolar.values.copy(), bipolar.y.copy()
    values[bipolar.edges[6] :] *= 2
    y[bipolar.edges[5] :] = 1 - y[bipolar.edges[5] :]
    before, after = (
        walk_forward(r, 5, through_shap=False).mean for r in (bipolar, replace(bipolar, values=values, y=y))
    )
    assert before[:6].equals(after[:6]) and not before[:7].equals(after[:7])


def test_shots_stay_whole_in_any_order(downloaded):
    shots = record.of_shots(downloaded("rocket-league"))
    assert len(np.unique(shots.sequence[: shots.edges[0]])) == 28
    for each in (shots, shots.shuffled(0, np.random.default_rng(0))):
        assert [len(np.unique(each.sequence[span])) for span in each.spans] == [27] * 10
    with pytest.raises(xd.InputError, match="Did you mean 'power shot'"):
        record.of_shots(downloaded("rocket-league"), ["powershot"])
    assert list(replication.verdicts(replication.paper_b(shots, SETTINGS))["claim"]) == ["B1", "B2"]


def bands(swing, seed):
    data = xd.simulate("none", n_rows=1500, n_features=4, rng=seed)
    later = data.X["x1"][900:]
    calm = (later.abs() < later.abs().median()).to_numpy()
    # The same rows, dealt so that windows alternate between a small and a large |x1|.
    dealt = np.stack([later.index[calm], later.index[~calm]]).reshape(2, 2, 150).swapaxes(0, 1).ravel()
    order = np.r_[:900, dealt if swing else later.index]
    periods = xd.split(replace(data, X=data.X.iloc[order], y=data.y.iloc[order]))
    shap = stability.against_band(record.of_periods(periods, 4), SETTINGS, 19, seed)
    exiffi = stability.of_exiffi(Experiment(periods, 30), n_windows=4)
    return shap, [p <= 0.05 for p in (*shap.p_values.values(), *exiffi.p_values.values())]


def test_the_bands_find_a_feature_that_swings_and_seldom_anything_else():
    shap, fired = bands(True, 0)
    assert all(fired) and shap.table.set_index("feature")["diagnosis"]["x1"] == "adapting to drift"
    assert np.sum([bands(False, seed)[1] for seed in range(6)]) <= 3


def test_an_alarm_is_false_only_against_what_the_scenario_changed():
    runs = (
        scenarios.runs(1, 3000, 1.0, 0)
        .set_index(["monitor", "scenario"])[["fired", "should_fire"]]
        .sort_index()
    )
    assert runs.loc["KS, corrected", "autocorrelated"].tolist() == [True, False]
    assert runs.loc["calibrated alarm", "missingness"].tolist() == [True, True]
    assert runs.loc["residual test", "sudden"].tolist() == [False, False]
    assert (
        runs.loc["residual test", "label"]["should_fire"]
        and not runs.loc["fidelity change", "concept"]["should_fire"]
    )
    slow = scenarios.monitors(xd.split(xd.simulate("none", n_rows=1000, rng=0)), 0, "quick")
    assert set(slow) == set(scenarios.WATCHES)


def test_an_assignments_key_can_be_found_from_its_table():
    keys = [assignment(seed)[1] for seed in range(20)]
    assert len({key["scenario"] for key in keys}) >= 5 and keys != [
        assignment(s, "secret")[1] for s in range(20)
    ]
    key = next(key for key in keys if key["scenario"] in ("sudden", "gradual"))
    periods = xd.split(xd.load(assignment(key["seed"])[0], time="time", label="fault"))
    assert (
        sorted(xd.calibrated_alarm(periods.train.X, periods.windows[-1].X, rng=0).features) == key["columns"]
    )
