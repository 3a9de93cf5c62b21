"""What the audit's reader hands to a model, against the model's own output on the original table."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import Booster, LGBMClassifier

import xdrift as xd
from xdrift.checks.audit.inputs import Inputs
from xdrift.data.options import Options
from xdrift.data.windows import cut

LIGHT = {"n_estimators": 5, "num_leaves": 6, "verbose": -1, "n_jobs": 1}


def rows(n=240, **columns):
    noise = np.random.default_rng(0).normal(size=n).round(4)
    return pd.DataFrame({"x": noise} | {name: np.resize(cells, n) for name, cells in columns.items()})


def days(n=240):
    return pd.date_range("2024-01-01", periods=n)


def read(model, table, *, reader=None, **options):
    return Inputs(model, table, Options(**options), **reader or {}).reference


def saved(table, folder, name="t.csv", **options):
    path = folder / name
    if name.endswith("xlsx"):
        table.to_excel(path, index=False)
    else:
        table.to_csv(path, index=False, **options)
    return path


def just_x(table):
    return table["x"]


def test_a_table_in_memory_reaches_the_model_untouched():
    table = rows(code=["007", "7"], ratio=[np.inf, 1.0], count=[1, 2], flag=[True, False])
    table = table.assign(
        born=days()[np.arange(240) * 7 % 240], remark=[f"said {i} things" for i in range(240)]
    )
    reader = Inputs(just_x, table, Options())
    source = reader.reference
    pd.testing.assert_frame_equal(source.table, table)
    assert source.view["code"].tolist()[:2] == ["007", "7"] and source.view["ratio"].isna().mean() == 0.5
    assert source.view["born"][0] == 19723 and reader.calendar(source) == {"born"}
    assert reader.of_kind("text") == ["remark"] and source.view["remark"][0] == len("said 0 things")


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize(
    "levels",
    [
        ["NA", "EU", "null"],
        ["007", "7", "07"],
        ["1.0", "1", "2"],
        [" a", "a", "b"],
        [3, 10, 20],
        ["2024-01-31", "2024-02-29", "03/04/2024"],
        [True, False],
    ],
)
def test_a_file_spells_the_levels_that_the_model_knows(tmp_path, name, levels):
    table = rows(c=levels).astype({"c": "category"})
    model = LGBMClassifier(**LIGHT).fit(table, table["c"] == levels[0])
    source = read(model, saved(table, tmp_path, name))
    assert source.table["c"].tolist() == source.view["c"].tolist() == table["c"].tolist()
    np.testing.assert_allclose(xd.adapt(model).score(source.table), model.predict_proba(table)[:, 1])


def test_a_files_names_are_matched_though_the_model_has_respelt_their_spaces(tmp_path):
    table = rows(y=[1, 2, 3], z=[5, 6]).set_axis(["a b", " a", "A"], axis="columns")
    model = LGBMClassifier(**LIGHT).fit(table, table["a b"] > 0)
    np.testing.assert_array_equal(read(model, saved(table, tmp_path)).table, table)


def test_a_typed_reference_settles_a_file_and_a_guess_is_said(tmp_path):
    table = rows(region=["NA", "EU"], postcode=["01067", "10115"], plan=["1.0", "2.0"])
    path = saved(table, tmp_path)
    current = Inputs(just_x, table, Options()).read(path, "current")
    assert current.table.to_numpy().tolist() == table.to_numpy().tolist() and not current.notes(
        are_cautions=True
    )
    guessed = read(just_x, path)
    assert guessed.table["postcode"][0] == "01067" and guessed.table["plan"][0] == 1
    assert (
        "'region', 'postcode' as levels" in guessed.notes(are_cautions=True)[0]
        and "NA was taken" in guessed.notes(are_cautions=True)[1]
    )


def test_another_letter_case_stays_as_the_model_sees_it_and_is_said():
    reader = Inputs(just_x, rows(c=["web", "shop"]), Options())
    current = reader.read(rows(c=["web", "SHOP"]), "current")
    assert current.table["c"][1] == "SHOP" and "120 cell(s)" in current.notes(are_cautions=True)[0]


def test_a_stray_word_among_numbers_is_a_gap_and_is_not_quoted():
    current = rows().astype(object)
    current.loc[7, "x"] = "ring Ann"
    source = Inputs(just_x, rows(), Options()).read(current, "current")
    assert np.isnan(source.table["x"][7]) and "row 8" in source.notes(are_cautions=True)[0]
    assert "Ann" not in str([source.notes(are_cautions=True), source.data.notes])


def test_a_class_is_a_label_whatever_it_is_called(tmp_path):
    table = rows(y=["NA", "pending", "ok"])
    model = LGBMClassifier(**LIGHT).fit(table[["x"]], table["y"])
    table.loc[0, "y"] = "?"
    for given in (table, saved(table, tmp_path)):
        source = read(model, given, label="y", positive="Pending")
        np.testing.assert_array_equal(source.labels[:4], [np.nan, 1, 0, 0])
        assert source.data.classes[1:4].tolist() == ["pending", "ok", "NA"]


@pytest.mark.parametrize(("positive", "meant"), [(None, 2), (1, 1), ("2", 2)])
def test_a_booster_numbers_its_classes_in_sorted_order(positive, meant):
    table = rows().assign(y=lambda t: 1 + (t["x"] > 0))
    model = LGBMClassifier(**LIGHT).fit(table[["x"]], table["y"])
    reader = Inputs(
        Booster(model_str=model.booster_.model_to_string()), table, Options(label="y", positive=positive)
    )
    np.testing.assert_array_equal(reader.reference.labels, table["y"] == meant)
    np.testing.assert_allclose(reader.model.score(table), model.predict_proba(table[["x"]])[:, meant - 1])


def test_labels_in_another_code_need_their_positive_class():
    table = rows(y=[0, 1])
    model = LGBMClassifier(**LIGHT).fit(table[["x"]], table["y"])
    assert read(model, rows(y=["no", "Yes"]), label="y").labels[:2].tolist() == [0, 1]
    assert read(model, rows(y=["good", "bad"]), label="y", positive="bad").labels[:2].tolist() == [0, 1]
    with pytest.raises(xd.InputError, match="Code the labels as they were"):
        read(model, rows(y=[1, 2]), label="y")


def test_a_log_has_its_scores_shap_values_and_segments_in_time_order():
    log = rows(shop=[7, 30], y=[0, 1]).assign(date=days(), row_id=range(240), p=np.linspace(0, 1, 240))
    log = log.assign(s_x=log["x"] / 2)
    settings = {"score": "p", "segments": ["shop"]}
    source = read(None, log[::-1], label="y", reader=settings | {"shap_prefix": "s_"})
    np.testing.assert_array_equal(source.logged, log["p"])
    np.testing.assert_array_equal(source.shap["x"], source.view["x"] / 2)
    assert list(source.view) == ["x"] and source.segments["shop"][:2].tolist() == ["7", "30"]
    assert list(read(None, log.drop(columns="s_x"), label="y", reader=settings).view) == ["x", "shop"]
    assert read(None, log[["date", "p"]], reader={"score": "p"}).view.shape == (240, 0)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (rows(score=[0.5]), {"score": "scoer"}, "Did you mean 'score'"),
        (rows(p=["high"]), {"score": "p"}, "must hold numbers"),
        (rows(p=[0.5]), {"score": "p", "shap_prefix": "s_"}, "lacks SHAP values"),
        (rows(2000, p=[0.5]), {"score": "p", "segments": ["x"]}, "the limit is 1,000"),
        (rows(p=[0.5]).assign(x=np.nan), {"score": "p"}, "is empty"),
    ],
)
def test_a_bad_log_gets_one_message(table, settings, message):
    with pytest.raises(xd.InputError, match=message):
        read(None, table, reader=settings)


def test_sorting_an_export_changes_nothing_for_either_model():
    table = rows(flag=[0, 1]).assign(date=days(2).repeat(120))
    first, second = (read(just_x, each) for each in (table, table.sort_values(["date", "x"])))
    pd.testing.assert_frame_equal(first.table, second.table)
    assert abs(np.corrcoef(second.table["x"], range(240))[0, 1]) < 0.2
    np.testing.assert_array_equal(table["x"].iloc[first.positions], first.table["x"])
    other = read(LGBMClassifier(**LIGHT).fit(table[["x"]], table["flag"]), first)
    np.testing.assert_array_equal(other.positions, first.positions)


def test_a_function_gets_the_clock_only_if_it_asks():
    table = rows().assign(date=days())
    assert list(read(lambda t: t.sum(axis="columns"), table).table) == ["x"]
    assert list(read(lambda t: t["x"] + t["date"].dt.day, table).table) == ["x", "date"]


def test_calendar_windows_cover_empty_periods_too():
    table = rows().assign(date=days())
    windows = cut(read(just_x, table[table["date"].dt.month != 2][:70]).data, "month")
    assert [tuple(each) for each in windows] == [
        ("2024-01", 0, 31),
        ("2024-02", 31, 31),
        ("2024-03", 31, 62),
        ("2024-04", 62, 70),
    ]


def test_the_table_of_features_is_read_as_text(tmp_path):
    (tmp_path / "features.csv").write_text("feature,name,group\nx,NA,1\nz,007,1\n")
    table = rows(z=[1, 2, 3])
    audit = xd.audit(lambda t: t["x"] + t["z"], table, table, features=tmp_path / "features.csv", rng=0)
    assert audit.about["names"] == {"x": "NA", "z": "007"} and set(audit.rows["reason_1"]) == {"1"}
