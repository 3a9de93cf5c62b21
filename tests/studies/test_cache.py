import os
import shutil

import pandas as pd
import pytest
from distributed import LocalCluster

import xdrift as xd
from xdrift import parallel
from xdrift.intervals import spread
from xdrift.studies import cache, data, drift, fidelity, placebo, record, stability
from xdrift.studies.experiment import Experiment


def test_a_study_reruns_when_its_data_arguments_or_library_change(tmp_path, monkeypatch, inputs):
    monkeypatch.setenv("XDRIFT_CACHE", str(tmp_path))
    path, calls = tmp_path / "table.csv", []
    shutil.copy(inputs / "clean.csv", path)

    @cache.cached
    def study(periods, k=1):
        calls.append(k)
        return periods.train.X["amount"][0]

    def run(*arguments):
        return round(float(study(data.prepare(str(path), time="date"), *arguments)), 2), len(calls)

    assert [run(), run(1), run(2)] == [(435.04, 1), (435.04, 1), (435.04, 2)]
    before = path.stat()
    path.write_text(path.read_text().replace("435.04", "935.04"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run() == (935.04, 3)
    monkeypatch.setattr(cache, "library_digest", lambda: "0" * 16)
    assert run() == (935.04, 4) and len(list(tmp_path.glob("studies-*"))) == 1


def test_the_digest_follows_every_source_file(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "studies" / "cache.py"))
    (tmp_path / "forest").mkdir()
    digests = set()
    for name in ("errors.py", "forest/kernels.py", "forest/figures.csv"):
        (tmp_path / name).write_text("changed")
        digests.add(cache.library_digest.__wrapped__())
    assert len(digests) == 3


def test_serial_processes_and_a_dask_cluster_give_identical_results(tmp_path, monkeypatch):
    def studies(name, **environment):
        for variable, value in {"XDRIFT_CACHE": str(tmp_path / name), **environment}.items():
            monkeypatch.setenv(variable, value)
        periods = xd.split(xd.simulate("gradual", n_rows=1500, rng=0))
        experiment = Experiment(periods, 10, k=2)
        tables = [
            fidelity.response_curves(experiment, [1, 3]),
            placebo.gaps(experiment, 2),
            drift.alarm_table(drift.alarms(periods, 0)),
            drift.residual_tests(periods, 0),
            *drift.paper_tests(periods, "quick", 0, 1).values(),
            stability.against_band(
                record.of_periods(periods, 3), stability.Settings(n_rounds=3), 19, 0
            ).table,
        ]
        return [spread(table) for table in tables], set(parallel.run(os.getpid, [()] * 8))

    serial, processes = studies("serial", XDRIFT_JOBS="1")
    assert processes == {os.getpid()}
    local, processes = studies("local", XDRIFT_JOBS="2")
    assert os.getpid() not in processes
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        remote, processes = studies("dask", XDRIFT_SCHEDULER=cluster.scheduler_address)
        with parallel.connect(cluster.scheduler_address) as client:
            assert processes <= set(client.run(os.getpid).values())
    for expected, *others in zip(serial, local, remote):
        for other in others:
            pd.testing.assert_frame_equal(other, expected, check_exact=True)


def test_a_scheduler_address_that_is_no_address_is_named():
    with pytest.raises(xd.InputError, match="No Dask scheduler answers at nonsense://"):
        parallel.connect("nonsense://127.0.0.1:1")
