import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import xdrift as xd
from tests import naive


def shift(a, b):
    return xd.covariate_shift(pd.DataFrame({"x": a}), pd.DataFrame({"x": b})).loc["x"]


@pytest.mark.parametrize(
    ("n", "m", "move"), [(30, 17, 1), (900, 400, 0.1), (20_000, 900, 0.1), (40_000, 12_000, 0.05)]
)
@pytest.mark.parametrize("digits", [1, 9])
def test_statistics_equal_scipys(n, m, move, digits):
    rng = np.random.default_rng(n)
    a, b = rng.normal(size=n).round(digits), rng.normal(move, 1.05, m).round(digits)
    found, expected = shift(a, b), stats.ks_2samp(a, b)
    assert found["ks"] == pytest.approx(expected.statistic, abs=1e-12)
    assert found["p_value"] == pytest.approx(expected.pvalue, rel=1e-3, abs=0)
    assert found["js"] == pytest.approx(naive.js(a, b))
    assert found["wasserstein"] == pytest.approx(stats.wasserstein_distance(a, b) / a.std())


def test_psi_by_hand():
    found = shift(np.arange(100_000), np.r_[np.arange(100_000), np.zeros(100_000)])["psi"]
    assert found == pytest.approx(0.45 * np.log(5.5) + 9 * 0.05 * np.log(2), rel=1e-3)


def test_nearly_equal_and_constant_samples_have_no_divergence():
    a = np.random.default_rng(0).normal(size=1000)
    assert 0 <= shift(a, a + 1e-13)["js"] < 1e-9
    assert shift(np.ones(50), np.ones(20))[["ks", "js", "p_value", "psi"]].tolist() == pytest.approx(
        [0, 0, 1, 0], abs=0.05
    )


def test_a_huge_outlier_does_not_hide_a_shift():
    a, b = np.random.default_rng(0).normal(size=(2, 1000)) + [[0], [1]]
    a[0] = 1e30
    assert shift(a, b)["js"] > 0.1 and shift(a, b)["p_value"] < 1e-9


def test_a_rare_flag_gets_a_test_of_counts():
    found = shift(np.arange(500) < 5, np.arange(500) < 25)
    assert found["p_value"] == pytest.approx(stats.fisher_exact([[495, 5], [475, 25]]).pvalue)
    assert found["p_value"] < 0.001 < 0.5 < found["ks_p_value"]


def test_a_column_that_goes_empty_has_drifted():
    found = shift(np.arange(50.0), np.full(20, np.nan))
    assert (found["ks"], found["missing_current"]) == (1, 1) and found["p_value"] < 1e-9


def test_wide_tables_match_by_name_and_are_corrected():
    a, b = (pd.DataFrame(x).add_prefix("v") for x in np.random.default_rng(0).normal(size=(2, 99, 40)))
    found = xd.covariate_shift(a, b[b.columns[::-1]])
    expected = stats.ks_2samp(a, b).pvalue
    np.testing.assert_allclose(found["p_value"], expected)
    np.testing.assert_allclose(found["p_adjusted"], stats.false_discovery_control(expected))


def test_the_alarm_is_quiet_on_autocorrelated_rows_where_ks_is_not():
    runs = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(60, 2800, 4)), axis=1)
    alarms = [xd.calibrated_alarm(X[:2400], X[2400:], n_permutations=199, rng=0).fired for X in runs]
    plain = [xd.covariate_shift(X[:2400], X[2400:])["p_adjusted"].min() < 0.05 for X in runs[:10]]
    assert np.mean(alarms) <= 0.12 and np.mean(plain) >= 0.8


def test_the_alarm_names_what_moved_and_its_ks_is_scipys():
    a, b = np.split(np.random.default_rng(0).normal(size=(3500, 5)), [3000])
    b[:, 1] += 0.5
    alarm = xd.calibrated_alarm(a, b, rng=0)
    assert alarm.fired and alarm.features == [1] and alarm.interval().low > 0
    np.testing.assert_allclose(alarm.ks, stats.ks_2samp(a, b).statistic, atol=1 / 128)


def test_the_alarm_sees_a_flag_go_missing():
    flag = (np.arange(700) % 50 == 0)[:, None].astype(float)
    assert not xd.calibrated_alarm(flag[:600], flag[600:], rng=0).fired
    assert xd.calibrated_alarm(flag[:600], flag[600:] * np.nan, rng=0).fired
