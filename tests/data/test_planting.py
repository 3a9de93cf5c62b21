"""Each kind of planted change does what it says to its column, and nothing to the rest."""

import numpy as np
import pandas as pd
import pytest

import xdrift as xd


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.gamma(4, 2, 8000), "count": rng.poisson(3, 8000)})
    rows["shop"] = pd.Categorical(rng.choice(["a", "b", "c"], 8000))
    rows["y"] = rows["x"] + 3 * (rows["shop"] == "b") + rng.normal(size=8000)
    return rows.assign(date=pd.date_range("2024", periods=8000, freq="h")).set_axis([5, 6] * 4000)


@pytest.mark.parametrize("kind", ["shift", "link", "units", "empty", "stuck"])
def test_only_the_later_rows_of_one_column_change(table, kind):
    given = table.copy()
    planted = xd.plant(given, kind, "count", start=0.75, rng=0)
    assert given.equals(table) and planted.drop(columns="count").equals(table.drop(columns="count"))
    is_same = planted["count"].to_numpy() == table["count"].to_numpy()
    assert is_same[:6000].all() and is_same[6000:].mean() < 0.3


def test_sizes_are_standard_deviations_or_shares(table):
    moved = xd.plant(table, "shift", "x", size=-2)["x"] - table["x"]
    assert moved[4000:].to_numpy() == pytest.approx(-2 * table["x"][:4000].std())
    assert xd.plant(table, "empty", "shop", size=0.3, rng=0)["shop"].isna().sum() == 1200
    ratio = xd.plant(table, "units", "x", size=0.5, rng=0)["x"] / table["x"]
    assert ratio.round().value_counts().to_dict() == {1: 6000, 100: 2000}
    assert set(xd.plant(table, "stuck", "x")["x"][4000:]) == {table["x"].iloc[3999]}


def test_a_mix_moves_the_mean_and_keeps_whole_rows_and_the_clock(table):
    later = xd.plant(table, "mix", "x", size=0.8, label="y", rng=0)[4000:]
    assert (later["x"].mean() - table["x"][4000:].mean()) / table["x"].std() == pytest.approx(0.8, abs=0.1)
    assert len(later.drop(columns="date").merge(table.drop(columns="date"))) == 4000
    assert later["date"].equals(table["date"][4000:])


def test_a_link_keeps_the_values_and_reverses_their_effect(table):
    later = xd.plant(table, "link", "x", rng=0)[4000:]
    assert sorted(later["x"]) == sorted(table["x"][4000:])
    assert later["x"].corr(later["y"], method="spearman") < -0.85
    by_shop = xd.plant(table, "link", "shop", label="y", rng=0)[4000:].groupby("shop", observed=True)["y"]
    assert by_shop.mean()["b"] < by_shop.mean().max() - 2


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("drift", "x"), {}, "no kind of change 'drift'"),
        (("shift", "z"), {}, "no column 'z'"),
        (("shift", "shop"), {}, "does not hold numbers"),
        (("shift", "y"), {"label": "y"}, "is the label"),
        (("shift", "x"), {"start": 1}, "start is 1"),
        (("shift", "x"), {"start": 0}, "does not vary before the start"),
        (("empty", "x"), {"size": 2}, "from 0 to 1"),
        (("mix", "x"), {"size": 30}, "smaller size"),
    ],
)
def test_bad_input_gets_one_message(table, arguments, options, message):
    with pytest.raises(xd.InputError, match=message):
        xd.plant(table, *arguments, **options)
