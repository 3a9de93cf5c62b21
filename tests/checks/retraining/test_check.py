import cloudpickle
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import OneClassSVM
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier

import xdrift as xd
from xdrift.explain.history import shuffled_history

PERIODS = xd.split(xd.simulate("concept", n_features=4, rng=0), train=0.8, windows=1)
BEFORE, AFTER = PERIODS.all


def boosted(rows, y=None, **settings):
    return XGBClassifier(n_estimators=10, max_depth=3, n_jobs=1, **settings).fit(
        rows.X, rows.y if y is None else y
    )


def test_a_forest_with_a_new_seed_has_a_gap_that_the_placebo_explains():
    checks, X = [], AFTER.X[AFTER.features[::-1]]
    for seed in range(20):
        old, new = (xd.grow_forest(BEFORE.X, 10, rng=2 * seed + i) for i in (0, 1))
        checks.append(xd.check_retraining(old, new, X, train=BEFORE.X, k=1, rng=seed))
    assert sum(check.transfer_gap == "yes" for check in checks) >= 18
    assert sum(check.beyond_seed == "yes" for check in checks) <= 2
    check = checks[0]
    assert check.beyond_chance is None and "new_train" in check.summary
    assert check.table.loc["gap", "estimate"] == pytest.approx(1 - check.table.loc["ratio", "estimate"])
    assert "<table" in check._repr_html_() and check.plot()._repr_png_().startswith(b"\x89PNG")


def test_a_classifier_that_learnt_a_new_rule_is_beyond_the_seed_and_beyond_chance():
    old, new = boosted(BEFORE, subsample=0.8), boosted(AFTER, subsample=0.8)
    rows = {"train": BEFORE.X, "train_y": BEFORE.y, "new_train": AFTER.X, "new_train_y": AFTER.y}
    check = xd.check_retraining(old, new, AFTER.X, **rows, k=1, n_seeds=3, rng=0)
    assert (check.transfer_gap, check.beyond_seed, check.beyond_chance) == ("yes", "yes", "yes")
    assert check.explainer == "TreeSHAP" and {*check.history.by_feature.index[:2]} == {"x2", "x4"}
    assert check.table.loc["moved beyond chance", "low"] > 0
    for missing in ("train_y", "new_train_y"):
        with pytest.raises(xd.InputError, match=missing):
            xd.check_retraining(old, new, AFTER.X, **rows | {missing: None}, n_seeds=2)


def test_a_learner_that_ignores_its_seed_gets_no_verdict_from_it():
    old, new = boosted(BEFORE), boosted(AFTER)
    for placebo in ({"train": BEFORE.X, "train_y": BEFORE.y}, {"refit": lambda seed: boosted(BEFORE)}):
        check = xd.check_retraining(old, new, AFTER.X, **placebo, k=1, n_seeds=2)
        assert check.beyond_seed is None and "ignores its seed" in check.summary
        assert check.table.loc["gap from a new seed"].tolist() == [0, 0, 0]


def test_reversed_explanations_keep_their_fidelity_and_have_all_moved():
    result = xd.check_retraining(boosted(AFTER), boosted(AFTER, 1 - AFTER.y), AFTER.X, k=1).table["estimate"]
    assert result[["ratio", "moved", "leading feature changes"]].tolist() == pytest.approx(
        [1, 1, 0], abs=0.01
    )


def test_plain_functions_of_arrays_have_a_placebo_only_through_refit():
    def old(X):
        return np.abs(X[:, 0])

    def new(X):
        return np.abs(X[:, 1])

    check = xd.check_retraining(old, new, AFTER.values, k=1)
    result = check.table["estimate"]
    assert result[["ratio", "moved"]].tolist() == pytest.approx([0, 1])
    assert check.beyond_seed is None and "No placebo" in check.summary
    rows = {"train": BEFORE.values, "new_train": AFTER.values, "k": 1}
    check = xd.check_retraining(old, new, AFTER.values, refit=lambda seed: old, **rows)
    assert (check.beyond_seed, check.beyond_chance) == ("yes", None) and "xdrift.adapt" in check.summary
    check = xd.check_retraining(old, new, AFTER.values, **rows)
    assert check.beyond_chance == "unclear" and "cannot be refitted" in check.history.reason


def test_an_explainer_of_ones_own_gets_the_estimator_and_may_give_one_row():
    old, new = (
        LinearRegression().fit(AFTER.X, AFTER.X @ weights) for weights in ([3, 1, 0, 0], [1, 3, 0, 0])
    )
    check = xd.check_retraining(old, new, AFTER.X, explainer=lambda model, X: model.coef_, k=1)
    result = check.table["estimate"]
    assert result[["moved", "leading feature changes"]].tolist() == pytest.approx([0.5, 1])
    assert result["ratio"] == pytest.approx(1 / 3, abs=0.05)


def test_a_feature_that_the_new_model_dropped_counts_as_moved():
    target = AFTER.X["x1"] + AFTER.X["x4"]
    old, new = LinearRegression().fit(AFTER.X, target), LinearRegression().fit(AFTER.X[["x2", "x1"]], target)
    assert xd.check_retraining(old, new, AFTER.X).table.loc["moved", "estimate"] == pytest.approx(
        0.5, abs=0.05
    )
    with pytest.raises(xd.InputError, match="never explained"):
        xd.check_retraining(new, old, AFTER.X)


def test_a_cumulative_model_on_polars_tables_with_a_category_that_starts_to_matter():
    pl = pytest.importorskip("polars")
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"amount": rng.normal(size=600), "shop": rng.choice(["a", "b"], 600)})
    X.loc[(X.index >= 400) & (X["shop"] == "b"), "shop"] = "new"
    y = (X["amount"] + 5 * (X["shop"] == "new")).to_numpy()

    def fit(stop):
        encode = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), ["shop"]), remainder="passthrough"
        )
        return make_pipeline(encode, DecisionTreeRegressor(max_depth=3, random_state=0)).fit(
            X[:stop], y[:stop]
        )

    def check(table):
        rows = {"train": table[:400], "train_y": y[:400], "new_train": table, "new_train_y": y}
        return xd.check_retraining(fit(400), fit(600), table[500:], **rows, k=1, n_seeds=2, rng=0)

    result = check(pl.DataFrame(X.to_dict("list")))
    assert result.beyond_chance == "yes" and "shop" in result.history.features
    pd.testing.assert_frame_equal(result.table, check(X.set_axis(X.index + 7)).table)


@pytest.mark.parametrize(
    "bad",
    [
        {"n_seeds": 1},
        {"n_shuffles": 5},
        {"n_shuffles": 19.5},
        {"k": 0},
        {"n_seeds": 10**15},
        {"n_shuffles": 10**9},
    ],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(xd.InputError, match=f"^{next(iter(bad))} is"):
        xd.check_retraining(np.sum, np.sum, AFTER.X, **bad)


def changing_rule(n=1500):
    """Rows whose label follows one feature at first and another later."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=[*"abc"])
    y = (rng.logistic(size=n) < 3 * np.where(X.index < 900, X["a"], X["b"])).astype(int)
    rows = {"train": X[:1150], "train_y": y[:1150], "new_train": X[:1200], "new_train_y": y[:1200]}
    return X, y, rows


@pytest.mark.parametrize("weighted", ["old", "new"])
@pytest.mark.parametrize("settings", [{}, {"subsample": 0.7}])
def test_a_model_that_a_refit_does_not_give_gets_no_verdict(weighted, settings):
    X, y, rows = changing_rule()

    def fit(which, stop):
        weights = np.where(np.arange(stop) < 900, 1, 30) if which == weighted else None
        model = XGBClassifier(n_estimators=10, max_depth=2, n_jobs=1, **settings)
        return model.fit(X[:stop], y[:stop], sample_weight=weights)

    check = xd.check_retraining(fit("old", 1150), fit("new", 1200), X[1200:], **rows, k=1, n_seeds=2, rng=0)
    assert (check.beyond_chance, check.wandering) == ("unclear", None)
    assert f"refit on the {weighted} model's training rows does not give" in check.summary
    assert "moved beyond chance" not in check.table.index
    assert (check.beyond_seed is not None) == (weighted == "new" and bool(settings))


def test_a_refit_that_ignores_its_rows_gets_no_verdict():
    X, y, rows = changing_rule()
    fitted = [LogisticRegression().fit(X[span], y[span]) for span in (slice(900), slice(900, 1200))]
    old, new = (xd.adapt(each, refit=lambda *_, each=each: each) for each in fitted)
    check = xd.check_retraining(old, new, X[1200:], **rows, k=1, n_seeds=2, rng=0)
    assert check.beyond_chance == "unclear" and "frozen" in check.history.reason


def test_a_wandering_table_is_reported_with_its_excess():
    rows = pd.DataFrame(np.random.default_rng(3).normal(size=(1000, 3)), columns=[*"abc"])
    rows["a"] += np.where(rows.index < 800, 2 * np.sin(rows.index / 80), 6)
    before, after = rows[:800], rows[800:]
    old, new = xd.grow_forest(before, 50, rng=1), xd.grow_forest(after, 50, rng=2)
    check = xd.check_retraining(old, new, after, train=before, new_train=after, k=1, n_seeds=2, rng=0)
    assert (check.beyond_chance, check.wandering) == ("unclear", True)
    assert check.table.loc["moved beyond chance", "low"] > 0 and "may swing back" in check.summary
    assert xd.check_retraining(old, new, after, k=1).wandering is None


def test_the_shuffles_reach_a_scheduler_from_one_core(monkeypatch):
    sent = []

    def run(function, tasks):
        sent.append(len(tasks))
        return [function(*task) for task in cloudpickle.loads(cloudpickle.dumps(tasks))]

    old, new = xd.grow_forest(BEFORE.X, 10, rng=1), xd.grow_forest(AFTER.X, 10, rng=2)
    settings = {"train": BEFORE.X, "new_train": AFTER.X, "k": 1, "n_seeds": 2, "rng": 0}
    here = xd.check_retraining(old, new, AFTER.X, **settings)
    monkeypatch.setattr("xdrift.parallel.run", run)
    monkeypatch.setenv("XDRIFT_JOBS", "1")
    monkeypatch.setenv("XDRIFT_SCHEDULER", "never contacted")
    pd.testing.assert_frame_equal(xd.check_retraining(old, new, AFTER.X, **settings).table, here.table)
    assert sent == [7]


def test_a_detector_whose_score_crosses_zero_gets_the_plain_change():
    model = OneClassSVM(nu=0.2).fit(BEFORE.X[:300])
    model.score_samples = model.decision_function
    importance = np.ones(4)
    check = xd.check_retraining(model, model, AFTER.X, explainer=lambda *_: importance, k=1)
    replaced = AFTER.X.assign(x1=AFTER.X["x1"].median())
    plain = np.abs(model.decision_function(replaced) - model.decision_function(AFTER.X)).mean()
    assert check.table.loc["baseline", "estimate"] == pytest.approx(plain, rel=1e-3)


@pytest.mark.parametrize(("subsample", "n_real"), [(1, 2), (0.8, 5)])
def test_whether_a_seed_matters_costs_one_more_fit_of_each_model(subsample, n_real):
    fits = []

    def refit(rows, labels, seed):
        fits.append(seed)
        return clone(old).set_params(random_state=seed).fit(rows, labels)

    old = boosted(BEFORE, subsample=subsample)
    model = xd.adapt(old, refit=refit)
    check = xd.check_retraining(model, model, AFTER.X, train=BEFORE.X, train_y=BEFORE.y, n_seeds=5, rng=0)
    assert len(fits) == n_real and ("ignores its seed" in check.summary) == (subsample == 1)

    fits.clear()
    before, after = slice(300), slice(300, 600)
    history = shuffled_history(model, BEFORE.X, BEFORE.y, before, {"new": after}, after, n_shuffles=3, rng=0)
    assert len(fits) == 2 * (3 + n_real) and len(history["new"].reseeded) == (0 if subsample == 1 else 4)
