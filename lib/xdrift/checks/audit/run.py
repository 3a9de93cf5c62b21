"""The audit's one public function: it checks the options, reads the tables and asks the questions."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from xdrift.checks.audit import questions
from xdrift.checks.audit.case import Case
from xdrift.checks.audit.declared import Acceptances, Features
from xdrift.checks.audit.incidents import HEADINGS
from xdrift.checks.audit.inputs import Inputs
from xdrift.checks.audit.report import report
from xdrift.checks.audit.result import Audit
from xdrift.checks.audit.rules import Settings, Thresholds, is_number
from xdrift.checks.audit.windows import Windows
from xdrift.checks.retraining.check import users_explainer
from xdrift.data.limits import within_memory
from xdrift.data.options import Options
from xdrift.errors import InputError, checked_count, unknown
from xdrift.explain.history import FEWEST_SHUFFLES

USUAL_K = 5


def audit(
    model: Any,
    reference: Any,
    current: Any,
    *,
    time: str | None = None,
    label: str | None = None,
    windows: int | str | None = None,
    score: str | None = None,
    shap_prefix: str | None = None,
    cutoff: float | None = None,
    segments: Iterable[str] = (),
    features: Any = None,
    season: str = "auto",
    explainer: Callable[[Any, pd.DataFrame], Any] | None = None,
    reference_is_training: bool = False,
    baseline: float | None = None,
    accepted: Any = None,
    new_model: Any = None,
    new_train: Any = None,
    train: Any = None,
    k: int | None = None,
    thresholds: Mapping[str, float] | None = None,
    identifier: str | None = None,
    n_shuffles: int = 39,
    progress: bool = True,
    rng: Any = None,
    **options: Any,
) -> Audit:
    """Do this model's inputs, explanations and performance still hold, and what is there to do?

    The current table is cut into windows, and each is compared with the reference. Each change that is found
    becomes an incident, with a start, an end and a remedy. The action is ``act`` while an incident beyond its
    threshold is open, and ``watch`` for any other.

    Parameters
    ----------
    model : fitted estimator, function, Model or None
        Anything that `xdrift.adapt` takes. It is never altered. With `score`, it may be None.
    reference, current : DataFrame, array, path, or list of paths
        Rows from a time when all was well, and the rows since. A path may be a folder.
    time : str, optional
        The column of dates or numbers. By default the table's one column of dates, or else the rows' order.
    label : str, optional
        The column that the model predicts; for a detector, 1 marks an anomaly. It may have gaps, or be absent
        from either table.
    windows : int or str, optional
        A number of equal windows, or a calendar period such as ``"month"``. By default up to 4, of 500 rows
        or more.
    score : str, optional
        A column of logged scores. With a model too, the two are compared.
    shap_prefix : str, optional
        Without a model: each feature's logged SHAP value is in the column of this prefix and its name.
    cutoff : float, optional
        A decision is a score at or above this.
    segments : list of str
        Columns whose levels are each compared with the same level in the reference.
    features : DataFrame or path, optional
        It has the column ``feature``, and any of ``name`` (what the page calls it), ``group`` (columns of one
        group count as one reason) and ``calendar`` (whether it only restates the clock).
    season : "auto", "year", "week", "day" or "none"
        The cycle whose same part a window is compared with. By default, any that the reference shows.
    explainer : function, optional
        Takes the model and a table, and returns importance, as in `xdrift.check_retraining`.
    reference_is_training : bool
        Whether the model is known to have learnt from the reference. A loss is then measured against its
        learner's out-of-fold figure there.
    baseline : float, optional
        The approved ROC-AUC or mean absolute error, in place of the model's own figure on the reference.
    accepted : DataFrame or path, optional
        Known changes, which are only watched. It has the columns ``finding`` and ``until``, and any of ``column``,
        ``segment``, ``size`` and ``why``.
    new_model : fitted estimator, optional
        A retrained model, which is compared with the model. ``ship`` then says whether to ship it.
    new_train, train : DataFrame, array or path, optional
        What `new_model` was fitted on, and what `model` was if that is not the reference. A new model is cleared
        only on rows that are not in `new_train`. Both models are also refitted on shuffled histories, to see
        whether the reasons changed beyond chance.
    k : int, optional
        The reasons a row gets: 5 by default, or half the features if that is fewer.
    thresholds : dict, optional
        Any of ``shift`` (0.1), ``score_shift`` (0.25), ``auc_loss`` (0.02), ``error_rise`` (0.1),
        ``unfamiliar`` (0.05) and ``level``, the largest significant p-value (0.0025 for monthly windows).
    identifier : str, optional
        A column of `current` to copy into ``rows``.
    n_shuffles : int
        The shuffled histories, at least 19. Each takes up to two fits.
    progress : bool
        Whether a long stage shows a bar on standard error.
    rng : int, numpy.random.Generator or None
    **options
        Those of `xdrift.load` that describe a table, such as ``positive`` or ``date_format``.

    Returns
    -------
    Audit

    References
    ----------
    Mougan and others (2023), *Explanation Shift*; Westfall and Young (1993), *Resampling-Based Multiple Testing*.

    Examples
    --------
    >>> import xdrift as xd
    >>> X = xd.simulate("none", n_rows=3000, n_features=4, rng=0).X
    >>> risk = lambda rows: rows["x1"] + rows["x2"]
    >>> audit = xd.audit(risk, X[:2000], X[2000:].assign(x1=100 * X["x1"]), rng=0)
    >>> audit.action, audit.incidents.loc[0, ["column", "change", "remedy"]].tolist()
    ('act', ['x1', 'units', 'mend'])
    """
    limits = Thresholds.of(thresholds)
    # An unknown option may be a slip for one of the audit's own keywords, so those are offered too.
    known = [*Options.__dataclass_fields__, *audit.__kwdefaults__]  # type: ignore[misc]
    for name in options:
        if name not in known:
            raise unknown("option", name, known)
    table_options = Options(time=time, label=label, **options)
    n_shuffles = checked_count("n_shuffles", n_shuffles, FEWEST_SHUFFLES)
    k = None if k is None else checked_count("k", k, most=10_000)
    if cutoff is not None and not is_number(cutoff):
        raise InputError(f"cutoff is {cutoff!r}. Give a number: a decision is a score at or above it.")
    if baseline is not None and not (is_number(baseline) and baseline > 0):
        raise InputError(
            f"baseline is {baseline!r}. Give the approved ROC-AUC or mean absolute error, as a number above 0."
        )
    if model is None and score is None:
        raise InputError("There is no model and no column of logged scores. Give --model, --score or both.")
    if model is None and explainer is not None:
        raise InputError("An explainer needs a model. For logged SHAP values, give shap_prefix.")
    if new_train is not None and new_model is None:
        raise InputError("The new training rows were given without a new model. Add it (--new-model).")
    if train is not None and new_train is None:
        raise InputError(
            "The model's training rows serve only beside the new model's. Add those (--new-train)."
        )
    segments = [segments] if isinstance(segments, str) else list(segments or ())

    with within_memory():
        inputs = Inputs(model, reference, table_options, identifier, score, shap_prefix, segments)
        rows = inputs.compared(current)
        described = Features(inputs.features, features, rows.given.table.columns)
        acceptances = Acceptances(accepted, rows.time, [each.name for each in questions.QUESTIONS], HEADINGS)
        cut = Windows(rows.data, windows, limits.level, scale_level="level" not in (thresholds or {}))
        limits.level = cut.level
        trainings = []
        if new_train is not None:
            trainings = [
                inputs.reference if train is None else inputs.read(train, "training"),
                inputs.read(new_train, "new training"),
            ]
        new_inputs = None
        if new_model is not None:
            new_inputs = Inputs(new_model, inputs.reference, table_options, identifier, score, shap_prefix)
        inputs.reader.check_names()
        n_reasons = max(len(described.reasons), 1)
        settings = Settings(
            thresholds=limits,
            k=min(k or min(USUAL_K, max(n_reasons // 2, 1)), n_reasons),
            seed=_seed(rng),
            season=season,
            cutoff=None if cutoff is None else float(cutoff),
            baseline=None if baseline is None else float(baseline),
            explainer=users_explainer(explainer, model),
            reference_is_training=bool(reference_is_training),
            identifier=identifier,
            n_shuffles=n_shuffles,
            progress=progress,
        )
        return report(Case(inputs, rows, described, cut, settings, acceptances, new_inputs, trainings))


def _seed(rng: Any) -> int:
    """A number that repeats the audit, and can be written down."""
    if isinstance(rng, Integral):
        return checked_count("rng", rng, least=0, most=2**64)
    return int(np.random.default_rng(rng).integers(2**31))
