"""`xd.retrain` against a fresh fit on simulated tables, and against a refit on all rows on real ones.

A simulated table has 13 correlated features, of which only the effect of x0 changes. A real one goes through five
retrains in a row, in its real order. The rule was fixed on the first panel, before the second was run.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from xgboost import XGBClassifier

import xdrift as xd
from benchmarks.calibration import Outcomes, Suite
from xdrift import studies
from xdrift.data.periods import Periods
from xdrift.datasets.catalog import PANEL, SECOND_PANEL
from xdrift.studies.tables import by_dataset, pick

ROWS, EXPLAINED, FEATURES, CORRELATION = 8000, 1000, 13, 0.3
EFFECTS = 1.5 * 0.75 ** np.arange(FEATURES)
FACTORS = {"unchanged": 1.0, "halved": 0.5, "gone": 0.0, "reversed": -1.0}
TRAIN_SHARES = (0.3, 0.4, 0.5)
TARGETS = {"moved": 0.5, "from first": 0.8, "loss": 1.02}
SETTINGS = {"n_estimators": 100, "max_depth": 4, "learning_rate": 0.1, "max_bin": 64, "n_jobs": 1}


def table(factor: float, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows in which the effect of x0 is multiplied by `factor`."""
    shared = np.sqrt(CORRELATION) * rng.normal(size=(ROWS, 1))
    values = shared + np.sqrt(1 - CORRELATION) * rng.normal(size=(ROWS, FEATURES))
    log_odds = values[:, 1:] @ EFFECTS[1:] + factor * EFFECTS[0] * values[:, 0] - 1
    return pd.DataFrame(values).add_prefix("x"), (rng.logistic(size=ROWS) < log_odds).astype(int)


def against_a_fresh_fit(case: str, seed: int) -> Outcomes:
    rng = np.random.default_rng([seed, *case.encode()])
    old = XGBClassifier(**SETTINGS).fit(*table(1.0, rng))
    X, y = table(FACTORS[case], rng)
    fresh = XGBClassifier(**SETTINGS).fit(X, y)
    steady = xd.retrain(old, X, y, rng=rng, progress=False)

    unseen, unseen_y = table(FACTORS[case], rng)
    explained = unseen.head(EXPLAINED)
    before, after = (xd.shap_values(each, explained) for each in (old, steady.model))
    steady_loss, fresh_loss = (
        log_loss(unseen_y, each.predict_proba(unseen)) for each in (steady.model, fresh)
    )
    kept_effect = after["x0"].cov(explained["x0"]) / before["x0"].cov(explained["x0"])
    return {
        "the other features do not move at all": np.allclose(
            *(each.drop(columns="x0") for each in (before, after)), rtol=0, atol=1e-9
        ),
        "the loss is within 3% of a fresh fit's": steady_loss <= 1.03 * fresh_loss,
        "x0's effect is within 0.25 of the planted factor": abs(kept_effect - FACTORS[case]) <= 0.25,
        "mean loss, over a fresh fit's": float(steady_loss / fresh_loss),
        "mean effect of x0, over its old one": float(kept_effect),
    }


def in_six_windows(name: str, train_share: float) -> Periods:
    data = xd.load(name)
    if name == "servers":  # its first half has no labels of its own
        data = data.take(np.arange(len(data.X) // 2, len(data.X)))
    return xd.split(data, train=train_share, windows=6)


def ratios(names: tuple[str, ...], seed: int) -> pd.DataFrame:
    """Tables by measures: the steady policy's figure over that of a refit on all rows. The seed picks the cut too."""
    tables = [in_six_windows(name, TRAIN_SHARES[seed % len(TRAIN_SHARES)]) for name in names]
    means = studies.retrain_in_turn(tables, seed=seed).means
    figures = {measure: by_dataset(pick(means, measure=measure), "policy") for measure in TARGETS}
    return pd.DataFrame({measure: each["steady"] / each["cumulative"] for measure, each in figures.items()})


def against_a_refit(_: str, seed: int) -> Outcomes:
    first, second = (ratios(names, seed) for names in (PANEL, SECOND_PANEL))
    both = pd.concat([first, second])
    summaries = {
        "the median table": both.median(),
        "the first panel's median": first.median(),
        "the second panel's median": second.median(),
        "the worst table": both.max(),
    }
    outcomes = {
        f"{measure}: the target is met": both[measure].median() <= most for measure, most in TARGETS.items()
    }
    for name, figures in [*summaries.items(), *both.iterrows()]:
        outcomes |= {f"mean {measure}, {name}": value for measure, value in figures.items()}
    return outcomes


SUITES = {
    "steady": Suite(against_a_fresh_fit, list(FACTORS), 50),
    "steady-real": Suite(against_a_refit, ["13 tables"], 6),
}
