"""Any model behind one interface. Nothing outside this package asks what a model is.

`adapt` finds a model's adapter by the name of the package that its class comes from: ``libraries/`` has a
module of that name, whose ``wrap`` returns a `Model`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from xdrift.errors import InputError
from xdrift.forest.packed import is_forest
from xdrift.models import libraries
from xdrift.models.base import Model, Refit
from xdrift.models.detectors import IsolationTrees
from xdrift.models.estimator import Estimator, Function

__all__ = ["Model", "adapt"]


def adapt(
    estimator: Any,
    output: Any = None,
    categories: Iterable[Any] | Mapping[Any, Iterable[Any]] = (),
    refit: Refit | None = None,
) -> Model:
    """Choose a model's class, its categories or how it is refitted. Use the result in place of the model.

    Parameters
    ----------
    estimator : fitted model or function
        From scikit-learn, XGBoost, LightGBM, CatBoost or PyOD, alone or inside a pipeline or another of
        scikit-learn's wrappers. Or a function that takes a table and returns a number for each row. It is
        never altered.
    output : class label or int, optional
        The class whose probability is explained, or the position of one of several targets. By default the
        last, which is the positive one of two classes. If there are more to choose from, a warning says so.
    categories : list of column names, or dict of name to levels
        Columns whose numbers are codes and not quantities, where the model does not say so itself.
    refit : function, optional
        Takes rows, labels and a seed, and returns the same learner fitted on them. It is needed where a
        plain ``fit`` will not do, as with an offset or the groups of a ranking.

    Returns
    -------
    Model

    Examples
    --------
    >>> import numpy as np, xdrift as xd
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X = xd.simulate("none", n_rows=300, rng=0).X
    >>> size = np.array(["low", "middle", "high"])[np.digitize(X["x1"], [-0.5, 0.5])]
    >>> model = xd.adapt(RandomForestClassifier(10, random_state=0).fit(X, size), output="high")
    >>> model.kind, model.explainer
    ('classifier', 'TreeSHAP')
    >>> xd.shap_values(model, X).abs().mean().idxmax()
    'x1'
    """
    if isinstance(estimator, Model):
        return estimator.settled(output, categories, refit)
    return wrap(estimator).settled(output, categories, refit).with_output()


def wrap(estimator: Any) -> Model:
    """The adapter of `estimator`, with nothing settled. An adapter is its own."""
    if isinstance(estimator, Model):
        return estimator
    adapter = _adapter_of(estimator)
    adapter.given = estimator
    return adapter


def _adapter_of(estimator: Any) -> Model:
    if isinstance(estimator, type):
        raise InputError(f"model is the class {estimator.__name__}. Make one, fit it, and pass that.")
    if is_forest(estimator):
        return IsolationTrees(estimator)
    for ancestor in type(estimator).__mro__:
        if (package := ancestor.__module__.partition(".")[0]) in libraries.NAMES:
            return libraries.named(package).wrap(estimator)
    if callable(estimator) and not Estimator.method_of(estimator):
        return Function(estimator)
    return Estimator(estimator)
