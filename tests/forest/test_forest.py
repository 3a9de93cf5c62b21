from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest

import xdrift as xd
from tests import naive
from xdrift.forest.kernels import MOST_SWEPT
from xdrift.forest.packed import as_forest
from xdrift.forest.paths import path_through, path_validity

SETTINGS = [
    {},
    {"max_features": 0.5},
    {"max_features": 1},
    {"bootstrap": True, "max_samples": 0.7},
    {"max_samples": 1.0, "contamination": 0.1},
    {"max_samples": 2},
    {"max_samples": 1},
]


def table(rows, gaps, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6)) * [1, 1e-30, 1e30, 1, 1, 0]
    X[:, 3] = rng.poisson(0.3, rows)
    X[:, 4] = np.round(X[:, 4])  # holds -0.0
    X[rng.random(X.shape) < gaps] = np.nan
    return X


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize(("gaps_in_fit", "gaps_later"), [(0, 0), (0, 0.01), (0.2, 0.2)])
def test_scores_and_importance_equal_a_plain_walk(settings, gaps_in_fit, gaps_later):
    forest = IsolationForest(n_estimators=19, random_state=1, **settings).fit(table(3000, gaps_in_fit))
    X = table(271, gaps_later, seed=1)
    np.testing.assert_allclose(xd.anomaly_score(forest, X), forest.score_samples(X), rtol=0, atol=1e-12)
    for per_split in (False, True):
        expected = naive.exiffi(forest, X, per_split)
        np.testing.assert_allclose(xd.exiffi(forest, X, per_split=per_split), expected, atol=1e-12)
    np.testing.assert_allclose(xd.diffi(forest, X[:40]), naive.diffi(forest, X[:40]), atol=1e-12)


@pytest.mark.parametrize("n_features", [32, 33])
def test_trees_and_tables_on_both_sides_of_the_kernels_limits_equal_a_plain_walk(n_features):
    X = np.random.default_rng(0).random((300, n_features))
    forest = IsolationForest(n_estimators=40, random_state=0).fit(X)
    sizes = [tree.tree_.node_count for tree in forest.estimators_]
    assert min(sizes) < MOST_SWEPT < max(sizes)
    np.testing.assert_allclose(xd.anomaly_score(forest, X), forest.score_samples(X), rtol=0, atol=1e-12)
    np.testing.assert_allclose(xd.exiffi(forest, X), naive.exiffi(forest, X, False), atol=1e-12)
    np.testing.assert_array_equal(xd.exiffi(forest, X[:1]), xd.exiffi(forest, X)[:1])


@pytest.mark.parametrize("X", [np.arange(9.0)[:, None], np.ones((9, 2)), np.repeat(np.eye(3), 4, axis=0)])
def test_one_feature_and_duplicate_rows_equal_a_plain_walk(X):
    forest = IsolationForest(n_estimators=5, random_state=0).fit(X)
    np.testing.assert_allclose(
        xd.exiffi(forest, X, per_split=True), naive.exiffi(forest, X, True), atol=1e-12
    )
    np.testing.assert_allclose(xd.diffi(forest, X), naive.diffi(forest, X), atol=1e-12)


def test_values_next_to_a_threshold_go_scikit_learns_way():
    forest = IsolationForest(n_estimators=20, random_state=0).fit(np.linspace(-1, 1, 99)[:, None])
    at = np.concatenate([tree.tree_.threshold for tree in forest.estimators_]).astype(np.float32)
    X = np.r_[at, np.nextafter(at, np.float32(9)), np.nextafter(at, np.float32(-9))][:, None]
    np.testing.assert_allclose(xd.anomaly_score(forest, X), forest.score_samples(X), rtol=0, atol=1e-12)


def test_the_worked_example():
    forest = IsolationForest(n_estimators=1).fit(pd.DataFrame({"a": range(8), "b": range(8)}))
    tree = SimpleNamespace(
        children_left=np.array([1, 2, -1, -1, -1]),
        children_right=np.array([4, 3, -1, -1, -1]),
        feature=np.array([0, 1, -2, -2, -2]),
        threshold=np.array([1.5, 0.5, -2, -2, -2]),
        n_node_samples=np.array([8, 2, 1, 1, 6]),
        missing_go_to_left=np.zeros(5, np.uint8),
        node_count=5,
        max_depth=2,
    )
    forest.estimators_ = [SimpleNamespace(tree_=tree)]
    assert xd.exiffi(forest, pd.DataFrame({"a": [0], "b": [0]})).iloc[0].tolist() == pytest.approx(
        [2 / 3, 1 / 3]
    )
    # The first row ends at depth 2 and the second at depth 1, where 8 rows allow 3.
    rows = pd.DataFrame({"a": [0, 7], "b": [0, 0]})
    np.testing.assert_allclose(xd.diffi(forest, rows), [[1 / 6, 1 / 6], [2 / 3, 0]])


@pytest.fixture(scope="module")
def named():
    X = pd.DataFrame(table(300, 0.05), columns=list("abcdef"), index=range(700, 1000))
    return IsolationForest(n_estimators=20, max_features=0.5, random_state=0).fit(X), X


def test_columns_are_matched_by_name(named):
    forest, X = named
    other = X[list("fedcba")].assign(remark="text")
    pd.testing.assert_frame_equal(xd.exiffi(forest, other), xd.exiffi(forest, X))
    assert xd.anomaly_score(forest, other).index.equals(X.index)
    with np.errstate(invalid="ignore"):  # pandas 2 tries the gaps as integers
        nullable = other.convert_dtypes()
    np.testing.assert_allclose(xd.anomaly_score(forest, nullable), forest.score_samples(X))
    with pytest.raises(xd.InputError, match="lacks the column 'c'"):
        xd.exiffi(forest, X.drop(columns="c"))


def test_bad_models_and_tables_are_refused(named):
    forest, X = named
    for model, rows, cause in [
        (IsolationForest(), X, "not fitted"),
        ("forest", X, "not an IsolationForest"),
        (forest, X.to_numpy()[:, :2], "2 columns"),
        (forest, X.assign(b="text"), "not numeric: 'b'"),
    ]:
        with pytest.raises(xd.InputError, match=cause):
            xd.exiffi(model, rows)


def test_threads_and_row_order_change_nothing(named, monkeypatch):
    forest, X = named
    alone = xd.exiffi(forest, X[::-1])
    monkeypatch.setenv("XDRIFT_JOBS", "3")
    monkeypatch.setattr("xdrift.forest.packed.PIECE", 1)
    together = xd.exiffi(forest, X)
    np.testing.assert_allclose(xd.anomaly_score(forest, X), forest.score_samples(X))
    pd.testing.assert_frame_equal(alone[::-1], together, check_exact=True)


def test_a_forest_is_packed_once_and_again_when_it_changes():
    X = table(100, 0)
    forest = IsolationForest(n_estimators=3, warm_start=True, random_state=0).fit(X)
    xd.anomaly_score(forest, X)
    assert as_forest(forest) is as_forest(forest)
    for settings in ({"n_estimators": 9}, {"warm_start": False, "random_state": 1}):
        forest.set_params(**settings).fit(X)
        np.testing.assert_allclose(xd.anomaly_score(forest, X), forest.score_samples(X))
    del forest.estimators_[2:], forest.estimators_features_[2:]
    np.testing.assert_allclose(xd.exiffi(forest, X), naive.exiffi(forest, X))


def test_paths_add_up_to_the_importance_and_the_score(named):
    forest, X = named
    credit = pd.concat(path_through(forest, X[:1], t) for t in range(20)).groupby("feature")["credit"].sum()
    np.testing.assert_allclose(credit / credit.sum(), xd.exiffi(forest, X[:1]).iloc[0][credit.index])
    assert path_validity(forest, X) == pytest.approx(
        {"rows": 300, "rows_that_match": 300, "largest_score_error": 0}
    )


def test_path_validity_notices_wrong_importance(named, monkeypatch):
    monkeypatch.setattr("xdrift.forest.paths.exiffi", lambda forest, X: xd.exiffi(forest, X) * 0)
    assert path_validity(*named)["rows_that_match"] == 0
