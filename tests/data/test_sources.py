import hashlib
import inspect
import io
import json
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xdrift as xd
from xdrift.data.options import Options
from xdrift.data.sources import pinned
from xdrift.datasets import catalog
from xdrift.publish import cli, parameters
from xdrift.studies.data import prepare


def text(level):
    return "x\n" + "".join(f"{level + i % 2}\n" for i in range(200))


def test_the_checksum_and_the_cache_are_of_the_bytes_that_were_parsed(tmp_path, monkeypatch):
    path, read = tmp_path / "t.csv", Path.read_bytes
    path.write_bytes(text(0).encode())

    def read_then_replace(self):
        raw = read(self)
        if self == path:
            path.write_bytes(text(10).encode())
        return raw

    monkeypatch.setattr(Path, "read_bytes", read_then_replace)
    for level in (0, 10, 0):
        path.write_bytes(text(level).encode())
        periods = prepare(str(path))
        assert periods.medians["x"] == level + 0.5
        assert periods.data.checksums == {"t.csv": hashlib.sha256(text(level).encode()).hexdigest()}


def test_a_pinned_file_stays_as_it_was(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(text(0))
    before = catalog.checksums(path)
    with pinned(path, tmp_path):
        path.write_text(text(10))
        assert xd.load(path).X["x"][0] == 0 and catalog.checksums(path) == before
    assert xd.load(path).X["x"][0] == 10 and list(tmp_path.iterdir()) == [path]


def test_every_option_reaches_load_the_commands_and_the_notebooks():
    names = [option.name for option in fields(Options)]
    assert list(inspect.signature(xd.load).parameters) == ["source", *names, "n_rows", "seed"]
    flags = [word for name in names for word in (f"--{name.replace('_', '-')}", ",")]
    given = parameters.table_options(vars(cli.parser().parse_args(["inspect", "t.csv", *flags])))
    assert list(given) == names and given["separator"] == "," and given["categories"] == [","]
    defaults = {name: parameters.PARAMETERS[parameters.LOAD_OPTIONS[name]].default for name in names}
    assert not Options(**defaults).given()


@pytest.fixture
def shop(tmp_path):
    day = pd.date_range("2024-01-01", periods=200)
    columns = {
        "day": day,
        "month": day.month,
        "店": np.resize([7, 7, 9, 8], 200),
        "sales": np.arange(200) / 2,
    }
    pd.DataFrame(columns | {"card": np.resize(["yes", "no", "no", "no"], 200)}).to_csv(
        tmp_path / "t.csv", index=False
    )
    return ["inspect", str(tmp_path / "t.csv"), "--time", "day", "--label", "sales", "--categories", "店"]


def test_inspect_reports_categories_calendar_columns_and_a_numeric_label(shop, capsys):
    assert cli.main([*shop, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["categories"] == {"店": ["7", "8", "9"], "card": ["no", "yes"]}
    assert (found["calendar"], found["numeric_label"]) == (["month"], True)
    training = found["periods"][0]
    assert (training["positives"], training["label_mean"], training["means"]["card"]) == (None, 29.75, 0.25)


def test_any_name_is_printable_on_a_western_terminal(shop, monkeypatch):
    monkeypatch.setattr(
        sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    )
    assert cli.main(shop) == 0
    assert b"Categories: \\u5e97 (3 levels)" in terminal.buffer.getvalue()
