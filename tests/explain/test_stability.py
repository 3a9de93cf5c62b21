import numpy as np
import pandas as pd
import pytest
from scipy import signal

import xdrift as xd
from xdrift.explain import band
from xdrift.explain.stability_score import diagnose, persistence, running_stability, trend
from xdrift.stats.blocks import shuffled

PHI, WEIGHTS = pd.DataFrame({"a": [0.5, 1, -0.5, 0.25]}), np.array([0.9, 0.8, 0.6, 1])


def test_the_worked_examples():
    assert trend(PHI["a"], 0.7).tolist() == pytest.approx([0.5, 0.65, 0.305, 0.2885])
    assert xd.stability_score(PHI)["a"] == pytest.approx(0.706002, abs=1e-6)
    assert xd.stability_score(PHI, WEIGHTS)["a"] == pytest.approx(0.818285, abs=1e-6)
    assert xd.stability_score(PHI.to_numpy() * 10)[0] == pytest.approx(-1.939983, abs=1e-6)


@pytest.mark.parametrize("labels", [list("wxyz"), [0, 1, 2, 3], [3, 1, 0, 2]])
def test_weights_are_paired_with_the_windows_by_label(labels):
    phi = PHI.set_axis(labels)
    weights = pd.Series(WEIGHTS, labels)
    for reordered in (weights[::-1], weights.sort_index(), weights[::-1].to_dict()):
        assert xd.stability_score(phi, reordered)["a"] == pytest.approx(0.818285, abs=1e-6)
        assert xd.stability_score(phi["a"], reordered)["a"] == pytest.approx(0.818285, abs=1e-6)
    with pytest.raises(xd.InputError, match="row labels of weights"):
        xd.stability_score(phi, weights.set_axis(list("abcd")))


@pytest.mark.parametrize("kind", ["Float64", "double[pyarrow]", object])
def test_any_type_of_number_gives_the_same_score(kind):
    weights = pd.Series(WEIGHTS).astype(kind)
    assert xd.stability_score(PHI.astype(kind), weights)["a"] == pytest.approx(0.818285, abs=1e-6)
    with pytest.raises(xd.InputError, match="none missing"):
        xd.stability_score(PHI, weights.shift())


def test_the_running_score_is_the_score_so_far():
    expected = [xd.stability_score(PHI[:t], WEIGHTS[:t])["a"] for t in (2, 3, 4)]
    assert running_stability(PHI, WEIGHTS)["a"].tolist() == pytest.approx(expected)


def test_the_scaled_score_ignores_units_and_the_level_of_performance():
    expected = xd.stability_score(PHI, WEIGHTS, scaled=True)["a"]
    assert xd.stability_score(PHI * 1000, WEIGHTS / 2, scaled=True)["a"] == pytest.approx(expected)
    assert expected == pytest.approx(xd.stability_score(PHI / 0.5625, WEIGHTS / 0.825)["a"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((PHI[:1],), "at least 2"),
        ((PHI, [1, 1]), "4 numbers"),
        ((PHI, WEIGHTS * np.nan), "missing"),
        ((PHI, WEIGHTS * np.inf), "4 numbers"),
        ((PHI, list("abcd")), "not numeric"),
        ((PHI, None, 2), "decay"),
        ((PHI, None, "0.7"), "decay"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(xd.InputError, match=cause):
        xd.stability_score(*arguments)


def test_diagnosis_and_persistence():
    names = diagnose([True, True, False, False], [False, True, False, True])
    assert names == ["dependable", "robust to drift", "unstable model", "adapting to drift"]
    table = pd.DataFrame({"swings": [2, 0, 2, 0], "flat": 1})
    assert persistence(table, table).loc["swings"].tolist() == pytest.approx([1, -0.75, 1 / 3])


def test_blocks_stay_whole_and_grow_with_autocorrelation_but_not_with_drift():
    order = shuffled(np.arange(60) // 6, np.random.default_rng(0)).reshape(10, 6)
    assert (np.diff(order) == 1).all() and sorted(order[:, 0]) == list(range(0, 60, 6)) != list(order[:, 0])
    noise = np.random.default_rng(0).normal(size=(10, 400, 2))
    assert band.block_length(list(noise + np.arange(10)[:, None, None])) == 5
    assert 130 < band.block_length(list(signal.lfilter([1], [1, -0.9], noise, axis=1))) < 220


def test_a_band_leaves_a_twentieth_on_each_side():
    low, high = band.band(np.arange(1.0, 40)[:, None])
    assert (low.item(), high.item()) == (2, 38)
