import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import xdrift as xd
from tests.data import ieee_cis
from xdrift.datasets import catalog, real
from xdrift.datasets.download import fetch
from xdrift.datasets.scenarios import SCENARIOS
from xdrift.errors import MissingData


def test_flights():
    periods = xd.split(xd.load("flights"))
    assert periods.rows.values.shape == (327_346, 16) and periods.data.time.is_monotonic_increasing
    assert [round(100 * window.y.mean(), 2) for window in periods.windows] == [2.84, 1.42, 0.96, 3.22]


def test_servers_incidents_are_its_labelled_rows(downloaded):
    data = downloaded("servers")
    assert data.X.shape == (47_394, 38) and len(data.incidents) == 13
    assert np.mean([data.y[start:stop].mean() for start, stop, _ in data.incidents.to_numpy()]) > 0.9


@pytest.mark.parametrize(
    ("name", "rows", "numeric", "categories", "training_mean", "leaks"),
    [
        ("water", 253_607, 9, 0, 0.013, []),
        ("rain", 267_317, 16, 5, 0.019, ["RISK_MM", "RainTomorrow"]),
        ("turbine", 36_733, 9, 0, 0.05, ["CO", "NOX", "datetime"]),
        ("pump", 22_472, 8, 0, 0.349, ["changepoint"]),
        ("bank", 41_188, 9, 9, 0.048, ["duration", "month"]),
        ("bikes", 17_379, 7, 3, 144.797, ["instant", "yr", "mnth", "casual", "registered"]),
        ("electricity", 45_312, 5, 1, 0.573, ["date", "nswprice"]),
        ("insects", 24_150, 33, 0, 0.166, ["class"]),
        ("cards", 5492, 29, 0, 0.109, []),
        ("houses", 21_613, 13, 0, 540_642.324, ["id"]),
    ],
)
def test_the_panel(downloaded, name, rows, numeric, categories, training_mean, leaks):
    data = downloaded(name)
    periods = xd.split(data, categories=True)
    assert periods.rows.values.shape == (rows, numeric + categories) and len(periods.categories) == categories
    assert round(periods.train.y.mean(), 3) == training_mean and list(periods.dropped) == leaks
    assert data.time is None or data.time.is_monotonic_increasing
    assert len(catalog.checksums(name)) == len(real.files(name))
    assert name in catalog.PANEL + catalog.SECOND_PANEL


def test_hotel_is_the_resort_without_what_is_known_only_afterwards(downloaded):
    data = downloaded("hotel")
    assert (len(data.table), data.y.sum(), str(data.time.iloc[-1].date())) == (40_060, 11_122, "2017-08-31")
    assert {"reservation_status", "reservation_status_date", "assigned_room_type"} <= {*data.dropped} - {
        *data.table
    }


def test_bank_dates_the_financial_crisis(downloaded):
    data = downloaded("bank")
    rates = data.X["euribor3m"].groupby(data.time).mean().round(2)
    assert [rates[month] for month in ("2008-10-01", "2008-11-01", "2009-03-01")] == [4.92, 4.11, 1.65]


def test_turbine_has_a_numeric_target_too(downloaded):
    features, data = list(downloaded("turbine").X), xd.load("turbine", label="NOX")
    assert data.numeric_label and data.y[0] == 81.952 and list(data.X) == features
    with pytest.raises(xd.InputError, match="only the label 'NOX'"):
        xd.load("turbine", label="AT")


def test_rocket_league(downloaded):
    data = downloaded("rocket-league")
    shots = data.groups.drop_duplicates()["kind"].value_counts()
    assert data.X.shape == (6892, 17) and data.X.notna().all(axis=None)
    assert (shots.sum(), shots["noise"], shots["power shot"]) == (298, 43, 60)


def test_ieee_cis_on_a_simulated_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDRIFT_DATA", str(tmp_path))
    with pytest.raises(MissingData, match=f"train_transaction.csv.*kaggle.*{tmp_path}"):
        xd.load("ieee-cis")
    ieee_cis.write(tmp_path, 300)
    periods = xd.split(xd.load("ieee-cis"))
    assert pd.read_csv(tmp_path / "train_transaction.csv").shape[1] == 394
    assert len(periods.features) == 377 and len(periods.dropped) == 15
    assert periods.dropped["M4"] == periods.dropped["M1"] == "not numeric"


def test_transactions_has_the_promised_shape_drift_and_causes():
    data = xd.load("transactions", n_rows=20_000)
    assert data.X.shape == (20_000, 376) and data.y.mean() == pytest.approx(0.035, abs=0.005)
    blocks = np.unique(data.X.isna().mean())
    np.testing.assert_allclose(blocks, [0, 0.13, 0.5, 0.62, 0.77, 0.85], atol=0.01)
    raised = data.incidents.explode("causes").groupby("causes")["start"]
    assert all(data.X[name][rows].mean() > 5 * data.X[name][data.y == 0].mean() for name, rows in raised)
    growth = data.X[-2000:].mean() / data.X[:12_000].mean()
    assert growth["v16":"v23"].median() > 1.4 and abs(growth["v24":"v31"].median() - 1) < 0.15


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_changes_what_it_records(scenario):
    data = xd.simulate(scenario, n_rows=200_000, n_features=4, rng=0)
    X, y = data.X.fillna(9), data.y
    early, late = slice(0, 100_000), slice(170_000, None)
    residual = y - special.expit(2.5 * (X["x1"].abs() + X["x2"].abs()) - 7.5)
    assert data.changes == {
        "P(X)": stats.ks_2samp(X[early], X[late]).statistic.max() > 0.03,
        "P(Y)": abs(y[early].mean() - y[late].mean()) > 0.03,
        "P(Y|X)": abs((residual * X["x2"].abs())[late].mean()) > 0.02,
    }
    assert (data.X["x1"].autocorr() > 0.85) == (scenario == "autocorrelated")
    assert not any(xd.simulate(scenario, size=0, n_rows=100).changes.values())


@pytest.fixture
def address(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404 if self.path == "/gone" else 200)
            self.send_header("Content-Length", "999" if self.path == "/cut" else "5")
            self.end_headers()
            self.wfile.write(b"wrong" if self.path == "/wrong" else b"right")

    monkeypatch.setenv("XDRIFT_DATA", str(tmp_path))
    monkeypatch.delenv("XDRIFT_OFFLINE")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


SHA256 = hashlib.sha256(b"right").hexdigest()


def test_a_download_is_kept_and_checked_again(address):
    assert fetch("set/part/file", f"{address}/good", SHA256).parts[-3:] == ("set", "part", "file")
    path = fetch("file", f"{address}/good", SHA256)
    assert fetch("file", f"{address}/gone", SHA256).read_bytes() == b"right"
    path.write_bytes(b"edited")
    with pytest.raises(MissingData, match="wrong checksum"):
        fetch("file", f"{address}/good", SHA256)
    assert path.read_bytes() == b"edited"


@pytest.mark.parametrize("fault", ["gone", "cut", "wrong"])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(address, tmp_path, fault):
    with pytest.raises(MissingData, match=f"file is missing.*{address}/{fault} and put it in {tmp_path}"):
        fetch("file", f"{address}/{fault}", SHA256)
    assert not list(tmp_path.iterdir())


def test_a_host_that_cannot_be_reached_is_named(address):
    with socket.socket() as deaf:  # ours, and never listening
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(MissingData, match="file is missing.*127.0.0.1.* could not be reached"):
            fetch("file", f"http://127.0.0.1:{deaf.getsockname()[1]}/file", SHA256)
