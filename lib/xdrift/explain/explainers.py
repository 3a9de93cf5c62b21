"""Ways to explain a model's score: each gives a table of importance, rows by features."""

import inspect
from collections.abc import Callable
from typing import Any

import pandas as pd

from xdrift.columns import Table, as_frame, is_frame
from xdrift.errors import InputError
from xdrift.models import adapt
from xdrift.models.adapter import EXIFFI, OCCLUSION, POINTS, SAMPLED_SHAP, TREESHAP

Explain = Callable[[Any, pd.DataFrame], pd.DataFrame]


def shap_values(model: Any, X: Table, *, background: Table | None = None) -> Any:
    """SHAP values by the columns of `X`, checked to add up to the model's own output.

    Trees get exact, path-dependent TreeSHAP (Lundberg et al., 2020), with the trees that ``predict`` uses
    after early stopping. It explains the log-odds of a boosted classifier, the probability of a random
    forest, and the path length of an Isolation Forest, where a feature that makes a row anomalous is
    negative.

    A linear model gets its exact points: each coefficient times the feature's distance from its mean in
    `background`. They add up to a classifier's log-odds. Any other model gets sampled SHAP values of its
    score, against 16 evenly spaced rows of `background`. Those score 32 altered copies of a row for each feature.

    In a pipeline, a column's one-hot parts are summed back into it. A row's values never depend on the other
    rows of `X`.

    Parameters
    ----------
    model : fitted estimator, function or the result of `adapt`
        `adapt` chooses the class; by default it is the positive one.
    X : DataFrame or array of shape (rows, features)
    background : DataFrame or array, optional
        Typical rows, such as the training rows. A model without trees needs them, unless it keeps its own, as
        nearest neighbours do, or a linear model just after a ``StandardScaler``.

    Returns
    -------
    DataFrame or array of shape (rows, features)
        A DataFrame has the base value in ``attrs["base_value"]``.

    Examples
    --------
    >>> import numpy as np, xdrift as xd
    >>> from xgboost import XGBClassifier
    >>> data = xd.simulate("none", n_rows=500, rng=0)
    >>> model = XGBClassifier(n_estimators=10).fit(data.X, data.y)
    >>> values = xd.shap_values(model, data.X)
    >>> margin = values.sum(axis="columns") + values.attrs["base_value"]
    >>> np.allclose(margin, model.predict(data.X, output_margin=True), atol=1e-4)
    True

    >>> from sklearn.linear_model import LogisticRegression
    >>> scorecard = LogisticRegression().fit(data.X, data.y)
    >>> points = xd.shap_values(scorecard, data.X[:1], background=data.X)
    >>> np.allclose(points, scorecard.coef_ * (data.X[:1] - data.X.mean()))
    True
    """
    adapted = adapt(model)
    try:
        if background is not None:
            adapted = adapted.anchored(background)
        values = adapted.shap(X)
        return values if is_frame(X) else values.to_numpy(copy=True)
    except MemoryError:
        raise InputError(
            "There is not enough memory for the SHAP values of these rows. Explain fewer rows at a time: "
            "the values will be the same."
        ) from None


def checked_explainer(explainer: Any) -> Any:
    """A user's `explainer`, if it is None or can be called with a model and a table."""
    if explainer is None:
        return None
    wanted = "It must take the model and a table, as in lambda model, rows: ..., and return rows by features."
    if not callable(explainer):
        raise InputError(f"explainer is {explainer!r}, which is no function. {wanted}")
    try:
        inspect.signature(explainer).bind("model", "rows")
    except TypeError:
        raise InputError(f"explainer cannot be called with two arguments. {wanted}") from None
    except ValueError:  # a compiled function, which does not say what it takes
        pass
    return explainer


def default_explainer(models: list[Any], fill: pd.DataFrame) -> tuple[str, Explain]:
    """The name and function of an explainer that suits all of `models`, so that their explanations compare.

    It is for comparing models on the same rows. Occlusion sets a feature to its value in `fill`, and a linear
    model's points are measured from the mean of those rows.
    """
    names = {adapt(model).explainer for model in models}
    if names == {POINTS}:
        return POINTS, lambda model, X: adapt(model).anchored(X).explain(X)
    if len(names) == 1 and names.isdisjoint({OCCLUSION, SAMPLED_SHAP}):
        return names.pop(), lambda model, X: adapt(model).explain(X)
    if names == {EXIFFI, TREESHAP}:
        return TREESHAP, lambda model, X: adapt(model).shap(X)

    def occlusion(model: Any, X: pd.DataFrame) -> pd.DataFrame:
        model = adapt(model)
        table = model.table(X)
        return model.occlusion(table, as_frame(fill, table.columns, what="replacement"))

    return OCCLUSION, occlusion
