"""What a model knows of its columns, through any wrapper, and that a table reaches it as it came."""

from decimal import Decimal

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import xdrift as xd

REGIONS = ["EU", "ME", "NA"]
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def table(levels=REGIONS):
    rng = np.random.default_rng(0)
    codes = rng.integers(len(levels), size=200)
    X = pd.DataFrame({"net spend": rng.normal(size=200), "region": pd.Categorical.from_codes(codes, levels)})
    return X, np.where(rng.logistic(size=200) < X["net spend"] + 4 * (codes == 0) - 1, "pending", "done")


X, Y = table()


def light():
    return lightgbm.LGBMClassifier(n_estimators=3, min_data_per_group=5, verbose=-1, n_jobs=1)


def one_hot():
    columns = make_column_transformer((OneHotEncoder(), ["region"]), remainder=StandardScaler())
    return make_pipeline(columns, LogisticRegression())


WRAPPERS = {
    "calibrated": lambda inner: CalibratedClassifierCV(inner, cv=2),
    "calibrated and frozen": lambda inner: CalibratedClassifierCV(FrozenEstimator(inner.fit(X, Y))),
    "threshold": FixedThresholdClassifier,
    "search": lambda inner: GridSearchCV(CalibratedClassifierCV(inner, cv=2), {}, cv=2),
    "voting": lambda inner: ensemble.VotingClassifier([("a", inner), ("b", one_hot())], voting="soft"),
    "pipeline": lambda inner: make_pipeline(FunctionTransformer(), CalibratedClassifierCV(inner, cv=2)),
}


@pytest.mark.parametrize("inner", [light, one_hot])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_levels_types_and_classes_are_found_through_a_wrapper(wrapper, inner):
    estimator = WRAPPERS[wrapper](inner()).fit(X, Y)
    model = xd.adapt(estimator)
    assert model.schema(X.astype(str)) == (
        {"net spend": "number", "region": "category"},
        {"region": REGIONS},
        ["done", "pending"],
    )
    np.testing.assert_allclose(model.score(X.astype({"region": str})), estimator.predict_proba(X)[:, 1])


def test_an_encoder_does_not_spoil_a_category_for_the_booster_beside_it():
    rows, labels = table([30, 10, 20])
    rows["shop"] = X["region"]
    imputed = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    encoded = make_pipeline(make_column_transformer((imputed, ["region", "shop"])), LogisticRegression())
    estimator = ensemble.VotingClassifier([("a", light()), ("b", encoded)], voting="soft").fit(rows, labels)
    np.testing.assert_allclose(xd.adapt(estimator).score(rows), estimator.predict_proba(rows)[:, 1])


def test_free_text_is_no_category_and_a_custom_step_settles_nothing():
    rows = X.assign(
        note=[f"{word} {i}" for i, word in enumerate(Y)], placed=pd.date_range("2024", periods=200)
    )
    columns = make_column_transformer(
        (CountVectorizer(), "note"),
        (FunctionTransformer(lambda dates: dates["placed"].dt.day.to_frame()), ["placed"]),
        ("passthrough", ["net spend"]),
    )
    model = xd.adapt(make_pipeline(columns, LogisticRegression()).fit(rows, Y)).anchored(rows)
    assert model.schema(rows).types == {"net spend": "number", "note": "text", "region": "category"}
    assert model.explain(rows).abs().mean().idxmax() == "note"


@pytest.mark.parametrize(
    ("learnt", "written", "expected"),
    [
        ([True, False], ["True", "False"], [True, False]),
        (["True", "False"], ["True", "False"], ["True", "False"]),
        ([1, 2, 3], ["1.0", "2.0", "3.0"], [1, 2, 3]),
        (["1.0", "2.0", "3.0"], ["1.0", "2.0", "3.0"], ["1.0", "2.0", "3.0"]),
        (["1.0", "2.0", "3.0"], ["1", "2", "3"], ["1.0", "2.0", "3.0"]),
        (["", "NA", "007"], ["", "NA", "007"], ["NA", "007", ""]),
        (["a", "b", "c"], ["", "a"], ["a"]),
    ],
    ids=str,
)
def test_catboost_recognises_its_levels_among_a_files_words(learnt, written, expected):
    rows, labels = table(learnt)
    estimator = catboost.CatBoostClassifier(
        8, depth=3, one_hot_max_size=3, cat_features=["region"], **QUIET
    ).fit(rows, labels)
    cells = pd.DataFrame({"net spend": "0.5", "region": written})
    assert xd.adapt(estimator).schema(cells).levels == {"region": expected}


def test_a_booster_has_only_numbered_its_classes():
    grades = np.where(Y == "done", 1, 2)
    model = xd.adapt(light().fit(X, grades).booster_)
    assert model.schema(X).classes is None
    np.testing.assert_allclose(model.refit(X, grades, 0).score(X), model.score(X))


def test_a_function_gets_every_column_with_its_own_values_and_type():
    rows = pd.DataFrame(
        {
            "code": [1.0, 2.0, 1.0],
            "large": pd.array([2**60 + 1, None, 3], "Int64"),
            "postcode": ["01067", "10115", "01067"],
            "price": [Decimal("0.10"), Decimal("2"), Decimal("3")],
            "store": pd.Series([11, None, 12], dtype=object),
            "ratio": [np.inf, 0, 1],
            "placed": pd.date_range("2024", periods=3, tz="Asia/Tokyo"),
        }
    )
    seen = []

    def risk(given):
        seen.append(given.copy())
        given["scratch"] = 0
        return np.zeros(len(given))

    model = xd.adapt(risk, categories=["code", "store"]).anchored(rows)
    model.score(rows)
    pd.testing.assert_frame_equal(seen[0], rows, check_exact=True)
    assert seen[0]["store"][1] is None and "scratch" not in rows
    model.shap(rows)
    assert all(each.dtypes.equals(rows.dtypes) for each in seen)


def test_a_refit_keeps_the_columns_that_a_rule_picked_and_leaves_frozen_steps_alone():
    by_dtype = (OneHotEncoder(), make_column_selector(dtype_include="category"))
    columns = make_column_transformer(by_dtype, remainder="passthrough")
    for first in (columns, FrozenEstimator(one_hot()[0].fit(X))):
        pipeline = make_pipeline(first, LogisticRegression()).fit(X, Y)
        again = xd.adapt(pipeline).refit(X.astype({"region": str}), Y, 0)
        np.testing.assert_allclose(again.score(X), pipeline.predict_proba(X)[:, 1])
    assert first.estimator.transformers[0][1].handle_unknown == "error"


def test_a_frozen_model_learns_again_unless_a_wrapper_was_fitted_on_top_of_it():
    frozen = FrozenEstimator(one_hot().fit(X, Y))
    reversed_labels = np.where(Y == "done", "pending", "done")
    model = xd.adapt(FixedThresholdClassifier(frozen).fit(X, Y))
    np.testing.assert_allclose(model.refit(X, reversed_labels, 0).score(X), 1 - model.score(X), atol=1e-6)
    assert "frozen" in xd.adapt(CalibratedClassifierCV(frozen).fit(X, Y)).why_no_refit


@pytest.mark.parametrize(
    "cities", [["Bonn", "Köln", "Münster"], ["Belém", "Rio", "São Luís"], ["Омск", "Сочи", "Тверь", "Уфа"]]
)
def test_xgboost_levels_outside_ascii(cities):
    rows, _ = table(cities)
    estimator = xgboost.XGBRegressor(n_estimators=4, enable_categorical=True).fit(
        rows, rows["region"].cat.codes
    )
    own = estimator.predict(rows)
    text = rows.astype({"region": str})
    for given in (rows, text):
        np.testing.assert_allclose(xd.adapt(estimator).score(given), own)
    last = (text["region"] == cities[-1]).to_numpy()
    for model in (xd.adapt(estimator).anchored(text), xd.adapt(estimator, categories={"region": cities})):
        np.testing.assert_allclose(model.score(text[last]), own[last])
    again = xd.adapt(estimator).refit(text, rows["region"].cat.codes, 0)
    np.testing.assert_allclose(again.score(text[last]), own[last])


def test_a_level_that_xgboost_has_lost_is_not_guessed():
    rows, _ = table(["Омск", "Сочи", "Тула", "Чита"])
    estimator = xgboost.XGBRegressor(n_estimators=2, enable_categorical=True).fit(
        rows, rows["region"].cat.codes
    )
    try:
        score = xd.adapt(estimator).score(rows[:1].assign(region="Чита"))
    except xd.InputError as error:
        assert "training order" in str(error)
    else:  # a release that keeps its levels whole
        np.testing.assert_allclose(score, estimator.predict(rows[rows["region"] == "Чита"][:1]))


def test_a_level_that_both_ways_of_counting_find_keeps_its_code():
    """Counted in bytes, the offsets of "é", "a" and "b" would make "b" the second level of "éab"."""
    rows, _ = table(["é", "a", "b"])
    estimator = xgboost.XGBRegressor(n_estimators=4, enable_categorical=True)
    own = estimator.fit(rows, rows["region"].cat.codes).predict(rows)
    is_a_level = (rows["region"] == "b").to_numpy()
    model = xd.adapt(estimator, categories={"region": ["é", "a", "b"]} if xgboost.__version__ < "3.4" else ())
    np.testing.assert_allclose(model.score(rows[is_a_level].astype({"region": str})), own[is_a_level])


def test_a_function_with_named_categories_can_read_a_file(tmp_path):
    X.assign(region=X["region"].cat.codes).to_csv(tmp_path / "rows.csv", index=False)
    model = xd.adapt(lambda rows: rows["region"] == 2, categories=["region"])
    np.testing.assert_array_equal(model.score(tmp_path / "rows.csv"), X["region"] == "NA")
    with pytest.raises(xd.InputError, match="no column 'region'"):
        model.score(X[["net spend"]])
