import gzip
import re
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from tests.data import degenerate, spelt
from xdrift.data import limits


@pytest.fixture(scope="module")
def clean(inputs):
    return pd.read_csv(inputs / "clean.csv", parse_dates=["date"])


@pytest.fixture
def read(tmp_path):
    def load(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return xd.load(tmp_path / name, **{"time": "date", "label": "fraud"} | options)

    return load


def assert_same(data, clean):
    np.testing.assert_allclose(data.X, clean.drop(columns=["date", "fraud"]), rtol=1e-12)
    np.testing.assert_array_equal(data.y, clean["fraud"])
    assert data.time.dt.tz_localize(None).tolist() == clean["date"].tolist()


def csv(table, **options):
    return table.to_csv(index=False, **options)


@pytest.mark.parametrize("name", ["clean", "day-first", "european", "shuffled", "word-labels"])
def test_files_that_hold_the_clean_table(inputs, clean, name):
    data = xd.load(inputs / f"{name}.csv", time="date", label="fraud")
    assert_same(data, clean)
    assert [len(period) for period in xd.split(data).all] == [240, 40, 40, 40, 40]
    assert (data.X.shape[1], data.y.sum(), data.notes, data.dropped) == (6, 31, [], {})


def spelled(column, spell, **options):
    return lambda table: csv(table.assign(**{column: table[column].map(spell)}), **options)


SPELLINGS = {
    "tabs in UTF-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "Windows-1252": lambda t: csv(t.rename(columns={"age": "âge"}), lineterminator="\r\n").encode("cp1252"),
    "old Mac": lambda t: csv(t, lineterminator="\r"),
    "title and total": lambda t: "Orders, 2024\n\n" + csv(t) + "Total,1,2,3,4,5,6,7\n",
    "units": lambda t: csv(t).replace("\n", "\n,EUR,km,n,years,EUR,,\n", 1),
    "group names": lambda t: "when,what,what,who,who,who,who,label\n" + csv(t),
    "trailing separator": lambda t: csv(t).replace("\n", ",\n") + ",,,,,,,,\n",
    "capitals and spaces": lambda t: csv(t.rename(columns=lambda name: f" {name.upper()} ")),
    "month first": lambda t: csv(t, date_format="%m/%d/%Y %I:%M %p"),
    "short year": lambda t: csv(t, date_format="%d.%m.%y"),
    "month name": lambda t: csv(t, date_format="%d %b %Y"),
    "zones": spelled("date", lambda day: day.tz_localize("Europe/Paris").isoformat()),
    "accounting": spelled("balance", lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}"),
    "typographic minus": lambda t: spelled("balance", lambda x: str(x).replace("-", "−"))(
        t.replace({"fraud": {0: "no", 1: "yes"}})
    ),
    "trailing minus": spelled("balance", lambda x: f"{abs(x)}-" if x < 0 else x),
    "unit": spelled("distance", lambda x: f"{x} km"),
    "grouped": spelled(
        "amount", lambda x: f"{x:_.2f}".replace(".", ",").replace("_", "."), sep=";", decimal=","
    ),
    "flags": spelled("abroad", {0: "No", 1: "Yes"}),
    "true and false": spelled("fraud", {0: "FALSE", 1: "True"}),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ordinary_spellings_give_the_clean_table(read, clean, spelling):
    assert_same(read(SPELLINGS[spelling](clean)), clean)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.tsv.bz2", "t.csv.xz", "t.zip", "t.parquet", "T.XLSX"])
def test_formats(tmp_path, clean, name):
    path = tmp_path / name
    if "parquet" in name:
        clean.set_index("date").to_parquet(path)
    elif "XLSX" in name:
        with pd.ExcelWriter(path, engine="openpyxl") as workbook:
            pd.DataFrame({"Read me": ["Orders"]}).to_excel(workbook, sheet_name="Cover")
            clean.to_excel(workbook, index=False, startrow=2, startcol=1)
    else:
        clean.to_csv(path, index=False, sep="\t" if "tsv" in name else ",")
    assert_same(xd.load(path, time="date", label="fraud"), clean)


def test_months_with_a_point_are_not_numbers(read):
    assert read("date,x,fraud\n01.2025,2,0\n12.2024,1,0\n").X["x"].tolist() == [1, 2]


def test_a_frames_odd_column_types():
    frame = pd.DataFrame(
        {
            "money": [Decimal("1.5"), None],
            "flag": [True, None],
            "level": pd.Categorical([3, 4]),
            "wait": pd.to_timedelta([1, 2], "min"),
            "tags": [["a"], []],
            "seen": pd.to_datetime(["2024-01-01", None], utc=True),
        }
    )
    data = xd.load(frame)
    assert data.X.iloc[0].to_dict() == {"money": 1.5, "flag": 1, "level": 3, "wait": 60}
    assert list(data.dropped) == ["tags", "seen"]


def test_a_frame_is_read_and_left_alone(clean):
    frame = clean[::-1].convert_dtypes()
    before = frame.copy()
    assert_same(xd.load(frame, time="date", label="fraud"), clean)
    pd.testing.assert_frame_equal(frame, before)


def test_what_is_ambiguous_is_refused_until_an_option_settles_it(inputs, read, clean):
    with pytest.raises(xd.InputError, match="Day and month cannot be told apart.*--date-format"):
        xd.load(inputs / "ambiguous-dates.csv", time="date")
    assert xd.load(inputs / "ambiguous-dates.csv", time="date", date_format="%d/%m/%Y").time[1].day == 2

    text = "date;x;fraud\n1;1.234;0\n2;987;1\n"
    with pytest.raises(xd.InputError, match="'1.234'.*--decimal"):
        read(text)
    assert [read(text, decimal=mark).X["x"][0] for mark in ".,"] == [1.234, 1234]

    text = spelled("fraud", {0: "None", 1: "Stolen"})(clean)
    with pytest.raises(xd.InputError, match="'none', 'stolen'.*--positive"):
        read(text)
    assert_same(read(text, positive="Stolen"), clean)
    assert list(read("date,цена,fraud\n1,2,0\n".encode("cp1251"), encoding="cp1251").X) == ["цена"]


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("late-labels", "40 row.* no label"),
        ("constant-then-moves", "'fee'.*started to move in W3"),
        ("column-goes-empty", "'distance' is 100% missing in W3, 100% missing in W4"),
        ("infinite-and-huge", "'balance' has 2 value.*float32"),
        ("stray-text", "'age' has 1 unreadable.*row 79"),
    ],
)
def test_faults_are_reported_and_lose_no_row_or_feature(awkward, name, note):
    periods = awkward(name)
    assert periods.rows.values.shape == (400, 6) and np.isfinite(periods.rows.values).all()
    assert len(periods.notes) == 1 and re.search(note, periods.notes[0])


def test_a_blank_label_is_not_a_negative(awkward):
    assert np.isnan(awkward("late-labels").windows[-1].y).all()


def test_identifiers_and_text_are_left_out_unless_kept(awkward):
    dropped = awkward("id-and-category").dropped
    assert "identifier or clock" in dropped["order_id"] and "channel" not in dropped
    periods = awkward("id-and-category", keep="order_id", drop=["age"])
    assert "order_id" in periods.features and periods.dropped["age"] == "left out on request"


def test_rows_without_a_time_and_tables_without_one_are_reported(read, clean):
    data = read(csv(clean).replace("2024-01-03", "soon"))
    assert len(data.X) == 399 and "row 4" in data.notes[0]
    data = read(csv(clean[::-1]), time=None, label=None, drop="date")
    assert data.X["amount"][0] == clean["amount"].iloc[-1] and "order of the rows" in data.notes[0]
    assert data.y is None and data.dropped == {"date": "left out on request"}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n \n", {}, "is empty"),
        ("date,x,fraud\n", {}, "no rows"),
        ("1,2.5,0\n2,3.5,1\n", {}, "Add a header"),
        ("date,x,fraud\n1,2,0\n2,1,234,0\n3,1,0\n4,1,0\n", {}, "Row 3 .* 4 cells"),
        ("date,x,fraud\n1,2,0\n", {"label": "fruad"}, "Did you mean 'fraud'"),
        ("date,x,fraud\n1,2,0\n", {"drop": ["fraud"]}, "named twice"),
        ("date,x,fraud\na,2,0\n", {}, "not dates or numbers"),
        ("date,x,fraud\n13/01/2024,2,0\n01/13/2024,2,0\n", {}, "day first in row 2.*month first in row 3"),
        ("date,x,fraud\n1,2,0\n", {}, "too few rows"),
        ("date,x,fraud\n" + "".join(f"{i},7,0\n" for i in range(200)), {}, "no usable feature.*constant"),
        (b"\x80\x04", {"name": "t.pkl"}, "pickle"),
        (b"nonsense", {"name": "t.parquet"}, "cannot be read"),
        (b"nonsense", {"name": "t.xlsx"}, "cannot be read"),
        (gzip.compress(b"date,x\n" * 99, mtime=0)[:20], {"name": "t.csv.gz"}, "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_input_gets_one_message(read, content, options, message):
    with pytest.raises(xd.InputError, match=message):
        xd.split(read(content, **options))


def test_a_table_beyond_the_limits_is_refused_before_it_is_parsed(read, clean, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 300)
    monkeypatch.setattr(pd, "read_csv", None)
    with pytest.raises(xd.InputError, match="the limit is 300"):
        read(csv(clean))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1 234,567", "2 000,125"], [1234.567, 2000.125]),
        (["0,16 kg-", "2,5 kg", "3 kg"], [-0.16, 2.5, 3]),
        (["EUR 1,5", "EUR 2,25"], [1.5, 2.25]),
    ],
)
def test_one_columns_decimal_comma_settles_the_others(read, cells, numbers):
    data = read("a|b\n" + "".join(f"{cell}|5,017\n" for cell in cells), time=None, label=None)
    assert data.X["a"].tolist() == numbers and set(data.X["b"]) == {5.017}


def test_a_mark_that_nothing_settles_is_reported(read):
    data = read("date\tx\tfraud\n1\t5,017\t0\n")
    assert data.X["x"][0] == 5017 and "--decimal" in data.notes[0]


def test_a_first_row_that_starts_with_letters_is_not_taken_for_units(read):
    data = read('Report,2024\n1,2\ndate,x\n"Dec 16, 2023",EUR 5\n"Dec 17, 2023",6\n', label=None)
    assert data.X["x"].tolist() == [5, 6]


def test_quarters_are_dates(read):
    data = read("date,x,fraud\nQ1 2025,2,0\n2024Q4,1,0\n")
    assert data.time.astype(str).tolist() == ["2024-10-01", "2025-01-01"]


@pytest.mark.parametrize("options", [{}, {"time": None, "label": None}])
def test_bars_inside_cells_are_no_separator(read, options):
    data = read("tags,date,fraud\n" + "a|b|c|d|e,1,0\nf|g|h|i|j,2,1\n" * 30, **options)
    assert set(data.table["tags"]) == {"a|b|c|d|e", "f|g|h|i|j"}


def test_the_separator_can_be_named(read, clean):
    assert_same(read(csv(clean, sep="^"), separator="^"), clean)
    assert_same(read(csv(clean, sep="\t"), separator="tab"), clean)
    with pytest.raises(xd.InputError, match="one character"):
        read(csv(clean), separator="comma")


def test_polars_tables_and_arrays(clean):
    polars = pytest.importorskip("polars")
    frame = polars.from_pandas(clean).with_columns(polars.col("date").cast(polars.Date))
    frame = frame.with_columns(kind=polars.Series(["a", None, "b", "a"] * 100, dtype=polars.Categorical))
    data = xd.load(frame, time="date", label="fraud")
    assert_same(data, clean)
    assert data.table["kind"].value_counts().to_dict() == {"a": 200, "b": 100}
    assert xd.load(np.array([[2, 5], [1, 7]]), time=0).X.to_dict("list") == {"1": [7, 5]}


@pytest.mark.parametrize("kind", [degenerate, spelt])
def test_any_table_is_read_truly_or_refused_with_one_message(tmp_path, kind):
    assert sum(kind.check(seed, tmp_path) for seed in range(60)) >= 15


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
def test_memory_follows_the_file(inputs, tmp_path):
    (tmp_path / "huge.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**22) * 320)  # 5 GiB
    with open(tmp_path / "huge.csv", "wb") as sparse:
        sparse.truncate(3 * 2**30)
    script = """
import resource, sys, psutil, xdrift as xd
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29, -1))
for path in sys.argv[1:]:
    try:
        print(len(xd.load(path).X))
    except xd.InputError as error:
        print(error)
"""
    paths = [tmp_path / "huge.csv.gz", tmp_path / "huge.csv", inputs / "clean.csv"]
    lines = subprocess.check_output([sys.executable, "-c", script, *paths], text=True).splitlines()
    assert [" needs at least " in line for line in lines[:2]] == [True, True] and lines[2] == "400"


@pytest.mark.parametrize("columns", [["date", "x", "fraud"], ["shop", "fraud"]])
def test_a_cell_that_repeats_its_columns_name_is_no_header(read, columns):
    table = pd.DataFrame({"date": pd.date_range("2024", periods=60), "x": np.arange(60) / 7, "shop": "web"})
    table["fraud"] = ["fraud", "ok", "ok"] * 20
    data = read(table[columns].to_csv(), time=None, positive="fraud")
    assert data.y.tolist() == [1, 0, 0] * 20 and columns[-2] in data.columns
