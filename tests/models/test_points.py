"""Models without trees: a linear model's exact points, and what any other is explained against."""

import numpy as np
import pandas as pd
import pytest
from pyod.models.copod import COPOD
from pyod.models.ecod import ECOD
from pyod.models.sos import SOS
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import xdrift as xd
from tests.models import zoo
from xdrift.models import Model

pytestmark = pytest.mark.filterwarnings("error:No .* routine", "error:replacement has")

TABLE, Y = zoo.table()
TABLE = TABLE.fillna({"age": 0}).assign(noise=TABLE["noise"] + 5)
X = TABLE.drop(columns="shop")
LATER = X[:30] + 1


@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LogisticRegression(),
        linear_model.RidgeClassifier(),
        linear_model.SGDClassifier(random_state=0),
        linear_model.Ridge(),
        linear_model.Lasso(0.01, fit_intercept=False),
        linear_model.PoissonRegressor(alpha=0.1),
        svm.LinearSVC(),
        svm.SVC(kernel="linear"),
        LinearDiscriminantAnalysis(),
    ],
    ids=lambda each: type(each).__name__,
)
def test_points_are_coefficients_times_distances_from_the_references_mean(estimator):
    model = xd.adapt(estimator.fit(X, Y)).anchored(X)
    points = model.explain(LATER)
    assert model.explainer == "exact points"
    np.testing.assert_allclose(points, np.ravel(estimator.coef_) * (LATER - X.mean()), atol=1e-10)
    at_the_mean = np.ravel(estimator.coef_) @ X.mean() + np.ravel(estimator.intercept_)[0]
    assert points.attrs["base_value"] == pytest.approx(at_the_mean)


@pytest.mark.parametrize("sparse", [0, 1])
def test_points_are_summed_back_through_encoders_for_any_class(sparse):
    steps = make_column_transformer(
        (OneHotEncoder(), ["shop"]),
        (FunctionTransformer(lambda rows: np.c_[rows, rows**2]), ["age"]),
        remainder=StandardScaler(),
        sparse_threshold=sparse,
    )
    pipeline = make_pipeline(steps, linear_model.LogisticRegression()).fit(TABLE, Y + (TABLE["age"] > 1))
    terms = pd.DataFrame(steps.transform(TABLE).toarray() if sparse else steps.transform(TABLE))
    anchored = xd.adapt(pipeline, output=2).anchored(TABLE[:200])
    for output in (0, 2):
        parts = ((terms - terms[:200].mean()) * pipeline[-1].coef_[output]).to_numpy()
        expected = [parts[:, places].sum(axis=1) for places in ([6], [0, 1, 2, 3], [4, 5], [7])]
        np.testing.assert_allclose(xd.adapt(anchored, output=output).explain(TABLE).T, expected, atol=1e-10)


def test_a_refit_measures_its_points_from_the_same_reference():
    model = xd.adapt(linear_model.Ridge().fit(X, Y))
    for parent, centre in ((model.anchored(LATER), LATER.mean()), (model, X[:99].mean())):
        heir = parent.refit(X[:99], Y[:99], 0)
        np.testing.assert_allclose(heir.explain(X), heir.estimator.coef_ * (X - centre), atol=1e-10)


@pytest.mark.parametrize(
    "model", [linear_model.Ridge().fit(X, Y), svm.SVR().fit(X, Y), lambda rows: rows["age"]]
)
def test_a_row_is_never_its_own_background(model):
    for explain in (xd.shap_values, lambda model, rows: xd.adapt(model).explain(rows)):
        with pytest.raises(xd.InputError, match="background=train"):
            explain(model, LATER[:1])
    alone = xd.shap_values(model, LATER[:1], background=X)
    assert alone["age"].all()
    np.testing.assert_allclose(alone, xd.shap_values(model, LATER, background=X)[:1], atol=1e-10)


@pytest.mark.parametrize(
    "estimator", [make_pipeline(StandardScaler(), linear_model.LogisticRegression()), KNeighborsClassifier()]
)
def test_a_model_that_remembers_its_training_rows_needs_no_background(estimator):
    estimator.fit(X, Y)
    expected = xd.shap_values(estimator, LATER[:2], background=X)
    np.testing.assert_allclose(xd.shap_values(estimator, LATER[:2]), expected, atol=1e-10)


@pytest.mark.filterwarnings("ignore:Precision loss")  # SciPy's, about the skew of the flat column
@pytest.mark.parametrize("detector", [ECOD(), COPOD()])
def test_ecod_and_copod_score_each_row_as_if_it_came_alone(detector):
    train = X.round(1).assign(flat=1.0).to_numpy()
    rows = np.vstack([train[:6], train[:6] + [4, 0, 0, 0], train[:3] * [1, -40, 1, 2]])
    model = xd.adapt(clone(detector).fit(train))
    own = clone(detector).fit(train)
    alone = [-own.decision_function(row[None])[0] for row in rows]
    np.testing.assert_allclose(model.score(rows), alone)
    assert model.explain(train + [4, 0, 0, 0]).mean().idxmin() == 0


@pytest.mark.parametrize(
    ("estimator", "remedy"),
    [
        (LocalOutlierFactor(), "novelty=True"),
        (SOS(), "compares new rows with one another"),
        (svm.SVC(decision_function_shape="ovo"), "'ovr'"),
    ],
)
def test_a_model_without_a_score_for_one_row_names_the_remedy(estimator, remedy):
    labels = None if isinstance(estimator, SOS) else np.arange(30) % 3
    with pytest.raises(xd.InputError, match=remedy):
        xd.adapt(estimator.fit(X[:30], labels))


@pytest.mark.parametrize("kind", [bool, "boolean"])
def test_a_flag_that_is_multiplied_may_be_replaced_by_its_mean(kind):
    rows = X.assign(member=pd.array(np.arange(400) % 10 < 3, kind))
    estimator = linear_model.LinearRegression().fit(rows, 2 * rows["member"].astype(float))
    for model in (estimator, xd.adapt(estimator).anchored(rows)):
        change = xd.fidelity(model, rows, [0, 0, 0, 1], rows.mean(), 1, signed=True, relative=False)
        np.testing.assert_allclose(change, 2 * (0.3 - rows["member"].astype(float)), atol=1e-9)


def test_sampled_shap_calls_the_model_once_for_each_feature():
    calls = []

    def total(rows):
        calls.append(rows["count"].dtype)
        return rows.sum(axis="columns")

    rows = X.assign(count=np.arange(400))
    values = xd.shap_values(total, rows[:5], background=rows[:16])
    np.testing.assert_allclose(values, rows[:5] - rows[:16].mean(), atol=1e-10)
    assert len(calls) <= 4 + 4 and set(calls) == {np.dtype(int)}


def test_running_out_of_memory_gets_one_message(monkeypatch):
    monkeypatch.setattr(Model, "shap", lambda self, X: np.empty(2**60, np.uint8))
    with pytest.raises(xd.InputError, match="fewer rows at a time"):
        xd.shap_values(linear_model.Ridge().fit(X, Y), X)


def test_an_explainer_of_one_argument_gets_one_message():
    model = linear_model.Ridge().fit(X, Y)
    with pytest.raises(xd.InputError, match="two arguments"):
        xd.check_retraining(model, model, X, explainer=lambda rows: rows)
