"""The book's Markdown for a place that lacks the book: its MyST made plain, and its links to absent pages mended."""

import posixpath
import re
import textwrap
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from xdrift.publish import sources

_CODE_SPAN = r"(?<!`)(?P<ticks>`+)(?!`).+?(?<!`)(?P=ticks)(?!`)"
"""Users' names reach Markdown as code spans, so every rewriting of it steps over them."""
_ROLE = re.compile(rf"\{{(?P<role>term|cite(?::\w+)?|doc|ref)\}}`(?P<content>[^`]+)`|{_CODE_SPAN}")
_BOX = re.compile(r"^(`{3,}|:{3,})\{([\w-]+)\} *(.*)\n(?::[\w-]+:.*\n)*((?s:.*?))^\1$", re.MULTILINE)
_LINK = re.compile(
    rf"(?<!!)\[(?P<words>[^\]]+)\]\((?!<?\w+:|#)(?P<target>[^)#\s]+)(?P<anchor>[^)\s]*)\)|{_CODE_SPAN}"
)
_NAMES_A_PAGE = re.compile(
    r"\b(chapters?|figure|table|conclusions|course|guide|instructors|page|plans?|primer)\b|^\d+$",
    re.IGNORECASE,
)

_POINTER = "\0"
_ASIDE = re.compile(rf"\s*\([^()]*{_POINTER}[^()]*\)")
_SENTENCE = re.compile(
    r"""
    (?P<marker> ^[ ]*(?:[-*>]|\d+\.)[ ]+ )?     # of a list or a quotation
    (?P<words> \S .*? (?: [.?!][*_)"]*(?=\s|\Z) | (?=[ ]*\n\s*(?:\n|[-*|>][ ]|\d+\.[ ])) | \Z ) )
    (?P<space> \s* )
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)


def rewrite_prose(notebook: Any, rewrite: Callable[[str], str]) -> None:
    """Rewrite a notebook's Markdown: its cells', and what its code has said."""
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = rewrite(cell.source)
        for output in cell.get("outputs", []):
            if prose := output.get("data", {}).get("text/markdown"):
                output.data["text/markdown"] = rewrite(prose)


def plain_markdown(markdown: str, page: str = "", beside: Collection[str] = ()) -> str:
    """MyST as the Markdown that any notebook can show. Only its links to the chapters `beside` its `page` stay."""

    def role(match: re.Match[str]) -> str:
        if not match["role"]:
            return match[0]
        if match["role"].startswith("cite"):
            works = "; ".join(_work(key.strip()) for key in match["content"].split(","))
            return works if match["role"] == "cite:t" else f"({works})"
        return f"*{' '.join(match['content'].partition('<')[0].split())}*"

    def box(match: re.Match[str]) -> str:
        if match[2] == "math":
            return f"$$\n{match[4]}$$"
        return textwrap.indent(f"**{match[3] or match[2].capitalize()}**\n\n{match[4].strip()}", "> ", bool)

    plain = _ROLE.sub(role, _BOX.sub(box, markdown))
    return unlinked(plain, page, beside).replace("](/notebooks/", "](")


def glossary_entries(markdown: str) -> str:
    """The glossary's entries for the terms in `markdown`, as a list."""
    roles = [match["content"] for match in _ROLE.finditer(markdown) if match["role"] == "term"]
    used = {" ".join(role.rpartition("<")[2].removesuffix(">").lower().split()) for role in roles}
    glossary = sources.read_text("book/glossary.md") if used else ""
    return "\n".join(
        f"- **{names.splitlines()[0]}.** {' '.join(meaning.split())}"
        for names, meaning in re.findall(r"^((?:\w.*\n)+)((?: +\S.*\n)+)", glossary, re.MULTILINE)
        if used & set(names.lower().splitlines())
    )


@cache
def _bibliography() -> Any:
    from pybtex.database import parse_file

    return parse_file(sources.root() / "book/references.bib", encoding="utf-8").entries


def _work(key: str) -> str:
    """A reference as its authors and year, linked where it has an address."""
    entry = _bibliography().get(key)
    if entry is None:
        return key
    authors = [re.sub("[{}]", "", " ".join(person.last_names)) for person in entry.persons.get("author", [])]
    names = f"{authors[0]} et al." if len(authors) > 2 else " and ".join(authors) or entry.fields["title"]
    words = f"{names} {entry.fields.get('year', '')}".strip()
    for field, start in (("doi", "https://doi.org/"), ("eprint", "https://arxiv.org/abs/"), ("url", "")):
        if field in entry.fields:
            return f"[{words}](<{start}{entry.fields[field]}>)"
    return words


def unlinked(markdown: str, page: str, present: Collection[str]) -> str:
    """`markdown`, which stands on `page`, with each link to a page that is not `present` reduced to its words.

    A figure or a table is present under its own name, such as ``notebooks/05_fidelity#figure-by_window``.
    """
    return _LINK.sub(lambda link: link["words"] if _is_dead(link, page, present) else link[0], markdown)


def without_pointers(markdown: str, page: str, present: Collection[str]) -> str:
    """As `unlinked`, but a sentence or an aside that sends the reader to such a page by its name is left out."""

    def mask(link: re.Match[str]) -> str:
        is_pointer = _is_dead(link, page, present) and _NAMES_A_PAGE.search(link["words"])
        return (_POINTER if is_pointer else "x") * len(link[0])

    masked = _LINK.sub(mask, markdown)  # as long as the text, but with no stop inside a link or a name
    for aside in reversed(list(_ASIDE.finditer(masked))):
        markdown = markdown[: aside.start()] + markdown[aside.end() :]
        masked = masked[: aside.start()] + masked[aside.end() :]
    for sentence in reversed(list(_SENTENCE.finditer(masked))):
        if _POINTER in sentence["words"] and not sentence["words"].startswith("|"):
            markdown = _cut_out(markdown, sentence)
    return unlinked(markdown, page, present)


def _cut_out(markdown: str, sentence: re.Match[str]) -> str:
    """`markdown` without a sentence. The wider of the two gaps beside it stays, and so do a list's other items."""
    before = markdown[: sentence.start("words")]
    after = markdown[sentence.end("words") :]
    if sentence["marker"]:
        if not re.match(r" *(\n\s*(\n|[-*] |\d+\. )|\s*\Z)", after):  # the item goes on
            return before + after.lstrip()
        before = markdown[: sentence.start()]
    gaps = (before[len(before.rstrip()) :], after[: len(after) - len(after.lstrip())])
    gap = max(gaps, key=lambda each: each.count("\n")) if before.strip() and after.strip() else ""
    return before.rstrip() + gap + after.lstrip()


def to_notebooks(markdown: str, page: str, notebooks: Collection[str]) -> str:
    """`markdown` with each link to the MyST text of one of these pages led to its executed notebook."""

    def led(link: re.Match[str]) -> str:
        if link["ticks"] or _page_of(link, page) not in notebooks:
            return link[0]
        target = re.sub(r"\.md$", ".ipynb", link["target"])
        return f"[{link['words']}]({target}{link['anchor']})"

    return _LINK.sub(led, markdown)


def _page_of(link: re.Match[str], page: str) -> str:
    path = posixpath.normpath(posixpath.join("/", posixpath.dirname(page), link["target"]))
    return posixpath.splitext(path)[0].lstrip("/")


def _is_dead(link: re.Match[str], page: str, present: Collection[str]) -> bool:
    if link["ticks"]:
        return False
    target = _page_of(link, page)
    if link["anchor"].startswith(("#figure-", "#table-")):
        target += link["anchor"]
    return target not in present
