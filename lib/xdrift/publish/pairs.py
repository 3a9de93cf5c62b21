"""A chapter is a pair: a script and a notebook with the same cells. Either may be edited, but not both.

``python -m xdrift.publish.pairs [FILE ...]`` copies each edit to the other half. jupytext is imported only where
it is used, since every kernel imports this file.
"""

import hashlib
import json
import shutil
import sys
from collections.abc import Iterable
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

from xdrift import replacing
from xdrift.errors import InputError

STAMP = "xdrift_paired"
"""In the notebook's metadata: the `digest` of the cells when the two were last written together."""


def current(script: Path) -> Path:
    """The half that has the latest edit, or the script if they agree. It is an error if both were edited."""
    notebook = script.with_suffix(".ipynb")
    if not notebook.exists():
        return script
    if not script.exists():
        return notebook
    content = read(notebook)
    stamp = content.metadata.get(STAMP)
    in_script = digest(read(script))
    if digest(content) in (in_script, stamp):
        return script
    if in_script == stamp:
        return notebook
    raise InputError(
        f"{script} and {notebook.name} have both changed, so neither was used or overwritten. Bring your edits "
        "into one of them, and delete the other; `make pairs` writes it again."
    )


def read(path: Path) -> Any:
    """The notebook in a script, a MyST page or an ``.ipynb`` file."""
    return deepcopy(_parsed(path, path.read_bytes()))


@lru_cache(64)
def _parsed(path: Path, content: bytes) -> Any:
    """A build asks for a file several times. Its `content` is only the key."""
    import jupytext

    try:
        return jupytext.read(path)
    except ValueError as error:
        raise InputError(f"{path} cannot be read as a notebook ({error}). Mend it, or restore it.") from None


def is_folded(cell: Any) -> bool:
    """Whether JupyterLab shows only the cell's first line."""
    return cell.metadata.get("jupyter", {}).get("source_hidden", False)


def digest(notebook: Any) -> str:
    """A checksum of what an author writes: the kind, text, tags and folding of each cell that is not empty."""
    cells = [
        (cell.cell_type, cell.source.strip(), sorted(cell.metadata.get("tags", [])), is_folded(cell))
        for cell in notebook.cells
        if cell.source.strip()
    ]
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()


def pair(paths: Iterable[Path]) -> list[str]:
    """Bring the pair of each path up to date. Returns a message for each that was left alone."""
    refusals = []
    for script in sorted({path.with_suffix(".py") for path in paths}):
        try:
            with replacing.together(script.parent) as staging:
                _update(script, staging)
        except (InputError, OSError) as error:
            refusals.append(str(error))
    return refusals


def _update(original: Path, staging: Path) -> None:
    """Copy a pair into `staging`, and bring it up to date there."""
    import nbformat
    from jupytext.cli import jupytext

    edited = current(original)
    script = staging / original.name
    notebook = script.with_suffix(".ipynb")
    for half in {edited, *filter(Path.exists, [original, original.with_suffix(".ipynb")])}:
        shutil.copy2(half, staging)
    if edited != original:
        jupytext(["--quiet", "--to", "py:percent", str(notebook)])
    jupytext(["--quiet", "--update", "--to", "ipynb", str(script)])
    content = nbformat.read(notebook, as_version=4)
    content.metadata[STAMP] = digest(content)
    nbformat.write(content, notebook)


if __name__ == "__main__":
    sys.exit("\n".join(pair([*map(Path, sys.argv[1:])] or Path("notebooks").glob("[0-9]*"))) or None)
