import numpy as np
import pandas as pd
import pytest

import xdrift as xd


def test_later_rows_change_nothing_that_was_fitted():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"a": rng.normal(size=500), "constant": 1.0, "sparse": np.nan, "clock": np.arange(500.0)}
    )
    table.loc[::7, "a"] = np.nan
    changed = table.copy()
    changed[300:] = rng.normal(50, 9, (200, 4))
    before, after = (xd.split(xd.load(each)) for each in (table, changed))
    assert before.features == after.features == ["a"] and before.dropped == after.dropped
    assert before.medians["a"] == after.medians["a"] == np.float32(table["a"][:300].median())
    np.testing.assert_array_equal(before.train.values, after.train.values)
    assert before.windows[0].X["a"][1] == before.medians["a"]
    assert before.fingerprint != after.fingerprint


def test_a_table_that_may_be_overwritten_is_filled_in_its_own_memory():
    data = xd.load("transactions", n_rows=2000)
    copied = xd.split(data)
    assert data.X.isna().any(axis=None)
    overwritten = xd.split(data, overwrite=True)
    assert overwritten.fingerprint == copied.fingerprint
    assert np.shares_memory(overwritten.rows.values, data.X.to_numpy())


def test_equal_times_keep_the_files_order():
    table = pd.DataFrame({"t": np.tile([2, 1], 50), "x": range(100)})
    assert xd.load(table, time="t").X["x"].tolist() == [*range(1, 100, 2), *range(0, 100, 2)]


@pytest.mark.parametrize("windows", [1, 7, 50])
def test_windows_are_equal_and_cover_every_row(windows):
    sizes = [len(period) for period in xd.split(xd.simulate("none", n_rows=2003, rng=0), windows=windows).all]
    assert (sizes[0], sum(sizes), len(sizes)) == (1201, 2003, windows + 1) and np.ptp(sizes[1:]) <= 1


def test_calendar_windows_are_whole_months(inputs):
    data = xd.load(inputs / "clean.csv", time="date")
    periods = xd.split(data, windows="months")
    assert [len(period) for period in periods.all] == [244, 30, 31, 30, 31, 34]
    assert "1 month(s) were joined" in periods.notes[-1]
    with pytest.raises(xd.InputError, match="need dates"):
        xd.split(xd.load(inputs / "clean.csv", drop="date"), windows="month")
    with pytest.raises(xd.InputError, match="Did you mean 'quarter'"):
        xd.split(data, windows="quater")


def test_recutting_gives_the_windows_of_a_fresh_split(inputs):
    data = xd.load(inputs / "column-goes-empty.csv", time="date", label="fraud")
    again, fresh = xd.split(data).recut(8), xd.split(data, windows=8)
    assert again.fingerprint == fresh.fingerprint
    pd.testing.assert_frame_equal(again.missing, fresh.missing)


def test_rows_that_share_a_time_are_not_cut_in_their_sorted_order():
    x = np.random.default_rng(0).normal(size=7000)
    rows = pd.DataFrame({"t": np.repeat(range(7), 1000), "x": x, "y": x > 0}).sort_values(["t", "x"])
    periods = xd.split(xd.load(rows, time="t", label="y"))
    assert np.diff(periods.edges).tolist() == [4200, 700, 700, 700, 700] and "dealt" in periods.notes[0]
    for each in (periods, periods.recut(7)):
        assert max(abs(period.X["x"].mean()) for period in each.all) < 0.2
        np.testing.assert_array_equal(each.rows.y, each.rows.X["x"] > 0)
        np.testing.assert_allclose(rows["x"].loc[each.data.index], each.rows.X["x"], rtol=1e-6)
        np.testing.assert_array_equal(rows["t"].loc[each.data.index], each.data.time)


@pytest.mark.parametrize("zone", ["Europe/Paris", "Asia/Kolkata"])
@pytest.mark.parametrize("start", ["2024-03-30 15:00", "2024-10-26 15:00"])
def test_hours_stay_hours_when_the_clocks_change(zone, start):
    time = pd.date_range(start, periods=900, freq="min", tz=zone)
    periods = xd.split(xd.load(pd.DataFrame({"t": time, "x": np.sin(range(900))}), time="t"), windows="hour")
    assert np.diff(periods.edges).tolist() == [540, *[60] * 6]


def test_sorting_the_rows_of_one_time_changes_no_period():
    rows = pd.DataFrame({"t": np.repeat(range(7), 50), "x": np.sin(range(350)), "serial": np.arange(350) / 3})
    first, second = (
        xd.split(xd.load(each, time="t", keep="serial")) for each in (rows, rows.sort_values("x"))
    )
    assert first.fingerprint == second.fingerprint
    assert "identifier" in xd.split(xd.load(rows, time="t")).dropped["serial"]
    with pytest.raises(xd.InputError, match="the same time"):
        xd.split(xd.load(rows.assign(t=1), time="t"))


def test_a_copy_of_the_label_is_no_feature_but_a_good_predictor_is():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    y = x > 1
    copies = {
        "word": np.where(y, "yes", "no"),
        "opposite": 1 - y,
        "loss": y * rng.exponential(size=600),
        "recovered": np.where(y, rng.normal(size=600), np.nan),
        "status": np.where(y, "lost", rng.choice(["paid", "open"], 600)),
    }
    rows = pd.DataFrame({"y": y, "x": x, "hint": x + rng.normal(0, 0.3, 600) > 1, **copies})
    periods = xd.split(xd.load(rows, label="y"))
    assert periods.features == ["x", "hint"] and "copy of the label" in periods.dropped["loss"]
    assert "loss" in xd.split(xd.load(rows, label="y", keep="loss")).features
    assert xd.split(xd.load(rows[["x", "hint"]].assign(cents=100 * x), label="x")).features == ["hint"]
