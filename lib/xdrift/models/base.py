"""What every model offers, whichever library it comes from."""

import hashlib
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from xdrift import columns
from xdrift.columns import Table
from xdrift.data.kinds import holds_words
from xdrift.data.labels import LabelReader, as_taught
from xdrift.data.reader import Reader
from xdrift.data.typer import Schema
from xdrift.errors import InputError, some, unknown
from xdrift.models import agnostic, levels
from xdrift.models.adapter import (
    EXIFFI,
    OCCLUSION,
    OWN_REFIT,
    POINTS,
    SAMPLED_SHAP,
    TREESHAP,
    Adapter,
    failing,
)
from xdrift.models.agnostic import Anchor
from xdrift.models.exactness import Shap, adds_up, checked_rows
from xdrift.models.training import Growth, Weights

Refit = Callable[[pd.DataFrame, Any, int], Any]
PROBED_ROWS = 4


class Model(Adapter):
    """A fitted model behind one interface. `xdrift.adapt` makes one.

    Attributes
    ----------
    estimator : object
        The model itself.
    features : list or None
        Its columns in order; None for a function or a model fitted on an array, until `anchored`.
    categories : dict
        The features that are categories, each with its known levels: none, if the model does not keep them.
    kind : "detector", "classifier" or "regressor"
    outputs : list
        The classes, or the positions of the targets.
    output : object
        The one of `outputs` that is scored and explained.
    is_probability : bool
        Whether the score is a probability.
    explainer : "ExIFFI", "TreeSHAP", "exact points", "sampled SHAP" or "occlusion"
        What `explain` computes.
    """

    _own_refit: Refit | None = None
    _anchor: Anchor | None = None
    _declared: Mapping[Any, list[Any]] = {}  # categories that a user has named, of a model without names
    _positions: Sequence[int] = ()  # of the outputs that are worked out together, in place of the chosen one

    def __repr__(self) -> str:
        return f"<{self.name}: a {self.kind}, explained by {self.explainer}>"

    @property
    def categories(self) -> dict[Any, list[Any]]:
        own = {self.features[j] if self.features else j: known for j, known in self._levels.items()}
        return {**self._declared, **own}

    @property
    def fingerprint(self) -> str:
        """A SHA-256 checksum of what the model learnt, and of which output is meant."""
        return hashlib.sha256(self._content() + str(self.position).encode()).hexdigest()

    @property
    def position(self) -> int:
        """Where `output` is among `outputs`."""
        return len(self.outputs) - 1 if self.output is None else self.outputs.index(self.output)

    @property
    def scored_outputs(self) -> Sequence[Any]:
        """The outputs that say all there is: of two classes, only the second."""
        return self.outputs[1:] if self.kind == "classifier" and len(self.outputs) == 2 else self.outputs

    @property
    def explains_by_shap(self) -> bool:
        """Whether `explain` gives SHAP values, which add up. A linear model's exact points are such values."""
        return self.explainer in (TREESHAP, POINTS, SAMPLED_SHAP)

    @property
    def has_own_refit(self) -> bool:
        """Whether `refit` calls a function of the user's."""
        return self._own_refit is not None

    @property
    def can_refit(self) -> bool:
        """Whether `refit` works. If not, `why_no_refit` has the cause and the remedy."""
        return self.has_own_refit or self.why_no_refit is None

    # Tables.

    def schema(self, cells: pd.DataFrame) -> Schema:
        """What the model knows of `cells`, which are its features in their order, typed or as a file's text."""
        names = cells.columns.tolist()
        known_levels = self._category_places(cells)
        types = self._column_types(len(names))
        has_classes = self.kind == "classifier" and not self._numbers_its_classes
        return Schema(
            types={names[j]: "category" if j in known_levels else types[j] for j in types | known_levels},
            levels={names[j]: self._levels_among(cells, j, known) for j, known in known_levels.items()},
            classes=list(self.outputs) if has_classes else None,
        )

    def table(self, X: Table, what: str = "X") -> pd.DataFrame:
        """The model's columns of `X`, matched by name, with every category as one. No value is changed."""
        if columns.is_path(X):
            given = Reader(model=self).inputs(X, what)
        else:
            given = columns.for_model(X, self.features, self.n_features, what)
        table = self._with_plain_numbers(given, what)
        kinds = table.dtypes.tolist() if self.categories else []
        typed = {
            j: levels.typed(table.iloc[:, j], known)
            for j, known in self._category_places(table).items()
            if not levels.is_typed(kinds[j], known)
        }
        return columns.with_columns(table, typed)

    def anchored(self, reference: Table) -> Self:
        """A copy that takes from `reference`, usually the training rows, what the model does not know.

        That is the spelling of its features, which of them are categories and with which levels, and the
        typical rows that a model without trees is explained against.
        """
        table = self.table(reference, "reference")
        known_levels = self._category_places(table)
        types = self._column_types(table.shape[1])
        model = copy(self)
        model.features = table.columns.tolist()
        model._declared = {}
        model._levels = {
            j: known_levels.get(j) or levels.observed(column)
            for j, (_, column) in enumerate(table.items())
            if j in known_levels or (columns.is_category(column) and types.get(j) != "text")
        }
        if len(table):
            model._set_anchor(Anchor.of(table, keep_rows=self.explainer == POINTS))
        return model

    def replacement(self, fill: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
        """`fill` with only levels that exist in the model's categories. `table` comes from `table`."""
        for j, known in self._category_places(table).items():
            if set(known).issuperset(fill.iloc[:, j].unique().tolist()):
                continue
            column = table.iloc[:, j]
            if column.dtype.kind == "b" and self._column_types(table.shape[1]).get(j) == "number":
                continue  # a flag that the model multiplies may be set to its mean
            if known or levels.has_codes(column.dtype):
                fill = columns.with_columns(fill, {j: levels.existing(fill.iloc[:, j], column, known)})
        return fill

    # Scores and explanations.

    def score(self, X: Table) -> np.ndarray:
        """A number for each row: a probability, a prediction, or a detector's score, higher for more normal."""
        table = self.table(X)
        return self._chosen(self._scores(table))[:, 0] if len(table) else np.empty(0)

    def all_scores(self, X: Table, raw: bool = False) -> np.ndarray:
        """Rows by `scored_outputs`, from one call. With `raw`, they are the margins that SHAP values add up to."""
        return self._for_all_outputs()._chosen(self._scores(self.table(X), raw), raw)

    def scores_like(self, other: "Model", X: Table) -> bool:
        """Whether both models give `X` the same scores, but for rounding. Two refits do if the seed is ignored."""
        own = self.score(X)
        return np.allclose(own, other.score(X), rtol=1e-12, atol=1e-12 * np.abs(own).mean())

    def scores_after(
        self, table: pd.DataFrame, order: np.ndarray, fill: pd.DataFrame, ks: Sequence[int]
    ) -> np.ndarray:
        """Scores, rows by `ks`, with each row's first k columns in `order` set to their values in `fill`.

        `order` and `fill` follow the columns of `table`, which are the model's.
        """
        table = self.table(table)
        fill = self.replacement(fill, table)
        scores = np.empty((len(table), len(ks)))
        for rows in agnostic.chunks(*table.shape):
            values = agnostic.rows_of(fill, rows)
            scores[rows] = self._scores_after(table.iloc[rows], order[rows], values, ks)[..., 0]
        return scores

    def explain(self, X: Table) -> pd.DataFrame:
        """Importance, rows by the user's columns, by the method that `explainer` names."""
        return self._explanations(self.table(X))[0]

    def all_explanations(self, X: Table) -> list[pd.DataFrame]:
        """`explain` for each of `scored_outputs`, with no more calls of the model than for one."""
        return self._for_all_outputs()._explanations(self.table(X))

    def occlusion(self, X: Table, fill: pd.DataFrame | None = None) -> pd.DataFrame:
        """How much of each row's score goes when each feature alone is set to its typical value, or `fill`."""
        return self._occlusions(self.table(X), fill)[0]

    def shap(self, X: Table) -> pd.DataFrame:
        """SHAP values that were seen to add up to the model's own output, with ``attrs["base_value"]``."""
        return self._shap(self.table(X))[0]

    # Other models from this one.

    def refit(self, rows: Table, labels: Any, seed: int, weights: Weights = None) -> "Model":
        """An equal learner fitted afresh on `rows`. One that stopped early keeps the length that it reached.

        It has this model's anchor. If there is none and it needs one, it is anchored to `rows`.
        """
        if not self.can_refit:
            raise InputError(f"The model cannot be refitted: {self.why_no_refit}")
        table = self.table(rows, "train")
        if labels is not None and len(labels) != len(table):
            raise InputError(f"There are {len(labels):,} labels for {len(table):,} rows. Give one for each.")
        if self._own_refit:
            return self.heir(self._own_refit(levels.as_given(table), labels, int(seed)))
        in_order = None if labels is None else columns.row_values(labels, rows, "train_y")
        learnt = table
        if self.kind != "detector":
            learnt, in_order, weights = self._labelled(table, in_order, weights)
        with failing(f"The {self.name} could not be refitted", OWN_REFIT):
            fitted = self._fit(learnt, in_order, int(seed), weights)
        heir = self.heir(fitted)
        lacks_anchor = heir._anchor is None and heir.explainer not in (EXIFFI, TREESHAP)
        return heir.anchored(table) if lacks_anchor else heir

    def extended(self, rows: Table, labels: np.ndarray, growth: Growth, weights: Weights = None) -> "Model":
        """A copy with further trees, fitted to its errors on `rows`. A pipeline's other steps stay as they are."""
        with failing(f"The {self.name} could not take further trees", "Fit it afresh instead."):
            estimator = self._extend(self.table(rows), labels, growth, weights)
        return self.heir(estimator)

    def rescaled(self, scale: float, shifts: np.ndarray) -> "Model":
        """A copy of a model of boosted trees, with every leaf multiplied by `scale` and each margin shifted."""
        return self.heir(self._rescaled(scale, shifts))

    def heir(self, fitted: Any) -> "Model":
        """A newly `fitted` model, with this one's output, names, categories, anchor and way to refit."""
        from xdrift.models import wrap

        heir = copy(wrap(fitted))
        if self.output in heir.outputs:
            heir.output = self.output
        elif len(heir.outputs) == len(self.outputs):
            heir.output = heir.outputs[self.position]
        else:
            raise InputError(f"The rows to refit on have no label {self.output!r}. Pass rows of every class.")
        heir._own_refit = self._own_refit
        if self._has_columns_of(heir):
            heir.features = self.features
            learnt = {j: known for j, known in heir._levels.items() if known}
            heir._levels = heir._levels | self._levels | learnt
            heir._declared = heir._declared or self._declared
            if self._anchor is not None:
                heir._set_anchor(self._anchor)
        return heir

    def settled(
        self, output: Any, categories: Iterable[Any] | Mapping[Any, Any], refit: Refit | None
    ) -> Self:
        """The model with the choices of `xdrift.adapt` made: itself if there are none, or else a copy."""
        names = [categories] if isinstance(categories, str) else list(categories)
        if output is None and not names and refit is None:
            return self
        model = copy(self)
        if output is not None:
            if output not in self.outputs:
                raise InputError(f"output is {output!r}. Choose from {some(map(repr, self.outputs), 20)}.")
            model.output = output
        for name in names:
            given = list(categories[name]) if isinstance(categories, Mapping) else []
            if self.features is None:
                model._declared = {**model._declared, name: self.categories.get(name) or given}
            else:
                j = self.features.index(columns.find(name, self.features, "feature"))
                model._levels = model._levels | {j: self._levels.get(j) or given}
        model._own_refit = refit or self._own_refit
        return model

    def with_output(self) -> Self:
        """The model, with its last output chosen if none was."""
        if self.output is None:
            self.output = self.outputs[-1]
            if len(self.outputs) > (2 if self.kind == "classifier" else 1):
                warnings.warn(
                    f"The model has {len(self.outputs)} outputs ({some(map(repr, self.outputs))}), and the "
                    "last is used. Choose one with xdrift.adapt(model, output=...).",
                    stacklevel=4,
                )
        return self

    # An adapter may override these three as well.

    def _set_anchor(self, anchor: Anchor) -> None:
        self._anchor = anchor

    def _scores_after(
        self, table: pd.DataFrame, order: np.ndarray, fill: pd.DataFrame, ks: Sequence[int], raw: bool = False
    ) -> np.ndarray:
        """`scores_after` for a run of rows, with a last axis for the outputs."""
        scores_with = self._replacer(table, fill, raw)
        chosen = np.zeros(table.shape, bool)
        scores = {}
        done = 0
        for k in sorted(set(ks)):
            np.put_along_axis(chosen, order[:, done:k], True, axis=1)
            scores[k] = self._chosen(scores_with(chosen) if k else self._scores(table, raw), raw)
            done = k
        return np.stack([scores[k] for k in ks], axis=1)

    def _replacer(
        self, table: pd.DataFrame, fill: pd.DataFrame, raw: bool
    ) -> Callable[[np.ndarray], np.ndarray]:
        """A function from flags on some cells to the `_scores` with those cells replaced."""
        return lambda chosen: self._scores(agnostic.replaced(table, chosen, fill), raw)

    # The same for all.

    def _with_plain_numbers(self, given: pd.DataFrame, what: str) -> pd.DataFrame:
        """Where the model is known to take numbers: NumPy's types for any others, and a gap for a stray word."""
        odd = columns.of_type(
            given, lambda kind: not (columns.is_plain_number(kind) or kind.name == "category")
        )
        if not odd:
            return given
        types = self._column_types(given.shape[1])
        categories = self._category_places(given)
        # Any other model may make use of a column's own type.
        plain = {
            j: columns.plain_type(odd[j]) for j in odd if self._takes_numbers or types.get(j) == "number"
        }
        for j, column in plain.items():
            if types.get(j) == "number" and j not in categories and holds_words(column):
                with suppress(InputError):  # a column of words is the adapter's to place or refuse
                    plain[j] = columns.floats(column, what)
        return columns.with_columns(given, plain)

    def _category_places(self, table: pd.DataFrame | None = None) -> dict[int, list[Any]]:
        """The known levels of each category, by its position. One that a user has named is looked up in `table`."""
        names = range(self.n_features or 0) if table is None else table.columns
        levels = dict(self._levels)
        for name, place in zip(self._declared, columns.places(self._declared, names)):
            j = name if place is None else place
            if j in range(len(names)):
                levels[j] = levels.get(j) or self._declared[name]
            elif table is not None and len(table):  # the reader first asks with a table of nothing
                raise unknown("column", name, names)
        return levels

    def _for_all_outputs(self) -> Self:
        model = copy(self)
        model._positions = [self.outputs.index(output) for output in self.scored_outputs]
        return model

    def _margins(self, n_margins: int) -> tuple[Sequence[int], int]:
        """Which margins are wanted, and their sign. One may serve two classes: the first has its negative."""
        positions = self._positions or [self.position]
        if n_margins >= len(self.outputs):
            return positions, 1
        return [0], 1 if positions[0] else -1

    def _chosen(self, scores: np.ndarray, raw: bool = False) -> np.ndarray:
        """The wanted outputs' columns of `_scores`."""
        margins, sign = self._margins(scores.shape[1])
        chosen = scores.take(margins, axis=1).astype(float, copy=False)
        return chosen if sign > 0 else (self.is_probability and not raw) - chosen

    def _typical_rows(self) -> Anchor:
        if self._anchor is None:
            rows = self._training_rows()
            if rows is None:
                raise InputError(
                    f"This {self.name} is explained by comparing a row with typical rows, and it has none. Pass "
                    "some, such as its training rows: xdrift.shap_values(model, X, background=train), or "
                    "xdrift.adapt(model).anchored(train)."
                )
            self._anchor = Anchor.of(self.table(rows))
        return self._anchor

    def _explanations(self, table: pd.DataFrame) -> list[pd.DataFrame]:
        if self.explains_by_shap or not len(table):
            return self._shap(table)
        if self.explainer == OCCLUSION:
            return self._occlusions(table, None)
        return [columns.like(table, self._importance(table), table.columns)]

    def _occlusions(self, table: pd.DataFrame, fill: pd.DataFrame | None) -> list[pd.DataFrame]:
        fill = self.replacement(self._typical_rows().typical if fill is None else fill, table)
        losses = np.empty((*table.shape[::-1], len(self._positions) or 1))
        if len(table):
            scores = self._chosen(self._scores(table))
            losses = scores - agnostic.occluded(self._on_copies(table), table, fill)
        return [columns.like(table, values, table.columns) for values in losses.T]

    def _on_copies(self, table: pd.DataFrame, raw: bool = False) -> agnostic.ScoresAfter:
        """Copies of rows go in one call if that is seen to be safe: a user's function may join rows by label."""
        few = table.iloc[:PROBED_ROWS]
        with_copy = np.r_[: len(few), 0]
        is_rowwise = False
        with suppress(Exception):
            is_rowwise = np.allclose(self._scores(few.take(with_copy)), self._scores(few)[with_copy])
        return agnostic.on_copies(partial(self._scores_after, raw=raw), table, is_rowwise)

    def _shap(self, table: pd.DataFrame) -> list[pd.DataFrame]:
        results = [(np.empty(table.shape), np.nan)] * (len(self._positions) or 1)
        if len(table):
            results = self._exact_shap(table) or self._sampled_shap(table)
        frames = [columns.like(table, values, table.columns) for values, _ in results]
        for frame, (_, base) in zip(frames, results):
            frame.attrs["base_value"] = float(base)
        return frames

    def _exact_shap(self, table: pd.DataFrame) -> list[Shap]:
        """The values of the first route that add up to the model's own output, if any do."""
        routes = self._routes() if self.explainer != SAMPLED_SHAP else ()
        if not routes:
            return []
        rows = checked_rows(table)
        raw = self._scores(table.iloc[rows], raw=True)
        margins, sign = self._margins(raw.shape[1])
        for route in routes:
            results = list(route(table, margins))
            if len(results) == len(margins) and all(
                adds_up(values[rows], base, raw[:, margin])
                for (values, base), margin in zip(results, margins)
            ):
                return results if sign > 0 else [(-values, -base) for values, base in results]
        warnings.warn(
            f"No {POINTS if self.explainer == POINTS else TREESHAP} routine gives values that add up to "
            f"the output of this {self.name}, so sampled SHAP values are used. They are slower, and do "
            "not compare with exact ones.",
            stacklevel=4,
        )
        self.explainer = SAMPLED_SHAP if self.explains_by_shap else self.explainer
        return []

    def _sampled_shap(self, table: pd.DataFrame) -> list[Shap]:
        background = self._typical_rows().background.set_axis(table.columns, axis="columns")
        ends = self._chosen(self._scores(background, raw=True), raw=True)
        with np.errstate(invalid="ignore"):
            values = agnostic.sampled_shap(self._on_copies(table, raw=True), table, background, ends)
        if not np.isfinite(values).all():
            raise InputError(
                "The model's output is not finite for some rows, so it has no SHAP values. Drop them."
            )
        return list(zip(np.moveaxis(values, 2, 0), ends.mean(axis=0)))

    def _labelled(
        self, table: pd.DataFrame, labels: np.ndarray | None, weights: Weights
    ) -> tuple[pd.DataFrame, np.ndarray, Weights]:
        """The rows that have a label, those labels as the model was taught them, and those rows' weights."""
        if labels is None:
            raise InputError(
                "Refitting the model needs labels. Pass them with the training rows, as train_y."
            )
        if labels.ndim == 1 and self.kind == "classifier":
            positions = as_taught(labels, self.outputs, self._numbers_its_classes)
            has_label = ~np.isnan(positions)
            labels = np.array(self.outputs)[np.nan_to_num(positions).astype(int)]
        else:
            if labels.ndim == 1:
                labels = LabelReader(numeric=True).read(pd.Series(labels, name="y"), ".", [])[0].to_numpy()
            has_label = ~pd.isna(labels).reshape(len(table), -1).any(axis=1)
        if has_label.all():
            return table, labels, weights
        return table[has_label], labels[has_label], None if weights is None else weights[has_label]

    def _has_columns_of(self, other: "Model") -> bool:
        if other.features is None:
            return self.features is None or other.n_features in (None, len(self.features))
        return columns.places(self.features or (), other.features) == list(range(len(other.features)))
