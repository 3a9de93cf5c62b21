from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score
from xgboost import XGBClassifier

import xdrift as xd
from xdrift import studies
from xdrift.datasets.bipolar import bipolar as simulated
from xdrift.studies import planted, record, rocket_league, scenarios, score_bands, shots, stability
from xdrift.studies.assignment import assignment
from xdrift.studies.drift.link import EFFORTS
from xdrift.studies.setup import Setup
from xdrift.studies.stability import DRIFT, SLOW, S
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


def test_later_rows_and_a_windows_own_labels_never_reach_its_fit(bipolar):
    values, y = bipolar.values.copy(), bipolar.y.copy()
    values[bipolar.edges[6] :] *= 2
    y[bipolar.edges[5] :] = 1 - y[bipolar.edges[5] :]
    before, after = (walk_forward(r, 5).mean for r in (bipolar, replace(bipolar, values=values, y=y)))
    assert before[:6].equals(after[:6]) and not before[:7].equals(after[:7])


def test_shots_stay_whole_in_any_order(downloaded):
    whole = shots.of_shots(downloaded("rocket-league"))
    assert len(np.unique(whole.sequence[: whole.edges[0]])) == 28
    for each in (whole, whole.shuffled(0, np.random.default_rng(0))):
        assert [len(np.unique(each.sequence[span])) for span in each.spans] == [27] * 10
    with pytest.raises(xd.InputError, match="Did you mean 'power shot'"):
        shots.of_shots(downloaded("rocket-league"), ["powershot"])


def bands(swing, seed):
    data = xd.simulate("none", n_rows=1500, n_features=4, rng=seed)
    later = data.X["x1"][900:]
    calm = (later.abs() < later.abs().median()).to_numpy()
    # The same rows, dealt so that windows alternate between a small and a large |x1|.
    dealt = np.stack([later.index[calm], later.index[~calm]]).reshape(2, 2, 150).swapaxes(0, 1).ravel()
    order = np.r_[:900, dealt if swing else later.index]
    periods = xd.split(replace(data, X=data.X.iloc[order], y=data.y.iloc[order]))
    shap = stability.against_band(record.of_periods(periods, 4), SETTINGS, 19, seed)
    exiffi = stability.of_exiffi(Setup(periods, n_trees=30), n_windows=4)
    return shap, [p <= 0.05 for p in (shap.p_values[S], shap.p_values[DRIFT], exiffi.p_values[S])]


def test_the_bands_find_a_feature_that_swings_and_seldom_anything_else():
    shap, fired = bands(True, 0)
    assert all(fired) and shap.table.set_index("feature")["diagnosis"]["x1"] == "adapting to drift"
    assert np.sum([bands(False, seed)[1] for seed in range(3)]) <= 2


def noise(n_windows=6, size=40, **changes):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(100 + n_windows * size, 2))
    y = (values[:, 0] + rng.normal(size=len(values)) > 0).astype(float)
    return record.Record(["a", "b"], values, y, np.arange(100, len(y) + 1, size), **changes)


def test_a_slow_step_falls_below_the_drift_band_and_is_still_called_drift(monkeypatch):
    rows = noise(12)
    rows.values[rows.edges[6] :, 1] += 5
    monkeypatch.setattr(record.Record, "block_length", lambda self: 40)
    found = stability.against_band(rows, stability.Settings(n_rounds=1), 19, 0)
    assert found.p_values[SLOW] == 0.05 < found.p_values[DRIFT]
    assert found.table.set_index("feature")["diagnosis"]["b"].endswith("to drift")
    assert "Drift is below its band for `b`" in stability.band_sentence(found)
    assert [each.verdict for each in score_bands.findings(found)[1:]] == ["unclear", "yes"]


def test_too_few_blocks_give_no_diagnosis():
    found = stability.against_band(noise(2, sequence=np.arange(180) // 20), SETTINGS, 19, 0)
    assert set(found.table["diagnosis"]) == {"not enough evidence"} and set(found.p_values.values()) == {1}
    assert all(
        each.verdict == "unclear" and "4 blocks" in each.sentence for each in score_bands.findings(found)
    )


def test_the_scaled_diagnosis_follows_the_drift_and_not_the_units():
    rows = noise()
    rows.values[:, 0] *= 1000
    rows.values[rows.edges[3] :, 1] += 3
    table = stability.scores(rows, walk_forward(rows, 2), SETTINGS)
    for scaled, drifting in ((False, "a"), (True, "b")):
        found = stability.diagnosis(table, scaled=scaled)
        assert list(found["feature"][found["diagnosis"].str.endswith("to drift")]) == [drifting]


def test_categories_and_a_numeric_label_join_the_walk():
    rng = np.random.default_rng(0)
    level = np.r_[np.tile(list("abcd"), 90), np.tile(list("ab"), 60), np.tile(list("ac"), 60)]
    table = pd.DataFrame({"x": rng.normal(size=600), "shop [id]": level})
    table["sales"] = 10.0 * np.isin(level, ["a", "c"]) + rng.normal(0, 0.01, 600)
    rows = record.of_periods(xd.split(xd.load(table, label="sales"), categories=True), 2)
    found = walk_forward(rows, 30)
    # The levels are equally common in training, so their frequencies could not tell them apart.
    assert found.mean["shop [id]"].tolist() == pytest.approx([0, 5], abs=0.8)
    assert set(found.performance["measure"]) == {"concordance"} and found.weights[1] > 0.7
    assert stability.scores(rows, found, SETTINGS).loc["shop [id]", DRIFT] == pytest.approx(0.5)


def test_planting_changes_only_what_it_says():
    calm, changed = simulated(3), simulated(3, planted=True)
    moved, start = changed.X - calm.X, 180 + 5 * 73
    assert not moved[:start].any(axis=None) and not moved[["shimmer", "F0"]].any(axis=None)
    assert np.allclose(moved["energy"][start:], 6)
    assert np.allclose(moved["jitter"][start:], np.repeat(np.tile([-0.25, 0.25], 10), 73))
    assert changed.y[:start].equals(calm.y[:start])
    assert (changed.y == (changed.X["shimmer"] > 11.3 / 3))[start:].all()
    assert calm.X.equals(xd.load("bipolar", seed=3).X)


def test_the_control_finds_the_drift_where_it_was_planted():
    table = planted.control(stability.Settings(n_rounds=2), 19, 42).set_index("feature")
    assert table["diagnosis"]["jitter"] == "adapting to drift"
    assert list(table.index[table[DRIFT] > table[f"{DRIFT} high"]]) == ["jitter", "energy"]


def test_frames_follow_paper_bs_schedule(downloaded):
    data = downloaded("rocket-league")
    whole, first = shots.of_frames(data), shots.of_frames(data, ["power shot"], [], 25)
    assert (len(whole.spans), len(first.spans), len(first.y)) == ((6892 - 180) // 73, 25, 2005)
    assert whole.learnt(whole.spans[1]).tolist() == [*range(180), *range(244, 253)]
    assert (first.y == (data.groups["kind"][:2005] == "power shot")).all()


def test_the_replay_has_a_finding_for_each_statement_with_its_tables_verdict(downloaded):
    data = downloaded("rocket-league")
    study = studies.replay_rocket_league(data, shot_windows=2, n_rounds=1, n_reruns=19)
    ranks = study.claims.query("decides")
    assert [each.verdict for each in study.findings] == ranks["verdict"].tolist()
    assert [each.estimate for each in study.findings] == ranks["estimate"].tolist()
    assert study.mean_shap.shape == (91, 17) and study.whole_shots.mean_shap.shape == (2, 17)
    with pytest.raises(xd.InputError, match="not the Rocket League file"):
        studies.replay_rocket_league(xd.simulate("none", n_rows=100))


def test_the_claims_are_judged_by_rank_on_a_record_where_they_are_true():
    rng, names = np.random.default_rng(0), [*rocket_league.PUBLISHED, "c", "d"]
    values = rng.normal(size=(200 + 12 * 50, 5))
    values[200:, 1] += np.repeat(np.tile([-1, 1], 6), 50)
    y = (values @ [0, 2, 0, 1, 1] > 0).astype(float)
    values[:200, [0, 2]] = 0  # and only the prior set is learnt from, so no model uses these two
    edges, visible = np.arange(200, 801, 50), np.arange(800) < 200
    rows = record.Record(names, values * [1, 1e-3, 1e3, 10, 10], y, edges, visible)
    table = rocket_league.standings(rows, stability.Settings(n_rounds=10))
    scores = stability.scores(rows, walk_forward(rows, 10), SETTINGS)
    for name in ("stability", "drift", DRIFT):
        assert [each.value for each in table[name]] == pytest.approx(scores[name].tolist())
    parts = rocket_league.judged(table).query("decides")
    assert parts["verdict"].tolist() == ["yes"] * 5
    assert [each.value for each in parts["estimate"]] == [1, 1, 4.5, 5, 4.5] and set(parts["null"]) == {3}


def test_an_alarm_is_false_only_against_what_the_scenario_changed(monkeypatch):
    monkeypatch.setattr(scenarios, "SIZES", {"concept": (1.0,)})
    study = studies.run_scenarios(n_runs=1, scenario_rows=3000, slow_tests=False, seed=0)
    runs = study.runs.set_index(["monitor", "scenario"])[["fired", "should_fire"]].sort_index()
    assert len(runs) == 14 * 7
    assert runs.loc["KS, corrected", "autocorrelated"].tolist() == [True, False]
    assert runs.loc["calibrated alarm", "missingness"].tolist() == [True, True]
    assert runs.loc["residual test", "sudden"].tolist() == [False, False]
    assert (
        runs.loc["residual test", "label"]["should_fire"]
        and not runs.loc["fidelity change", "concept"]["should_fire"]
    )
    slow = scenarios.monitors(xd.split(xd.simulate("none", n_rows=1000, rng=0)), 0, EFFORTS["quick"])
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
