"""``xdrift audit``: a model file and two tables in; a page, a record and an exit status out."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from xdrift import plugins, replacing
from xdrift.checks.audit import audit, store
from xdrift.errors import InputError, checked_count
from xdrift.models import Model, adapt
from xdrift.models.files import load_model

ACT = 3
"""The exit status that calls for action. None and watch give 0."""


def run(
    *,
    out: Path = Path("audit"),
    allow_pickle: bool = False,
    seed: int = 0,
    show_rows: int = 0,
    title: str | None = None,
    **options: Any,
) -> int:
    """Audit and save. The `options` are keywords of `xdrift.audit`, with paths for its models and tables."""
    checked_count("--seed", seed, least=0, most=2**64)
    checked_count("--show-rows", show_rows, least=0, most=10**9)
    written = {(out / name).resolve() for name in store.FILES}
    for name, value in options.items():
        paths = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, Path)]
        for path in paths:
            if path.resolve() in written:
                raise InputError(f"The audit would replace {path}, which it reads. Choose another --out.")
        if len(paths) == 1:
            options[name] = paths[0]

    files = {name: options[name] for name in ("model", "new_model") if name in options}
    options |= {"model": None} | {name: load_model(path, allow_pickle) for name, path in files.items()}
    replacing.prepare(out)
    store.check_folder(out, partial(_fingerprint, options["model"]))
    if "explainer" in options:
        options["explainer"] = _explainer(options["explainer"])
    result = audit(rng=seed, **options)

    checksums = {
        f"{name}_file": hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()
    }
    about = {name: f"{path.name} ({result.about[name]})" for name, path in files.items()}
    result = replace(result, checksums=checksums | result.checksums, about=result.about | about)
    page = result.save(out, show_rows=show_rows, title=title)
    print(f"{result}\nThe audit is at {page}")
    return ACT if result.action == "act" else 0


def _fingerprint(model: Model | None, output: str | None) -> str | None:
    """What an earlier audit called the model, if it explained the class of this name."""
    if model is None:
        return None
    return adapt(model, {str(each): each for each in model.outputs}.get(str(output))).fingerprint


def _explainer(source: str) -> Any:
    """A user's function gets the library's own model, and not its adapter."""
    function = plugins.load(source, "take the model and a table, and return importance, rows by features")
    return lambda model, rows: function(model.estimator if isinstance(model, Model) else model, rows)
