"""``xdrift build``: check everything, run the notebooks, build the pages, and only then replace the last book."""

import os
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from xdrift import parallel, replacing
from xdrift.data.sources import pinned
from xdrift.datasets import catalog
from xdrift.errors import InputError, MissingData, unknown
from xdrift.publish import exercises, parameters, reading, render, results, sources
from xdrift.publish.deliver import check_replaceable, deliver
from xdrift.publish.execute import Job, Run, Runner, environment
from xdrift.publish.render import Pages
from xdrift.text import counted, listed

IN_EVERY_REPORT = {"book/glossary", "book/references", "notebooks/14_when", "notebooks/16_steady_retraining"}
"""Beside the pages that have the parameter ``dataset``."""
ONE_DATASET = "book/one_dataset"
"""What a report has on its front page."""
INSTRUCTORS = "book/instructors"


def build(
    given: Mapping[str, Any],
    out: Path,
    *,
    profile: str | None = None,
    student: bool = False,
    only: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Path:
    """Build the book with the `given` parameters. Returns the path of its front page, or of the `only` chapter."""
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs is {jobs}; it must be at least 1.")
    book = {page: sources.read_notebook(page) for page in sources.pages()}
    declared = {page: sources.declared(notebook) for page, notebook in book.items() if notebook}
    given = parameters.checked(given)
    chosen = parameters.checked(sources.profile(profile) if profile else {}) | given
    front = ChainMap(chosen, declared[sources.FRONT])
    is_report = not catalog.is_built_in(front["dataset"])
    if is_report:
        if "datasets" in given:
            raise InputError("A report is about the one table in --data. Leave out either that or datasets.")
        given = {name: given[name] for name in given.keys() - parameters.ONE_TABLE}  # they reach every page
        chosen |= {"datasets": [reading.own_entry(front)], "planned_runs": 0}
    book = _edition(book, is_report, student)

    taken = {page: _taken(page, declared[page], is_report) for page in _longest_first(book, declared)}
    wanted = [_page_named(name, book) for name in only] or list(taken)
    _account_for(given, {Path(page).name: taken[page] for page in sorted(wanted)})
    todo = [
        Job(page, book[page], {name: chosen[name] for name in names if name in chosen}, page in wanted)
        for page, names in taken.items()
    ]

    out = out.absolute()
    kept = _kept_folder(out)
    with replacing.working_folder(kept) as work, environment(kept, scheduler):
        with _pinned_tables(front, work):
            data = _preflight(front, is_report, scheduler)
            os.environ["XDRIFT_OFFLINE"] = "1"  # what could be fetched is here; no chapter waits again
            runs = _run(todo, Runner(kept, jobs or parallel.threads(), data))

        print("Building the pages", flush=True)
        stage = work / "stage"
        shown = _shown(book, runs, keep_ended=not is_report or bool(only))
        title = f"Drift report: {Path(front['dataset']).name}" if is_report else None
        html = render.render(shown, stage, title, cut_pointers=is_report or student)
        results.write(stage / "results", [runs[page].notebook for page in book if page in runs])
        for note in deliver({"html": html, "results": stage / "results"}, out):
            print(note)
    return out / "html" / f"{render.staged(wanted[0] if only else sources.FRONT)}.html"


def _edition(book: Pages, is_report: bool, student: bool) -> Pages:
    """The pages and cells of the whole book, of a report on a user's table, or of the students' edition."""
    pages: Pages = {}
    for page, notebook in book.items():
        if is_report:
            is_of_one_table = notebook and "dataset" in sources.declared(notebook)
            if page in IN_EVERY_REPORT or (is_of_one_table and page != ONE_DATASET):
                pages[page] = notebook and sources.without(notebook, {sources.FULL_BOOK, *exercises.TAGS})
        elif not student:
            pages[page] = notebook and exercises.with_answers_shown(notebook)
        elif page != INSTRUCTORS:
            pages[page] = notebook and exercises.for_a_student(notebook)
    return pages


def _page_named(name: str, edition: Pages) -> str:
    """The page with code that `name` stands for: ``05_fidelity``, ``fidelity``, ``5`` or a path."""
    wanted = Path(name).stem
    for page in sources.pages():
        stem = Path(page).name
        number, _, words = stem.partition("_")
        if wanted in (stem, words) or (number.isdecimal() and wanted.zfill(2) == number):
            if page not in edition:
                raise InputError(
                    f"{stem} is no part of this edition. Name another page, or build the whole book."
                )
            if edition[page] is None:
                raise InputError(f"{stem} has no code to run. Name a chapter, such as 05_fidelity.")
            return page
    raise unknown("chapter", name, [Path(page).name for page, notebook in edition.items() if notebook])


def _taken(page: str, declared: Mapping[str, Any], is_report: bool) -> list[str]:
    """The parameters that reach a page. One with a dataset of its own follows --data only to a user's table."""
    if is_report or Path(page).name not in parameters.OWN_DATASET:
        return list(declared)
    return [name for name in declared if name not in {*parameters.ONE_TABLE, "train_share"}]


def _account_for(given: Mapping[str, Any], taken: Mapping[str, list[str]]) -> None:
    """Refuse a table or a method that reaches none of the pages, and say which pages a method does reach."""
    parameters.refuse_unused(listed(taken), given, {name for names in taken.values() for name in names})
    for role in given.keys() & parameters.METHODS:
        reached = [page for page, names in taken.items() if role in names]
        if len(reached) < len(taken):
            print(
                f"The {role} reaches {listed(reached, len(taken))}. The other pages keep their own methods."
            )


def _longest_first(book: Pages, declared: Mapping[str, Any]) -> list[str]:
    """The order to start notebooks in, so that none is left running alone at the end.

    Chapters on many datasets or simulations lead. Pages that only sum up chapters come last, when the studies
    that they share are in the cache.
    """

    def turn(page: str) -> tuple[bool, bool, bool]:
        is_long = not declared[page].keys().isdisjoint({"datasets", "n_runs"})
        is_slow = not declared[page].keys().isdisjoint({"n_shuffles", "n_reruns"})
        return not page.startswith("notebooks/"), not is_long, not is_slow

    return sorted((page for page, notebook in book.items() if notebook), key=turn)


def _kept_folder(out: Path) -> Path:
    """Where the cache and the logs stay between builds. No other account can open it: it holds users' rows."""
    for part in ("book", "notebooks", "lib"):
        if out.resolve().is_relative_to((sources.root() / part).resolve()):
            raise InputError(f"{out} is among the book's sources. Choose another --out.")
    for name in ("html", "results"):
        check_replaceable(out / name)
    replacing.prepare(out)
    kept = out / ".xdrift"
    kept.mkdir(mode=0o700, parents=True, exist_ok=True)
    kept.chmod(0o700)
    return kept


@contextmanager
def _pinned_tables(front: Mapping[str, Any], work: Path) -> Iterator[None]:
    """Have every notebook read the same copy of a user's file, whatever happens to the file meanwhile."""
    with ExitStack() as stack:
        for source in _sources(front):
            if not catalog.is_built_in(source):
                catalog.check_name(source)  # a misspelt name gets its suggestion
                stack.enter_context(pinned(source, work))
        yield


def _sources(front: Mapping[str, Any], *more: str) -> list[str]:
    named = [entry["source"] for entry in reading.entries(front).values()]
    return list(dict.fromkeys([front["dataset"], *named, *more]))


def _preflight(front: Mapping[str, Any], is_report: bool, scheduler: str | None) -> dict[str, Any]:
    """Refuse what cannot work before any notebook starts. Returns each dataset's checksums, or why it has none."""
    parameters.plugin_checksums(front)
    if front.get("export_dir"):
        replacing.prepare(Path(front["export_dir"]).expanduser())
    data: dict[str, Any] = {}
    in_the_book = [] if is_report else catalog.REAL
    for source in _sources(front, *in_the_book):
        try:
            data[source] = catalog.checksums(source)
        except MissingData as error:
            data[source] = str(error)
            if source == front["dataset"] or source not in catalog.OPTIONAL:
                if front["strict"]:
                    raise
                print(f"Going on without {source}. {error}")
    if isinstance(data[front["dataset"]], dict):
        reading.periods_of(reading.own_entry(front), front)
    for name, entry in reading.entries(front).items():
        is_users = len(entry) > 1 or not catalog.is_built_in(entry["source"])
        if is_users and isinstance(data[entry["source"]], dict):
            reading.one_of_several(name, entry, front)
    if scheduler:
        parallel.connect(scheduler)
    return data


def _run(todo: Sequence[Job], runner: Runner) -> dict[str, Run]:
    """The run of each page that has one, with a line of progress for each that was asked for."""
    wanted = [job.page for job in todo if job.wanted]
    print(f"Running {counted(len(wanted), 'notebook')}", flush=True)
    runs = {}
    with runner:
        for run in runner.run(todo):
            runs[run.page] = run
            if run.page in wanted:
                number = len(runs.keys() & wanted)
                print(f"[{number}/{len(wanted)}] {Path(run.page).name} {_outcome(run)}", flush=True)
    return runs


def _outcome(run: Run) -> str:
    time = "unchanged" if run.seconds is None else f"{run.seconds:.0f} s"
    ending = results.ending(run.notebook)
    return f"{time}; it ended early. {ending['cause']}" if ending else time


def _shown(book: Pages, runs: Mapping[str, Run], *, keep_ended: bool) -> Pages:
    """The pages to lay out: the prose, and the notebooks that have run. A report omits those that do not apply."""
    pages: Pages = {}
    for page, notebook in book.items():
        if notebook is None:
            pages[page] = None
        elif page in runs:
            applies = results.ending(runs[page].notebook).get("ended") != results.NOT_APPLICABLE
            if applies or keep_ended or page == sources.FRONT:
                pages[page] = runs[page].notebook
    return pages
