import gc
import os
from pathlib import Path

import pytest

import xdrift as xd
from xdrift.datasets import catalog
from xdrift.errors import MissingData

_BEGUN = set()


def pytest_configure():
    # The tests run side by side, and OpenMP's threads spin while they wait for a core.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    gc.set_threshold(20_000)


def pytest_runtest_setup(item):
    """What is alive at a file's first test is mostly libraries, which no search for garbage need visit again."""
    if item.path not in _BEGUN:
        _BEGUN.add(item.path)
        gc.collect()
        gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def isolated(tmp_path_factory):
    """No test reaches the network, the user's cache or a cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDRIFT_OFFLINE", "1")
        patch.setenv("XDRIFT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("MPLBACKEND", "agg")
        patch.delenv("XDRIFT_SCHEDULER", raising=False)
        yield


@pytest.fixture
def one_core(monkeypatch):
    """For small work, which takes less time than workers would take to start."""
    monkeypatch.setenv("XDRIFT_JOBS", "1")


@pytest.fixture(scope="session")
def inputs():
    return Path(__file__).parent / "inputs"


@pytest.fixture(scope="session")
def awkward(inputs):
    def read(name, **options):
        return xd.split(xd.load(inputs / f"{name}.csv", **{"time": "date", "label": "fraud"} | options))

    return read


@pytest.fixture
def downloaded():
    """Load a real dataset. Where XDRIFT_DATA promises the files, their absence is a failure."""

    def load(name):
        try:
            return catalog.load(name)
        except MissingData as error:
            if os.environ.get("XDRIFT_DATA"):
                raise
            pytest.skip(str(error))

    return load
