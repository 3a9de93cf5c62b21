"""scikit-learn's models in the files that skops writes. They are opened without running any code of theirs."""

import io
import json
import zipfile
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

from xdrift.errors import InputError, some
from xdrift.models.libraries import TRUST, Release, check_tree, imported, refuse_newer, release_in, require

PLAIN_TYPES = {
    "functools.partial",
    "numpy.dtype",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "scipy.sparse._csr.csr_array",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "sklearn.utils.validation.check_array",
}
"""Parts of ordinary scikit-learn models that skops asks about. They hold data, or do arithmetic."""

PLAIN_MODULES = {
    "sklearn._loss.loss",
    "sklearn.feature_selection._mutual_info",
    "sklearn.feature_selection._univariate_selection",
    "sklearn.gaussian_process.kernels",
    "sklearn.metrics._classification",
    "sklearn.metrics._dist_metrics",
    "sklearn.metrics._ranking",
    "sklearn.metrics._regression",
    "sklearn.metrics._scorer",
    "sklearn.model_selection._split",
    "sklearn.neural_network._stochastic_optimizers",
}
"""The same goes for all that these modules define, though not for what they import."""


def release(content: bytes) -> Release:
    """scikit-learn's. An estimator's state has it, in skops' schema as in a pickle."""
    return release_in(content, rb"_sklearn_version\D{1,400}(\d+\.\d+)")


def writes(content: bytes) -> bool:
    return content.startswith(b"PK") and "schema.json" in zipfile.ZipFile(io.BytesIO(content)).namelist()


def load(content: bytes, trusted: bool) -> Any:
    """Only a `trusted` file may hold types that are not known to be safe."""
    skops = imported("skops.io")
    schema = zipfile.ZipFile(io.BytesIO(content)).read("schema.json")
    written = release_in(schema, rb'"_skops_version": "(\d+\.\d+)')
    refuse_newer("sklearn", release(schema))
    if json.loads(schema)["protocol"] > skops._protocol.PROTOCOL:  # it would read any protocol as its own
        refuse_newer("skops", written)
    try:
        asked = skops.get_untrusted_types(data=content)
        unknown = [name for name in asked if not is_plain(name)]
        estimator = skops.loads(content, trusted=asked) if trusted or not unknown else None
    except Exception:
        refuse_newer("skops", written)
        raise
    if unknown and not trusted:
        raise InputError(f"It holds types that could run code when it is used: {some(unknown)}. {TRUST}")
    for part, width in _parts(estimator, 0, set()):
        _check_indices(part, width)
    return estimator


def is_plain(name: str) -> bool:
    """Whether the type or function with this full name is safe to load."""
    module, _, attribute = name.rpartition(".")
    if module in PLAIN_MODULES:
        return getattr(getattr(import_module(module), attribute, None), "__module__", None) == module
    return name in PLAIN_TYPES


def _parts(value: Any, width: int, seen: set[int]) -> Iterator[tuple[Any, int]]:
    """Every object inside `value`, each with the number of columns that it is given, or 0 if that is not known."""
    if id(value) in seen or isinstance(value, type):
        return
    seen.add(id(value))
    if isinstance(value, dict):
        inside = list(value.values())
    elif isinstance(value, list | tuple):
        inside = list(value)
    elif isinstance(value, np.ndarray):
        inside = list(value.flat) if value.dtype == object else []
    else:
        own = (getattr(value, "n_features_in_", 0) if hasattr(value, "get_params") else 0) or width
        # A forest hands its own rows to its trees unchecked, whatever they say of themselves.
        width = min(own, width) if width and hasattr(value, "tree_") else own
        yield value, width
        inside = list(getattr(value, "__dict__", {}).values())
        if not any(hasattr(value, name) for name in ("estimators_", "tree_", "_predictors")):
            width = 0
    for each in inside:
        yield from _parts(each, width, seen)


def _check_indices(part: Any, width: int) -> None:
    """skops does not trust a tree, since scikit-learn follows its indices unchecked."""
    kind = type(part).__name__
    if kind == "Tree":
        require(0 < part.node_count <= part.capacity, "a tree has the wrong number of nodes")
        is_split = part.children_left != -1
        children = np.r_[part.children_left[is_split], part.children_right[is_split]]
        check_tree(range(part.node_count), children, part.feature[is_split], width)
    elif kind == "TreePredictor":
        splits = part.nodes[part.nodes["is_leaf"] == 0]
        check_tree(
            range(len(part.nodes)), np.r_[splits["left"], splits["right"]], splits["feature_idx"], width
        )
        sets = splits["bitset_idx"][splits["is_categorical"] != 0]
        require(sets < len(part.raw_left_cat_bitsets), "a tree points to levels that do not exist")
    elif kind in ("KDTree", "BallTree"):
        rows, order, nodes, bounds, _, _, n_nodes, *_ = part.__getstate__()
        fault = "its index of neighbours points to rows that do not exist"
        require(len(order) == len(rows) and len(nodes) == n_nodes == bounds.shape[1], fault)
        require((order >= 0) & (order < len(rows)), fault)
        require((nodes["idx_start"] >= 0) & (nodes["idx_end"] <= len(rows)), fault)
        require(2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2 < n_nodes, fault)
    elif kind in ("csr_array", "csr_matrix"):
        part.check_format(full_check=True)
