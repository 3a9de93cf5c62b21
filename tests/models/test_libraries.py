"""Each library's own ways: its losses, its defaults, and what it forgets of a fit."""

import re

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder, QuantileTransformer, StandardScaler

import xdrift as xd
from tests.models import zoo
from xdrift.models.training import Growth, quantile_of

pytestmark = pytest.mark.filterwarnings("error:No TreeSHAP")

TABLE, Y = zoo.table(rows=1200)
X = TABLE.drop(columns="shop").fillna(0)
AMOUNT = X["loan amount"].to_numpy()
CAT = {"depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1, "random_seed": 0}
LIGHT = {"n_estimators": 20, "num_leaves": 6, "verbose": -1, "n_jobs": 1, "random_state": 0}
XGB = {"n_estimators": 20, "max_depth": 3, "n_jobs": 1}


def total(values):
    return values.sum(axis=1) + values.attrs["base_value"]


def test_catboost_with_uncertainty_is_scored_and_explained_by_its_mean():
    estimator = catboost.CatBoostRegressor(5, loss_function="RMSEWithUncertainty", **CAT).fit(X, AMOUNT)
    model = xd.adapt(estimator)
    np.testing.assert_allclose(model.score(X), estimator.predict(X)[:, 0])
    np.testing.assert_allclose(total(model.shap(X)), estimator.predict(X)[:, 0], atol=1e-9)
    assert len(model.fingerprint) == 64


@pytest.mark.parametrize(
    "estimator",
    [
        catboost.CatBoostClassifier(5, loss_function="Focal:focal_alpha=0.3;focal_gamma=1", **CAT),
        lightgbm.LGBMClassifier(objective="cross_entropy", **LIGHT),
    ],
)
def test_other_losses_for_two_classes_give_probabilities(estimator):
    model = xd.adapt(estimator.fit(X, Y), output=0)
    assert model.kind == "classifier" and model.is_probability
    np.testing.assert_allclose(model.score(X), estimator.predict_proba(X)[:, 0])


def test_a_pipeline_that_ends_in_catboost_needs_no_tags_of_it(monkeypatch):
    pipeline = make_pipeline(StandardScaler(), catboost.CatBoostRegressor(5, **CAT)).fit(X, AMOUNT)
    own = pipeline[-1].predict(pipeline[0].transform(X))
    monkeypatch.setattr(
        Pipeline, "__sklearn_is_fitted__", lambda self: pytest.fail("CatBoost 1.2.8 cannot say")
    )
    np.testing.assert_allclose(xd.adapt(pipeline).score(X), own)


def test_a_catboost_that_stopped_early_is_refitted_with_the_defaults_of_a_long_fit():
    rows = TABLE.assign(till=np.resize(list("vwxyz"), len(TABLE)))
    estimator = catboost.CatBoostClassifier(500, learning_rate=0.9, early_stopping_rounds=2, **CAT)
    estimator.fit(rows[:300], Y[:300], eval_set=(rows[300:], Y[300:]), cat_features=["shop", "till"])
    again = xd.adapt(estimator).refit(rows[:300], Y[:300], 0).estimator
    assert again.tree_count_ == estimator.tree_count_ < 200
    for name in ("leaf_estimation_iterations", "max_ctr_complexity"):
        assert again.get_all_params()[name] == estimator.get_all_params()[name] > 1


def with_named_weights():
    labels = np.array(["safe", "risky"])[Y]
    estimator = catboost.CatBoostClassifier(5, class_names=["safe", "risky"], class_weights=[1, 4], **CAT)
    return estimator.fit(X, labels), X, labels


def with_categories_given_to_fit():
    rows = TABLE[["shop"]].astype(str)
    pipeline = make_pipeline(OrdinalEncoder(), lightgbm.LGBMRegressor(**LIGHT | {"num_leaves": 2}))
    return pipeline.fit(rows, Y, lgbmregressor__categorical_feature=[0]), rows, Y


def with_a_base_score():
    return xgboost.train({"objective": "binary:logistic", "base_score": 0.8}, xgboost.DMatrix(X, Y), 3), X, Y


def with_shuffled_folds():
    folds = StratifiedKFold(2, shuffle=True, random_state=0)
    return CalibratedClassifierCV(LogisticRegression(), cv=folds).fit(X, Y), X, Y


@pytest.mark.parametrize(
    "make", [with_named_weights, with_categories_given_to_fit, with_a_base_score, with_shuffled_folds]
)
def test_a_refit_gives_the_model_back(make):
    estimator, rows, labels = make()
    model = xd.adapt(estimator)
    np.testing.assert_allclose(model.refit(rows, labels, 0).score(rows), model.score(rows), atol=1e-6)


def test_parts_that_sample_their_rows_use_the_seed():
    sampling = make_pipeline(QuantileTransformer(n_quantiles=50, subsample=100), LogisticRegression())
    for estimator in (sampling.fit(X, Y), with_shuffled_folds()[0]):
        model = xd.adapt(estimator)
        one, other = (model.refit(X, Y, seed).score(X) for seed in (1, 2))
        assert not np.array_equal(one, other)


def test_a_model_of_lightgbm_3_lacks_newer_parameters():
    text = lightgbm.LGBMClassifier(**LIGHT).fit(X, Y).booster_.model_to_string()
    older = re.sub(r"\[(data_sample_strategy|use_quantized_grad|stochastic_rounding):.*\n", "", text)
    model = xd.adapt(lightgbm.Booster(model_str=older))
    np.testing.assert_allclose(model.refit(X, Y, 1).score(X), model.score(X))


@pytest.mark.parametrize("n_rows", [5, 200])
@pytest.mark.parametrize(
    "estimator",
    [xgboost.XGBRegressor(**XGB), lightgbm.LGBMRegressor(**LIGHT), catboost.CatBoostRegressor(5, **CAT)],
)
def test_an_infinite_cell_is_the_largest_number_and_no_gap(estimator, n_rows):
    rows = X[:n_rows].assign(**{"loan amount": np.resize([np.inf, -np.inf, np.nan], n_rows)})
    model = xd.adapt(estimator.fit(X, AMOUNT))
    np.testing.assert_allclose(model.score(rows), estimator.predict(rows), atol=1e-6)
    np.testing.assert_allclose(total(model.shap(rows)), estimator.predict(rows), atol=1e-5)


@pytest.mark.parametrize("level", [0.05, 0.9, 0.975])
def test_every_library_tells_its_quantile(level):
    for estimator in (
        xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=level, **XGB),
        lightgbm.LGBMRegressor(objective="quantile", alpha=level, **LIGHT),
        catboost.CatBoostRegressor(2, loss_function=f"Quantile:delta=0.001;alpha={level}", **CAT),
        HistGradientBoostingRegressor(loss="quantile", quantile=level, max_iter=2),
    ):
        assert quantile_of(xd.adapt(estimator.fit(X, AMOUNT))) == pytest.approx(level)


def test_a_bare_xgboost_takes_further_trees_unless_it_drops_some():
    data = xgboost.DMatrix(X, Y)
    plain, dart = (
        xd.adapt(xgboost.train(each, data, 3)) for each in ({}, {"booster": "dart", "rate_drop": 0.5})
    )
    assert "dart" in dart.why_no_extension() and not plain.why_no_extension()
    longer = plain.extended(X, Y, Growth(2, 1, 0)).estimator
    np.testing.assert_allclose(longer[:3].predict(data), plain.score(X), atol=1e-6)
    assert longer.num_boosted_rounds() == 5


def test_a_booster_that_was_fitted_on_an_array_is_trained_on_one_again():
    model = xd.adapt(xgboost.train({}, xgboost.DMatrix(X.to_numpy(), Y), 3)).anchored(X)
    for heir in (model.refit(X, Y, 0), model.extended(X, Y, Growth(2, 1, 0))):
        own = heir.estimator.predict(xgboost.DMatrix(X.to_numpy()))
        np.testing.assert_allclose(heir.score(X[X.columns[::-1]]), own)
