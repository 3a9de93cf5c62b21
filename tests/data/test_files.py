"""Several files as one table, and files that are cut short or too large."""

import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import xdrift as xd
from xdrift.data import files, limits, sources
from xdrift.data.options import Options
from xdrift.data.sources import pinned

TABLE = pd.DataFrame({"x": np.sin(np.arange(120)).round(4), "shop": np.resize(["a", "b"], 120)})


def test_a_partitioned_folder_is_one_table_in_the_order_of_its_numbers(tmp_path):
    table = TABLE.assign(part=np.repeat([1, 2, 10], 40), code=np.repeat(["007", "7", "7"], 40))
    table.to_parquet(tmp_path, partition_cols=["part", "code"], index=False)
    (tmp_path / "_SUCCESS").touch()
    data = xd.load(tmp_path, categories=["code"])
    assert data.table.to_numpy().tolist() == table.to_numpy().tolist() and len(data.checksums) == 3


@pytest.mark.parametrize("name", [None, "step"])
def test_parts_that_are_converted_together_keep_their_index_levels_and_gaps(tmp_path, name):
    table = TABLE.assign(count=pd.array([1, None, 3] * 40), town=np.repeat(list("pqr"), 40)).rename_axis(name)
    for start in (0, 40, 80):
        table[start : start + 40].astype({"town": "category"}).to_parquet(tmp_path / f"{start}.parquet")
    pd.testing.assert_frame_equal(xd.load(tmp_path, time=name).table, xd.load(table, time=name).table)


def test_a_list_of_files_is_one_table(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    TABLE[:50].to_csv(paths[0], index=False)
    TABLE[50:][["shop", "x"]].to_csv(paths[1], index=False)
    pd.testing.assert_frame_equal(xd.load(paths).table, xd.load(TABLE).table)
    TABLE[["x"]].to_csv(paths[1], index=False)
    for source, message in (
        (paths, "b.csv lacks the column 'shop'"),
        (paths[:1] * 2, "twice"),
        (paths[::-1], "b.csv lacks the column 'shop'"),
        (tmp_path, "b.csv lacks"),
    ):
        with pytest.raises(xd.InputError, match=message):
            xd.load(source)


def test_a_file_that_ends_in_mid_row_is_refused(tmp_path):
    path = tmp_path / "t.csv"
    text = TABLE.assign(y=1).to_csv(index=False, lineterminator="\n")
    path.write_text(text[:-1])
    assert len(xd.load(path).X) == 120
    path.write_text(text[:-3])
    with pytest.raises(xd.InputError, match="middle of row 121, which has 2 of 3"):
        xd.load(path)


def test_the_limit_on_rows_does_not_count_the_header(tmp_path, monkeypatch):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    monkeypatch.setattr(limits, "MAX_ROWS", 120)
    assert len(xd.load(tmp_path / "t.csv").X) == 120


def test_too_many_columns_are_refused_unparsed(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("c," * 6000 + "c\n1\n")
    monkeypatch.setattr(files.csv, "reader", None)
    with pytest.raises(xd.InputError, match="6,001 columns"):
        xd.load(tmp_path / "t.csv")


def test_repeated_text_is_measured_before_it_is_spelt_out(tmp_path):
    note = pa.DictionaryArray.from_arrays(np.zeros(50_000, "int32"), ["x" * 100_000])
    parquet.write_table(pa.table({"note": note}), tmp_path / "t.parquet", store_schema=False)
    with pytest.raises(xd.InputError, match="4 GiB, which is the limit"):
        xd.load(tmp_path / "t.parquet")


def test_a_stray_cell_far_from_the_table_is_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="openpyxl") as workbook:
        TABLE.to_excel(workbook, index=False)
        workbook.sheets["Sheet1"]["Z1048576"] = "x"
    with pytest.raises(xd.InputError, match="Z1048576.*Delete the stray"):
        xd.load(tmp_path / "t.xlsx")


def test_no_note_quotes_a_cell(tmp_path):
    table = TABLE.assign(date=pd.date_range("2024", periods=120).astype(str), y=np.arange(120) / 7).astype(
        object
    )
    for row, column in enumerate(["x", "date", "y"]):
        table.loc[row + 5, column] = "ring Ann"
    (tmp_path / "t.csv").write_text(table.to_csv(index=False) + "Checked by Ann\n")
    data = xd.load(tmp_path / "t.csv", time="date", label="y")
    assert len(data.notes) >= 4 and "Ann" not in str([data.notes, data.dropped])


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_every_part_of_a_folder_is_read_or_named(tmp_path, ending):
    folder = tmp_path / "exports"
    names = {
        "csv": ["1.csv", "linked/2.csv.gz", "linked/10.tsv"],
        "parquet": ["1.parquet", "linked/2.pq", "linked/10"],
    }
    (tmp_path / "archive").mkdir()
    (folder / "_temporary").mkdir(parents=True)
    (folder / "linked").symlink_to(tmp_path / "archive")
    for name, start in zip([*names[ending], f"_temporary/4.{ending}"], (0, 40, 80, 0)):
        getattr(TABLE[start : start + 40], f"to_{ending}")(folder / name, index=False)
    (folder / "README.md").write_text("Exports, by month")
    (folder / "_SUCCESS").touch()
    with pinned(folder, tmp_path):
        copied = xd.load(folder)
    for data in (xd.load(folder), copied):
        pd.testing.assert_frame_equal(data.table, xd.load(TABLE).table)
        assert f"Left out README.md, _temporary/4.{ending}," in data.notes[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "late.parquet").symlink_to("unmounted"), "late.parquet cannot be read"),
        (lambda folder: (folder / "late").symlink_to("unmounted"), "late cannot be read"),
        (lambda folder: (folder / "latest.parquet").symlink_to("a.parquet"), "one file twice"),
        (lambda folder: (folder / "again").symlink_to("."), "one file twice"),
        (lambda folder: TABLE.to_csv(folder / "late.csv"), "one of a.parquet and late.csv"),
        (lambda folder: TABLE.assign(month=3).to_parquet(folder, partition_cols=["month"]), "folder month="),
        (lambda folder: (folder / "_delta_log").mkdir(), "Delta"),
        (lambda folder: (folder / "v2.metadata.json").touch(), "Iceberg"),
        (lambda folder: (folder / "a.parquet").unlink(), "holds no table"),
    ],
)
def test_a_folder_that_may_not_be_whole_is_refused(tmp_path, spoil, message):
    TABLE.to_parquet(tmp_path / "a.parquet")
    spoil(tmp_path)
    with pytest.raises(xd.InputError, match=message):
        xd.load(tmp_path)


def test_a_subfolder_that_cannot_be_read_is_refused(tmp_path, monkeypatch):
    TABLE.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "locked").mkdir()
    scandir = os.scandir

    def without_rights(path):  # no mode locks out the superuser
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", without_rights)
    with pytest.raises(xd.InputError, match="locked cannot be read: Permission denied"):
        xd.load(tmp_path)


def test_a_folder_of_too_many_rows_is_refused_before_any_part_is_parsed(tmp_path, monkeypatch):
    for name in "ab":
        TABLE.to_parquet(tmp_path / f"{name}.parquet")
    monkeypatch.setattr(limits, "MAX_ROWS", 200)
    monkeypatch.setattr(files.File, "arrow_table", None)
    with pytest.raises(xd.InputError, match="240 rows"):
        xd.load(tmp_path)


def test_parts_in_two_precisions_have_the_same_values(tmp_path):
    TABLE.to_parquet(tmp_path / "a.parquet")
    TABLE.astype({"x": "float32"}).to_parquet(tmp_path / "b.parquet")
    values = xd.load(tmp_path).X["x"]
    assert values[:120].tolist() == values[120:].tolist()


def test_an_old_writers_last_day_is_a_placeholder(tmp_path):
    days = np.arange("2024-01-01", "2024-04-30", dtype="datetime64[D]").astype("datetime64[us]")
    days[7] = "9999-12-31"
    table = pa.table({"date": days, "x": TABLE["x"]})
    parquet.write_table(
        table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    data = xd.load(tmp_path / "t.parquet", time="date")
    assert len(data.X) == 119 and "placeholder" in data.notes[0]
    far = parquet.read_table(tmp_path / "t.parquet", coerce_int96_timestamp_unit="us").append_column(
        "step", [range(120)]
    )
    parquet.write_table(far, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert sources.cells_of(tmp_path / "t.parquet", Options(), "").column("date").max().year == 9999


@pytest.mark.parametrize("row", [5, 119])
def test_a_long_cell_is_read_wherever_it_stands(tmp_path, row):
    table = TABLE.assign(remark="fine")
    table.loc[row, "remark"] = "z" * 200_000
    table.to_csv(tmp_path / "t.csv", index=False)
    assert len(xd.load(tmp_path / "t.csv").X) == 120


def test_a_top_level_beside_a_sheets_numbers_is_a_level(tmp_path):
    TABLE.assign(rooms=[1, 2, 3, "3+"] * 30).to_excel(tmp_path / "t.xlsx", index=False)
    assert xd.load(tmp_path / "t.xlsx").table["rooms"][:4].tolist() == ["1", "2", "3", "3+"]


@pytest.mark.parametrize(
    ("row", "cells", "gap"),
    [(row, [None] * 3, gap) for row in (0, 5) for gap in ("", "NA")]
    + [(-1, [None] * 3, "NA"), (0, [None, "a", None], "")]
    + [(-1, [-1.5, None, None], ""), (-1, [None, "a", None], "")],
)
@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_row_of_gaps_is_a_row(tmp_path, ending, row, cells, gap):
    table = TABLE.assign(z=TABLE["x"] * 2)
    table.iloc[row] = cells
    path = tmp_path / f"t.{ending}"
    (table.to_csv if ending == "csv" else table.to_excel)(path, index=False, na_rep=gap)
    np.testing.assert_allclose(xd.load(path).X, table[["x", "z"]])


def test_blank_lines_are_no_rows_and_empty_rows_at_the_end_are_named(tmp_path):
    path = tmp_path / "t.csv"
    text = TABLE.assign(shop="two\n\nlines").to_csv(index=False, lineterminator="\n\n")
    path.write_text(text)
    assert len(xd.load(path).X) == 120
    path.write_text(text + ",\n,\n")
    with pytest.warns(UserWarning, match="Skipped the empty rows after row 241"):
        assert len(xd.anomaly_score(xd.grow_forest(TABLE[["x"]], 5), path)) == 120


def test_empty_rows_between_groups_do_not_cost_a_table_its_clock(tmp_path):
    table = TABLE.assign(date=pd.date_range("2024", periods=120))[::-1]
    table.mask(table["x"] > 0.8).to_excel(tmp_path / "t.xlsx", index=False)
    assert xd.load(tmp_path / "t.xlsx").X["x"].tolist() == TABLE["x"][TABLE["x"] <= 0.8].tolist()


def test_each_part_has_its_own_decimal_mark(tmp_path):
    TABLE.assign(v=["1,250", "12.5"] * 60).to_csv(tmp_path / "1.csv", index=False)
    TABLE.assign(v=["1.250", "12,5"] * 60).to_csv(tmp_path / "2.csv", index=False, sep=";", decimal=",")
    assert xd.load(tmp_path).X["v"].tolist() == [1250, 12.5] * 120


def test_a_code_is_one_level_though_a_part_has_it_among_numbers(tmp_path):
    TABLE.assign(v=["1.10", "2.10", "x"] * 40).to_csv(tmp_path / "1.csv", index=False)
    TABLE.assign(v=["1.10", "2.10"] * 60).to_csv(tmp_path / "2.csv", index=False)
    assert xd.load(tmp_path).table["v"].value_counts().to_dict() == {"1.10": 100, "2.10": 100, "x": 40}
