import numpy as np
import pytest
from scipy import signal, stats

from xdrift.intervals import Estimate, Interval, share


def test_a_mean_gets_the_t_interval_of_its_batch_means():
    values = np.random.default_rng(0).normal(size=500)
    found = Estimate.mean(values).interval()
    expected = stats.ttest_1samp(values.reshape(10, 50).mean(axis=1), 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_a_difference_is_welch_across_windows_and_paired_within_one():
    a, b = np.random.default_rng(1).normal(size=(2, 10)) * [[1], [3]]
    for source, test in (("W2", stats.ttest_ind(a, b, equal_var=False)), ("W1", stats.ttest_rel(a, b))):
        found = (Estimate.mean(a, "W1") - Estimate.mean(b, source)).interval()
        assert (found.low, found.high) == pytest.approx(tuple(test.confidence_interval()))


def test_a_ratio_of_autocorrelated_means_is_covered():
    noise = signal.lfilter([1], [1, -0.9], np.random.default_rng(2).normal(size=(200, 2, 2000)))
    found = [(Estimate.mean(10 + a, "W1") / Estimate.mean(20 + b, "W2")).interval() for a, b in noise]
    assert 0.9 <= np.mean([each.low <= 0.5 <= each.high for each in found]) <= 0.99


def test_a_change_from_zero_is_undefined():
    assert f"{Estimate.mean(np.ones(20)) / Estimate.mean(np.zeros(20)) - 1:+.0%}" == "undefined"


def test_a_share_gets_wilsons_interval():
    expected = stats.binomtest(3, 20).proportion_ci(method="wilson")
    assert (share(3, 20).low, share(3, 20).high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.1, 0.3, "yes"),
        (-0.3, -0.1, "no"),
        (-0.01, 0.02, "no"),
        (-0.2, 0.3, "unclear"),
        (np.nan, np.nan, "unclear"),
    ],
)
def test_verdicts(low, high, verdict):
    assert Interval(0, low, high).judge(1, margin=0.05) == verdict
    assert Interval(0, -high, -low).judge(-1, margin=0.05) == verdict
