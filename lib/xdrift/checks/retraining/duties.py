"""Whether a new model does the old one's job. Each check goes by behaviour, and so holds for any library."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from xdrift.checks.retraining.choice import Judge
from xdrift.checks.retraining.rows import Rows
from xdrift.errors import InputError, some
from xdrift.models import Model
from xdrift.models.tempering import link_of

SMALL_GAP, GROSS_GAP, GROSS_GAP_OF_COUNTS = 0.1, 0.9, 0.25
"""Between two means: in log-odds, in logarithms for counts, and otherwise in standard deviations."""
PARTS = 8
"""Weights bend a model in every part of its training rows. A model that has followed a drift fits one of them."""
PROBE_ROWS = 1000


def check_level(old: Model, rows: Rows, is_training: bool, seed: int) -> list[str]:
    """Refuse a model whose mean is further from the labels' than its own settings explain, or caution against it.

    It may have had weights or an offset, which a retrain would undo. On new rows drift opens such a gap too, so
    only a gross one is refused there. Once weights are given, that holds only for counts, which often have an offset.
    """
    judge = Judge(old, rows)
    scores = old.all_scores(rows.table)
    parts = np.array_split(np.arange(len(scores)), PARTS if is_training else 1)
    if old.kind == "classifier" and not old.is_probability:
        rivals = []
    elif judge.quantile is None:
        rivals = [judge.targets]
    else:
        rivals = [scores + np.quantile(judge.targets - scores, judge.quantile)]
    if rivals and not _gaps(judge, scores, rivals[0], parts).any():
        return []
    if old.can_refit and not rows.absent_classes(old):  # its own settings may explain the gap
        rivals.append(rows.refit(old, seed).all_scores(rows.table))
    gaps = np.min([_gaps(judge, scores, each, parts) for each in rivals], axis=0) if rivals else np.zeros(1)
    is_weighted = rows.weights_to_fit is not None
    gross = GROSS_GAP_OF_COUNTS if link_of(old) is np.exp else np.inf if is_weighted else GROSS_GAP
    if gaps.max() < (SMALL_GAP if is_training else gross / 3):
        return []

    own, explained = (
        np.average(each[:, gaps.argmax()], weights=judge.weights) for each in (scores, rivals[-1])
    )
    finding = (
        f"On {'train' if is_training else 'X'} the model's mean score is {own:.3g}, where the labels and its own "
        f"settings explain {explained:.3g}."
    )
    if not is_training and gaps.max() < gross:
        return [
            f"{finding} This is taken for drift. With train, an offset or other weights would be told from that."
        ]
    remedy = "Pass its weights as sample_weight, or sample_weight=1 if it had neither."
    if is_weighted:
        remedy = "Pass the rows that it was fitted on as train, and their very weights as train_weight."
    raise InputError(
        f"{finding} It may have been fitted with {'other ' * is_weighted}weights or an offset, which a retrain would "
        f"undo. {remedy} A model with an offset cannot be retrained here."
    )


def _gaps(judge: Judge, scores: np.ndarray, rival: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
    """For each output, the gap between two means, or 0 unless it has one sign in every part of the rows."""

    def level(values: np.ndarray, rows: Any) -> np.ndarray:
        mean = np.average(values[rows], axis=0, weights=judge.weights[rows])
        if judge.old.is_probability:
            return special.logit(np.clip(mean, 1e-9, 1 - 1e-9))
        if link_of(judge.old) is np.exp:
            return np.log(np.maximum(mean, 1e-9))
        spread = judge.targets.std() if judge.old.kind == "regressor" else scores.std()
        return mean / (spread or 1)

    signs = np.sign([level(scores, rows) - level(rival, rows) for rows in parts if len(rows)])
    gaps = np.abs(level(scores, slice(None)) - level(rival, slice(None)))
    return np.where((signs == signs[0]).all(axis=0) & (gaps >= SMALL_GAP), gaps, 0)


def check_heir(old: Model, heir: Model, X: Any, rows: Rows) -> None:
    """Refuse a new model that takes less than the old one did, or that predicts by another rule."""
    table = rows.thinned(PROBE_ROWS).table
    for name, known in old.categories.items():
        every_level = table.iloc[[0] * len(known)].copy()
        every_level[name] = known
        if _outcome(old.score, every_level) is not None and _outcome(heir.score, every_level) is None:
            raise _lost(
                f"refuse a level of {name!r} that the old one knows", "Pass the old rows too, as train."
            )

    if isinstance(X, pd.DataFrame):
        X = X.loc[:, X.columns.isin(table.columns)]
    own_table = X[:PROBE_ROWS] if isinstance(X, pd.DataFrame | np.ndarray) else table
    if _outcome(getattr(old.given, "predict", None), own_table) is None:
        return
    if _outcome(heir.given.predict, own_table) is None:
        raise _lost("refuse X, which the old one takes", "Give X the types that the training rows had.")
    if old.kind == "classifier" and len(old.outputs) == 2 and not old.has_own_refit:
        _check_threshold(old, heir, own_table)


def _check_threshold(old: Model, heir: Model, table: Any) -> None:
    """If one cut of the old scores gives the old predictions, that cut must give the new ones."""
    is_kept = []
    for method in ("predict_proba", "decision_function"):
        if hasattr(old.given, method):
            (low, high), (new_low, new_high) = (_cuts(each, method, table) for each in (old, heir))
            is_kept += [max(low, new_low) <= min(high, new_high)] if low <= high else []
    if is_kept and not any(is_kept):
        raise _lost(
            "turn scores into classes by another rule",
            "Give xdrift.adapt a refit function that sets the threshold again.",
        )


def _cuts(model: Model, method: str, table: Any) -> tuple[float, float]:
    """The highest score that is called the first class, and the lowest that is called the second."""
    scores = np.reshape(_outcome(getattr(model.given, method), table), (len(table), -1))[:, -1]
    is_second = np.ravel(_outcome(model.given.predict, table)).astype(str) == str(model.outputs[-1])
    return scores[~is_second].max(initial=-np.inf), scores[is_second].min(initial=np.inf)


def check_reasons(judge: Judge, heir: Model, changed: list[Any]) -> None:
    """Refuse a new model that alters the SHAP value of any feature but those `changed`, beyond rounding."""
    for before, after in zip(judge.old_importance, judge.importance(heir)):
        difference = (after - before).drop(columns=changed).abs().max()
        if altered := difference.index[difference > 1e-6 * before.abs().max(axis=None)].tolist():
            raise _lost(f"change the reasons for {some(map(repr, altered))} too", "Fit it afresh instead.")


def _outcome(method: Callable[[Any], Any] | None, table: Any) -> Any:
    """What a model's method gives for a table, or None if it refuses. Each library refuses in its own way."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        return method and method(table)
    return None


def _lost(fault: str, remedy: str) -> InputError:
    return InputError(f"The retrained model would {fault}. {remedy}")
