"""Outputs, codes, seeds and messages: what differs from one model to the next."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from pyod.models.knn import KNN
from scipy import sparse
from sklearn import ensemble, linear_model, svm
from sklearn import preprocessing as prep
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import xdrift as xd
from tests.models import zoo
from xdrift.columns import typical_values
from xdrift.models.libraries.xgboost import XGBoost

pytestmark = pytest.mark.filterwarnings("error:No TreeSHAP", "error:replacement has")

TABLE, Y = zoo.table()
X = TABLE.drop(columns="shop").fillna(0)
THREE = np.digitize(X["loan amount"], [-0.5, 0.5])
CODED = X.assign(branch=np.array([10, 20, 40, 30])[TABLE["shop"].cat.codes])
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def light(**settings):
    return lightgbm.LGBMClassifier(n_estimators=5, num_leaves=6, verbose=-1, n_jobs=1, **settings)


def xgb(**settings):
    return xgboost.XGBClassifier(n_estimators=5, max_depth=3, **settings)


def total(values):
    return values.sum(axis=1) + values.attrs["base_value"]


CLASSIFIERS = {
    "forest": (ensemble.RandomForestClassifier(5, max_depth=3, random_state=0), lambda m: m.predict_proba(X)),
    "boosting": (ensemble.GradientBoostingClassifier(n_estimators=4), lambda m: m.decision_function(X)),
    "histogram": (ensemble.HistGradientBoostingClassifier(max_iter=4), lambda m: m.decision_function(X)),
    "linear": (linear_model.LogisticRegression(), lambda m: m.decision_function(X)),
    "xgboost": (xgb(), lambda m: m.predict(X, output_margin=True)),
    "lightgbm": (light(), lambda m: m.predict(X, raw_score=True)),
    "catboost": (catboost.CatBoostClassifier(4, **QUIET), lambda m: m.predict(X, "RawFormulaVal")),
    "pipeline": (make_pipeline(prep.StandardScaler(), xgb()), lambda m: m.predict(X, output_margin=True)),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize(("labels", "position"), [(Y, 0), (THREE, 1)])
@pytest.mark.parametrize("n_rows", [20, 400])
def test_output_names_a_class(name, labels, position, n_rows):
    classes = np.arange(3) if name in ("xgboost", "pipeline") else np.array(["high", "low", "middle"])
    estimator = clone(CLASSIFIERS[name][0]).fit(X, classes[labels])
    model = xd.adapt(estimator, output=classes[position]).anchored(X)
    raw = CLASSIFIERS[name][1](estimator)
    np.testing.assert_allclose(model.score(X), estimator.predict_proba(X)[:, position], atol=1e-6)
    expected = -raw if raw.ndim == 1 else raw[:, position]
    np.testing.assert_allclose(total(model.shap(X[:n_rows])), expected[:n_rows], atol=1e-5)
    assert np.corrcoef(model.refit(X, classes[labels], 0).score(X), labels == position)[0, 1] > 0.4
    with pytest.raises(xd.InputError, match="Code the labels as they were"):
        model.refit(X, labels + 7, 0)


@pytest.mark.parametrize("name", [*CLASSIFIERS, "neighbours"])
def test_all_classes_at_once_are_each_class_alone_with_no_more_calls(name, monkeypatch):
    estimator = clone(CLASSIFIERS[name][0]) if name in CLASSIFIERS else KNeighborsClassifier()
    model = xd.adapt(estimator.fit(X, THREE), output=0).anchored(X)
    views, rows = [xd.adapt(model, output) for output in range(3)], X[:70]
    np.testing.assert_array_equal(model.all_scores(rows).T, [view.score(rows) for view in views])
    np.testing.assert_array_equal(model.all_explanations(rows), [view.explain(rows) for view in views])
    calls, scores = [], type(model)._scores
    monkeypatch.setattr(type(model), "_scores", lambda *a, **k: calls.append(1) or scores(*a, **k))
    views[0].score(rows)
    views[0].explain(rows)
    for_one_class = len(calls)
    model.all_scores(rows)
    model.all_explanations(rows)
    assert len(calls) == 2 * for_one_class


def test_a_booster_that_is_changed_in_place_is_explained_as_it_now_is():
    data = xgboost.DMatrix(X, Y)
    booster = xgboost.train({}, data, 2)
    model = xd.adapt(booster)
    for step in (2, 3):
        np.testing.assert_allclose(
            model.shap(X), booster.predict(data, pred_contribs=True)[:, :-1], atol=1e-6
        )
        booster.update(data, step)


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestRegressor(3, max_depth=3),
        linear_model.Ridge(),
        xgboost.XGBRegressor(n_estimators=3),
    ],
)
def test_output_names_a_target(estimator):
    estimator.fit(X, X[["loan amount", "age"]])
    with pytest.warns(UserWarning, match="2 outputs.*output="):
        np.testing.assert_allclose(xd.adapt(estimator).score(X), estimator.predict(X)[:, 1], atol=1e-6)
    np.testing.assert_allclose(
        total(xd.adapt(estimator, output=0).anchored(X).shap(X)), estimator.predict(X)[:, 0], atol=1e-5
    )


@pytest.mark.parametrize(
    "estimator",
    [
        xgboost.XGBRegressor(n_estimators=4, objective="count:poisson"),
        xgboost.XGBRegressor(n_estimators=4, booster="gblinear"),
        xgboost.XGBRegressor(n_estimators=4, booster="dart", rate_drop=0.3),
        xgboost.XGBRFRegressor(n_estimators=4, max_depth=3),
        lightgbm.LGBMRegressor(n_estimators=4, verbose=-1, n_jobs=1, objective="poisson"),
        lightgbm.LGBMRegressor(
            boosting_type="rf", n_estimators=4, verbose=-1, n_jobs=1, subsample=0.5, subsample_freq=1
        ),
        lightgbm.LGBMRegressor(n_estimators=4, verbose=-1, n_jobs=1, linear_tree=True),
        catboost.CatBoostRegressor(4, loss_function="Poisson", **QUIET),
        ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=4),
        GridSearchCV(ensemble.ExtraTreesRegressor(3, random_state=0), {"max_depth": [2, 3]}, cv=2),
    ],
)
def test_other_objectives_and_boosters(estimator):
    counts = THREE + Y
    model = xd.adapt(estimator.fit(X, counts)).anchored(X)
    np.testing.assert_allclose(model.score(X), estimator.predict(X), atol=1e-5)
    explained = total(model.shap(X[:100]))
    assert any(
        np.allclose(link(explained), estimator.predict(X[:100]), atol=1e-4) for link in (np.exp, np.array)
    )
    assert np.corrcoef(model.refit(X, counts, 1).score(X), model.score(X))[0, 1] > 0.6


@pytest.mark.parametrize(
    ("estimator", "uses_seed"),
    [
        (xgb(), False),
        (xgb(colsample_bynode=0.5), True),
        (xgb(subsample=0.5, seed=3), True),
        (light(), False),
        (light(subsample=0.5), False),  # it samples only with subsample_freq
        (light(feature_fraction=0.5), True),
        (light(extra_trees=True), True),
        (ensemble.HistGradientBoostingClassifier(max_iter=3), False),
        (ensemble.HistGradientBoostingClassifier(max_iter=3, max_features=0.4), True),
        (ensemble.BaggingClassifier(linear_model.LogisticRegression(), 2), True),
        (linear_model.LogisticRegression(), False),
        (svm.SVC(), False),
        (make_pipeline(PCA(), linear_model.LogisticRegression()), False),
        (make_pipeline(prep.StandardScaler(), xgb()), False),
        (make_pipeline(prep.StandardScaler(), xgb(subsample=0.5)), True),
        (KNN(), False),
    ],
)
def test_two_refits_score_alike_just_when_the_learner_ignores_its_seed(estimator, uses_seed):
    model = xd.adapt(estimator.fit(X, None if isinstance(estimator, KNN) else Y))
    one, two = (model.refit(X, Y, seed) for seed in (1, 2))
    assert one.scores_like(two, X) != uses_seed


def test_rounding_is_no_difference_between_models_at_any_scale():
    for scale in (1e-20, 1, 1e20):
        model = xd.adapt(lambda rows, scale=scale: scale * rows["age"])
        assert model.scores_like(xd.adapt(lambda rows, scale=scale: scale * (rows["age"] + 1 - 1)), X)
        assert not model.scores_like(xd.adapt(lambda rows, scale=scale: scale * (rows["age"] + 1e-7)), X)


def test_a_bare_booster_is_refitted_with_its_own_settings():
    settings = {
        "objective": "binary:logistic",
        "eta": 0.1,
        "max_depth": 2,
        "lambda": 9,
        "scale_pos_weight": 3,
    }
    booster = xgboost.train(
        settings | {"monotone_constraints": "(1,1,0)"}, zoo.matrix(TABLE.drop(columns="shop"), Y), 7
    )
    other = lightgbm.train(
        {"objective": "binary", "eta": 0.3, "lambda": 9, "verbose": -1}, lightgbm.Dataset(TABLE, Y), 7
    )
    for model in map(xd.adapt, (booster, other)):
        np.testing.assert_allclose(model.refit(TABLE, Y, 5).score(TABLE), model.score(TABLE), atol=1e-6)


def test_one_hot_parts_are_summed_back_though_one_name_starts_another():
    rows = TABLE.rename(columns={"noise": "shop_web"})
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), prep.StandardScaler()), ["age", "shop_web"]),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), prep.OneHotEncoder(drop="first")), ["shop"]),
        (prep.KBinsDiscretizer(3, strategy="uniform"), ["loan amount"]),
        sparse_threshold=0,
    )
    pipeline = make_pipeline(steps, xgb()).fit(rows, Y)
    parts = pipeline[-1].get_booster().predict(xgboost.DMatrix(steps.transform(rows)), pred_contribs=True)
    expected = [parts[:, places].sum(axis=1) for places in ([6, 7, 8], [3, 4, 5], [0, 2], [1])]
    np.testing.assert_allclose(xd.shap_values(pipeline, rows).T, expected, atol=1e-5)
    assert xd.adapt(pipeline).categories == {"shop": sorted(zoo.LEVELS)}


@pytest.mark.parametrize(
    ("step", "explainer"),
    [
        (PCA(), "occlusion"),
        (prep.Normalizer(), "occlusion"),
        (prep.PolynomialFeatures(), "occlusion"),
        (prep.FunctionTransformer(lambda X: np.asarray(X)[:, ::-1]), "occlusion"),
        (SelectKBest(k=2), "TreeSHAP"),
    ],
)
def test_a_step_that_mixes_columns_is_not_traced(step, explainer):
    model = xd.adapt(make_pipeline(step, xgb()).fit(X, Y)).anchored(X)
    assert model.explainer == explainer and model.explain(X).abs().mean().idxmax() == "loan amount"
    assert len(model.fingerprint) == 64
    np.testing.assert_allclose(
        total(model.shap(X[:9])), model.estimator.predict(X[:9], output_margin=True), atol=1e-5
    )


def test_shap_that_does_not_add_up_is_never_returned(monkeypatch):
    estimator = xgb().fit(X, Y)
    right, margin = xd.shap_values(estimator, X), estimator.predict(X, output_margin=True)
    monkeypatch.setattr(
        XGBoost, "_tree_shap", lambda *_: [(1.01 * right.to_numpy(), right.attrs["base_value"])]
    )
    np.testing.assert_allclose(xd.shap_values(estimator, X), right, atol=1e-5)
    monkeypatch.setattr(XGBoost, "_contributions", lambda self, values: np.zeros((len(values), 4)))
    model = xd.adapt(estimator).anchored(X)
    with pytest.warns(UserWarning, match="sampled"):
        np.testing.assert_allclose(total(model.explain(X)), margin, atol=1e-5)
    assert model.explainer == "sampled SHAP"


def test_sampled_shap_and_occlusion_of_a_known_function():
    def function(rows):
        return 3 * rows["a"] + rows["b"] * rows["c"]

    model = xd.adapt(function).anchored(pd.DataFrame({"a": [1.0], "b": 0.0, "c": 0.0}))
    row = pd.DataFrame({"c": [4.0], "b": 2.0, "a": 0.0})
    assert model.shap(row).iloc[0].to_dict() == {"a": -3, "b": 4, "c": 4}
    assert model.explain(row).iloc[0].to_dict() == {"a": -3, "b": 8, "c": 8}


def one_hot():
    return make_pipeline(
        make_column_transformer((prep.OneHotEncoder(), ["branch"]), remainder="passthrough"), xgb()
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: one_hot().fit(CODED, Y),
        lambda: light(min_data_per_group=5).fit(CODED, Y, categorical_feature=["branch"]),
        lambda: light(min_data_per_group=5).fit(CODED.astype({"branch": "category"}), Y),
        lambda: xgb(enable_categorical=True).fit(CODED.astype({"branch": "category"}), Y),
        lambda: catboost.CatBoostClassifier(9, cat_features=["branch"], one_hot_max_size=4, **QUIET).fit(
            CODED, Y
        ),
        lambda: ensemble.HistGradientBoostingClassifier(max_iter=5, categorical_features=["branch"]).fit(
            CODED, Y
        ),
        lambda: xd.adapt(lambda rows: rows["branch"] % 20, categories=["branch"]),
    ],
)
def test_integer_codes_are_replaced_by_the_mode(make):
    model, only = xd.adapt(make()), [0, 0, 0, 1]
    fill = typical_values(model.table(CODED))
    expected = model.score(CODED.assign(branch=10)) - model.score(CODED)
    assert fill["branch"] == 10 and expected.any()
    np.testing.assert_allclose(
        xd.fidelity(model, CODED, only, fill, 1, signed=True, relative=False), expected
    )
    with pytest.warns(UserWarning, match="no such level"):
        found = xd.fidelity(model, CODED, only, CODED.mean(), 1, signed=True, relative=False)
    np.testing.assert_allclose(found, expected)
    anchored = model.anchored(CODED)
    for kind in (float, "Int64", str):
        np.testing.assert_allclose(anchored.score(CODED.astype({"branch": kind})), model.score(CODED))
    if model.can_refit:
        assert np.corrcoef(model.refit(CODED, Y, 0).score(CODED), model.score(CODED))[0, 1] > 0.9


def test_lightgbm_with_an_ordered_category_and_a_column_of_codes():
    rows = CODED.assign(shop=TABLE["shop"].cat.as_ordered())
    for chosen in ("auto", ["branch"]):
        estimator = light(min_data_per_group=5).fit(rows, Y, categorical_feature=chosen)
        model = xd.adapt(estimator)
        for either in (model, model.refit(rows, Y, 0)):
            np.testing.assert_allclose(
                either.score(rows.astype({"shop": str})), estimator.predict_proba(rows)[:, 1]
            )


@pytest.mark.parametrize("flags", [Y == 1, np.where(Y, "yes", "no"), pd.array(Y == 1)])
def test_catboost_is_handed_levels_as_it_was_in_training(flags):
    rows = X.assign(flag=flags)
    estimator = catboost.CatBoostClassifier(4, cat_features=["flag"], **QUIET).fit(rows, Y)
    np.testing.assert_allclose(xd.adapt(estimator).score(rows), estimator.predict_proba(rows)[:, 1])


def test_xgboosts_missing_marker_and_absent_entries():
    marked = X.mask(X.abs() < 0.5, -999.0)
    stored = sparse.csr_matrix(X.mask(X.abs() < 0.5, 0).to_numpy())
    for estimator, rows in ((xgb(missing=-999).fit(marked, Y), marked), (xgb().fit(stored, Y), stored)):
        model = xd.adapt(estimator)
        np.testing.assert_allclose(
            total(model.shap(rows)), estimator.predict(rows, output_margin=True), atol=1e-5
        )
        np.testing.assert_allclose(
            model.refit(rows, Y, 0).score(rows), estimator.predict_proba(rows)[:, 1], atol=1e-6
        )


def test_every_detector_scores_an_outlier_lower():
    for detector in (KNN().fit(X), svm.OneClassSVM().fit(X), xd.grow_forest(X, 20)):
        model = xd.adapt(detector)
        assert model.kind == "detector" and model.score(X[:1] + 9) < np.median(model.score(X))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        *(
            (lambda each=each: xd.adapt(each), "not fitted")
            for each in (
                xgb(),
                light(),
                KNN(),
                svm.SVC(),
                one_hot(),
                catboost.CatBoost(),
                ensemble.IsolationForest(),
            )
        ),
        (lambda: xd.adapt(svm.SVC), "is the class SVC"),
        (lambda: xd.adapt("model.json"), "cannot score rows"),
        (lambda: xd.adapt(prep.StandardScaler().fit(X)), "cannot score rows"),
        (lambda: xd.adapt(xgb().fit(X, Y), output="yes"), "Choose from 0, 1"),
        (lambda: xd.adapt(xgb().fit(X, Y), categories=["agee"]), "Did you mean 'age'"),
        (lambda: xd.adapt(xgb().fit(X.to_numpy(), Y)).score(CODED), "where 3 are expected"),
        (lambda: xd.adapt(xgb().fit(X, Y)).refit(X, None, 0), "needs labels"),
        (lambda: xd.adapt(xgb().fit(X, Y)).refit(X, Y[:9], 0), "9 labels for 400 rows"),
        (lambda: xd.adapt(xgb().fit(X, Y)).refit(X, THREE, 0), "classes are 0, 1"),
        (lambda: xd.adapt(one_hot().fit(CODED, Y)).score(CODED.assign(branch=50)), "unknown categories.*50"),
        (lambda: xd.adapt(light().fit(TABLE, Y)).score(TABLE.assign(shop=1)), "Pass those levels, not codes"),
    ],
)
def test_what_cannot_be_used_gets_one_message(call, cause):
    with pytest.raises(xd.InputError, match=cause):
        call()


@pytest.mark.parametrize("labels", [range(30), range(90, 0, -3), pd.date_range("2024-01-01", periods=30)])
def test_a_function_may_join_its_rows_by_their_labels(labels):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), labels, ["a", "b"])

    def joining(rows):
        joined = rows[["a"]].join(rows["b"].rename("other"))
        return 2 * joined["a"] - joined["other"]

    model = xd.adapt(joining).anchored(X)
    np.testing.assert_allclose(model.occlusion(X), (X - X.median()) * [2, -1], atol=1e-12)
    np.testing.assert_allclose(model.shap(X), xd.shap_values(lambda rows: rows @ [2, -1], X, background=X))
    assert model.occlusion(X[:0]).shape == (0, 2)


def test_sampled_shap_values_of_a_pipelines_first_class_add_up_to_its_probability():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    pipeline = make_pipeline(prep.StandardScaler(), xgboost.XGBClassifier(booster="gblinear")).fit(
        X, X["a"] > 0
    )
    values = xd.shap_values(xd.adapt(pipeline, output=0), X, background=X)
    total = values.sum(axis="columns") + values.attrs["base_value"]
    np.testing.assert_allclose(total, pipeline.predict_proba(X)[:, 0], atol=1e-5)
