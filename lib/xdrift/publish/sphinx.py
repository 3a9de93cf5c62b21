"""A Sphinx extension that labels each folded cell by what it holds."""

from typing import Any

from docutils import nodes

LABELS = {"tag_solution": "solution", "tag_parameters": "parameters", "tag_imports": "imports"}


def _label(app: Any, doctree: Any) -> None:
    for cell in doctree.findall(nodes.container):
        if "prompt_show" in cell:
            what = next((LABELS[name] for name in cell["classes"] if name in LABELS), "set-up")
            cell["prompt_show"], cell["prompt_hide"] = f"Show the {what}", f"Hide the {what}"


def setup(app: Any) -> dict[str, bool]:
    """Sphinx's entry point."""
    app.connect("doctree-read", _label)
    return {"parallel_read_safe": True}
