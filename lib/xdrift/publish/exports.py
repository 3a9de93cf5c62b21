"""A chapter's figures and tables as files for a paper. A file that xdrift did not write is never replaced."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from xdrift import replacing
from xdrift.errors import InputError
from xdrift.plots import tables
from xdrift.plots.style import Plot
from xdrift.publish import results

MANIFEST = "manifest.json"
"""In each chapter's folder: the run that the files come from, and each file's SHA-256."""
_FIGURE = r"""\begin{figure}
\centering
\edef\xdriftfolder{\ifx\CurrentFilePath\empty.\else\CurrentFilePath\fi}
\includegraphics[width=\linewidth,height=0.7\textheight,keepaspectratio]{\xdriftfolder/%(name)s.pdf}
\caption{%(caption)s}
\label{fig:%(chapter)s-%(name)s}
\end{figure}
"""
"""It finds the PDF beside itself, wherever the folder is moved."""


class Exports:
    """The folder of one chapter. It keeps the last run's files until this `run` is closed."""

    def __init__(self, folder: Path, run: Mapping[str, Any]) -> None:
        self._folder = folder
        self._run = run
        self._files: dict[str, bytes] = {}
        self._is_closed = False
        replacing.prepare(folder)
        self._last_runs_files()  # a refusal should not wait for the end of the run

    def figure(self, name: str, figure: Plot, caption: str) -> None:
        """Add ``NAME.pdf``, and ``NAME-figure.tex`` with its caption."""
        latex = _FIGURE % {"name": name, "caption": tables.in_latex(caption), "chapter": self._folder.name}
        self._add({f"{name}.pdf": figure.saved_as("pdf"), f"{name}-figure.tex": latex.encode()})

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str = "",
        formats: tables.Formats = ".3g",
        note: str = "",
    ) -> None:
        """Add ``NAME.tex``, rounded and cut to a page, and ``NAME.csv``, with every row and digit."""
        latex = tables.as_latex(table, caption, formats, note)
        csv = results.encode(name, table)["csv"]
        self._add({f"{name}.tex": latex.encode(), f"{name}.csv": csv.encode()})

    def close(self) -> None:
        """Replace the last run's files with this one's. Any that come later are written at once."""
        if not self._is_closed:
            self._replace()
            self._is_closed = True

    def _add(self, files: Mapping[str, bytes]) -> None:
        self._files |= files
        if self._is_closed:
            self._replace()

    def _replace(self) -> None:
        with replacing.together(self._folder, withdrawn=self._last_runs_files) as staging:
            for name, content in self._files.items():
                (staging / name).write_bytes(content)
            checksums = {name: replacing.checksum(staging / name) for name in self._files}
            manifest = {"run": self._run, "exported": checksums}
            (staging / MANIFEST).write_text(json.dumps(manifest, indent=2, default=str))

    def _last_runs_files(self) -> list[str]:
        """Their names. It is an error if one of them, or a namesake of this run's, is the user's."""
        path = self._folder / MANIFEST
        try:
            exported = json.loads(path.read_bytes())["exported"] if os.path.lexists(path) else {}
            recorded = {Path(name).name: each for name, each in exported.items() if each}
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise _in_the_way(path) from None
        if theirs := replacing.not_ours(self._folder, [*recorded, *self._files], recorded):
            raise _in_the_way(self._folder / theirs[0])
        return list(recorded)


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} was edited, or xdrift did not write it. Move it, or choose another export_dir."
    )
