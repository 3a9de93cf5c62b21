"""Each study finds an effect that was planted, and none where none was."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import IsolationForest

import xdrift as xd
from tests import naive
from xdrift.studies import (
    controls,
    detection,
    drift,
    fidelity,
    placebo,
    replication,
    structure,
    summary,
    transfer,
)
from xdrift.studies import experiment as experiments
from xdrift.studies.experiment import Experiment
from xdrift.studies.grid import pick, values_of


def experiment_on(scenario="none", change=None, n_trees=30, n_rows=4000, rng=0, **settings):
    data = xd.simulate(scenario, n_rows=n_rows, rng=rng)
    if change:
        X, y = data.X.copy(), data.y.copy()
        change(X, y, slice(int(0.8 * n_rows), None))
        data = replace(data, X=X, y=y)
    return Experiment(xd.split(data), n_trees, k=2, **settings)


def verdicts(experiment):
    return {each.name: each.verdict for each in summary.findings(experiment, 4)}


def test_no_drift_seldom_gives_a_finding_but_the_gap_that_a_seed_makes():
    found = pd.DataFrame(
        verdicts(experiment_on(n_trees=15, n_rows=2000, rng=i, seed=i, retrain=False)) for i in range(8)
    )
    counts = (found == "yes").sum()
    assert counts["transfer_gap"] >= 6 and counts.drop("transfer_gap").max() <= 1


def test_a_large_quiet_table_gets_a_no():
    assert drift.covariate_finding(experiment_on(n_rows=40_000).periods, 0).verdict == "no"


def test_covariate_shift_is_not_taken_for_concept_drift():
    found = verdicts(experiment_on("sudden"))
    assert found["covariate_drift"] == "yes" != found["concept_drift"]
    assert found["fidelity_decline"] == "no"


def test_reversed_labels_are_concept_drift_and_a_decline_in_detection():
    def reverse(X, y, late):
        y[late] = 1 - y[late]

    found = verdicts(experiment_on(change=reverse))
    assert found["concept_drift"] == found["detection_decline"] == "yes"


def test_rows_that_grow_ordinary_lose_fidelity_and_explanations_diffuse():
    def shrink(X, y, late):
        X[late] *= 0.5

    experiment = experiment_on(change=shrink)
    assert fidelity.finding(experiment).verdict == structure.finding(experiment).verdict == "yes"


def test_a_new_model_that_relies_on_other_features_has_a_gap_beyond_the_seed():
    def new_regime(X, y, late):
        X.iloc[2400:, :4] *= 30

    experiment = experiment_on(change=new_regime, n_trees=150)
    split = placebo.split_gap(placebo.gaps(experiment, 4))
    assert pick(split, model="window only", part=placebo.REST)["estimate"].item().interval().low > 0.1


def test_the_placebos_gap_shrinks_with_more_trees():
    split = placebo.split_gap(placebo.gaps(experiment_on(), 3, [5, 200], most_windows=1))
    few, many = values_of(pick(split, part=placebo.SEED))
    assert few > 3 * many and few > 0.1


@pytest.mark.parametrize("name", ["column-goes-empty", "constant-then-moves"])
def test_what_preprocessing_hides_is_never_no_drift(awkward, name):
    periods = awkward(name)
    finding = drift.covariate_finding(periods, 0)
    assert finding.verdict != "no" and ("distance" in finding.evidence or "fee" in finding.evidence)
    assert drift.shifts(periods)["p_value"].notna().all()


@pytest.mark.parametrize(
    ("name", "undefined"), [("no-positives-late", ["W3", "W4"]), ("late-labels", ["W4"])]
)
def test_aucs_are_undefined_without_both_classes(awkward, name, undefined):
    cells = pick(detection.grid(Experiment(awkward(name), 10)), model="static", measure="ROC-AUC")
    assert list(cells["window"][values_of(cells).isna()]) == undefined


def test_detection_measures_equal_scikit_learns_with_ties_and_each_batch_left_out():
    rng = np.random.default_rng(0)
    y = 1.0 * (rng.random(300) < 0.2)
    score = (rng.normal(size=300) - y).round(1)
    found = detection.measures(y, score, -0.5, "W1")
    for name, oracle in {
        "F1": lambda y, s: metrics.f1_score(y, s < -0.5),
        "PR-AUC": lambda y, s: metrics.average_precision_score(y, -s),
        "ROC-AUC": lambda y, s: metrics.roc_auc_score(y, -s),
    }.items():
        assert found[name].value == pytest.approx(oracle(y, score))
        assert found[name].replicates["W1"][0] == pytest.approx(oracle(y[30:], score[30:]))


def test_look_ahead_marks_the_models_that_saw_the_window_or_a_later_one():
    marked = pick(detection.grid(experiment_on()), measure="F1", look_ahead=True)
    assert len(marked) == 10 and list(pick(marked, model="retrained W2")["window"]) == ["W1", "W2"]


def test_later_rows_change_no_earlier_forest():
    def wreck(X, y, late):
        X[late] = 99

    calm, wrecked = experiment_on(), experiment_on(change=wreck)
    X = calm.periods.windows[0].X

    def scores(experiment):
        return [
            xd.anomaly_score(f, X)
            for f in (experiment.static, experiment.retrained[1], *experiment.cumulative[1:3])
        ]

    assert [a.equals(b) for a, b in zip(scores(calm), scores(wrecked))] == [True, True, True, False]


def test_the_tables_equal_a_naive_pipeline_in_small_chunks(monkeypatch):
    monkeypatch.setenv("XDRIFT_JOBS", "1")
    monkeypatch.setattr(experiments, "CHUNK_CELLS", 8 * 7)
    experiment = experiment_on("gradual", n_trees=6, n_rows=500)
    rows, medians = experiment.periods.rows.values, experiment.periods.medians.to_numpy()
    static, new = (
        IsolationForest(n_estimators=6, random_state=s).fit(rows[:n]) for s, n in ((42, 300), (44, 400))
    )
    X = rows[350:400]

    def mean(model, explainer):
        return abs(naive.fidelity(model.score_samples, X, naive.exiffi(explainer, X), medians, 2)).mean()

    found = pick(fidelity.trajectories(experiment), model="static", window="W2", rows="all rows")
    assert values_of(found).item() == pytest.approx(mean(static, static))
    found = pick(transfer.table(experiment), model="cumulative", window="W2", measure="ratio")
    assert values_of(found).item() == pytest.approx(mean(new, static) / mean(new, new))
    found = pick(structure.mean_importance(experiment), window="W2").sort_values("feature")["importance"]
    np.testing.assert_allclose(found, naive.exiffi(static, X).mean(axis=0))


def test_paper_as_sample_has_half_of_each_class():
    for window in experiment_on(n_rows=10_000, sample_rows=100).explained:
        assert (len(window), window.y.sum()) == (100, 50)


def test_explainers_beat_the_controls_and_name_planted_causes():
    experiment = Experiment(xd.split(xd.load("transactions", n_rows=3000)), 100)
    found = pick(
        controls.over_windows(controls.comparison(experiment, 20)), replacement="median", measure="fidelity"
    )
    value = values_of(found.set_index("method"))
    assert value["greedy search"] > value["TreeSHAP"] > value["random off-median"] > value["uniform random"]
    assert value["ExIFFI"] > 3 * value["random off-median"] > value["bottom-k"]
    causes = controls.true_causes(experiment).set_index("method")["estimate"]
    assert causes["ExIFFI"].interval().low > 5 * causes["chance"].value

    incidents = experiment.periods.data.incidents.assign(
        causes=lambda table: [("v300", "v301", "v302")] * len(table)
    )
    blamed_wrongly = replace(experiment.periods, data=replace(experiment.periods.data, incidents=incidents))
    assert controls.true_causes(Experiment(blamed_wrongly, 100))["estimate"][0].value < 0.03


def test_small_samples_keep_their_level_and_gain_power():
    rates = values_of(controls.small_samples(experiment_on()).set_index(["outcome", "truth", "rows"]))
    assert rates[controls.SIGNIFICANT]["no change"].between(0.01, 0.045).all()
    assert (
        rates[controls.SIGNIFICANT]["a real decline"][100]
        < 0.6
        < rates[controls.SIGNIFICANT]["a real decline"][1600]
    )


def test_replication_verdicts_follow_what_was_planted():
    parts = replication.paper_a(experiment_on("sudden"), [1, 3, 8], "quick", 4)
    found = replication.verdicts(parts).set_index("claim")["verdict"]
    assert list(found.index) == [f"A{i}" for i in range(1, 11)]
    assert found[["A1", "A7", "A8"]].tolist() == ["holds", "holds", "does not hold"]
    parts.loc[parts["claim"] == "A9", "verdict"] = ["holds", "not enough evidence", "for information"]
    assert replication.overview(parts, "A").iloc[8, 2].startswith("not enough evidence†")
