"""Compiling exports with pdflatex, where it is installed."""

import re
import shutil
import subprocess

import pytest

needed = pytest.mark.skipif(
    not all(map(shutil.which, ["pdflatex", "pdftotext"])), reason="needs LaTeX and Poppler"
)


def compiled(folder, points=10):
    """The text of an article with every export under `folder`, each of which must fit one page."""
    names = sorted(path.relative_to(folder).with_suffix("").as_posix() for path in folder.rglob("*.tex"))
    body = "".join(f"\\input{{{name}}}\\clearpage\n" for name in names)
    start = f"\\documentclass[{points}pt]{{article}}\\usepackage{{graphicx}}\\begin{{document}}"
    (folder / "article.ltx").write_text(f"{start}\n{body}\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "article.ltx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall("(?:Overfull|Float too large).*", done.stdout)
    text = subprocess.check_output(["pdftotext", "article.pdf", "-"], cwd=folder, text=True)
    assert text.count("\f") == len(names) > 0
    return text
