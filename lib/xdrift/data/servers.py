"""Machine 1-7 of the Server Machine Dataset, whose anomalies come with their causes."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from xdrift.data.dataset import Dataset
from xdrift.data.download import Source, fetch

_BASE = "https://raw.githubusercontent.com/zhhlee/InterFusion/8c85d511c1f070669ba8c5cf097b8fa4a202d15b/data"
SOURCES = [
    Source(name, f"{_BASE}/{'processed' if name.endswith('pkl') else 'interpretation_label'}/{name}", sha256)
    for name, sha256 in {
        "machine-1-7_train.pkl": "1088d0bc93e2a5ecc5fa9f76cc8ca3839a000020aafe25715fd1305aba625e39",
        "machine-1-7_test.pkl": "b4e8ab7cb9161e90a187a92f10678ed080848de010248d9d77d876f0a2958b8d",
        "machine-1-7_test_label.pkl": "742296c2bf237957f0c3492971d81f28ac3236afad7a5bf007cb3409f725f64a",
        "machine-1-7.txt": "3a272c538dce66358e9d8f7c18f62f14c652ffb1e52dfc18464cd092860a363b",
    }.items()
]

ABOUT = """One-minute readings of 38 unnamed metrics from machine 1-7 of the Server Machine Dataset
(NetManAIOps, MIT licence), whose publishers marked each incident and the metrics behind it. The first half
has no labels and counts as normal. Two cautions: the default windows hold only 11 incidents, and this
machine was picked from eight because the detector finds anomalies in each of its windows."""


def files() -> list[Path]:
    """The four files, each checked against its checksum; the pickles are safe to load only after that."""
    return [fetch(source) for source in SOURCES]


def servers(train: Path, test: Path, test_label: Path, causes: Path) -> Dataset:
    """Join the two halves."""
    before, after, labels = (
        np.asarray(pickle.loads(path.read_bytes())) for path in (train, test, test_label)
    )
    names = [f"metric {i + 1}" for i in range(before.shape[1])]
    incidents = []
    for line in causes.read_text().split():
        span, metrics = line.split(":")
        start, stop = (len(before) + int(row) for row in span.split("-"))
        incidents.append((start, stop, tuple(sorted({f"metric {i}" for i in metrics.split(",")}))))
    X = pd.DataFrame(np.vstack([before, after]), columns=names)
    return Dataset(
        "servers",
        X,
        y=pd.Series(np.r_[np.zeros(len(before)), labels], name="incident"),
        time=pd.Series(X.index, name="minute"),
        keep=tuple(names),
        about=ABOUT,
        incidents=pd.DataFrame(incidents, columns=["start", "stop", "causes"]),
    )
