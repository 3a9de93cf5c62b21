"""Ways to explain a model's score: each gives a table of importance, rows by features."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import Table, for_model, like
from xdrift.errors import InputError
from xdrift.explain.fidelity import changes
from xdrift.forest.exiffi import exiffi
from xdrift.forest.packed import is_forest


def shap_values(model: Any, X: Table) -> Any:
    """SHAP values of a tree model, for the positive class.

    For XGBoost they are in log-odds, and use only the trees that ``predict`` uses after early stopping.
    For an Isolation Forest they explain path length, so a feature that makes a row anomalous is negative.

    Parameters
    ----------
    model : a fitted tree model that ``shap.TreeExplainer`` knows
    X : DataFrame or array of shape (rows, features)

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
    """
    import shap

    table = for_model(model, X)
    if hasattr(model, "get_booster") and hasattr(model, "best_iteration"):
        model = model.get_booster()[: model.best_iteration + 1]
    elif hasattr(model, "num_boosted_rounds"):
        model = model[:]  # a bare booster predicts with every tree; the copy forgets its best iteration
    try:
        explainer = shap.Explainer(model, algorithm="tree")
    except ValueError:
        raise InputError(
            f"shap has no tree explainer for a {type(model).__name__}. Pass a tree model."
        ) from None
    explanation = explainer(table, check_additivity=False)
    values = explanation.values[..., -1] if explanation.values.ndim == 3 else explanation.values
    result = like(X, values, table.columns)
    if isinstance(result, pd.DataFrame):
        result.attrs["base_value"] = float(np.ravel(explanation.base_values)[-1])
    return result


def is_tree_model(model: Any) -> bool:
    """Whether shap can explain `model` from its trees."""
    import shap

    return bool(shap.TreeExplainer.supports_model_with_masker(model, None))


def occlusion(model: Any, table: pd.DataFrame, fill: pd.DataFrame) -> pd.DataFrame:
    """The change in score when each feature alone is replaced. It works for any model."""
    columns = [
        changes(model, table, np.full((len(table), 1), j), fill, [1], relative=False)
        for j in range(table.shape[1])
    ]
    return pd.DataFrame(np.hstack(columns), table.index, table.columns)


def default_explainer(
    models: list[Any], fill: pd.DataFrame
) -> tuple[str, Callable[[Any, pd.DataFrame], Any]]:
    """The name and function of an explainer that suits all of `models`."""
    if all(map(is_forest, models)):
        return "ExIFFI", exiffi
    if all(map(is_tree_model, models)):
        return "TreeSHAP", shap_values
    return "occlusion", lambda model, table: occlusion(model, table, fill[table.columns])


FOREST_EXPLAINERS: dict[str, Callable[[Any, pd.DataFrame], Any]] = {
    "ExIFFI": exiffi,
    "count-normalised ExIFFI": lambda forest, X: exiffi(forest, X, per_split=True),
    # shap cannot read a forest of one feature, where there is nothing to rank anyway.
    "TreeSHAP": lambda forest, X: -shap_values(forest, X) if X.shape[1] > 1 else X,
}
"""The explainers that the controls chapter compares. A larger value means "more to blame for an anomaly"."""
