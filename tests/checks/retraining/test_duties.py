"""What a retrain must not lose: weights, offsets, constraints, thresholds and guards."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xdrift as xd

QUIET = {"rng": 0, "progress": False}


def rows(seed, slope=1.5, level=0.0, n=2000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    return X, (slope * X["a"] + X["b"] + level + rng.logistic(size=n) > 0).astype(int)


def booster(**settings):
    return xgboost.XGBClassifier(n_estimators=30, max_depth=2, **settings)


def test_weights_are_asked_for_and_then_keep_the_recall():
    (train, train_y), (X, y), (later, later_y) = (rows(seed, level=-3.5) for seed in range(3))
    model = booster().fit(train, train_y, sample_weight=1 + 14 * train_y)
    for old_rows in ((), (train, train_y)):
        with pytest.raises(xd.InputError, match=r"weights or an offset.*sample_weight=1"):
            xd.retrain(model, X, y, *old_rows, **QUIET)

    X, y = rows(1, slope=0.5, level=-3.5, n=4000)
    steady = xd.retrain(model, X.assign(w=1 + 14 * y), y, sample_weight="w", **QUIET)
    assert steady.choice != "keep" and steady.model.predict(later[later_y == 1]).mean() > 0.4
    undone = xd.retrain(model, X, y, sample_weight=1, **QUIET)
    assert undone.model.predict(later[later_y == 1]).mean() < 0.2


def test_mild_weights_show_on_the_training_rows_and_drift_does_not():
    train, train_y = rows(0, n=6000)
    X, y = rows(1, level=-2)
    with pytest.raises(xd.InputError, match="On train"):
        xd.retrain(booster().fit(train, train_y, sample_weight=1 + train_y), X, y, train, train_y, **QUIET)

    steady = xd.retrain(booster().fit(train, train_y), X, y, train, train_y, **QUIET)
    so_far = pd.concat([train, X], ignore_index=True), np.r_[train_y, y]
    assert xd.retrain(steady.model, *rows(2, level=-2), *so_far, **QUIET).choice in ("keep", "extend")


def test_class_weights_in_the_settings_are_no_gap():
    (train, train_y), (X, y) = rows(0, level=-3), rows(1, level=-3)
    for model in (booster(scale_pos_weight=12), LogisticRegression(class_weight="balanced")):
        steady = xd.retrain(model.fit(train, train_y), X, y, train, train_y, **QUIET)
        assert steady.model.predict(X[y == 1]).mean() > 0.6


@pytest.mark.parametrize("weights", [None, np.resize([1.0, 2.0], 2000)])
def test_an_offset_is_refused(weights):
    rng = np.random.default_rng(0)
    X, _ = rows(0, n=4000)
    years = rng.uniform(0.1, 1, len(X))
    claims = rng.poisson(years * np.exp(X["a"] / 2))
    model = lightgbm.LGBMRegressor(objective="poisson", n_estimators=30, num_leaves=5, verbose=-1)
    model.fit(X[:2000], claims[:2000], init_score=np.log(years[:2000]))
    with pytest.raises(xd.InputError, match="offset cannot be retrained"):
        xd.retrain(model, X[2000:], claims[2000:], sample_weight=weights, **QUIET)


def test_weights_follow_their_rows_and_a_weight_of_zero_leaves_a_row_out():
    model = booster().fit(*rows(0))
    X, y = rows(1, slope=0, n=900)
    X.index = y.index = pd.date_range("2024", periods=len(X), freq="h")
    weights = pd.Series(np.r_[np.linspace(1, 3, 800), np.zeros(100)], X.index)
    expected = xd.retrain(model, X[:800], y[:800], sample_weight=weights[:800].to_numpy(), **QUIET)
    backwards = xd.retrain(model, X[::-1], y[::-1], sample_weight=weights[::-1], **QUIET)
    pd.testing.assert_frame_equal(backwards.table, expected.table)


def test_faulty_weights_get_one_message():
    (train, train_y), (X, y) = rows(0), rows(1)
    ones = np.ones(len(X))
    for options, message in [
        ({"sample_weight": ones[:5]}, "one for each"),
        ({"sample_weight": -1}, "negative"),
        ({"sample_weight": np.where(y, np.nan, 1)}, "missing"),
        ({"sample_weight": "weight"}, "weight"),
        ({"sample_weight": ones, "train": train, "train_y": train_y}, "train_weight"),
        ({"train_weight": ones}, "goes with train"),
    ]:
        with pytest.raises(xd.InputError, match=message):
            xd.retrain(booster().fit(train, train_y), X, y, **options, **QUIET)
    with pytest.raises(xd.InputError, match="sample_weight"):
        xd.retrain(KNeighborsClassifier().fit(train, train_y), X, y, sample_weight=1 + X["c"].abs(), **QUIET)


def test_a_refit_function_is_not_bypassed_by_further_trees():
    def refit(X, y, seed):
        return booster().fit(X, y, sample_weight=1 + 14 * np.asarray(y))

    X, y = rows(1, slope=-1.5, level=-3.5)
    steady = xd.retrain(xd.adapt(refit(*rows(0, level=-3.5), 0), refit=refit), X, y, **QUIET)
    assert "extend" not in steady.table.index and "no sample_weight" in steady.summary


@pytest.mark.parametrize("slope", [1.5, 0.5, -1.5])
def test_thresholds_come_back(slope):
    X, y = rows(1, slope)
    own = catboost.CatBoostClassifier(iterations=30, verbose=0, allow_writing_files=False, thread_count=1)
    own.fit(*rows(0)).set_probability_threshold(0.2)
    at_the_end = make_pipeline(
        StandardScaler(), FixedThresholdClassifier(LogisticRegression(), threshold=0.2)
    )
    around = FixedThresholdClassifier(booster(), threshold=0.2).fit(*rows(0))
    for model in (own, at_the_end.fit(*rows(0)), xd.adapt(around)):
        new = xd.retrain(model, X, y, **QUIET).model
        assert np.array_equal(new.predict(X), new.predict_proba(X)[:, 1] >= 0.2)


class WithCutoff(LogisticRegression):
    cutoff = 0.5

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > self.cutoff).astype(int)


def test_a_threshold_that_no_library_knows_of_is_not_dropped_in_silence():
    model = WithCutoff().fit(*rows(0))
    model.cutoff = 0.2
    with pytest.raises(xd.InputError, match="another rule"):
        xd.retrain(model, *rows(1, slope=-1.5), **QUIET)


def test_an_encoder_keeps_its_levels_and_its_guard_or_the_retrain_is_refused():
    (train, train_y), (X, y) = rows(0), rows(1, slope=-1.5)
    train["shop"] = np.resize(["app", "till", "web"], len(train))
    X["shop"] = np.resize(["app", "web"], len(X))
    encoder = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(train, train_y)

    steady = xd.retrain(model, X, y, **QUIET)
    assert steady.choice == "fresh" and len(steady.model.predict(train)) == len(train)
    assert repr(steady.model[0]) == repr(model[0])
    with pytest.raises(ValueError, match="unknown categories"):
        steady.model.predict(X.assign(shop="wbe"))
    with pytest.raises(xd.InputError, match="refuse a level of 'shop'"):
        xd.retrain(VotingClassifier([("one", model)], voting="soft").fit(train, train_y), X, y, **QUIET)


def test_a_model_from_a_file_keeps_the_constraints_that_the_file_lost(tmp_path):
    (train, _), (X, _) = rows(0), rows(1)
    fitted = xgboost.XGBRegressor(n_estimators=30, max_depth=3, monotone_constraints=(1, 0, 0))
    fitted.fit(train, train["a"] + train["b"] ** 2).save_model(tmp_path / "model.json")
    model = xgboost.XGBRegressor()
    model.load_model(tmp_path / "model.json")

    steady = xd.retrain(model, X, X["a"] + np.sin(3 * X["a"]) + X["b"] ** 2 + X["b"], **QUIET)

    by_a = [steady.model.predict(X[:100].assign(a=a)) for a in np.linspace(-2, 2, 20)]
    assert "b" in steady.changed and np.diff(by_a, axis=0).min() > -1e-6 and "constraints" in steady.summary


def test_integer_levels_keep_their_type_and_a_random_forest_is_not_extended():
    month = pd.Series(pd.date_range("2020", periods=2000)).dt.month.astype("category")
    (train, train_y), (X, y) = rows(0), rows(1, slope=-1.5)
    for model in (booster(enable_categorical=True), xgboost.XGBRFClassifier(enable_categorical=True)):
        steady = xd.retrain(model.fit(train.assign(month=month), train_y), X.assign(month=month), y, **QUIET)
        assert steady.model.score(X.assign(month=month), y) > 0.7
    assert "random forest" in steady.summary
