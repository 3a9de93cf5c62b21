import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import xdrift as xd
from tests import naive

both_kinds = pytest.mark.parametrize("splits", ["oblique", "oblique+"])


def awkward(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 11)) * np.geomspace(1e-9, 1e9, 11)
    return {
        "plain": X,
        "constant columns": np.c_[X[:, :2], np.full(40, 0.1), np.full(40, np.nan)],
        "gaps": np.where(rng.random(X.shape) < 0.3, np.nan, X),
        "one feature": X[:, :1],
        "duplicate rows": np.repeat(X[:4], 10, axis=0),
        "all alike": np.ones((9, 2)),
        "one row": X[:1],
        "two rows": X[:2],
        "more rows than a tree takes": rng.normal(size=(270, 3)).astype(np.float32),
    }[kind]


KINDS = [
    "plain",
    "constant columns",
    "gaps",
    "one feature",
    "duplicate rows",
    "all alike",
    "one row",
    "two rows",
]


def correlated(rows=600):
    values = np.random.default_rng(0).normal(size=(rows, 3)) @ [[1, 1, 0], [0, 0.3, 0], [0, 0, 50]]
    return pd.DataFrame(values, columns=["a", "b", "c"])


@both_kinds
@pytest.mark.parametrize("kind", [*KINDS, "more rows than a tree takes"])
def test_scores_and_importance_equal_a_plain_walk(kind, splits):
    train = awkward(kind)
    X = np.r_[train, 3 * train[:5], np.full_like(train[:1], np.nan)]
    forest = xd.grow_forest(train, 3, splits=splits)
    scores, papers, authors = naive.oblique_walk(forest, train.astype(float), X.astype(float))
    np.testing.assert_allclose(xd.anomaly_score(forest, X), scores, atol=1e-12)
    np.testing.assert_allclose(xd.exiffi(forest, X), papers, atol=1e-12)
    np.testing.assert_allclose(xd.exiffi(forest, X, per_split=True), authors, atol=1e-12)


@both_kinds
@pytest.mark.parametrize("kind", KINDS)
def test_each_node_counts_the_training_rows_that_reach_it(kind, splits):
    train = awkward(kind)[:15]
    trees = xd.grow_forest(train, 52, splits=splits).trees  # more than one thread's piece
    points = naive.standardised(train, train)
    visits = [
        node for root in trees.roots for point in points for node in naive.oblique_path(trees, root, point)
    ]
    np.testing.assert_array_equal(np.bincount(visits, minlength=len(trees.left)), trees.samples)


def test_directions_are_uniform_unit_vectors():
    directions = xd.grow_forest(correlated(), 50, splits="oblique").trees.directions
    np.testing.assert_allclose(np.linalg.norm(directions, axis=1), 1, atol=1e-6)
    for part in directions.T[:3]:  # in three dimensions each part of such a vector is uniform
        assert stats.kstest(part, "uniform", (-1, 2)).pvalue > 1e-3


@pytest.mark.parametrize(("splits", "law"), [("oblique", "uniform"), ("oblique+", "norm")])
def test_a_cut_is_drawn_as_its_paper_says(splits, law):
    train = correlated(30).to_numpy()
    trees = xd.grow_forest(train, 2000, splits=splits).trees
    along = naive.standardised(train, train) @ trees.directions[trees.direction[trees.roots], :3].T
    cuts = trees.threshold[trees.roots]
    if law == "uniform":
        scaled = (cuts - along.min(axis=0)) / np.ptp(along, axis=0)
    else:
        scaled = (cuts - along.mean(axis=0)) / (1.5 * along.std(axis=0))
    assert stats.kstest(scaled, law).pvalue > 1e-3


@both_kinds
def test_scores_agree_with_a_forest_grown_from_the_definition(splits):
    train = correlated(256).to_numpy()
    X = np.r_[train[:60], 2 * train[:60, ::-1] * [0.02, 1, 50]]
    points = naive.standardised(train, train)
    queries = naive.standardised(train, X)
    rng = np.random.default_rng(0)
    lengths = [naive.extended_lengths(points, queries, rng, splits == "oblique+") for _ in range(200)]
    expected = -(2 ** (-np.mean(lengths, axis=0) / naive.allowance(256)))
    scores = xd.grow_forest(train, 1000, splits=splits).score_samples(X)
    assert stats.spearmanr(scores, expected).statistic > 0.98
    assert abs(scores - expected).mean() < 0.01


@both_kinds
def test_units_change_no_score(splits):
    X = correlated().assign(fixed=2.0)
    later = X * 1.5

    def converted(table):
        return table * [1e-12, 1.8, 1e15, 100] + [0, 1e6, 0, 3]

    expected = xd.grow_forest(X, 50, splits=splits).score_samples(later)
    scores = xd.grow_forest(converted(X), 50, splits=splits).score_samples(converted(later))
    np.testing.assert_allclose(scores, expected, atol=1e-12)


@both_kinds
def test_the_seed_alone_decides_the_trees(splits, monkeypatch):
    X = correlated().to_numpy()
    forest = xd.grow_forest(X, 60, rng=1, splits=splits)
    expected = xd.exiffi(forest, X)
    monkeypatch.setenv("XDRIFT_JOBS", "3")
    fewer = pickle.loads(
        pickle.dumps(xd.grow_forest(np.asfortranarray(X), 80, 1, splits=splits).first_trees(60))
    )
    assert xd.adapt(fewer).fingerprint == xd.adapt(forest).fingerprint
    np.testing.assert_array_equal(xd.exiffi(fewer, X[::-1])[::-1], expected)
    assert not np.allclose(xd.exiffi(xd.grow_forest(X, 60, rng=2, splits=splits), X), expected)


@both_kinds
def test_an_infinite_value_is_an_anomaly(splits):
    X = correlated(100).to_numpy(copy=True)
    X[0, 0] = np.inf
    X[1, 1] = -np.inf
    forest = xd.grow_forest(X, 100, splits=splits)
    assert set(np.argsort(forest.score_samples(X))[:2]) == {0, 1}
    assert np.isfinite(xd.exiffi(forest, X)).all()


@both_kinds
def test_it_goes_through_the_same_model(splits):
    X = correlated(300).assign(shop=["web"] * 250 + ["app"] * 50)
    forest = xd.grow_forest(X, 20, splits=splits)
    model = xd.adapt(forest)
    pd.testing.assert_frame_equal(model.explain(X), xd.exiffi(forest, X))
    refitted = model.refit(X, None, 5).estimator
    np.testing.assert_array_equal(
        refitted.score_samples(X), xd.grow_forest(X, 20, 5, splits=splits).score_samples(X)
    )
    values = xd.shap_values(forest, X[:5])
    path_length = -naive.allowance(256) * np.log2(-forest.score_samples(X[:5]))
    np.testing.assert_allclose(values.sum(axis=1) + values.attrs["base_value"], path_length)


@both_kinds
def test_fidelity_equals_replacing_by_hand(splits):
    X = correlated(300).to_numpy()
    forest = xd.grow_forest(X, 20, splits=splits)
    importance = xd.exiffi(forest, X)
    for replacement in (np.array([0, np.nan, 10]), X[::-1]):
        expected = [naive.fidelity(forest.score_samples, X, importance, replacement, k) for k in (1, 2)]
        fidelity = xd.fidelity(forest, X, importance, replacement, [1, 2], signed=True)
        np.testing.assert_allclose(fidelity, np.transpose(expected), atol=1e-12)


def test_wrong_choices_name_the_right_ones():
    X = correlated()
    with pytest.raises(xd.InputError, match="'axis', 'oblique', 'oblique\\+'"):
        xd.grow_forest(X, splits="diagonal")
    with pytest.raises(xd.InputError, match="DIFFI needs .* xdrift.exiffi"):
        xd.diffi(xd.grow_forest(X, 2, splits="oblique"), X)
    with pytest.raises(xd.InputError, match="at most 400 as n_trees"):
        xd.grow_forest(np.zeros((2, 5000)), 500, splits="oblique")


def test_the_checks_and_the_audit_take_it_unchanged():
    X = correlated(1500)
    train = X[:900]
    later = X[900:].assign(c=X["c"] + 400)
    old = xd.grow_forest(train, 100, splits="oblique+")
    new = xd.grow_forest(later, 100, rng=1, splits="oblique+")
    importance = xd.exiffi(old, later)
    assert importance.mean().idxmax() == "c"
    assert xd.transfer(old, later, importance, importance, train.median(), k=1, rng=0)["ratio"].value == 1
    check = xd.check_retraining(
        old, new, later, train=train, new_train=later, n_seeds=2, n_shuffles=19, rng=0
    )
    assert check.history.behind[0] == "c"
    assert xd.audit(old, train, later).action == "act"


def test_a_forest_beyond_the_memory_is_refused_before_it_is_grown(monkeypatch):
    X = np.random.default_rng(0).normal(size=(300, 256))
    monkeypatch.setattr("xdrift.data.limits._memory", lambda: 2**25)
    assert xd.grow_forest(X, 60, splits="oblique").trees.directions.nbytes < 2**24
    monkeypatch.setattr("xdrift.forest.oblique_growing._grow", None)
    with pytest.raises(xd.InputError, match="70 oblique trees on 256 features needs up to .* fewer n_trees"):
        xd.grow_forest(X, 70, splits="oblique")
