"""The audit's own statistics, against libraries and against answers known by construction."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from tests.checks.audit.loans import audited, later, loans
from xdrift.checks.audit import scored
from xdrift.checks.audit.changes import NOVELTIES, change, novelties
from xdrift.checks.audit.onset import onset
from xdrift.checks.audit.questions.shifts import that_matter
from xdrift.checks.audit.reasons import Explained
from xdrift.checks.audit.windows import Part, blocks_needed, compared
from xdrift.checks.audit.wording import described
from xdrift.explain.shift import shift_test
from xdrift.intervals import batch_of
from xdrift.stats import blocks, permutations
from xdrift.stats.metrics import roc_auc_estimate

ALL = np.ones(4, bool)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("sizes", [(3000, 600), (600, 600), (200, 3000)])
def test_the_shift_is_scipys_wasserstein_distance_over_the_scale(rng, sizes):
    before, after = (rng.normal(size=(n, 4)) for n in sizes)
    after = after * [1, 3, 1, 0] + [1, 0, 0, 0]
    before[:, 2], after[:, 2] = 5.0 * (before[:, 2] > 2), 5.0 * (after[:, 2] > 1)
    found = shift_test(
        before, after, 4.0, ALL, n_blocks=blocks_needed(*sizes, 0.0025), n_permutations=1999, rng=0
    )
    wanted = [stats.wasserstein_distance(a, b) / 4 for a, b in zip(before.T, after.T)]
    assert found["shift"].to_numpy() == pytest.approx(wanted, rel=0.01)
    assert (found["p_value"] <= 0.0025).all()


def test_a_huge_shift_hides_no_other_and_an_untested_feature_hides_none(rng):
    before, after = rng.normal(size=(3000, 4)), rng.normal(size=(600, 4)) + [1000, 0.5, 0, 50]
    found = shift_test(
        before, after, 1.0, np.array([True, True, True, False]), n_blocks=5, n_permutations=1999, rng=0
    )
    assert (found["p_value"] <= 0.0025).tolist() == [True, True, False, False]
    assert np.isnan(found["p_value"][3])


def test_slow_swings_are_no_shift(rng):
    swings = np.repeat(rng.normal(size=(36, 4)), 100, axis=0)
    found = shift_test(swings[:3000], swings[3000:], 1.0, ALL, n_blocks=5, n_permutations=1999, rng=0)
    assert found["shift"].max() > 0.3 and found["p_value"].min() > 0.05


def test_samples_keep_the_ratio_of_the_tables_and_are_bounded():
    before, after = compared(np.arange(100_000), np.arange(500, 50_500))
    assert (len(before), len(after)) == (10_000, 5000) and after.min() >= 500 and after.max() < 50_500
    before, after = compared(np.arange(1_000_000), np.arange(100))
    assert (len(before), len(after), before[0], before[-1]) == (2000, 100, 0, 999_999)


def test_roc_auc_and_its_replicates_are_scikit_learns(rng):
    y = (rng.random(300) < 0.3).astype(float)
    scores, batch = np.round(y + rng.normal(size=300)), batch_of(300)
    found = roc_auc_estimate(y, scores, "rows")
    assert found.value == pytest.approx(roc_auc_score(y, scores))
    wanted = [roc_auc_score(y[batch != b], scores[batch != b]) for b in range(10)]
    assert found.replicates["rows"] == pytest.approx(wanted)


def test_error_and_loss_by_hand():
    y = np.r_[np.arange(100.0), np.nan]
    rows = Part("rows", np.arange(101))
    first, second = (scored.Predictions(scored.ERROR, y, np.nan_to_num(y) + off, 100) for off in (2, -3))
    before, after = first.quality(rows), second.quality(rows)
    assert (before.weight, before.estimate.value) == (100, 2)
    assert first.worsening(before.estimate, after.estimate).value == 0.5
    with pytest.raises(scored.TooFew, match="one class"):
        scored.Predictions(scored.ROC_AUC, 1.0 * (y < 3), y, 100).quality(rows)


@pytest.mark.parametrize("kind", ["mean", "spread", "gaps", "level"])
def test_the_onset_covers_a_planted_step(rng, kind):
    values, late = pd.Series(rng.normal(size=5000)), np.arange(5000) >= 3210
    values = {
        "mean": values - late,
        "spread": values * (1 + 2 * late),
        "gaps": values.mask(late & (rng.random(5000) < 0.4)),
        "level": (values + late > 0).map({True: "a", False: "b"}).astype("category"),
    }[kind]
    found = onset(values[:2000], values[2000:], 2500)
    assert (
        found.shape == "step"
        and found.low <= 1210 <= found.high < found.low + 600
        and abs(found.start - 1210) < 60
    )


def test_a_large_step_is_no_ramp_wherever_it_falls(rng):
    for start in rng.integers(500, 5500, 25):
        values = pd.Series(rng.normal(size=9000) + 8 * (np.arange(9000) >= 3000 + start))
        found = onset(values[:3000], values[3000:], 5600)
        assert found.shape == "step" and abs(found.start - start) <= 3


def test_the_tail_of_the_permutations_errs_on_the_safe_side(rng):
    p_values = [
        permutations.extrapolated_p_values(np.array([4.5]), rng.normal(size=1999))[0] for _ in range(40)
    ]
    assert stats.norm.sf(4.5) < np.median(p_values) < 1e-4


def test_a_ramp_is_dated_from_its_start(rng):
    values = pd.Series(rng.normal(size=8000) + np.clip((np.arange(8000) - 4000) / 3000, 0, 2))
    found = onset(values[:2000], values[2000:], 5500)
    assert found.shape == "ramp" and found.low <= 2000 <= found.high < 3000


def test_a_rise_before_a_fall_is_not_its_onset(rng):
    values = pd.Series(rng.normal(size=5000) + np.repeat([0, 0, 5, -5, -5], 1000))
    assert onset(values[:2000], values[2000:], 2000).start == pytest.approx(1000, abs=15)


@pytest.mark.parametrize(
    ("alter", "kind", "words"),
    [
        (lambda x: x / 1000, "units", "is about 0.001"),
        (lambda x: x + 5, "higher", "is higher"),
        (lambda x: x - 5, "lower", "is lower"),
        (lambda x: 1.3 * (x - 20) + 20, "spread", "varies more"),
        (lambda x: x.mask(x.index % 2 == 0), "missing", "50% of rows, against 0%"),
        (lambda x: x * np.nan, "empty", "gone empty"),
    ],
)
def test_a_change_in_numbers_is_named(rng, alter, kind, words):
    before, after = (pd.Series(rng.gamma(10, 2, n)) for n in (4000, 2000))
    found = change(before, alter(after))
    assert found.kind == kind and words in found.detail


def test_a_change_in_levels_is_named_and_a_rare_level_is_not():
    before = pd.Series(["a"] * 50 + ["b"] * 50)
    assert change(before, before.replace("b", "B")).detail.endswith("“b” is gone, and “B” new (50% of rows)")
    assert change(before, pd.Series(["a"] * 90 + ["b"] * 10)).kind == "mix"
    found = change(before, pd.Series(["a", "b"] * 20 + [f"person {i}" for i in range(10)]))
    assert found.kind == "new levels" and "20% of rows" in found.detail and "person" not in found.detail


def test_unfamiliar_cells_by_hand():
    reference = pd.DataFrame({"a": np.arange(100.0) % 10, "b": ["x"] * 99 + ["y"], "c": np.arange(100.0)})
    current = pd.DataFrame(
        {"a": [9, 9.5, 9.5, np.nan, 1], "b": ["y", "x", "x", "x", "z"], "c": [1, 1, 1, 1, np.nan]}
    )
    own, kinds = map(np.column_stack, zip(*(novelties(reference[name], current[name]) for name in "abc")))
    assert (own > 0).sum(axis=0).tolist() == [0, 1, 20]
    # The second row leans on a, and the third on c. The model as a whole relies on a and b.
    rows = Explained(np.eye(3)[[0, 0, 2, 2, 0]], reference.columns, k=1)
    kinds = that_matter(kinds.astype(np.int8), rows, np.array([True, True, False]))
    assert list(described(kinds, "abc", NOVELTIES)) == [
        "",
        "a (out of range)",
        "",
        "a (new gap)",
        "b (unseen level)",
    ]


def test_true_and_false_are_levels_like_any_other():
    before, after = (pd.Series(np.arange(100) < count, dtype="category") for count in (30, 90))
    assert change(before, after).kind == "mix"


@pytest.mark.parametrize("total", [6, 7])
def test_the_arrangements_for_a_tail_are_all_but_the_real_one_and_its_mirror_image(total):
    real, *others = map(frozenset, blocks.arrangements(total, 3, 999, 0, others_only=True))
    every = set(map(frozenset, itertools.combinations(range(total), 3)))
    left_out = every - set(others)
    assert left_out == {real, frozenset(range(total)) - real} & every
    assert blocks.real_share(total, 3) == len(left_out) / len(every)


def test_the_column_test_finds_a_plain_shift_whatever_permutations_it_draws():
    reference, current = loans(300), later(300)
    current["debt"] += 1.5
    for seed in (21, 26, 44):  # with these, one of the draws is the real order
        assert audited(current, reference=reference, windows=1, rng=seed).columns.loc["debt", "drifted"]
