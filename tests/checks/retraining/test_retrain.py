import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, metrics
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import xdrift as xd
from xdrift.models.tempering import link_of, tempered
from xdrift.models.training import Growth

QUIET = {"rng": 0, "progress": False}
XGB = {"n_estimators": 30, "max_depth": 5, "enable_categorical": True}
LGB = {"n_estimators": 40, "num_leaves": 12, "verbose": -1, "n_jobs": 1}
CAT = {"iterations": 40, "learning_rate": 0.2, "cat_features": ["shop"], "verbose": 0, "thread_count": 1}
CAT |= {"allow_writing_files": False}


def rows(seed, effect=2.0, n=1600, shops="abc", label="classes"):
    """The label follows x0 by `effect`, x1 and the shop."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x0", "x1", "x 2"])
    X["shop"] = pd.Categorical(rng.choice(list(shops), n))
    number = (effect * X["x0"] + X["x1"] + (X["shop"] == "b") + rng.logistic(size=n) / 2).to_numpy()
    labels = {"classes": (number > 0).astype(int), "three": np.digitize(number, [-1, 1]), "number": number}
    return X, labels[label]


def piped(last):
    encoder = OneHotEncoder(sparse_output=False)
    return make_pipeline(make_column_transformer((encoder, ["shop"]), remainder="passthrough"), last)


LEARNERS = {
    "xgboost": lambda: xgboost.XGBClassifier(**XGB),
    "xgboost three": lambda: xgboost.XGBClassifier(**XGB),
    "xgboost number": lambda: xgboost.XGBRegressor(**XGB),
    "lightgbm": lambda: lightgbm.LGBMClassifier(**LGB),
    "lightgbm three": lambda: lightgbm.LGBMClassifier(**LGB),
    "lightgbm number": lambda: lightgbm.LGBMRegressor(**LGB),
    "catboost": lambda: catboost.CatBoostClassifier(**CAT),
    "catboost three": lambda: catboost.CatBoostClassifier(**CAT),
    "catboost number": lambda: catboost.CatBoostRegressor(**CAT),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(max_iter=30),
    "histogram three": lambda: ensemble.HistGradientBoostingClassifier(max_iter=20),
    "histogram number": lambda: ensemble.HistGradientBoostingRegressor(max_iter=30),
    "piped exact": lambda: piped(
        ensemble.GradientBoostingClassifier(n_estimators=30, subsample=0.8, random_state=0)
    ),
    "piped xgboost number": lambda: piped(xgboost.XGBRegressor(n_estimators=30)),
    "piped lightgbm": lambda: piped(lightgbm.LGBMClassifier(**LGB)),
}


def fitted(name):
    label = next((kind for kind in ("three", "number") if kind in name), "classes")
    return LEARNERS[name]().fit(*rows(0, label=label)), label


def output(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def loss(model, X, y):
    measure = metrics.log_loss if hasattr(model, "predict_proba") else metrics.root_mean_squared_error
    return measure(y, output(model, X))


@pytest.mark.parametrize("name", LEARNERS)
def test_further_trees_follow_a_reversed_effect_in_a_model_that_stands_alone(name):
    model, label = fitted(name)
    X, y = rows(1, -2, label=label)
    later, later_y = rows(2, -2, label=label)
    before, settings = output(model, later), repr(model.get_params())

    new = xd.adapt(model, xd.models.wrap(model).outputs[-1]).extended(X, y, Growth(60, 4, 0)).estimator

    saved = pickle.dumps(new)
    assert type(new) is type(model) and b"xdrift" not in saved and is_classifier(new) == is_classifier(model)
    assert loss(pickle.loads(saved), later, later_y) < 0.6 * loss(model, later, later_y)
    assert np.array_equal(output(model, later), before) and repr(model.get_params()) == settings
    last = xd.models.wrap(new).outputs[-1]
    assert xd.shap_values(xd.adapt(new, last), later)["x0"].corr(later["x0"]) < -0.5


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost", "histogram", "piped xgboost number"])
def test_a_later_refit_of_an_extended_model_is_the_users_own_learner(name):
    model, label = fitted(name)
    old, (X, y) = xd.adapt(model), rows(1, -2, label=label)
    new = old.extended(X, y, Growth(5, 4, 0))
    if name == "catboost":  # a refit takes its length from its trees
        assert new.refit(X, y, 3).estimator.get_all_params()["depth"] == model.get_all_params()["depth"]
    else:
        assert np.allclose(new.refit(X, y, 3).score(X), old.refit(X, y, 3).score(X))


def test_histogram_boosting_gets_the_trees_that_fit_its_errors_though_bins_and_levels_differ():
    model, _ = fitted("histogram number")
    X, y = rows(1, -2, shops="bc", label="number")
    X["x1"] = 3 * X["x1"] + 1
    settings = {"max_depth": 4, "l2_regularization": 10, "max_iter": 1}
    errors = y - model.predict(X)
    y = y - errors.mean()  # so that a model of the errors starts from zero too
    of_errors = ensemble.HistGradientBoostingRegressor(**settings).fit(X, errors - errors.mean())
    new = xd.adapt(model).extended(X, y, Growth(1, 4, 0)).estimator
    assert np.allclose(new.predict(X), model.predict(X) + of_errors.predict(X), atol=1e-5)


def test_bare_boosters_and_early_stopping():
    (X, y), (new_X, new_y) = rows(0), rows(1, -2)
    stopped = {"n_estimators": 500, "early_stopping_rounds": 3}
    for model in (
        xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(X, y, enable_categorical=True), 20),
        lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, y), 20),
        xgboost.XGBClassifier(**XGB | stopped).fit(X, y, eval_set=[rows(5)], verbose=False),
        lightgbm.LGBMClassifier(**LGB | stopped).fit(X, y, eval_set=[rows(5)]),
    ):
        old = xd.adapt(model)
        nudged = old.extended(X, y, Growth(1, 4, 0))
        assert (
            type(nudged.estimator) is type(model) and 0 < np.abs(nudged.score(X) - old.score(X)).max() < 0.1
        )
        turned = old.extended(new_X, new_y, Growth(60, 4, 0))
        assert metrics.roc_auc_score(new_y, turned.score(new_X)) > 0.9
        assert metrics.roc_auc_score(y, turned.refit(X, y, 0).score(X)) > 0.9


def test_the_table_has_scikit_learns_losses():
    model, _ = fitted("xgboost")
    (train, train_y), (X, y) = rows(0), rows(1, 0.5, n=3200)
    steady = xd.retrain(model, X, y, train, train_y, **QUIET)
    fresh = LEARNERS["xgboost"]().fit(X[:2400], y[:2400])
    cumulative = LEARNERS["xgboost"]().fit(pd.concat([train, X[:2400]]), np.r_[train_y, y[:2400]])
    for name, candidate in {"keep": model, "fresh": fresh, "cumulative": cumulative}.items():
        moved = xd.moved_by_feature(xd.shap_values(model, X[2400:]), xd.shap_values(candidate, X[2400:]))
        assert steady.table.loc[name, "loss"] == pytest.approx(loss(candidate, X[2400:], y[2400:]), 1e-4)
        assert steady.table.loc[name, "moved"] == pytest.approx(moved.sum(), abs=1e-6)
    assert steady.table.loc["keep", "earlier loss"] == pytest.approx(
        loss(model, X[1600:2400], y[1600:2400]), 1e-4
    )

    steady = xd.retrain(model, X, y, tolerance=0.2, **QUIET)
    assert steady.choice == "extend" and not steady.table.loc["keep", "accurate"]
    n_further = steady.table.loc["extend", "further trees"]
    assert steady.model.get_booster().num_boosted_rounds() == 30 + n_further
    assert "Extend the model" in steady._repr_html_() and steady.plot().axes[0].get_ylabel().startswith("log")


def test_an_unchanged_world_keeps_a_copy_of_the_model():
    model = lightgbm.LGBMClassifier(**LGB).fit(*rows(0, n=6000))
    X, y = rows(1)
    steady = xd.retrain(model, X, y, tolerance=0.05, **QUIET)
    assert steady.choice == "keep" and steady.model is not model
    assert np.array_equal(output(steady.model, X), output(model, X))


def test_a_wrapper_comes_back_around_the_new_model():
    learner = ensemble.HistGradientBoostingClassifier(max_iter=20)
    X, y = rows(1, -2, n=600)
    strict = xd.retrain(FixedThresholdClassifier(learner, threshold=0.7).fit(*rows(0)), X, y, **QUIET).model
    assert np.array_equal(strict.predict(X), output(strict, X)[:, 1] >= 0.7) and strict.score(X, y) > 0.7
    search = xd.retrain(GridSearchCV(learner, {}, cv=2).fit(*rows(0)), X, y, **QUIET).model
    assert isinstance(search, GridSearchCV) and search.score(X, y) > 0.8


def test_another_learner_is_kept_or_refitted_and_the_summary_says_so():
    words = np.array(["paid", "default"])
    (train, train_y), (X, y) = rows(0), rows(1, -2)
    steady = xd.retrain(piped(LogisticRegression()).fit(train, words[train_y]), X, words[y], **QUIET)
    assert list(steady.table.index) == ["keep", "fresh"] and steady.choice == "fresh"
    assert "cannot be extended" in steady.summary and (steady.model.predict(X) == words[y]).mean() > 0.8


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost", "histogram"])
def test_the_model_that_comes_back_scores_a_new_level(name):
    model, _ = fitted(name)
    X, y = rows(1, shops="0abc")
    steady = xd.retrain(model, X, y, tolerance=1, **QUIET)
    assert steady.choice == ("extend" if name == "xgboost" else "keep")  # XGBoost refuses a new level
    known, _ = rows(2)
    assert metrics.roc_auc_score(y, output(steady.model, X)[:, 1]) > 0.9
    assert np.abs(output(steady.model, known) - output(model, known)).mean() < 0.05


def test_the_order_of_the_rows_and_of_their_labels_and_rows_without_a_label_change_nothing():
    model, _ = fitted("xgboost")
    X, y = rows(1, 0.5, n=800)
    X.index = pd.date_range("2024", periods=len(X), freq="h")
    y = pd.Series(y, X.index, float)
    expected = xd.retrain(model, X[:700], y[:700], **QUIET).table
    y.iloc[700:] = np.nan
    pd.testing.assert_frame_equal(xd.retrain(model, X[::-1], y[::-1], **QUIET).table, expected)


def test_a_model_is_judged_by_its_own_class_weights_or_quantile():
    X, y = rows(1, n=400)
    weighted = xgboost.XGBClassifier(**XGB, scale_pos_weight=4).fit(*rows(0))
    expected = metrics.log_loss(y[300:], output(weighted, X[300:]), sample_weight=1 + 3 * y[300:])
    assert xd.retrain(weighted, X, y, **QUIET).table["loss"]["keep"] == pytest.approx(expected, 1e-4)
    X, y = rows(1, n=400, label="number")
    upper = lightgbm.LGBMRegressor(**LGB, objective="quantile", alpha=0.8).fit(*rows(0, label="number"))
    expected = metrics.mean_pinball_loss(y[300:], upper.predict(X[300:]), alpha=0.8)
    assert xd.retrain(upper, X, y, **QUIET).table["loss"]["keep"] == pytest.approx(expected)


def test_what_cannot_be_retrained_gets_one_message():
    model, _ = fitted("xgboost")
    X, y = rows(1, n=400)
    for arguments, message in [
        ((X[:150], y[:150]), "150 labelled rows.*at least 200"),
        ((X, np.zeros(400, int)), "0 rows outside its commonest class"),
        ((X, np.where(np.arange(400) < 300, y, 0)), "latest quarter"),
        ((X, y + 5), "the model's classes"),
        ((X, y[:300]), "300"),
        ((X, y, X), "train and train_y"),
        ((X, y, X, y), "has seen the rows"),
        ((X, y, None, None, -1), "tolerance"),
    ]:
        with pytest.raises(xd.InputError, match=message):
            xd.retrain(model, *arguments, **QUIET)


def test_the_old_rows_supply_a_class_that_the_new_rows_lack():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["a", "b"])
    grade = pd.cut(
        2 * X["a"] + rng.logistic(size=1000), [-99, -1, 1, 99], labels=["low", "mid", "top"]
    ).astype(str)
    new = X.index[500:][grade[500:] != "mid"]
    model = LogisticRegression().fit(X[:500], grade[:500])
    steady = xd.retrain(model, X.loc[new], grade[new], X[:500], grade[:500], rng=0, progress=False)
    assert list(steady.table.index) == ["keep", "cumulative"] and list(steady.model.classes_) == [
        "low",
        "mid",
        "top",
    ]
    with pytest.raises(xd.InputError, match="no row of the class 'mid'"):
        xd.retrain(model, X.loc[new], grade[new], rng=0, progress=False)


def test_xgboost_takes_further_trees_under_names_outside_ascii():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(800, 2)), columns=["größe", "年齢"])
    y = (X.sum(axis="columns") > 0).astype(int)
    old = xgboost.XGBClassifier(n_estimators=2).fit(X[:400], y[:400])
    extended = xd.adapt(old).extended(X[400:], y[400:].to_numpy(), Growth(3, 1, 0)).estimator
    assert extended.get_booster().feature_names == ["größe", "年齢"]
    assert extended.get_booster().num_boosted_rounds() == 5


def test_xgboosts_further_trees_fit_its_exact_errors_however_coarse_its_bins():
    settings = {"enable_categorical": True, "max_bin": 8}
    model = xgboost.XGBRegressor(n_estimators=20, **settings).fit(*rows(0, label="number"))
    X, y = rows(1, -2, label="number")
    restrained = {"max_depth": 2, "learning_rate": 0.3, "reg_lambda": 10, "min_child_weight": 5}
    of_errors = xgboost.XGBRegressor(n_estimators=5, base_score=0, **restrained, **settings)
    of_errors.fit(X[["x0"]], y - model.predict(X))
    new = xd.adapt(model).extended(X, y, Growth(5, 2, rate=0.3, columns=(0,))).estimator
    np.testing.assert_allclose(new.predict(X), model.predict(X) + of_errors.predict(X[["x0"]]), atol=1e-4)


@pytest.mark.parametrize("name", LEARNERS)
def test_one_reversed_effect_is_found_and_no_other_reason_changes(name):
    model, label = fitted(name)
    X, y = rows(1, -2, label=label)
    steady = xd.retrain(model, X, y, tolerance=0.1, **QUIET)
    assert steady.extensions["features"][0].startswith("x0")
    held = xd.retrain(model, X, y, features="x0", **QUIET)
    assert held.changed == ["x0"] and "Only the SHAP values of 'x0' change" in held.summary
    last = xd.models.wrap(model).outputs[-1]
    before, after = (xd.shap_values(xd.adapt(each, last), X[:200]) for each in (model, held.model))
    np.testing.assert_allclose(after.drop(columns="x0"), before.drop(columns="x0"), rtol=0, atol=1e-9)
    assert after["x0"].corr(before["x0"]) < -0.5


@pytest.mark.filterwarnings("ignore:No TreeSHAP routine")
def test_trees_with_a_vector_in_each_leaf_are_retrained():
    model = xgboost.XGBClassifier(n_estimators=10, max_depth=3, multi_strategy="multi_output_tree")
    (train, train_y), (X, y) = rows(0, label="three"), rows(1, -2, n=600, label="three")
    steady = xd.retrain(model.fit(train.iloc[:, :3], train_y), X.iloc[:, :3], y, **QUIET)
    assert steady.model.score(X.iloc[:, :3], y) > 0.6


def test_a_detector_comes_back_in_its_own_class():
    (train, _), (X, _) = rows(0), rows(1)
    model = ensemble.IsolationForest(n_estimators=20, random_state=0).fit(train.iloc[:, :3])
    steady = xd.retrain(model, X.iloc[:, :3] + 4, (X["x0"] < -1.8).astype(int), **QUIET)
    assert steady.choice == "fresh" and type(steady.model) is type(model)


def test_holding_the_wrong_feature_has_its_cost():
    model, _ = fitted("lightgbm")
    X, y = rows(1, -2)
    steady = xd.retrain(model, X, y, features=["x 2"], **QUIET)
    assert set(steady.changed) <= {"x 2"} and steady.cost.low > 1 and "above that of" in steady.summary
    for learner, features, message in [
        (model, ["x9"], "x9"),
        (model, [], "empty"),
        (piped(LogisticRegression()).fit(*rows(0)), ["x0"], "no model of boosted trees"),
    ]:
        with pytest.raises(xd.InputError, match=message):
            xd.retrain(learner, X, y, features=features, **QUIET)


@pytest.mark.parametrize("name", LEARNERS)
def test_tempering_multiplies_every_shap_value_by_one_factor(name):
    model, label = fitted(name)
    old = xd.adapt(model, xd.models.wrap(model).outputs[-1])
    X, _ = rows(1, label=label, n=300)
    margins = old.all_scores(X, raw=True)
    centre = margins.mean(axis=0)
    wanted = link_of(old)(centre + 0.7 * (margins - centre) + 0.3)
    new = tempered(old, X, lambda scores: np.mean((scores - wanted) ** 2))
    np.testing.assert_allclose(new.all_scores(X), wanted, atol=1e-3)
    np.testing.assert_allclose(new.shap(X), 0.7 * old.shap(X), atol=2e-3)


def test_many_changed_effects_are_not_hidden_for_the_sake_of_steadiness():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(6000, 10))).add_prefix("x")
    y = X.sum(axis="columns") * np.repeat([1, -1], 3000) + rng.normal(size=6000)
    model = lightgbm.LGBMRegressor(**LGB).fit(X[:3000], y[:3000])
    steady = xd.retrain(model, X[3000:], y[3000:], X[:3000], y[:3000], **QUIET)
    assert steady.choice == "fresh" and steady.changed == list(X) and steady.cost is None


def test_the_summary_gives_the_order_of_the_rows_and_a_best_loss_from_its_table():
    model, _ = fitted("xgboost")
    X, y = rows(1, 0.5, n=800)
    dated = X.assign(date=pd.date_range("2024", periods=len(X), freq="h"))
    for table, options, order in [(dated, {"time": "date"}, "order of 'date'"), (X, {}, "order of the rows")]:
        steady = xd.retrain(model, table, y, **options, **QUIET)
        assert order in steady.summary and steady.best_loss == steady.table["loss"].min()
