"""A built book in Chromium, with no network. Run with ``XDRIFT_BOOK=_build pytest -m book``."""

import os
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import xdrift as xd
from xdrift.publish import sources

pytestmark = pytest.mark.book
BOOK = Path(os.environ.get("XDRIFT_BOOK", "_build")).absolute()
PAGES = [
    page.replace(sources.FRONT, "index")
    for page in sources.pages(sources.read_yaml(sources.root() / "_toc.yml"))
]
FAULTS = """() => {
    const all = selector => [...document.querySelectorAll(selector)];
    const prose = document.querySelector("article").cloneNode(true);
    prose.querySelectorAll("pre, code, mjx-container").forEach(node => node.remove());
    return {
        "broken image": all("img").filter(image => !image.naturalWidth).length,
        "no alt text": all("article img").filter(image => image.alt.length < 15).length,
        "unrendered maths": all(".math:not(:has(mjx-container)), mjx-merror").length,
        "stray output": all(".output.stderr, .output.traceback, .output.text_plain").length,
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


def test_search_finds_a_chapter(visit):
    page = visit("search")
    page.locator("main input[name=q]").fill("placebo")
    page.keyboard.press("Enter")
    expect(page.locator("#search-results a[href*='09_controls']").first).to_be_visible()


def test_a_solution_unfolds(visit):
    solution = visit("notebooks/05_fidelity").locator(".tag_solution").first
    expect(solution.locator(".cell_output")).to_be_hidden()
    solution.get_by_text("Show the solution").click()
    expect(solution.locator(".cell_output")).to_contain_text("It is 0.0, then 0.5")
    expect(solution.locator(".cell_output")).to_be_visible()


def test_the_menu_opens_on_a_phone(visit):
    page = visit("index", width=390)
    page.locator("button.primary-toggle:visible").click()
    expect(page.get_by_role("link", name="Glossary", exact=True)).to_be_visible()


def test_the_findings_are_stored():
    assert xd.load_results(BOOK)["finding"].tolist() == [
        "covariate_drift",
        "concept_drift",
        "detection_decline",
        "fidelity_decline",
        "transfer_gap",
        "transfer_gap_beyond_seed",
    ]
