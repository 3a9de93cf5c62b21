"""Opening the stored results of one run or many."""

import csv
import glob
import json
from collections.abc import Iterable
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from xdrift.errors import InputError, unknown
from xdrift.publish import results

Source = str | PathLike[str]

NOT_RUN = "not_run"
"""The column that says why a run lacks the table."""
SIMULATED = "simulated"
"""What stands in the column ``dataset`` for a simulated control."""
_ALWAYS_SHOWN = ("dataset", "seed", "detector", "explainer", "model")


def load_results(sources: Source | Iterable[Source], table: str = "findings") -> pd.DataFrame:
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
    runs: dict[str, _Run] = {}
    for source in map(str, [sources] if isinstance(sources, str | PathLike) else sources):
        matches = [] if Path(source).exists() else sorted(glob.glob(source))
        runs |= {str(path): _Run(path, table) for path in map(Path, matches or [source])}
    if not runs:
        raise InputError("No results were named. Give a build's folder or an executed notebook.")
    manifests = {path: run.manifest for path, run in runs.items()}
    if not any(run.name for run in runs.values()):
        # That is an error, unless a run says why and the name is no slip of the pen.
        stored = {name for manifest in manifests.values() for name in manifest["tables"]}
        known = sorted(stored if "/" in table else {name.rpartition("/")[2] for name in stored})
        if get_close_matches(table, known, cutoff=0.85) or not any(run.causes for run in runs.values()):
            raise unknown("stored table", table, known)

    settings = pd.DataFrame([run.parameters for run in runs.values()], list(runs))
    settings = settings.map(lambda value: ",".join(map(str, value)) if isinstance(value, list) else value)
    telling = [name for name in settings if name in _ALWAYS_SHOWN or settings[name].nunique(dropna=False) > 1]
    rows = pd.concat({path: run.rows for path, run in runs.items()}, names=["run"]).reset_index(level=0)
    renamed = {name: f"run_{name}" for name in telling if name in rows}
    stacked = settings[telling].rename(columns=renamed).reset_index(names="run").merge(rows, on="run")

    simulated = stacked["run"].isin([path for path, run in runs.items() if run.is_simulated])
    if SIMULATED in stacked and table.endswith("findings"):
        simulated |= stacked[SIMULATED].eq(True)
    if "dataset" in settings:
        stacked.loc[simulated, renamed.get("dataset", "dataset")] = SIMULATED
    stacked.attrs["manifests"] = manifests
    return stacked


class _Run:
    """What a build's folder or an executed notebook has of one table.

    Attributes
    ----------
    name : str
        The table's full name, which is empty if the run lacks it.
    causes : list of str
        Why the chapters that could have stored it ended early, or left out a step.
    rows : DataFrame
        The table, or else one row that says why there is none.
    """

    def __init__(self, path: Path, table: str) -> None:
        if (path / "results").is_dir():
            path /= "results"
        self.manifest, texts = _opened(path)
        stored = self.manifest["tables"]
        names = [table] if table in stored else [name for name in stored if name.endswith(f"/{table}")]
        if len(names) > 1:
            raise InputError(f"{path} has several tables called {table!r}. Choose from {', '.join(names)}.")
        self.name = "".join(names)
        chapter = (self.name or table).rpartition("/")[0]
        self.parameters = self.manifest["chapters"].get(chapter, self.manifest["parameters"])
        self.is_simulated = self.name and stored[self.name].get("simulated")
        causes = [*self.manifest.get("ended", {}).items()]
        causes += [(name, cause) for name, each in self.manifest.get("skipped", {}).items() for cause in each]
        self.causes = list(dict.fromkeys(cause for name, cause in causes if chapter in ("", name)))

        if not self.name:
            self.rows = pd.DataFrame({NOT_RUN: [" ".join(self.causes) or f"It stored no table {table!r}."]})
            return
        file = path if texts else path / f"{self.name}.csv"
        try:
            self.rows = results.decode(texts.get(self.name) or file.read_bytes().decode(), stored[self.name])
        except (OSError, ValueError, KeyError, csv.Error) as error:
            raise InputError(
                f"{file} is cut short, changed or missing ({error}). Restore it from a copy, or make the run again."
            ) from None


def _opened(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """A run's manifest, and the texts of its tables if it is a notebook."""
    try:
        if path.suffix == ".ipynb":
            notebook = json.loads(path.read_bytes())
            states = [
                part.get("metadata", {}).get("papermill", {}) for part in (notebook, *notebook["cells"])
            ]
            if any(each.get("exception") or each.get("status") in ("pending", "running") for each in states):
                raise InputError(
                    f"The run in {path} failed or has not ended, so its results are not whole. Run it again."
                )
            manifest, texts = results.gather([notebook])
        else:
            manifest = json.loads((path / "manifest.json").read_bytes())
            texts = {}
        version = manifest["format_version"]
        if version > results.FORMAT_VERSION:
            raise InputError(f"{path} is in format {version}, which is newer than this xdrift. Upgrade it.")
        if not {**manifest["tables"], **manifest["chapters"], **manifest["parameters"]}:
            raise InputError(f"{path} holds no results. Execute it with papermill first.")
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} holds no readable results ({error}). Give the --out folder of a build, or a notebook that "
            "papermill has executed."
        ) from None
    return manifest, texts
