"""A built book in Chromium, with no network. Run with ``XDRIFT_BOOK=_build pytest -m book``."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import xdrift as xd
from tests.publish import latex
from xdrift.publish import labs, sources

pytestmark = pytest.mark.book
expect.set_options(timeout=60_000)
BOOK = Path(os.environ.get("XDRIFT_BOOK", "_build")).absolute()
PAGES = [page.replace(sources.FRONT, "index") for page in sources.pages()]
KERNEL_IS_IDLE = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
FAULTS = """() => {
    const all = selector => [...document.querySelectorAll(selector)];
    const prose = document.querySelector("article").cloneNode(true);
    const python = "pre, code, .sig, .py .field-list p > strong:first-child";  // the last is a parameter's name
    prose.querySelectorAll(`${python}, style, mjx-container`).forEach(node => node.remove());
    return {
        "broken image": all("img").filter(image => !image.naturalWidth).length,
        "no alt text": all("article img").filter(image => image.alt.length < 15).length,
        "unrendered maths": all(".math:not(:has(mjx-container)), mjx-merror").length,
        "stray output": all(".output.stderr, .output.traceback").length,
        "a result that says nothing": all(".output.text_plain")
            .filter(out => / at 0x|object>/.test(out.textContent)).length,
        "figure text under 10 px": all(".xd-picture img")
            .filter(image => image.width && (12 * image.width) / image.naturalWidth < 10)
            .map(image => image.alt).join(),
        "table cut off": all(".xd-table > div").filter(box => box.scrollWidth > box.clientWidth + 1).length,
        "a word to a line": all("article td")
            .filter(cell => cell.textContent.length > 40 && cell.offsetWidth && cell.offsetWidth < 150).length,
        "the third verdict by its stored name": all(".cell_output :is(td, li, p)")
            .filter(node => /\\bunclear\\b/.test(node.textContent)).length,
        "raw markup": prose.textContent.match(/\\$\\S|\\*\\*|`|&#\\d|\\{term\\}|\\bnan\\b/g)?.join(),
        "wider than the screen": document.documentElement.scrollWidth > innerWidth,
    };
}"""


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Open a page; a script error or a request for anything but a local file fails the test."""
    problems = []
    with browser.new_context(offline=True) as context:

        def open_page(name, width=1280):
            page = context.new_page()
            page.set_viewport_size({"width": width, "height": 800})
            page.on("pageerror", lambda error: problems.append(str(error)))
            page.on("requestfailed", lambda request: problems.append(request.url))
            page.goto((BOOK / f"html/{name}.html").as_uri())
            page.evaluate("() => window.MathJax?.startup?.promise")
            return page

        yield open_page
    assert not problems


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_whole_on_a_phone(visit, name):
    page = visit(name, width=390)
    assert {fault: found for fault, found in page.evaluate(FAULTS).items() if found} == {}
    for link in map(urlsplit, set(page.eval_on_selector_all("a[href]", "links => links.map(a => a.href)"))):
        if link.scheme == "file":
            target = Path(unquote(link.path))
            assert target.is_file(), link
            assert not link.fragment or f'id="{unquote(link.fragment)}"' in target.read_text(), link


@pytest.mark.parametrize("name", PAGES)
def test_no_table_overflows_on_a_laptop(visit, name):
    boxes = ".xd-table > div, .xd-frame > div, .pst-scrollable-table-container"
    too_wide = (
        "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.textContent)"
    )
    assert visit(name).eval_on_selector_all(boxes, too_wide) == []


def test_no_download_has_the_books_own_markup():
    for path in (BOOK / "html/_sources/notebooks").glob("*.ipynb"):
        cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
        prose = [cell["source"] if cell["cell_type"] == "markdown" else cell["outputs"] for cell in cells]
        assert not re.search(r"\{(term|cite:p)\}`", json.dumps(prose)), path.name


@pytest.mark.parametrize(("words", "chapter"), [("placebo", "09"), ("KS", "02"), ("JS", "02")])
def test_search_finds_a_chapter(visit, words, chapter):
    page = visit("search")
    page.locator("main input[name=q]").fill(words)
    page.keyboard.press("Enter")
    expect(page.locator(f"#search-results a[href*='notebooks/{chapter}_']").first).to_be_visible()


def test_a_solution_unfolds(visit):
    solution = visit("notebooks/00_primer").locator(".tag_solution").first
    expect(solution.locator(".cell_output")).to_be_hidden()
    solution.get_by_text("Show the solution").click()
    expect(solution.locator(".cell_output")).to_contain_text("15")
    expect(solution.locator(".cell_output")).to_be_visible()


def test_a_figure_is_enlarged_and_closed_by_keyboard(visit):
    page = visit("notebooks/00_primer", width=390)
    page.locator(".xd-picture").first.press("Enter")
    assert page.locator("dialog.xd-enlarged img").bounding_box()["width"] > 700
    page.keyboard.press("Escape")
    expect(page.locator("dialog.xd-enlarged")).to_be_hidden()


@pytest.mark.parametrize("chapter", ["04_structure", "07_stability", "09_controls"])
def test_an_explorable_figure_works_by_keyboard_and_prints_as_a_picture(visit, chapter):
    page = visit(f"notebooks/{chapter}")
    figure = page.locator("figure[data-explorable]").first
    controls = figure.locator("input, select, button").all()
    assert len(controls) >= 2
    controls[0].focus()
    for control in controls:
        expect(control).to_be_focused()
        sentence = figure.get_by_role("status").inner_text()
        picture = figure.locator(".xd-panels").inner_html()
        page.keyboard.press(
            {"INPUT": "ArrowRight", "SELECT": "ArrowDown"}.get(control.evaluate("e => e.tagName"), "Enter")
        )
        expect(figure.get_by_role("status")).not_to_have_text(sentence)
        assert figure.locator(".xd-panels").inner_html() != picture and "NaN" not in picture
        page.keyboard.press("Tab")
    expect(figure.locator("img")).to_be_hidden()
    page.emulate_media(media="print")
    expect(figure.locator("img")).to_be_visible()
    expect(controls[0]).to_be_hidden()


def test_the_menu_opens_on_a_phone(visit):
    page = visit("index", width=390)
    page.locator("button.primary-toggle:visible").click()
    expect(page.get_by_role("link", name="Glossary", exact=True)).to_be_visible()


def test_the_contents_close_on_a_phone_once_a_heading_is_chosen(visit):
    page = visit("book/reference/commands", width=390)
    page.locator("button.secondary-toggle:visible").click()
    page.locator("dialog[open]").get_by_role("link", name="xdrift inspect").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("#xdrift-inspect h2")).to_be_in_viewport()


def test_each_link_to_a_figure_from_the_account_of_one_dataset_lands_on_it(visit):
    links = visit("book/one_dataset").eval_on_selector_all(
        "article a[href*='#figure-']", "all => all.map(a => a.href)"
    )
    assert links
    page = visit("index")
    for link in set(links):
        page.goto(link)
        page.evaluate("() => window.MathJax?.startup?.promise")
        expect(page.locator(f"#{urlsplit(link).fragment}")).to_be_in_viewport()


def test_an_explorable_figure_has_a_legend(visit):
    legends = visit("notebooks/09_controls").locator(".xd-legend")
    of_the_shuffles = legends.filter(has_text="the real one")
    expect(legends).to_have_count(2)
    expect(of_the_shuffles).to_have_count(1)


def test_attributes_that_share_an_entry_stay_together(visit):
    assert not re.search(r"\w \((\w+, )+\w+,\)", visit("book/reference/api").locator("article").inner_text())


@pytest.mark.parametrize("chapter", ["05_fidelity", "16_steady_retraining"])
def test_the_answer_stands_above_the_lesson(visit, chapter):
    opening = visit(f"notebooks/{chapter}").locator("article").inner_text().partition("you can")[0]
    assert re.search("matter more than random ones|a steady retrain changes", opening, re.IGNORECASE)


@latex.needed
@pytest.mark.skipif(not (BOOK / "paper").is_dir(), reason="needs a build with export_dir in DIR/paper")
def test_every_export_fits_a_page(tmp_path):
    assert "Figure 1:" in latex.compiled(shutil.copytree(BOOK / "paper", tmp_path / "paper"))


def test_the_findings_are_stored():
    assert sorted(xd.load_results(BOOK)["finding"]) == [
        "concept_drift",
        "covariate_drift",
        "detection_decline",
        "explanations_change",
        "explanations_change_window_only",
        "fidelity_decline",
        "transfer_gap",
        "transfer_gap_beyond_seed",
        "transfer_gap_window_only",
    ]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """JupyterLab on loopback, with none of the user's settings. Gives its folder, and a notebook's address."""
    folder, home = tmp_path_factory.mktemp("lessons"), tmp_path_factory.mktemp("jupyter")
    places = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    token = secrets.token_hex()
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--expose-app-in-browser",
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    settings = os.environ | dict.fromkeys(places, str(home)) | {"JUPYTER_TOKEN": token}
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=folder, env=settings) as server:
        try:
            while not list(home.glob("jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.2)
            address = json.loads(next(home.glob("jpserver-*.json")).read_text())["url"]
            yield folder, lambda name: f"{address}doc/tree/{name}?token={token}"
        finally:
            server.terminate()


@pytest.mark.parametrize("origin", ["downloaded", "copied"])
def test_a_chapter_is_a_lesson_in_jupyterlab(browser, visit, lab, origin):
    folder, address = lab
    if origin == "copied":
        labs.copy_chapters(folder / origin, solutions=False)
    else:
        link = visit("notebooks/00_primer").locator("a.btn-download-source-button").first
        (folder / origin).mkdir()
        shutil.copy(unquote(urlsplit(link.evaluate("a => a.href")).path), folder / origin)

    # Tall, because JupyterLab draws only the cells that are in view.
    with browser.new_context(viewport={"width": 1100, "height": 9000}) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.goto(address(f"{origin}/00_primer.ipynb"))
        notebook = page.locator(".jp-Notebook:visible")
        figures, rates = notebook.locator(".jp-OutputArea img"), notebook.locator(".xd-frame").first
        page.wait_for_function(KERNEL_IS_IDLE)
        notebook.locator(".jp-RenderedMarkdown", has_text="Liu et al. 2008").wait_for()
        assert not re.search(r"\{term\}|\{cite|page\.(figure|comment)|import pandas", notebook.inner_text())
        if origin == "downloaded":
            expect(figures).to_have_count(2)
            assert all(figures.evaluate_all("images => images.map(image => image.naturalWidth)"))

        notebook.locator(".jp-InputPlaceholder", has_text="# Parameters: click to").click()
        parameters = notebook.locator(".cm-content", has_text="# Parameters")
        expect(parameters).to_contain_text("seed = 42")

        def run_all(seed):
            parameters.fill(re.sub(r"seed = \d+", f"seed = {seed}", parameters.inner_text()))
            page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
            expect(figures).to_have_count(2)
            expect(notebook.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
            future = xd.split(xd.simulate("none", n_rows=20000, rng=seed)).windows[-1]
            expect(rates.locator("td").first).to_have_text(re.compile(f"^{future.y.mean():.4g}0*$"))
            return rates.inner_text()

        assert run_all(42) != run_all(7)
        expect(notebook.get_by_text("Not answered yet").locator("visible=true")).to_have_count(3)
        expect(notebook.get_by_text("Right.", exact=True)).to_have_count(0)


def test_a_notebook_of_the_repository_opens_on_its_lesson_and_gets_its_answer_at_the_top(browser, lab):
    folder, address = lab
    shutil.copy(sources.root() / "notebooks/01_data.ipynb", folder)
    with browser.new_context(viewport={"width": 1100, "height": 9000}) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.goto(address("01_data.ipynb"))
        page.wait_for_function(KERNEL_IS_IDLE)
        notebook = page.locator(".jp-Notebook:visible")
        lesson = notebook.locator(".jp-RenderedMarkdown", has_text="After this chapter you can")
        assert lesson.bounding_box()["y"] < 500
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        expect(notebook.locator(".jp-CodeCell").nth(1)).to_contain_text("rows are the training period")
