import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import xdrift as xd
from xdrift import parallel
from xdrift.intervals import with_limits
from xdrift.studies import cache, data, drift, fidelity, placebo, record, shuffles, stability
from xdrift.studies.setup import Setup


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
    assert run() == (935.04, 4)
    monkeypatch.undo()
    monkeypatch.setenv("XDRIFT_CACHE", str(tmp_path))
    assert run() == (935.04, 4)  # the other version's visit cost this one nothing


def test_the_digest_follows_every_file_that_computes_and_no_plot_or_page(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "studies" / "cache.py"))
    studies, pages = [], []
    for name in (
        "errors.py",
        "models/libraries/new.py",
        "studies/figures.csv",
        "plots/style.py",
        "publish/page.py",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("changed")
        studies.append(cache.library_digest.__wrapped__())
        pages.append(cache.library_digest.__wrapped__(whole=True))
    assert len(set(studies[:3])) == 3 and len(set(studies[2:])) == 1 and len(set(pages)) == 5


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9999, None])
def test_a_file_that_is_cut_short_emptied_or_deleted_is_computed_again(tmp_path, monkeypatch, mapped, kept):
    monkeypatch.setenv("XDRIFT_CACHE", str(tmp_path))
    calls = []

    def total():
        return cache.remember("key", lambda: calls.append(1) or {"x": np.arange(9999)}, mapped=mapped)[
            "x"
        ].sum()

    assert total() == total() == 49_985_001 and len(calls) == 1
    for path in (tmp_path / cache.FOLDER).iterdir():
        path.unlink() if kept is None else os.truncate(path, int(kept * path.stat().st_size))
    assert total() == total() == 49_985_001 and len(calls) == 2


def test_without_a_place_to_write_the_result_is_still_right(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDRIFT_CACHE", str(tmp_path / "file"))
    assert cache.remember("key", lambda: 7) == 7


def test_the_cache_keeps_to_its_size_by_dropping_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("XDRIFT_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    calls = []
    for key in "abacab":
        cache.remember(key, lambda key=key: calls.append(key) or bytes(1000))
        for path in (tmp_path / cache.FOLDER).iterdir():  # a second passes
            os.utime(path, (0, path.stat().st_mtime - 1))
    assert (
        "".join(calls) == "abcb" and sum(p.stat().st_size for p in (tmp_path / cache.FOLDER).iterdir()) < 2500
    )


def test_the_cache_is_private_and_deletes_only_what_it_wrote(tmp_path, monkeypatch):
    monkeypatch.setenv("XDRIFT_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_BYTES", 10)
    theirs = [tmp_path / "studies" / "notes.txt", tmp_path / cache.FOLDER / "notes.txt"]
    for path in theirs:
        path.parent.mkdir(mode=0o755)
        path.write_text("mine, and longer than the limit")
    for key in "ab":
        cache.remember(key, lambda: bytes(1000))
    assert all(path.exists() for path in theirs)
    assert len(list(tmp_path.rglob("*.result"))) == 1
    assert os.name != "posix" or (tmp_path / cache.FOLDER).stat().st_mode & 0o077 == 0


def test_pages_that_want_the_same_result_compute_it_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDRIFT_CACHE", str(tmp_path))
    calls = []
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: cache.remember("key", lambda: calls.append(time.sleep(0.1))), range(3)))
    assert len(calls) == 1


def test_serial_processes_and_a_dask_cluster_give_identical_results(tmp_path, monkeypatch):
    def studies(name, **environment):
        for variable, value in {"XDRIFT_CACHE": str(tmp_path / name), **environment}.items():
            monkeypatch.setenv(variable, value)
        periods = xd.split(xd.simulate("gradual", n_rows=1500, rng=0))
        setup = Setup(periods, n_trees=10, k=2, n_seeds=3)
        tables = [
            fidelity.response_curves(setup, [1, 3]),
            placebo.split_gap(placebo.gaps(setup)),
            drift.alarm.alarm_table(drift.alarm.alarms(periods, 0)),
            drift.link.residual_tests(periods, 0),
            *drift.link.paper_tests(periods, drift.link.effort("quick"), 0, 1).values(),
            stability.against_band(
                record.of_periods(periods, 3), stability.Settings(n_rounds=3), 19, 0
            ).table,
        ]
        return [with_limits(table) for table in tables], set(parallel.run(os.getpid, [()] * 8))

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
        assert parallel.run(abs, [(-1,), (-2,)]) == [1, 2]  # though the last client was closed
        parallel.connect(cluster.scheduler_address).close()
    for expected, *others in zip(serial, local, remote):
        for other in others:
            pd.testing.assert_frame_equal(other, expected, check_exact=True)


def test_one_job_and_several_agree_on_a_table_that_is_mapped_from_the_cache(tmp_path, monkeypatch):
    table = xd.simulate("sudden", size=3, n_rows=40_000, rng=0).X
    table.to_parquet(tmp_path / "table.parquet")

    def history(jobs):
        monkeypatch.setenv("XDRIFT_CACHE", str(tmp_path / jobs))
        monkeypatch.setenv("XDRIFT_JOBS", jobs)
        periods = data.prepare(str(tmp_path / "table.parquet"))
        assert periods.rows.values.nbytes > 2**20 and not periods.rows.values.flags.writeable
        return shuffles.history(Setup(periods, n_trees=20), 19)["window only"]

    alone, several = history("1"), history("4")
    assert alone.verdict == "yes"
    pd.testing.assert_frame_equal(several.parts, alone.parts, check_exact=True)


def test_a_scheduler_address_that_is_no_address_is_named():
    with pytest.raises(xd.InputError, match="No Dask scheduler answers at nonsense://"):
        parallel.connect("nonsense://127.0.0.1:1")
