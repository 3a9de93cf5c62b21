"""Whatever the learner, its wrapper, its aim or its columns, a retrained model does the old one's job."""

import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import xdrift as xd
from tests.models import draws

QUIET = {"rng": 0, "progress": False}
LIBRARIES = ["xgboost", "lightgbm", "catboost", "histograms", "boosting"]
AIMS = ["two classes", "three classes", "mean", "quantile", "count", "huber"]
OBJECTIVES = {
    "xgboost": {
        "quantile": {"objective": "reg:quantileerror", "quantile_alpha": 0.8},
        "count": {"objective": "count:poisson"},
        "huber": {"objective": "reg:pseudohubererror", "huber_slope": 3},
    },
    "lightgbm": {
        "quantile": {"objective": "quantile", "alpha": 0.8},
        "count": {"objective": "poisson"},
        "huber": {"objective": "huber", "alpha": 3},
    },
    "catboost": {
        "quantile": {"loss_function": "Quantile:alpha=0.8"},
        "count": {"loss_function": "Poisson"},
        "huber": {"loss_function": "Huber:delta=3"},
    },
    "histograms": {"quantile": {"loss": "quantile", "quantile": 0.8}, "count": {"loss": "poisson"}},
    "boosting": {"quantile": {"loss": "quantile", "alpha": 0.8}, "huber": {"loss": "huber"}},
}
RISES_WITH_AGE = {
    "xgboost": {"monotone_constraints": {"age": 1}},
    "lightgbm": {"monotone_constraints": [0, 1, 0, 0]},
    "catboost": {"monotone_constraints": [0, 1, 0, 0]},
    "histograms": {"monotonic_cst": {"age": 1}},
}


def assert_stands_alone(model, X):
    saved = pickle.dumps(model)
    assert b"xdrift" not in saved
    np.testing.assert_array_equal(pickle.loads(saved).predict(X), model.predict(X))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(72))
def test_any_wrapper_and_columns(seed):
    drawn = draws.draw(seed)
    rng = np.random.default_rng(seed)
    X = pd.concat([drawn.X] * 2, ignore_index=True)
    y = np.tile(drawn.y, 2)
    is_high = X.iloc[:, 0].to_numpy() > 0
    for side in (is_high, ~is_high):  # the labels keep their link to the first column alone
        y[side] = rng.permutation(y[side])
    old = drawn.estimator
    before = old.predict(X)

    try:
        steady = xd.retrain(old, X, y, sample_weight=1, **QUIET)
    except xd.InputError as refusal:
        assert "frozen" in str(refusal), drawn.description
        return

    new = steady.model
    assert type(new) is type(old) and "no candidate" not in steady.summary, drawn.description
    np.testing.assert_array_equal(old.predict(X), before)
    assert_stands_alone(new, drawn.X)
    if drawn.classes is not None:
        assert list(new.classes_) == list(old.classes_)
    if drawn.wrapper == "threshold":
        assert np.array_equal(new.predict(X) == new.classes_[1], new.predict_proba(X)[:, 1] >= 0.3)


def customers(rng, aim, debt, age, n_rows=1600):
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["debt", "age", "noise"])
    X["shop"] = pd.Categorical(rng.choice(["app", "till", "web"], n_rows))
    signal = (debt * X["debt"] + X["age"] + age * np.sin(3 * X["age"]) + (X["shop"] == "web")).to_numpy()
    noisy = signal + rng.logistic(size=n_rows) / 2
    if aim == "count":
        return X, rng.poisson(np.exp(signal / 3))
    return X, {"two classes": (noisy > 1).astype(int), "three classes": np.digitize(noisy, [-1, 1])}.get(
        aim, noisy
    )


def learner(library, aim, is_constrained):
    kind = "Classifier" if "classes" in aim else "Regressor"
    module, stem, settings = {
        "xgboost": (
            xgboost,
            "XGB",
            {"n_estimators": 30, "max_depth": 3, "enable_categorical": True, "n_jobs": 1},
        ),
        "lightgbm": (lightgbm, "LGBM", {"n_estimators": 40, "num_leaves": 8, "verbose": -1, "n_jobs": 1}),
        "catboost": (catboost, "CatBoost", {"iterations": 40, "depth": 3, "learning_rate": 0.25}),
        "histograms": (
            ensemble,
            "HistGradientBoosting",
            {"max_iter": 25, "max_depth": 3, "learning_rate": 0.2},
        ),
        "boosting": (
            ensemble,
            "GradientBoosting",
            {"n_estimators": 20, "learning_rate": 0.25, "random_state": 0},
        ),
    }[library]
    if library == "catboost":
        settings |= {"cat_features": ["shop"], "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    settings |= OBJECTIVES[library].get(aim, {}) | (RISES_WITH_AGE[library] if is_constrained else {})
    model = getattr(module, stem + kind)(**settings)
    if library != "boosting":
        return model
    encoder = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    return make_pipeline(encoder, model)


def scores(model, X):
    return model.predict_proba(X)[:, -1] if hasattr(model, "predict_proba") else model.predict(X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(30))
def test_any_aim_weights_and_constraints(seed):
    rng = np.random.default_rng(seed)
    library, aim = LIBRARIES[seed % 5], AIMS[seed % 6]
    is_weighted, is_restricted, has_train, is_constrained = rng.random(4) < 0.5
    is_constrained &= library != "boosting" and aim in ("two classes", "mean", "count")
    has_train |= is_weighted and aim == "count"  # without it, this much drift could be an offset
    has_threshold = aim == "two classes" and not is_weighted

    def weights(y):
        return np.where(y > np.mean(y), 4.0, 1.0) if is_weighted else np.ones(len(y))

    train, train_y = customers(rng, aim, debt=2, age=0)
    old = learner(library, aim, is_constrained)
    argument = f"{old.steps[-1][0]}__sample_weight" if library == "boosting" else "sample_weight"
    old.fit(train, train_y, **{argument: weights(train_y)})
    if has_threshold:
        old = FixedThresholdClassifier(old, threshold=0.2)
    X, y = customers(rng, aim, debt=-2, age=is_constrained)  # the new link would break the constraint
    options = {"sample_weight": weights(y)} if is_weighted else {}
    if has_train:
        options |= {
            "train": train,
            "train_y": train_y,
            "train_weight": weights(train_y) if is_weighted else None,
        }
    if is_restricted:
        options["features"] = ["debt", "age"]

    steady = xd.retrain(old, X, y, **options, **QUIET)

    new = steady.model
    later, later_y = customers(rng, aim, debt=-2, age=is_constrained)
    assert type(new) is type(old) and "no candidate" not in steady.summary
    assert_stands_alone(new, later)
    assert np.corrcoef(scores(new, later), later["debt"])[0, 1] < 0
    if aim == "quantile":
        assert np.average(new.predict(later) >= later_y, weights=weights(later_y)) == pytest.approx(
            0.8, abs=0.12
        )
    elif aim != "huber":
        target = later_y == later_y.max() if "classes" in aim else later_y
        bias = np.average(scores(new, later) - target, weights=weights(later_y))
        assert abs(bias) < 0.2 * target.std()
    if has_threshold:
        assert np.array_equal(new.predict(later), scores(new, later) >= 0.2)
    if is_constrained:
        by_age = [scores(new, later[:50].assign(age=age)) for age in np.linspace(-2, 2, 15)]
        assert np.diff(by_age, axis=0).min() > -1e-6
    if is_restricted:
        assert steady.changed == ["debt", "age"]
    before, after = (xd.shap_values(each, later[:100]).drop(columns=steady.changed) for each in (old, new))
    np.testing.assert_allclose(after, before, atol=1e-9)
