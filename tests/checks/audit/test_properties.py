"""Any table, however degenerate, gives true sentences or one clear refusal."""

import json
import os
import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from xgboost import XGBClassifier, XGBRegressor

import xdrift as xd

COLUMNS = {
    "normal": lambda n, rng: rng.normal(size=n),
    "constant": lambda n, rng: np.full(n, 3.0),
    "empty": lambda n, rng: np.full(n, np.nan),
    "one value": lambda n, rng: np.where(np.arange(n) == n // 2, 1.0, np.nan),
    "rare flag": lambda n, rng: (rng.random(n) < 0.02).astype(float),
    "clock": lambda n, rng: np.arange(n, dtype=float),
    "huge": lambda n, rng: rng.choice([-3e38, 0, 3e38], n),
    "tiny": lambda n, rng: 1e-40 * rng.random(n),
    "gappy": lambda n, rng: np.where(rng.random(n) < 0.7, np.nan, rng.integers(3, size=n)),
}
LEVELS = {
    "few": lambda n, rng: rng.choice(["a", "b", "c"], n),
    "one": lambda n, rng: np.full(n, "a"),
    "all different": lambda n, rng: rng.integers(10**9, size=n).astype(str),
    "gaps": lambda n, rng: rng.choice(["a", None], n),
}
LABELS = {
    "mixed": lambda n, rng: rng.integers(2, size=n),
    "one class": lambda n, rng: np.zeros(n),
    "clumped": lambda n, rng: np.arange(n) > 0.93 * n,
    "none": lambda n, rng: np.full(n, np.nan),
    "late": lambda n, rng: np.where(np.arange(n) < n / 2, rng.integers(2, size=n), np.nan),
}
TIMES = {
    "hourly": lambda n, rng: pd.date_range("2024-03-29", periods=n, freq="5h", tz="Europe/Paris"),
    "same": lambda n, rng: pd.to_datetime(["2024-01-01"] * n),
    "few days": lambda n, rng: pd.to_datetime(rng.choice(["2024-01-01", "2024-01-02", "2024-06-01"], n)),
    "numbers": lambda n, rng: rng.random(n),
}


def case(seed):
    rng = np.random.default_rng(seed)

    def any_of(choices):
        return list(choices)[rng.integers(len(choices))]

    kinds = {f"x{j}": (COLUMNS, any_of(COLUMNS)) for j in range(rng.integers(1, 4))}
    kinds |= {"level": (LEVELS, any_of(LEVELS))} if rng.random() < 0.5 else {}
    time = any_of(TIMES)

    def table(n, change):
        columns = {
            name: of[any_of(of) if rng.random() < change else kind](n, rng)
            for name, (of, kind) in kinds.items()
        }
        rows = pd.DataFrame(columns).astype({"level": "category"} if "level" in kinds else {})
        return rows.assign(y=LABELS[any_of(LABELS)](n, rng), t=TIMES[time](n, rng))

    reference, current = table(any_of([49, 50, 130, 400, 400]), 0), table(any_of([1, 50, 120, 400, 400]), 0.5)
    X, y = reference[list(kinds)], np.arange(len(reference)) % 2
    trees = {"n_estimators": 2, "max_depth": 2, "n_jobs": 1, "enable_categorical": True}
    model = any_of(
        [
            lambda: XGBClassifier(**trees).fit(X, y),
            lambda: XGBRegressor(**trees).fit(X, y),
            lambda: xd.grow_forest(X, n_trees=5),
            lambda: lambda rows: np.zeros(len(rows)),
            lambda: lambda rows: rows["x0"].fillna(0).clip(-5, 5),
        ]
    )()
    options = {"windows": any_of([None, 1, 2, 7, "month"]), "k": any_of([None, 1, 9])}
    options |= {
        "reference_is_training": rng.random() < 0.5,
        "new_model": model if rng.random() < 0.2 else None,
    }
    return model, reference, current, options


@pytest.mark.parametrize("seed", range(int(os.environ.get("XDRIFT_AUDIT_CASES", 30))))
def test_true_sentences_or_one_refusal(seed, tmp_path):
    model, reference, current, options = case(seed)
    try:
        audit = xd.audit(model, reference, current, time="t", label="y", rng=seed, **options)
    except xd.InputError as error:
        assert re.search("too few|need dates|is empty", str(error)) and "\n" not in str(error)
        return
    page = BeautifulSoup(audit.save(tmp_path, show_rows=2).read_text(encoding="utf-8"), "html.parser")
    record = json.loads((tmp_path / "audit.json").read_text())
    assert not re.search(
        r"\b(nan|inf|None|NaT|undefined)\b", str(page.body) + " ".join(audit.sentences.values())
    )
    assert record["action"] == audit.action and audit.rows.index.equals(current.index)
    assert audit.windows["rows"].sum() == len(current)

    verdict = audit.findings.set_index("finding")["verdict"]
    urgent = audit.incidents.query("action == 'act'")
    assert (audit.action == "act") == (len(urgent) > 0) and (audit.action == "none") == audit.incidents.empty
    assert (verdict[urgent["finding"]] == "yes").all() and "over" not in set(urgent["status"])
    triggers = ["explanations_shift", "scores_shift", "performance_declines", "unfamiliar_rows"]
    assert audit.action == "act" or "yes" not in set(verdict[triggers])
    assert audit.columns["drifted"].any() <= ("yes" in set(verdict[["covariate_drift", "breaks"]]))
    last = audit.about["window"]
    deciding = audit.windows.loc[audit.windows.loc[last, "pooled_from"] or last : last].index
    latest = current[audit.rows["window"].isin(deciding).to_numpy()]
    assert len(latest) >= 50 and audit.rows.loc[latest.index, "unfamiliar"].mean() == pytest.approx(
        audit.windows.loc[audit.about["window"], "unfamiliar"]
    )
    for name, column in audit.columns.iterrows():
        assert column["missing_current"] == pytest.approx(latest[name].isna().mean())
        assert bool(column["change"]) == column["drifted"] == pd.notna(column["onset"])
        assert column["change"] != "empty" or current[name].isna().sum() >= 30
        assert not column["drifted"] or column["onset_low"] <= column["onset"] <= column["onset_high"]
    if options["new_model"]:
        assert not audit.rows["reason_changed"].any()
