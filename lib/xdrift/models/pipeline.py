"""A scikit-learn pipeline, explained by the columns that go into it."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from xdrift.data.kinds import Kind
from xdrift.errors import InputError
from xdrift.models import wrap
from xdrift.models.adapter import AS_IN_TRAINING, EXIFFI, OCCLUSION, OWN_REFIT, TREESHAP, failing
from xdrift.models.agnostic import chunks
from xdrift.models.base import Model
from xdrift.models.estimator import Estimator
from xdrift.models.exactness import Route, Shap
from xdrift.models.lineage import Lineage, trace
from xdrift.models.linear import Linear, Points, by_column
from xdrift.models.training import Growth, Weights, copy_of, parts_of, seeded_clone, with_part_replaced
from xdrift.models.wrappers import Wrapper

UNTRACED = Lineage(None, [], {}, {})


def piped(pipeline: Any) -> Model:
    """The adapter of a fitted pipeline of two or more steps."""
    last = wrap(pipeline[-1])
    width = getattr(pipeline, "n_features_in_", None)
    lineage = trace(pipeline[:-1], width) if width else UNTRACED
    if lineage.sources is not None and len(lineage.sources) != last.n_features:
        lineage = lineage._replace(sources=None, unchanged=[])
    adapter = PipedLinear if isinstance(last, Linear) and lineage.sources else Piped
    return adapter(pipeline, last, lineage)


class Piped(Wrapper):
    """The last step explains its own input, and each part is summed back into the column that it came from.

    Where a step mixes columns, as PCA does, the pipeline is explained as a whole, by occlusion.
    """

    def __init__(self, estimator: Any, last: Model, lineage: Lineage) -> None:
        super().__init__(estimator)
        self._steps = estimator[:-1]
        self._last_name, _ = estimator.steps[-1]
        self._last = last
        self._lineage = lineage
        self.kind = last.kind
        self.outputs = last.outputs
        self.is_probability = last.is_probability
        self.why_no_refit = last.why_no_refit
        self.extension_caveat = last.extension_caveat
        self._numbers_its_classes = last._numbers_its_classes
        if lineage.sources and last.explainer in (EXIFFI, TREESHAP):
            self.explainer = last.explainer
        self._adopt([(last, lineage.passed_on())])
        for j, known in sorted(lineage.levels.items()):
            self._add_levels(j, pd.Series(known).dropna().tolist())

    def _column_types(self, width: int) -> dict[int, Kind]:
        types = super()._column_types(width) | self._lineage.types
        return {j: kind for j, kind in types.items() if j not in self._lineage.levels}

    def _native(self, column: pd.Series, j: int) -> pd.Series:
        """An encoder that was fitted on objects needs objects, and tells a gap that is None from one that is NaN."""
        learnt = self._lineage.levels.get(j)
        if learnt is None or learnt.dtype != object or column.dtype == object:
            return super()._native(column, j)
        gaps = learnt[pd.isna(learnt)]
        if len(gaps) == 1 and gaps[0] is None:
            return column.astype(object).where(column.notna(), None)
        return super()._native(column, j) if isinstance(learnt[0], str) else column.astype(object)

    def _transformed(self, table: pd.DataFrame) -> Any:
        with failing("The pipeline could not transform the table", AS_IN_TRAINING):
            values = self._input(table)
            for _, step in self._steps.steps:
                if hasattr(step, "transform"):  # not "passthrough", nor a resampler
                    values = step.transform(values)
        return values

    def _inner(self, table: pd.DataFrame) -> pd.DataFrame:
        return self._last.table(self._transformed(table))

    def _parts(self, table: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """The last step's input, in runs of rows that stay small when a sparse encoding of them is made dense."""
        for rows in chunks(len(table), self._last.n_features or table.shape[1]):
            yield self._inner(table.iloc[rows])

    def _scores(self, table: pd.DataFrame, raw: bool = False) -> np.ndarray:
        last = self._last
        raw = raw and last.explainer != OCCLUSION
        if isinstance(last, Linear) or (isinstance(last, Estimator) and last.explainer == OCCLUSION):
            return last._applied(self._transformed(table), len(table), raw)  # sparse input stays sparse
        return np.concatenate([last._scores(part, raw) for part in self._parts(table)])

    def _chosen(self, scores: np.ndarray, raw: bool = False) -> np.ndarray:
        return super()._chosen(scores, raw and self._last.explainer != OCCLUSION)

    def _importance(self, table: pd.DataFrame) -> np.ndarray:
        summing = by_column(self._lineage.sources, table.shape[1])
        return np.vstack([self._last._importance(part) @ summing for part in self._parts(table)])

    def _routes(self) -> Sequence[Route]:
        return [
            partial(self._through, route) for route in self._last._routes() if self.explainer != OCCLUSION
        ]

    def _through(self, route: Route, table: pd.DataFrame, margins: Sequence[int]) -> Iterator[Shap]:
        summing = by_column(self._lineage.sources, table.shape[1])
        runs = [
            [(values @ summing, base) for values, base in route(part, margins)] for part in self._parts(table)
        ]
        for results in zip(*runs):
            values, bases = zip(*results)
            yield np.vstack(values), bases[-1]

    @property
    def settings(self) -> dict[str, Any]:
        return self._last.settings

    def unfitted(self, seed: int) -> Any:
        """An unfitted copy. Its encoders let pass a level that their rows lack, as a refit's often do."""
        fresh = seeded_clone(self._steps, seed)
        fitted_parts = parts_of(self._steps) | _fitted_steps(self._steps)
        for name, part in parts_of(fresh).items():
            _allow_new_levels(part)
            _keep_columns(part, fitted_parts[name])
        fresh.steps.append((self._last_name, self._last.unfitted(seed)))
        return fresh

    def _fit_arguments(self, weights: Weights) -> dict[str, Any]:
        return {
            f"{self._last_name}__{name}": value for name, value in self._last._fit_arguments(weights).items()
        }

    def _fit(self, table: pd.DataFrame, labels: np.ndarray | None, seed: int, weights: Weights) -> Any:
        fresh = self.unfitted(seed)
        if not self._new_levels(table):  # so that a level which these rows lack is not forgotten
            for encoder, own in _encoders(parts_of(fresh), _fitted_steps(self._steps)):
                encoder.set_params(categories=own.categories_)
        heir = piped(self._fitted(fresh, table, labels, weights))
        if _category_sources(heir) != _category_sources(self):
            raise InputError(
                "The pipeline cannot be refitted: its last step knows its categories by position, and these "
                f"rows have other levels, which move them. {OWN_REFIT}"
            )
        return heir

    def _new_levels(self, table: pd.DataFrame) -> bool:
        """Whether a column holds a level, or a gap, that its encoder has not learnt. An untraced one may."""
        return self._lineage.sources is None or not all(
            pd.Index(known).get_indexer(self._native(table.iloc[:, j], j).unique()).min() >= 0
            for j, known in self._lineage.levels.items()
        )

    def handed_down(self, fitted: Any) -> Any:
        if type(fitted) is type(self.estimator) and not self.has_own_refit:
            fitted = copy_of(fitted)
            name, last = fitted.steps[-1]
            fitted.steps[-1] = name, self._last.handed_down(wrap(last).estimator)
            for parts in (parts_of, _fitted_steps):
                for encoder, own in _encoders(parts(fitted), parts(self.estimator)):
                    encoder.set_params(**own.get_params())
        return super().handed_down(fitted)

    def why_no_extension(self) -> str:
        if any(hasattr(step, "fit_resample") for _, step in self.estimator.steps):
            return "its pipeline resamples the rows that it learns from"
        return self._last.why_no_extension()

    def _extend(self, table: pd.DataFrame, labels: np.ndarray, growth: Growth, weights: Weights) -> Any:
        if growth.columns is not None:
            inner = np.flatnonzero(np.isin(self._lineage.sources or [], growth.columns))
            growth = growth._replace(columns=tuple(inner.tolist()))
        last = self._last._extend(self._inner(table), labels, growth, weights)
        return with_part_replaced(self.estimator, self._last.estimator, last)

    def _rescaled(self, scale: float, shifts: np.ndarray) -> Any:
        return with_part_replaced(self.estimator, self._last.estimator, self._last._rescaled(scale, shifts))

    def levels_refused(self, table: pd.DataFrame) -> list[Any]:
        return self._last.levels_refused(self._inner(table))


class PipedLinear(Points, Piped):
    """A pipeline that ends in a linear model, and whose every term comes from one column."""

    def __init__(self, estimator: Any, last: Any, lineage: Any) -> None:
        super().__init__(estimator, last, lineage)
        self._sources = lineage.sources
        self._coefficients = last._coefficients
        self._intercepts = last._intercepts
        scaler = estimator[-2]
        if isinstance(scaler, StandardScaler) and scaler.with_mean:  # it has kept the training means
            self._means = np.zeros(last.n_features)


def _category_sources(model: Any) -> list[int]:
    """The pipeline's columns that its last step takes for categories, as far as they can be traced."""
    sources = model._lineage.sources
    return [sources[j] for j in sorted(model._last._levels)] if sources else []


def _fitted_steps(step: Any, prefix: str = "") -> dict[str, Any]:
    """The fitted transformers inside `step`, under the names that ``get_params`` gives their templates."""
    lists = (getattr(step, name, ()) for name in ("steps", "transformer_list", "transformers_"))
    found: dict[str, Any] = {}
    for name, inner, *_ in chain(*lists):
        found |= {prefix + name: inner} | _fitted_steps(inner, f"{prefix}{name}__")
    return found


def _encoders(parts: dict[str, Any], own_parts: dict[str, Any]) -> list[tuple[Any, Any]]:
    """Each encoder among a copy's `parts`, with the original's."""
    encoders = [name for name, part in parts.items() if isinstance(part, OneHotEncoder | OrdinalEncoder)]
    return [(parts[name], own_parts[name]) for name in encoders if name in own_parts]


def _allow_new_levels(step: Any) -> None:
    if isinstance(step, OneHotEncoder) and step.handle_unknown == "error":
        step.set_params(handle_unknown="ignore")
    elif isinstance(step, OrdinalEncoder) and step.handle_unknown == "error":
        step.set_params(handle_unknown="use_encoded_value", unknown_value=-2)


def _keep_columns(fresh: Any, fitted: Any) -> None:
    """Give each branch the columns that it had. A rule that picks them by dtype may pick others from a file."""
    if isinstance(fresh, ColumnTransformer) and hasattr(fitted, "_columns"):
        branches = zip(fresh.transformers, fitted._columns)
        fresh.transformers = [(name, step, columns) for (name, step, _), columns in branches]
