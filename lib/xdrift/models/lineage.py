"""Which of a table's columns each output of a fitted scikit-learn transformer comes from."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, PolynomialFeatures

from xdrift.data.kinds import Kind


class Lineage(NamedTuple):
    """What a transformer does to its input's columns, which go by position.

    `sources` has the input of each output, or is None if an output mixes inputs or cannot be traced.
    `unchanged` says of each output whether it keeps its input's values. `levels` has the inputs that are
    encoded as categories, with any gap that is a level of its own. `types` has the inputs that are read as
    numbers or as free text.
    """

    sources: list[int] | None
    unchanged: list[bool]
    levels: dict[int, np.ndarray]
    types: dict[int, Kind]

    def passed_on(self) -> dict[int, int]:
        """The input of each output that keeps its values."""
        return {j: source for j, source in enumerate(self.sources or ()) if self.unchanged[j]}


def trace(step: Any, width: int) -> Lineage:
    """The lineage of a fitted `step` that takes `width` columns."""
    if isinstance(step, FrozenEstimator):
        return trace(step.estimator, width)
    if isinstance(step, Pipeline):
        return _in_turn([each for _, each in step.steps], width)
    if isinstance(step, ColumnTransformer):
        return _by_columns(step)
    if isinstance(step, FeatureUnion):
        branches = [trace(each, width) for _, each in step.transformer_list if each != "drop"]
        return _side_by_side([(branch, list(range(width))) for branch in branches])
    if not hasattr(step, "transform") or (isinstance(step, FunctionTransformer) and step.func is None):
        return _identity(width)
    return _single(step, width)


def _identity(width: int) -> Lineage:
    return Lineage(list(range(width)), [True] * width, {}, {})


def _in_turn(steps: list[Any], width: int) -> Lineage:
    whole = _identity(width)
    for step in steps:
        if whole.sources is None:
            break
        inner = trace(step, len(whole.sources))
        intact = whole.passed_on()
        levels = {intact[j]: known for j, known in inner.levels.items() if j in intact}
        types = {intact[j]: kind for j, kind in inner.types.items() if j in intact}
        sources = None if inner.sources is None else [whole.sources[j] for j in inner.sources]
        unchanged = [same and j in intact for j, same in zip(inner.sources or (), inner.unchanged)]
        whole = Lineage(sources, unchanged, whole.levels | levels, whole.types | types)
    return whole


def _by_columns(transformer: Any) -> Lineage:
    branches = []
    for name, step, _ in transformer.transformers_:
        columns = [int(j) for j in transformer._transformer_to_input_indices[name]]
        if not columns or step == "drop":
            continue
        branch = trace(step, len(columns))
        if branch.sources is None and len(columns) == 1:  # whatever it computes, it has one column to go on
            outputs = transformer.output_indices_[name]
            n_outputs = outputs.stop - outputs.start
            branch = branch._replace(sources=[0] * n_outputs, unchanged=[False] * n_outputs)
        branches.append((branch, columns))
    return _side_by_side(branches)


def _side_by_side(branches: list[tuple[Lineage, list[int]]]) -> Lineage:
    """Join the lineages of several transformers, each with the columns that it takes."""
    sources: list[int] = []
    unchanged: list[bool] = []
    levels: dict[int, np.ndarray] = {}
    types: dict[int, Kind] = {}
    for branch, columns in branches:
        sources += [columns[j] for j in branch.sources or ()]
        unchanged += branch.unchanged
        levels |= {columns[j]: known for j, known in branch.levels.items()}
        types |= {columns[j]: kind for j, kind in branch.types.items()}
    if any(branch.sources is None for branch, _ in branches):
        return Lineage(None, [], levels, types)
    return Lineage(sources, unchanged, levels, types)


def _single(step: Any, width: int) -> Lineage:
    """One transformer that holds no other."""
    levels = dict(enumerate(getattr(step, "categories_", ())))
    kind = _type_taken(step)
    types = dict.fromkeys(range(width), kind) if kind else {}
    if isinstance(step, OneHotEncoder):
        sources = np.repeat(range(width), step._n_features_outs).tolist()
        return Lineage(sources, [False] * len(sources), levels, types)
    function = getattr(step, "func", None)
    if isinstance(function, np.ufunc) and function.signature is None:  # such as np.log1p, cell by cell
        return Lineage(list(range(width)), [False] * width, levels, types)
    untraced = Lineage(None, [], levels, types)
    if width > 1 and isinstance(step, Normalizer | PolynomialFeatures):
        return untraced
    try:
        inputs = list(getattr(step, "feature_names_in_", [f"x{j}" for j in range(width)]))
        outputs = list(step.get_feature_names_out(inputs))
    except (AttributeError, TypeError, ValueError):
        return untraced
    places = {name: j for j, name in enumerate(inputs)}
    sources = [_source(output, places) for output in outputs]
    if -1 in sources:
        return untraced
    keeps_values = isinstance(step, SimpleImputer | SelectorMixin)
    return Lineage(sources, [keeps_values and output in places for output in outputs], levels, types)


def _source(output: str, places: dict[str, int]) -> int:
    """The position of the input that an output is named after, or -1 if its name does not tell."""
    if len(places) == 1:
        return 0
    name = output if output in places else output.removeprefix("missingindicator_")
    if name in places:
        return places[name]
    fitting = [j for each, j in places.items() if name.startswith(f"{each}_")]
    return fitting[0] if len(fitting) == 1 else -1


def _type_taken(step: Any) -> Kind | None:
    """What a transformer needs its columns to be. None if it takes levels, or anything, or is not known."""
    if isinstance(step, CountVectorizer | HashingVectorizer):
        return "text"
    if isinstance(step, SimpleImputer):
        return "number" if step.statistics_.dtype.kind in "iuf" and step._fit_dtype.kind in "iuf" else None
    takes_anything = isinstance(step, FunctionTransformer | MissingIndicator)
    is_known = (
        type(step).__module__.startswith("sklearn.") and "feature_extraction" not in type(step).__module__
    )
    return "number" if is_known and not takes_anything and not hasattr(step, "categories_") else None
