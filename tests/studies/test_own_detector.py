"""The chapters' study functions, with a researcher's own detector and explainer."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.mixture import GaussianMixture

import xdrift as xd
from xdrift import studies
from xdrift.studies import data, drift, fidelity
from xdrift.studies.setup import Setup

MINE = """
from sklearn.mixture import GaussianMixture

def components(seed):
    from pyod.models.pca import PCA
    return PCA(random_state=0)

def density(seed):
    return GaussianMixture(random_state=0)

def centred(seed):
    from pyod.models.iforest import IForest
    return IForest(n_estimators=5, random_state=0)

def distance(model, X):
    return (X - model.means_[0]).abs()
"""
SMALL = {"n_trees": 10, "n_seeds": 2}


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setenv("XDRIFT_JOBS", "1")


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


def six_features(numeric_label=False):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 6)), columns=list("abcdef"))
    label = X["a"] + X["b"] ** 2 if numeric_label else X["a"].abs() + X["b"].abs() > 2.8
    return xd.split(xd.load(X.assign(y=label), label="y"), windows=2)


def test_k_is_at_most_half_of_the_features_unless_it_is_given():
    periods = six_features()
    assert [Setup(periods, k=k).k for k in (None, 1, 5, 6)] == [3, 1, 5, 3]


def test_own_functions_give_what_they_give_by_hand_and_are_named(mine):
    periods = six_features(numeric_label=True)
    own = {"detector": f"{mine}:density", "explainer": f"{mine}:distance"}
    study = studies.measure_fidelity(periods, **own, window_counts=[3])
    model = GaussianMixture(random_state=0).fit(periods.train.X)
    X = periods.windows[0].X
    distance = (X - model.means_[0]).abs()
    undone = X.mask(distance.rank(axis="columns", ascending=False) <= 3, periods.medians, axis="columns")
    by_hand = abs(model.score_samples(undone) / model.score_samples(X) - 1).mean()
    curve = study.response_curves.query("window == 'W1' and method == 'mine.py:distance' and k == 3")
    assert curve["estimate"].item() == pytest.approx(by_hand, rel=1e-4)
    evidence = " ".join(each.sentence for each in study.answers)
    assert "`mine.py:density`" in evidence and "`mine.py:distance`" in evidence and "ExIFFI" not in evidence

    shares = distance.div(distance.sum(axis="columns"), axis="index").mean()
    importance = studies.measure_structure(periods, **own, window_counts=[]).mean_importance
    first = importance.query("window == 'W1'").set_index("feature")["importance"]
    np.testing.assert_allclose(first[shares.index], shares, rtol=1e-4)


def test_a_score_that_crosses_zero_is_not_divided_by(mine):
    pytest.importorskip("pyod")
    periods = six_features()
    setup = Setup(periods, learner=f"{mine}:centred")
    static = xd.fit_detector(periods.train.X, f"{mine}:centred")
    training_scores = static.score(periods.train.X)
    assert training_scores.min() < 0 < training_scores.max()
    X = periods.windows[0].X
    top = static.explain(X).rank(axis="columns", ascending=False, method="first") <= 3
    change = static.score(X.mask(top, periods.medians, axis="columns")) - static.score(X)
    first = fidelity.over_time(setup)["estimate"][0]
    assert first.value == pytest.approx(change.abs().mean() / training_scores.std(ddof=0))


def test_an_edit_to_the_file_is_not_answered_from_the_cache(mine):
    def baseline():
        own = {"detector": f"{mine}:density", "explainer": f"{mine}:distance"}
        return studies.measure_transfer(six_features(), **own).transfer["estimate"][0]

    before = baseline()
    mine.write_text(MINE.replace("(X - model.means_[0]).abs()", "-(X - model.means_[0]).abs()"))
    assert baseline() < before / 2


def test_a_pyod_detector_is_scored_the_right_way_up_at_its_own_threshold(mine):
    pca = pytest.importorskip("pyod.models.pca")
    periods = six_features()
    model = pca.PCA(random_state=0).fit(periods.train.X.to_numpy())
    window = periods.windows[0]
    study = studies.measure_detection(periods, detector=f"{mine}:components", window_counts=[])
    static = study.grid.query("model == 'static' and window == 'W1'").set_index("measure")["estimate"]
    assert static["ROC-AUC"] == pytest.approx(roc_auc_score(window.y, model.decision_function(window.values)))
    assert static["F1"] == pytest.approx(f1_score(window.y, model.predict(window.values)))


def test_a_detector_without_a_threshold_has_no_f1(mine):
    grid = studies.measure_detection(six_features(), detector=f"{mine}:density", window_counts=[]).grid
    assert set(grid["measure"][grid["estimate"].isna()]) == {"F1"}


def test_the_detector_of_the_visible_cells_is_the_studys_one_seed():
    periods = six_features()
    window = periods.windows[0]
    for detector in ("isolation-forest", "eif", "mahalanobis"):
        static = xd.fit_detector(periods.train.X, detector, n_trees=10)
        grid = studies.measure_detection(periods, detector=detector, **SMALL, window_counts=[]).grid
        cell = grid.query("model == 'static' and window == 'W1' and measure == 'ROC-AUC'")
        assert cell["paper_seed"].item() == pytest.approx(roc_auc_score(window.y, -static.score(window.X)))


def test_every_table_of_a_study_holds_plain_values():
    periods = six_features()
    results = [
        studies.describe_data(periods),
        studies.measure_drift(periods, test_effort="quick"),
        studies.measure_transfer(periods, **SMALL),
        *(
            measure(periods, **SMALL, window_counts=[3])
            for measure in (studies.measure_detection, studies.measure_structure, studies.measure_fidelity)
        ),
    ]
    for result in results:
        assert set(result.findings["verdict"]) <= {"yes", "no", "unclear"} and len(result.findings)
        for table in (getattr(result, field.name) for field in fields(result)):
            assert all(np.isscalar(cell) for cell in table.to_numpy(object).ravel())


@pytest.mark.parametrize(
    ("study", "keywords", "message"),
    [
        ("measure_detection", {}, "label of two classes"),
        ("measure_fidelity", {"n_seeds": 0}, "n_seeds is 0"),
        ("measure_fidelity", {"ks": [0]}, "ks is 0"),
        ("measure_structure", {"forests": "many"}, "forests is 'many'"),
        ("measure_transfer", {"detector": "mahalanobis", "explainer": "exiffi"}, "does not apply"),
        ("measure_drift", {"test_effort": "quik"}, "Did you mean 'quick'"),
    ],
)
def test_bad_input_gets_one_message(study, keywords, message):
    with pytest.raises(xd.InputError, match=message):
        getattr(studies, study)(six_features(numeric_label=True), **keywords)


def test_the_account_of_a_table_quotes_nobodys_cell():
    rows = np.arange(200)
    table = pd.DataFrame(
        {
            "amount": np.random.default_rng(0).normal(size=200),
            "address": np.where(rows % 3, "1 Elm Row", "2 Oak Way"),
            "bonus": np.where(rows % 17 == 0, 7000.5 + rows % 5, np.nan),
        }
    )
    periods = xd.split(xd.load(table))
    assert periods.features == ["amount", "address", "bonus"]
    shown = data.described(periods).to_csv() + studies.describe_data(periods).features.to_csv()
    assert "Elm" not in shown and "700" not in shown and "7,00" not in shown


@pytest.mark.parametrize(("late_share", "verdict"), [(0.1, "no"), (0.3, "yes"), (0.0, "yes")])
def test_a_change_in_the_share_of_gaps_is_a_finding(late_share, verdict):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(20_000, 2)), columns=["a", "b"])
    table.loc[rng.random(20_000) < np.where(table.index < 18_000, 0.1, late_share), "a"] = np.nan
    finding = data.gaps_finding(xd.split(xd.load(table)))
    assert finding.verdict == verdict and finding.estimate.value == pytest.approx(late_share - 0.1, abs=0.03)


def test_the_mean_of_a_lone_label_is_not_shown():
    rows = six_features(numeric_label=True).rows
    table = rows.X.assign(y=np.where(np.arange(1000) <= 800, rows.y, np.nan))
    periods = xd.split(xd.load(table, label="y"), windows=2)
    assert data.summary(periods)["mean label"].isna().tolist() == [False, False, True]
    assert np.isnan(drift.link.label_rates(periods)["estimate"].iloc[-1].value)
