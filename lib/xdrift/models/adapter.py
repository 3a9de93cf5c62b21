"""What an adapter defines. `Model` builds everything else from it. Also the refusals that adapters share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pickle import PicklingError
from typing import Any, Literal

import cloudpickle
import joblib
import numpy as np
import pandas as pd

from xdrift.data.kinds import Kind
from xdrift.errors import InputError
from xdrift.models.exactness import Route
from xdrift.models.training import Growth, Weights, seeded_clone, with_part_replaced

EXIFFI = "ExIFFI"
TREESHAP = "TreeSHAP"
POINTS = "exact points"
SAMPLED_SHAP = "sampled SHAP"
OCCLUSION = "occlusion"

AS_IN_TRAINING = "Give its columns the types, levels and gaps that they had in training."
OWN_REFIT = "Pass a refit function to xdrift.adapt."
NEEDS_MORE_THAN_LABELS = f"its objective needs more than labels. {OWN_REFIT}"


class Adapter:
    """An adapter subclasses `Model`, sets these attributes in `__init__`, and overrides these methods.

    Only `_scores` is required. Each `table` has been through `Model.table`, and `j` is a column's position. None of
    these depends on which output was chosen.
    """

    kind: Literal["detector", "classifier", "regressor"] = "regressor"
    features: list[Any] | None = None
    n_features: int | None = None
    outputs: Sequence[Any] = (0,)
    output: Any = None
    is_probability = False
    explainer = OCCLUSION
    why_no_refit: str | None = None
    forgets_marker = False  # it may have been told of a number that marks gaps, and has not kept it
    extension_caveat = ""  # what further trees do for want of its settings, as a sentence
    keeps_class = False  # a refit must be of the estimator's class, even where an equal learner is faster
    _takes_numbers = True  # every feature but its categories is a number
    _numbers_its_classes = False  # it has kept their positions, and not their names

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.name = type(estimator).__name__  # for people to read
        self.given = estimator  # with any wrapper around it that changes no score, such as a threshold
        # Those of each category, by its position. The list is empty if the model has not kept them.
        self._levels: dict[int, list[Any]] = {}

    # Scores and SHAP values.

    def _scores(self, table: pd.DataFrame, raw: bool = False) -> np.ndarray:
        """Rows by margins: a column for each output, or for two classes only the second's.

        With `raw`, they are what SHAP values add up to, such as log-odds.
        """
        raise NotImplementedError

    def _routes(self) -> Sequence[Route]:
        """Ways to exact SHAP values, best first."""
        return ()

    def _importance(self, table: pd.DataFrame) -> np.ndarray:
        """Rows by features, for a detector with an explainer of its own."""
        raise NotImplementedError

    def _content(self) -> bytes:
        """Bytes that change when the model does."""
        try:
            checksum = joblib.hash(self.estimator, "sha1")  # the same for a copy, as a pickle is not
        except PicklingError:  # it is, or holds, a local function
            return cloudpickle.dumps(self.estimator)
        return str(checksum).encode()

    # Columns.

    def _column_types(self, width: int) -> dict[int, Kind]:
        """The type of each column for which the model settles it. `categories` overrules this."""
        return dict.fromkeys(range(width), "number") if self._takes_numbers else {}

    def _levels_among(self, cells: pd.DataFrame, j: int, known: list[Any]) -> list[Any]:
        """A category's levels. A library that does not keep them in full may recognise some among `cells`."""
        return known

    def _native(self, column: pd.Series, j: int) -> pd.Series:
        """A category as the estimator's own ``predict`` takes it, for a wrapper that calls that directly."""
        return column

    def _training_rows(self) -> np.ndarray | None:
        """The rows that the model learnt from, if it keeps them. They serve where there is no anchor."""
        return None

    # Refits and further trees.

    @property
    def settings(self) -> dict[str, Any]:
        """What it was trained with, under its library's own names."""
        return self.estimator.get_params() if hasattr(self.estimator, "get_params") else {}

    @property
    def tree_size(self) -> tuple[int, int] | None:
        """The number and the depth of its trees, for a booster that has kept no other settings."""
        return None

    def unfitted(self, seed: int) -> Any:
        """An unfitted copy of the estimator, with `seed` in every part that takes one."""
        return seeded_clone(self.estimator, seed)

    def _fit(self, table: pd.DataFrame, labels: np.ndarray | None, seed: int, weights: Weights) -> Any:
        raise NotImplementedError

    def _fit_arguments(self, weights: Weights) -> dict[str, Any]:
        """What the estimator's ``fit`` must be told beside rows and labels, also when a pipeline calls it."""
        return {} if weights is None else {"sample_weight": weights}  # it may take no weights

    def why_no_extension(self) -> str:
        """Why it cannot take further trees, as a clause. It is empty if it can."""
        return f"a {self.name} is no model of boosted trees"

    def _extend(self, table: pd.DataFrame, labels: np.ndarray, growth: Growth, weights: Weights) -> Any:
        """A copy of the estimator with further trees, and with the user's own settings for any later fit."""
        raise NotImplementedError

    def _rescaled(self, scale: float, shifts: np.ndarray) -> Any:
        """A copy of the estimator with every leaf multiplied by `scale`, and a shift added to each margin."""
        raise NotImplementedError

    def handed_down(self, fitted: Any) -> Any:
        """A newly `fitted` estimator, with what this one has and no fit learns: its wrappers, threshold and guards."""
        if type(fitted) is type(self.given) or self.given is self.estimator:
            return fitted
        return with_part_replaced(self.given, self.estimator, fitted)

    def levels_refused(self, table: pd.DataFrame) -> list[Any]:
        """The columns with a new level, if the estimator's own ``predict`` stops at one."""
        return []


def not_fitted(estimator: Any) -> InputError:
    """The error for an estimator that has learnt nothing yet."""
    return InputError(f"The {type(estimator).__name__} is not fitted. Call its fit method first.")


@contextmanager
def failing(what: str, remedy: str) -> Iterator[None]:
    """Turn a library's complaint about its input into one message."""
    try:
        yield
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        cause = first_line.rstrip(".") or type(error).__name__
        raise InputError(f"{what} ({cause}). {remedy}") from error
