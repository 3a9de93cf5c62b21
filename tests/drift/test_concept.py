import numpy as np
import pytest

import xdrift as xd
from xdrift.drift import concept


def residual_p(scenario, seed):
    periods = xd.split(xd.simulate(scenario, n_rows=20_000, rng=seed))
    train, last = periods.train, periods.windows[-1]
    return xd.residual_test(train.X, train.y, last.X, last.y, rng=seed).p_value


def test_the_residual_test_tells_concept_drift_from_covariate_shift():
    assert sum(residual_p("concept", seed) < 0.05 for seed in range(5)) == 5
    assert sum(residual_p("sudden", seed) < 0.05 for seed in range(12)) <= 2


def test_the_residual_test_refuses_too_few_or_odd_labels():
    X, y = np.zeros((60, 2)), np.arange(60) % 2.0
    with pytest.raises(xd.InputError, match="Only 0 labelled"):
        xd.residual_test(X, y, X, y * np.nan)
    with pytest.raises(xd.InputError, match="0, 1 or NaN"):
        xd.residual_test(X, y, X, y + 1)


@pytest.mark.parametrize(("flip", "fires"), [(True, True), (False, False)])
def test_paper_as_tests_find_a_reversed_label_and_no_other(flip, fires):
    a, b = np.random.default_rng(0).normal(size=(2, 300, 2))
    before, after = (a, 1.0 * (a[:, 0] > 0)), (b, 1.0 * ((b[:, 0] > 0) != flip))
    effort = concept.Effort(trees=5, drop_trees=5, permutations=24)
    for result in (
        concept.conditional_test(before, after, effort, 0),
        concept.performance_drop_test(before, [after], effort, 0)[0],
    ):
        assert (result["p_value"] == 1 / 25) if fires else (result["p_value"] > 0.1)


def test_sequential_p_values_by_hand():
    null = iter(np.tile([[1.0, 1.0], [-1.0, -1.0]], (50, 1)))
    draw = lambda count: [next(null) for _ in range(count)]  # noqa: E731
    p, used = concept._p_values(np.array([0.0, 2.0]), draw, concept.Effort(), 10)
    assert p.tolist() == [10 / 19, 1 / 100] and used.tolist() == [19, 99]
