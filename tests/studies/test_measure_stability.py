"""Paper B's study as one call, with any learner."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import xdrift as xd
from xdrift import studies
from xdrift.studies import learners, record, stability
from xdrift.studies.walk import walk_forward

SMALL = {"stability_windows": 3, "n_rounds": 3, "n_reruns": 19}
PLUGINS = """
from sklearn.ensemble import IsolationForest
from sklearn.tree import DecisionTreeClassifier

def stump(seed):
    return DecisionTreeClassifier(max_depth=1, random_state=seed)

def detector(seed):
    return IsolationForest(n_estimators=2)

def a_class(seed):
    return DecisionTreeClassifier

def a_list(seed):
    return []
"""


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setenv("XDRIFT_JOBS", "1")


@pytest.fixture
def plugins(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGINS)
    return tmp_path / "mine.py"


def table(n_rows=400):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    rows["shop"] = rng.choice(["web", "till", None], n_rows, p=[0.6, 0.3, 0.1])
    return rows.assign(y=2 * rows["a"] + rows["b"] + rng.normal(0, 0.1, n_rows))


def periods_of(rows, *, numeric=False):
    labelled = rows if numeric else rows.assign(y=rows["y"] > 0)
    return xd.split(xd.load(labelled, label="y"), categories=True)


def test_a_linear_learner_has_the_mean_points_of_a_model_of_the_earlier_rows():
    periods = periods_of(table())
    walk = walk_forward(record.of_periods(periods, 4), learner=learners.learner("linear", 0))
    scaler = StandardScaler().fit(periods.train.X.astype(float))
    model = LogisticRegression().fit(scaler.transform(periods.train.X.astype(float)), periods.train.y)
    points = model.coef_ * scaler.transform(periods.windows[0].X.astype(float))
    np.testing.assert_allclose(walk.mean.loc[1], points.mean(axis=0), atol=1e-4)


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("model", ["linear", "random-forest"])
def test_each_built_in_learner_finds_the_feature_that_matters_most(model, numeric):
    rows = record.of_periods(periods_of(table(), numeric=numeric), 2)
    walk = walk_forward(rows, 20, learner=learners.learner(model, 0))
    assert walk.magnitude.mean().idxmax() == "a" and walk.weights.min() > 0.8


def test_a_learner_that_has_seen_one_class_gives_no_reasons():
    rows = table()
    rows.loc[:239, "y"] = -1
    walk = walk_forward(record.of_periods(periods_of(rows), 2), learner=learners.learner("linear", 0))
    assert not walk.magnitude.loc[1].any() and walk.weights[1] == 0.5 and walk.magnitude.loc[2].any()


def test_an_edit_to_a_plugin_is_never_answered_from_the_cache(plugins):
    def features_used():
        study = studies.measure_stability(periods_of(table()), model=f"{plugins}:stump", **SMALL)
        return list(study.scores["feature"][study.scores["mean |SHAP|"] > 0])

    assert features_used() == ["a"]
    plugins.write_text(PLUGINS.replace("max_depth=1", "max_depth=2"))
    assert features_used()[:2] == ["a", "b"]


@pytest.mark.parametrize(
    ("function", "numeric", "cause"),
    [
        ("detector", False, "is a detector"),
        ("a_class", False, "returned the class"),
        ("a_list", False, "has no fit method"),
        ("stump", True, "could not learn a numeric label"),
        ("absent", False, "does not exist"),
    ],
)
def test_a_wrong_plugin_gets_one_message(plugins, function, numeric, cause):
    with pytest.raises(xd.InputError, match=f"{function} in .*mine.py .*{cause}.*unfitted classifier"):
        studies.measure_stability(periods_of(table(), numeric=numeric), model=f"{plugins}:{function}")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "lasso"}, "Choose from 'xgboost'"),
        ({"model": LogisticRegression()}, "FILE.py:FUNCTION"),
        ({"decay": 7}, "decay is 7"),
        ({"n_reruns": 5}, "n_reruns is 5"),
        ({"stability_windows": 1}, "stability_windows is 1"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(xd.InputError, match=cause):
        studies.measure_stability(periods_of(table()), **options)


def test_a_table_without_labels_is_refused():
    with pytest.raises(xd.InputError, match="needs a label"):
        studies.measure_stability(xd.split(xd.load(table())))


def test_a_sweep_of_the_decay_moves_the_finding_and_fits_no_model_twice(monkeypatch):
    periods = periods_of(table())
    first = studies.measure_stability(periods, decay=0.3, **SMALL)
    monkeypatch.setattr(learners.WalkLearner, "fit", None)
    second = studies.measure_stability(periods, decay=0.9, **SMALL)
    for study, decay in ((first, 0.3), (second, 0.9)):
        expected = xd.stability_score(study.mean_shap, study.weights, decay, scaled=True).min()
        assert study.findings[0].estimate.value == pytest.approx(expected)
    assert second.band["scaled stability low"].min() < first.band["scaled stability low"].min()
    assert {*first.scores["diagnosed against"]} == {"the median feature"}
    assert {*first.band["diagnosed against"]} == {"its own no-drift band"}


def test_rows_are_thinned_only_if_allowed_and_the_page_says_so(monkeypatch):
    monkeypatch.setattr(stability, "MOST_CELLS", 10)
    monkeypatch.setattr(record, "FEWEST_ROWS", 200)
    thinned = studies.measure_stability(periods_of(table()), **SMALL)
    whole = studies.measure_stability(periods_of(table()), thin_rows=False, **SMALL)
    assert "one row in 2" in thinned.design and "first 120 rows" in thinned.design
    assert "one row in" not in whole.design and "first 240 rows" in whole.design
