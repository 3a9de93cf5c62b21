import numpy as np
import pandas as pd
import pytest

import xdrift as xd


def cut(rows, **options):
    return xd.split(xd.load(rows, **options))


def table(rows=200, **columns):
    noise = np.random.default_rng(0).normal(size=rows)
    return pd.DataFrame({name: np.resize(cells, rows) for name, cells in columns.items()}).assign(x=noise)


@pytest.mark.parametrize(
    "levels",
    [
        ["web", "shop"],
        ["1 vehicle"] * 47 + ["2 vehicles", "3 to 4", "more than 8"],
        ["0", "1", "2", "3+"],
        ["18-24", "25-34", "65+"],
        ["< 1 year", "1 year", "2 years", "3 years", "10+ years"],
        ["3G", "4G", "5G"],
        ["A11", "A12"],
        ["Yes", "No"],
        [True, False],
    ],
)
def test_repeating_levels_are_a_category_whatever_they_look_like(tmp_path, levels):
    table(c=levels).to_csv(tmp_path / "t.csv", index=False)
    for data in (xd.load(table(c=levels)), xd.load(tmp_path / "t.csv")):
        assert data.table["c"].dtype == "category" and list(data.table) == ["c", "x"] and not data.dropped
        assert data.table["c"].tolist() == table(c=levels)["c"].tolist()


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("remark", [f"said {i} things" for i in range(200)], "free text"),
        ("remark", [f"said {i}" if i % 3 == 0 else "ok" for i in range(200)], "free text"),
        ("customer_id", [f"C{i}" for i in range(50)], "identifier"),
        ("opened", ["2024-01-05", "2024-02-05"], "not numeric"),
    ],
)
def test_free_text_identifiers_and_dates_are_left_out_unless_named(name, cells, reason):
    assert reason in xd.load(table(**{name: cells})).dropped[name]
    assert xd.load(table(**{name: cells}), categories=name).categories == [name]


def test_levels_that_look_the_same_are_the_same():
    data = xd.load(table(c=["café bar", "café\xa0bar", " cafe\u0301 bar", "web"]))
    assert data.table["c"].value_counts().to_dict() == {"café bar": 150, "web": 50}


def test_numbers_with_placeholders_stay_numbers():
    data = xd.load(table(stars=["1", "2", "3", "unknown", "?", "#DIV/0!", "4", "5"]))
    assert not data.categories and data.X["stars"].isna().mean() == 3 / 8


def test_codes_are_a_category_when_the_user_says_so(tmp_path):
    table(branch=[7, 30], zip=["007", "7"]).to_csv(tmp_path / "t.csv", index=False)
    data = xd.load(tmp_path / "t.csv")
    assert data.categories == ["zip"] and data.X.iloc[:2, :2].to_numpy().tolist() == [[7, 7], [30, 7]]
    data = xd.load(tmp_path / "t.csv", categories=["BRANCH", "zip"])
    assert data.table.iloc[:2, :2].to_numpy().tolist() == [[7, "007"], [30, "7"]] and list(data.X) == ["x"]


def test_a_forest_sees_a_levels_share_of_the_training_period():
    cells = ["a", "a", "a", "b", None] * 24 + ["b", "new", None, "a"] * 20
    data = xd.load(table(c=cells))
    assert xd.split(data, categories=False).features == ["x"]
    periods = xd.split(data)
    assert periods.features == ["c", "x"] and periods.categories == ["c"]
    assert periods.windows[0].X["c"][:4].tolist() == [0.25, 0, 0.75, 0.75]
    assert (periods.medians["c"], periods.typical["c"]) == (0.75, "a")
    assert periods.missing["c"].tolist() == [0.2, 0.25, 0.25, 0.25, 0.25]
    pd.testing.assert_frame_equal(periods.rows.table, data.table, check_dtype=False)
    assert periods.fingerprint != cut(table(c=[c and c + "s" for c in cells])).fingerprint


def test_equally_common_levels_stay_apart():
    seen = cut(table(c=["a", "b", "c"])).train.X["c"]
    assert seen.nunique() == 3 and np.abs(seen - 1 / 3).max() < 1 / len(seen)


def test_a_category_that_starts_to_move_is_reported():
    periods = cut(table(c=["a"] * 165 + ["b"] * 35))
    assert periods.features == ["x"] and periods.moved["c"].tolist() == [0, 0, 0, 0.75, 1]


def test_a_label_may_be_a_number():
    periods = cut(table(price=["$0.00", "$1.00", "$2.50", "$1,200.00", "pending"]), label="price")
    assert periods.numeric_label and not periods.has_labels
    np.testing.assert_array_equal(periods.train.y[:5], [0, 1, 2.5, 1200, np.nan])
    assert xd.load(table(grade=range(5)), label="grade", positive=4).y.mean() == 0.2
    with pytest.raises(xd.InputError, match="--positive"):
        xd.load(table(grade=[1, 2]), label="grade")


def test_calendar_columns_restate_the_clock_and_prices_do_not():
    day = pd.date_range("2022-01-01", periods=800)
    calendar = {
        "yr": day.year - 2022,
        "m": day.month,
        "Month": day.month_name(),
        "season": day.month % 12 // 3,
    }
    built = np.random.default_rng(0).integers(1990, 2020, 800)
    rows = table(800, **calendar, fee=day.year * 0.5, rate=np.sqrt(day.month + day.year), year=built)
    assert xd.load(rows.assign(date=day), time="date").calendar == tuple(calendar)
    assert xd.load(rows).calendar == ("yr", "Month", "season")
    seldom = rows.assign(date=day.normalize(), waited=np.r_[1:6, np.zeros(795)])
    assert "waited" not in xd.load(seldom, time="date").calendar


def test_letter_case_makes_no_level_unless_the_user_says_so():
    rows = table(c=["web", "web", "WEB", "shop", "a", "A", "a", "a"])
    data = xd.load(rows)
    assert data.table["c"].value_counts().to_dict() == {"web": 75, "shop": 25, "a": 75, "A": 25}
    assert "25 cell(s)" in data.notes[-1] and xd.load(rows, categories="c").table["c"].nunique() == 5


def test_names_of_months_are_a_calendar_column_though_they_lag():
    day = pd.date_range("2022-01-01", periods=800)
    rows = table(800, MonthClaimed=(day + pd.Timedelta(days=4)).strftime("%b")).assign(date=day)
    assert xd.load(rows).calendar == xd.load(rows.drop(columns="date")).calendar == ("MonthClaimed",)


@pytest.mark.parametrize(
    ("usual", "odd"), [("{}k", "900"), ("{}%", "0.2"), ("${}", "€10"), ("EUR {}", "£10")]
)
def test_a_number_on_another_scale_or_in_another_currency_is_a_gap(usual, odd):
    data = xd.load(table(v=[*map(usual.format, range(198)), "0", odd]))
    np.testing.assert_array_equal(data.X["v"], [*range(198), 0, np.nan])
    assert "1 unreadable cell(s)" in data.notes[-1]


def test_a_currencys_sign_and_code_are_one():
    assert xd.load(table(v=["$1", "USD 2", "-$3", "4"])).X["v"][:4].tolist() == [1, 2, -3, 4]


def test_levels_where_the_first_table_has_numbers_are_not_made_gaps():
    pair = table(rooms=[1, 2]), table(rooms=["1", "2", "3+"])
    with pytest.raises(xd.InputError, match="'rooms'.*--categories"):
        xd.covariate_shift(*pair)
    assert xd.covariate_shift(*pair, categories="rooms").loc["rooms", "unseen"] == 0.33
