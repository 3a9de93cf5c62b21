"""One fitted anomaly detector with its explainer, chosen as the chapters' parameters choose them."""

from dataclasses import dataclass

import pandas as pd

from xdrift.columns import Table
from xdrift.data.reader import Reader
from xdrift.explain import methods
from xdrift.explain.methods import ISOLATION_FOREST
from xdrift.models import Model, adapt


@dataclass(frozen=True, repr=False)
class FittedDetector:
    """An anomaly detector and the way to explain it, as `fit_detector` returns them.

    Attributes
    ----------
    model : Model
        The detector as `adapt` gives it, for `fidelity` and `transfer`.
    threshold : float
        The detector flags a row that scores below this. It is NaN for one that flags nothing.
    """

    model: Model
    threshold: float
    _explainer: methods.Explainer

    def score(self, X: Table) -> pd.Series:
        """Each row's score. Lower is more anomalous, whichever way the detector's own score runs."""
        table = self.model.table(X)
        return pd.Series(self.model.score(table), table.index, name="score")

    def explain(self, X: Table) -> pd.DataFrame:
        """Importance, rows by features. A larger value is more to blame for the row's being unusual."""
        return self._explainer.explain(self.model, X)

    def __repr__(self) -> str:
        return f"<{self.model.name}, explained by {self._explainer.title}>"


def fit_detector(
    X: Table,
    detector: str = ISOLATION_FOREST,
    explainer: str = methods.AUTO,
    *,
    n_trees: int = 300,
    seed: int = 42,
) -> FittedDetector:
    """Fit one of the book's anomaly detectors, or your own, and pair it with an explainer.

    With the defaults it is paper A's static model: scikit-learn's Isolation Forest, explained by ExIFFI.

    Parameters
    ----------
    X : DataFrame or array of shape (rows, features)
        The training rows.
    detector, explainer : str
        A name, or ``FILE.py:FUNCTION``, as for the notebooks' parameters of the same names.
    n_trees : int
        For a built-in forest.
    seed : int

    Returns
    -------
    FittedDetector

    Examples
    --------
    >>> import pandas as pd, xdrift as xd
    >>> X = xd.simulate("none", n_rows=500, rng=0).X[["x1", "x2"]]
    >>> static = xd.fit_detector(X, n_trees=50)
    >>> odd = pd.DataFrame({"x1": [0.0], "x2": [9.0]})
    >>> bool(static.score(odd).item() < static.threshold)
    True
    >>> static.explain(odd).idxmax(axis="columns").item()
    'x2'
    """
    chosen = methods.explainer(explainer)
    X = Reader(exact=True).inputs(X, "X")
    model = chosen.prepare(fit_once(methods.detector(detector), X, n_trees, seed), X)
    return FittedDetector(model, methods.threshold(model), chosen.resolved(model))


def fit_once(detector: methods.Learner, X: pd.DataFrame, n_trees: int, seed: int) -> Model:
    """A detector with one seed. The Isolation Forest is then scikit-learn's, so that it is paper A's own."""
    if detector.name != ISOLATION_FOREST:
        return detector.fit(X, n_trees, seed)
    from sklearn.ensemble import IsolationForest

    return adapt(IsolationForest(n_estimators=n_trees, random_state=seed).fit(X))
