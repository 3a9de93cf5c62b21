"""A fitted model from a file, which is recognised by its content."""

import io
from os import PathLike
from pathlib import Path
from typing import Any

import joblib

from xdrift.errors import InputError
from xdrift.models import Model, adapt, libraries, skops_files
from xdrift.models.adapter import failing
from xdrift.models.libraries import TRUST, refuse_newer, xgboost

FORMATS = "Save it with XGBoost's, LightGBM's or CatBoost's save_model, or with skops.io.dump."

PICKLES = (b"\x80", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")
"""How a pickle starts, plain or as joblib compresses it by default. Other kinds go by their names."""
PICKLE_SUFFIXES = {".pkl", ".pickle", ".joblib"}


def load_model(path: str | PathLike[str], allow_pickle: bool = False, *, output: Any = None) -> Model:
    """Open a model that XGBoost, LightGBM, CatBoost or skops saved.

    Parameters
    ----------
    path : str or Path
    allow_pickle : bool
        Also open what can run code: a pickle or joblib file, or a skops file with types that are not known
        to be safe.
    output : class label or int, optional
        As for `xdrift.adapt`.

    Returns
    -------
    Model
        XGBoost's files keep no training settings, so such a model cannot be refitted. CatBoost's keep no
        levels, which `Model.anchored` takes from a table.

    Raises
    ------
    InputError
        If the file is cut short or its parts do not fit together. A changed digit in a leaf's value cannot be
        seen, since only skops' files have a checksum. Also if a newer release of its library wrote it, and the
        installed one cannot be seen to read all of it.

    Examples
    --------
    >>> import tempfile, xdrift as xd
    >>> from xgboost import XGBClassifier
    >>> data = xd.simulate("none", n_rows=300, n_features=4, rng=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     XGBClassifier(n_estimators=5).fit(data.X, data.y).save_model(f"{folder}/model.json")
    ...     load_model(f"{folder}/model.json").features
    ['x1', 'x2', 'x3', 'x4']
    """
    path = Path(path).expanduser()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"The model file {path} cannot be read ({error.strerror}). Check the path."
        ) from None
    with failing(f"{path} is damaged, or no model", FORMATS):
        try:
            return adapt(_opened(content, path.suffixes, allow_pickle), output)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except MemoryError:
            raise ValueError("it asks for more memory than there is") from None


def _opened(content: bytes, suffixes: list[str], allow_pickle: bool) -> Any:
    # scikit-learn has no format of its own, and is slow to import.
    for package in sorted({*libraries.NAMES} - {"sklearn"}):
        library = libraries.named(package)
        if hasattr(library, "writes") and library.writes(content):
            try:
                return library.load(content)
            except Exception:
                refuse_newer(package, library.release(content))
                raise
    # These hold a model's memory, which neither XGBoost nor scikit-learn keeps alike from release to release.
    refuse_newer("xgboost", xgboost.release(content))
    try:
        if skops_files.writes(content):
            return skops_files.load(content, allow_pickle)
        if content.startswith(PICKLES) or (content and PICKLE_SUFFIXES.intersection(suffixes)):
            return _unpickled(content, allow_pickle)
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package in libraries.NAMES:
            raise libraries.missing(package) from None
        raise InputError(f"It needs the module {error.name}, which is not installed. Install it.") from None
    raise InputError(f"It is not a model file. {FORMATS}")


def _unpickled(content: bytes, allow_pickle: bool) -> Any:
    if not allow_pickle:
        raise InputError(
            f"It is a pickle or joblib file, which can run any code when it is opened. {TRUST} "
            f"Otherwise: {FORMATS[0].lower()}{FORMATS[1:]}"
        )
    refuse_newer("sklearn", skops_files.release(content))
    return joblib.load(io.BytesIO(content))
