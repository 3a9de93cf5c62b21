"""Opening the stored results of one run or many."""

import csv
import glob
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from xdrift.errors import InputError, unknown
from xdrift.publish import results

NOT_RUN = "not_run"
"""The column that says why a run lacks the table."""
SIMULATED = "simulated"
"""What stands in the column ``dataset`` for a simulated control."""
_ALWAYS_SHOWN = ("dataset", "seed", "detector", "explainer", "model")


def load_results(
    sources: str | PathLike[str] | Iterable[str | PathLike[str]], table: str = "findings"
) -> pd.DataFrame:
    """One stored table from one run or many, as one DataFrame.

    Parameters
    ----------
    sources : path, pattern such as ``"runs/*.ipynb"``, or a list of those
        Folders written by ``xdrift build``, or notebooks executed by papermill.
    table : str
        ``"findings"``, or a table's name such as ``"05_fidelity/trajectories"``. The chapter can be left
        out where the name is unique.

    Returns
    -------
    DataFrame
        The table's rows from every run. They are led by ``run`` (the path), ``dataset``, ``seed``, any
        ``detector``, ``explainer`` or ``model``, and each other parameter that differs between the runs. A
        parameter whose name the table uses itself is called ``run_<name>``. The ``dataset`` of a simulated
        control is ``"simulated"``. A run that could not make the table has one row, with the cause in the
        column ``not_run``. ``attrs["manifests"]`` has each run's manifest.
    """
    runs = {str(path): _open(path) for path in _paths(sources)}
    names = {path: run.find(table) for path, run in runs.items()}
    if not any(names.values()):
        _refuse_a_wrong_name(table, runs.values())

    settings = pd.DataFrame([run.parameters(names[path] or table) for path, run in runs.items()], list(runs))
    settings = settings.map(lambda value: ",".join(map(str, value)) if isinstance(value, list) else value)
    telling = [name for name in settings if name in _ALWAYS_SHOWN or settings[name].nunique(dropna=False) > 1]
    tables = {path: run.rows(names[path], table) for path, run in runs.items()}
    rows = pd.concat(tables, names=["run"]).reset_index(level=0)
    renamed = {name: f"run_{name}" for name in telling if name in rows}
    stacked = settings[telling].rename(columns=renamed).reset_index(names="run").merge(rows, on="run")

    simulated = stacked["run"].map({path: run.is_simulated(names[path]) for path, run in runs.items()})
    if SIMULATED in stacked and table.rpartition("/")[2] == "findings":
        simulated |= stacked[SIMULATED].eq(True)
    if simulated.any() and "dataset" in settings:
        stacked.loc[simulated.astype(bool), renamed.get("dataset", "dataset")] = SIMULATED
    stacked.attrs["manifests"] = {path: run.manifest for path, run in runs.items()}
    return stacked


def _paths(sources: str | PathLike[str] | Iterable[str | PathLike[str]]) -> list[Path]:
    paths: list[Path] = []
    for source in map(str, [sources] if isinstance(sources, str | PathLike) else sources):
        matches = [] if Path(source).exists() else sorted(glob.glob(source))
        paths += map(Path, matches or [source])
    if not paths:
        raise InputError("No results were named. Give a build's folder or an executed notebook.")
    return paths


def _refuse_a_wrong_name(table: str, runs: Collection["_Run"]) -> None:
    """No run has `table`. That is an error, unless a run says why and the name is no slip of the pen."""
    stored = {name for run in runs for name in run.manifest["tables"]}
    known = sorted(stored if "/" in table else {name.rpartition("/")[2] for name in stored})
    if get_close_matches(table, known, cutoff=0.85) or not any(run.causes(table) for run in runs):
        raise unknown("stored table", table, known)


@dataclass(frozen=True)
class _Run:
    """A build's folder, or an executed notebook with the `texts` of its tables."""

    path: Path
    manifest: dict[str, Any]
    texts: dict[str, str]

    def find(self, table: str) -> str | None:
        """The full name of a table, or None if this run lacks it."""
        if table in self.manifest["tables"]:
            return table
        matches = [name for name in self.manifest["tables"] if name.endswith(f"/{table}")]
        if len(matches) > 1:
            raise InputError(
                f"{self.path} has several tables called {table!r}. Choose from {', '.join(matches)}."
            )
        return matches[0] if matches else None

    def causes(self, table: str) -> list[str]:
        """Why the chapters that could have stored a table ended early, or left out a step."""
        chapter = table.rpartition("/")[0]
        ended = list(self.manifest.get("ended", {}).items())
        skipped = [
            (name, cause) for name, causes in self.manifest.get("skipped", {}).items() for cause in causes
        ]
        return [cause for name, cause in ended + skipped if chapter in ("", name)]

    def parameters(self, table: str) -> dict[str, Any]:
        return self.manifest["chapters"].get(table.partition("/")[0], self.manifest["parameters"])

    def is_simulated(self, name: str | None) -> bool:
        return bool(name and self.manifest["tables"][name].get("simulated"))

    def rows(self, name: str | None, asked_for: str) -> pd.DataFrame:
        """The table of this name, or else one row that says why there is none."""
        if name is None:
            cause = " ".join(dict.fromkeys(self.causes(asked_for))) or f"It stored no table {asked_for!r}."
            return pd.DataFrame({NOT_RUN: [cause]})
        file = self.path / f"{name}.csv"
        try:
            text = self.texts[name] if self.texts else file.read_bytes().decode()
            return results.decode(text, self.manifest["tables"][name])
        except (OSError, ValueError, KeyError, csv.Error) as error:
            raise InputError(
                f"{self.path if self.texts else file} is cut short, changed or missing ({error}). "
                "Restore it from a copy, or make the run again."
            ) from None


def _open(path: Path) -> _Run:
    try:
        run = _open_notebook(path) if path.suffix == ".ipynb" else _open_folder(path)
        version = run.manifest["format_version"]
        if version > results.FORMAT_VERSION:
            raise InputError(f"{path} is in format {version}, which is newer than this xdrift. Upgrade it.")
        if not (run.manifest["tables"] or run.manifest["chapters"]):
            raise InputError(f"{path} holds no results. Execute it with papermill first.")
        run.parameters("")  # the manifest has its other sections too
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} holds no readable results ({error}). Give the --out folder of a build, or a notebook that "
            "papermill has executed."
        ) from None
    return run


def _open_notebook(path: Path) -> _Run:
    notebook = json.loads(path.read_text(encoding="utf-8"))
    about = notebook["metadata"].get("papermill", {})
    cells = [cell.get("metadata", {}).get("papermill", {}) for cell in notebook["cells"]]
    if about.get("exception") or any(cell.get("status") in ("pending", "running") for cell in cells):
        raise InputError(
            f"The run in {path} failed or has not ended, so its results are not whole. Run it again."
        )
    return _Run(path, *results.gather([notebook]))


def _open_folder(path: Path) -> _Run:
    folder = path / "results" if (path / "results").is_dir() else path
    return _Run(folder, json.loads((folder / "manifest.json").read_text(encoding="utf-8")), {})
