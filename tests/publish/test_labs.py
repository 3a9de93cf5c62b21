"""The exercises, the labs that are cut from the chapters, and links to figures."""

import ast
import builtins
import re
from pathlib import Path

import nbformat
import papermill
import pytest

from xdrift.publish import exercises, labs, results, shell, sources
from xdrift.publish.cli import main
from xdrift.publish.sources import tags
from xdrift.studies import summary

ONE_EXERCISE = [exercises.TASK, exercises.HINT, exercises.SOLUTION, exercises.CHECK]


@pytest.mark.parametrize("page", sources.chapters())
def test_each_exercise_has_a_task_a_hint_a_solution_and_a_check(page):
    cells = [cell for cell in sources.read_notebook(page).cells if tags(cell) & exercises.TAGS]
    assert [tag for cell in cells for tag in tags(cell) & exercises.TAGS] in (
        ONE_EXERCISE * 2,
        ONE_EXERCISE * 3,
    )
    for number, start in enumerate(range(0, len(cells), 4), 1):
        task, _, solution, check = (cell.source for cell in cells[start : start + 4])
        variable = f"answer_{number}"
        assert f"`{variable}`" in task and variable in shell.names_in(ast.parse(solution))[1]
        assert re.search(rf"page\.check\(\s*{variable}\b", check)


@pytest.mark.parametrize("number", labs.LESSONS)
def test_a_lab_stands_alone_and_a_student_answers_within_ten_cells(number, tmp_path):
    notebook = nbformat.read(labs.write_lab(tmp_path, number, solutions=False), 4)
    nbformat.validate(notebook)
    assert any(exercises.ANSWER in tags(cell) for cell in notebook.cells[:10])
    known = {*dir(builtins), "display"}
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            assert not re.search(r"\]\((?!<?https:)|\{term\}|\{cite", cell.source)
            continue
        needs, sets = shell.names_in(ast.parse(cell.source))
        assert needs <= known, cell.source
        known |= sets


def test_a_lab_never_replaces_a_students_work_and_a_wrong_number_is_named(tmp_path, capsys):
    (tmp_path / "lesson_7.ipynb").write_text("my work")
    assert main(["notebooks", str(tmp_path), "--lesson", "7"]) == 0
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my work"]
    assert main(["notebooks", str(tmp_path), "--lesson", "8"]) == 1
    assert "no lesson 8. Choose from 1 to 7" in capsys.readouterr().err


def test_the_instructors_page_plans_ninety_minutes_for_each_lab():
    page = (sources.root() / "book/instructors.md").read_text(encoding="utf-8")
    for number, lesson in labs.LESSONS.items():
        plan = page.partition(f"### Lesson {number}. {lesson.title}\n")[2].partition("\n##")[0]
        spans = re.findall(r"^\| (\d+)–(\d+) \|", plan, re.MULTILINE)
        assert [start for start, _ in spans] + ["90"] == ["0"] + [end for _, end in spans]
        n_exercises = sum(exercises.TASK in tags(cell) for cell in labs.lab(number).cells)
        assert len(re.findall(r"^\| \d+\.\d \|", plan, re.MULTILINE)) == n_exercises


def shows(name, source):
    return re.search(rf'(figure|table|show)\(\s*"{name}"', source)


def test_every_link_to_a_figure_or_table_names_one():
    root = sources.root()
    texts = {
        path: path.read_text("utf-8") for path in (*root.glob("book/**/*.md"), *root.glob("notebooks/*.py"))
    }
    by_page = {path.stem: text for path, text in texts.items()}
    for path, text in texts.items():
        for page, name in re.findall(r"\]\(([\w/.]+)#(?:figure|table)-(\w+)\)", text):
            assert shows(name, by_page[Path(page).stem]), f"{path.name} links to {name} in {page}"
    for chapter, name in summary.FIGURES.values():
        assert shows(name, by_page[chapter]), f"the front page links to {name} in {chapter}"


@pytest.mark.book
@pytest.mark.parametrize("number", labs.LESSONS)
def test_a_lab_runs_and_its_checks_pass_the_solutions_and_no_nonsense(number, tmp_path):
    notebook = nbformat.read(labs.write_lab(tmp_path, number, solutions=True), 4)
    checks = [cell for cell in notebook.cells if exercises.CHECK in tags(cell)]
    for cell in checks:
        variable = re.search(r"answer_\d", cell.source)[0]
        tries = [cell.source.replace(variable, wrong, 1) for wrong in ("None", "'nonsense'", "1e9")]
        cell.source = "\n".join([cell.source, *tries])
    executed = papermill.execute_notebook(notebook, None, progress_bar=False)
    verdicts = [piece["right"] for piece in results.pieces(executed) if "right" in piece]
    assert verdicts == [True, False, False, False] * len(checks)
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
