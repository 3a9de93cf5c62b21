"""The kernel, on each library's trees, against that library's own SHAP values and predictions."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost as xgb
from sklearn import ensemble, tree
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

import xdrift as xd
from xdrift.forest.base import average_path_length
from xdrift.models import wrap
from xdrift.models.boosted import FEW_ROWS

TYPES = ["q", "c", "q", "q", "c"]


def table(seed, rows=600, gaps=0.1, levels=40):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5))
    X[:, 1], X[:, 2], X[:, 4] = rng.integers(levels, size=rows), X[:, 2].round(), rng.integers(3, size=rows)
    y = X[:, 0] * X[:, 2] + 2 * (X[:, 1] % 3 == 0) + X[:, 3] + (X[:, 4] == 1)
    X[:, :3][rng.random((rows, 3)) < gaps] = np.nan
    return X, y


def later():
    """With levels that are new, and gaps in columns that had none."""
    X = table(1, 200, levels=70)[0]
    X[::7, 3:] = np.nan
    return X


def labels(y, classes):
    return np.digitize(y, [0.5] if classes == 2 else [0, 1.5]) if classes else y


def tree_shap(estimator, X, output=0, missing=None):
    """The kernel's values and their base, or None."""
    model = wrap(estimator)
    if missing is not None:
        model._missing = missing
    routes = model._routes()
    return next(iter(routes[0](model.table(X), [output])), None) if routes else None


def check(model, X, own, atol, **options):
    own = own.reshape(len(X), -1, X.shape[1] + 1)
    for output in range(own.shape[1]):
        values, base = tree_shap(model, X, output, **options)
        np.testing.assert_allclose(np.c_[values, np.full(len(X), base)], own[:, output], rtol=0, atol=atol)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"objective": "binary:logistic", "max_depth": 12, "min_child_weight": 0},
        {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.7},
        {"objective": "count:poisson", "grow_policy": "lossguide", "max_leaves": 9},
        {"tree_method": "exact", "gamma": 20},  # pruning leaves unused nodes behind
        {"gamma": 1e9},
    ],
    ids=str,
)
@pytest.mark.parametrize("missing", [np.nan, 0])
def test_xgboost(settings, missing):
    X, y = table(0)
    types = None if "tree_method" in settings else TYPES
    options = {"feature_types": types, "enable_categorical": True, "missing": missing}
    y = labels(y, settings.get("num_class", 2 * ("objective" in settings)))
    booster = xgb.train(settings, xgb.DMatrix(X, y, **options), 6)
    rows = np.r_[later(), X]  # thresholds are training values
    own = booster.predict(xgb.DMatrix(rows, **options), pred_contribs=True)
    check(booster, rows, own, 1e-5, missing=missing)
    check(xgb.Booster(model_file=booster.save_raw()), rows, own, 1e-5, missing=missing)


def test_xgboost_with_two_targets():
    X, y = table(0)
    booster = xgb.train({}, xgb.DMatrix(X, np.c_[y, 5 - y**2]), 4)
    check(booster, X, booster.predict(xgb.DMatrix(X), pred_contribs=True), 1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"objective": "binary", "num_leaves": 60, "min_data_in_leaf": 2},
        {"objective": "multiclass", "num_class": 3},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6},
        {"boosting": "dart"},
        {"min_gain_to_split": 1e9},
    ],
    ids=str,
)
@pytest.mark.parametrize("categories", [[], [1, 4]], ids=str)
def test_lightgbm(settings, categories):
    X, y = table(0)
    y = labels(y, settings.get("num_class", 2 * ("objective" in settings)))
    data = lgb.Dataset(X, y, categorical_feature=categories)
    booster = lgb.train({"verbose": -1, "min_data_per_group": 5, "cat_smooth": 1} | settings, data, 6)
    check(booster, later(), booster.predict(later(), pred_contrib=True), 1e-10)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (tree.DecisionTreeRegressor(), 0),
        (ensemble.RandomForestClassifier(5, class_weight="balanced"), 3),
        (ensemble.ExtraTreesRegressor(5), 0),
        (ensemble.GradientBoostingClassifier(n_estimators=5, subsample=0.5), 2),
        (ensemble.GradientBoostingRegressor(n_estimators=5, loss="huber"), 0),
        (ensemble.GradientBoostingRegressor(n_estimators=5, init=DummyRegressor()), 0),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), 2),
        (ensemble.IsolationForest(n_estimators=5, max_features=0.8), 0),
    ],
    ids=lambda each: type(each).__name__,
)
def test_scikit_learn_agrees_with_shap_where_that_is_right(model, classes):
    (X, y), rows = table(0, gaps=0), table(1, 30, gaps=0)[0]
    explainer = shap.TreeExplainer(model.set_params(random_state=0).fit(X, labels(y, classes)))
    values = np.atleast_3d(explainer.shap_values(rows, check_additivity=False)).swapaxes(1, 2)
    base = np.broadcast_to(np.reshape(explainer.expected_value, (1, -1, 1)), (*values.shape[:2], 1))
    check(model, rows, np.concatenate([values, base], axis=2), 1e-8)


def total(model, X, output=0):
    values, base = tree_shap(model, X, output)
    return values.sum(axis=1) + base


def test_values_add_up_where_shap_is_wrong_or_refuses():
    (X, y), rows = table(0), later()
    for forest in (xd.grow_forest(X, 9), ensemble.IsolationForest(n_estimators=9, bootstrap=True).fit(X)):
        lengths = -average_path_length(256) * np.log2(-forest.score_samples(rows))
        np.testing.assert_allclose(total(forest, rows), lengths)
    model = ensemble.RandomForestRegressor(4, random_state=0).fit(X, np.c_[y, y**2])
    np.testing.assert_allclose(total(model, rows, 1), model.predict(rows)[:, 1])
    X, rows = np.nan_to_num(X), np.nan_to_num(rows)
    model = ensemble.GradientBoostingClassifier(n_estimators=4).fit(X, labels(y, 3))
    np.testing.assert_allclose(total(model, rows, 1), model.decision_function(rows)[:, 1])


def test_histogram_boosting_credits_a_category_in_its_own_column():
    def frame(X):
        return pd.DataFrame(
            {"noise": X[:, 0], "shop": pd.Series(X[:, 1]).map("s{}".format, "ignore")}
        ).astype({"shop": "category"})

    X, rows = table(0)[0], frame(later())
    model = ensemble.HistGradientBoostingClassifier(max_iter=5).fit(frame(X), np.nan_to_num(X[:, 1]) % 3)
    for output in range(3):
        np.testing.assert_allclose(total(model, rows, output), model.decision_function(rows)[:, output])
        noise, shop = abs(tree_shap(model, rows, output)[0]).mean(axis=0)
        assert shop > 5 * noise


def test_a_darts_weights_count():
    X, y = table(0)
    dart = xgb.train({"booster": "dart", "rate_drop": 0.5}, xgb.DMatrix(X, y), 4)
    own = dart.predict(xgb.DMatrix(X), pred_contribs=True)
    np.testing.assert_allclose(xd.shap_values(dart, X), own[:, :-1], atol=1e-5)


def test_few_rows_and_other_models_are_left_to_the_library():
    X, y = table(0, gaps=0)
    vectors = xgb.train({"multi_strategy": "multi_output_tree"}, xgb.DMatrix(X, np.c_[y, -y]), 2)
    for model in (
        xgb.train({"booster": "gblinear"}, xgb.DMatrix(X, y), 2),
        vectors,
        xgb.Booster(model_file=vectors.save_raw()),
        lgb.train({"linear_tree": True, "verbose": -1}, lgb.Dataset(X, y), 2),
        ensemble.GradientBoostingRegressor(n_estimators=2, init=LinearRegression()).fit(X, y),
    ):
        assert tree_shap(model, X) is None
    assert tree_shap(xgb.train({}, xgb.DMatrix(X, y), 2), X[: FEW_ROWS - 1]) is None
