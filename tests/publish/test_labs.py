"""The exercises, the labs that are cut from the chapters, and links to figures."""

import ast
import builtins
import copy
import re
from pathlib import Path

import nbformat
import papermill
import pytest

from xdrift.publish import exercises, labs, marking, shell, sources
from xdrift.publish.cli import main
from xdrift.publish.sources import tags
from xdrift.studies import summary

ONE_EXERCISE = [exercises.TASK, exercises.HINT, exercises.SOLUTION]


@pytest.mark.parametrize("page", sources.chapters())
def test_each_exercise_has_a_task_a_hint_a_solution_and_a_number(page):
    cells = [cell for cell in sources.read_notebook(page).cells if tags(cell) & exercises.TAGS]
    assert [tag for cell in cells for tag in tags(cell) & exercises.TAGS] in (
        ONE_EXERCISE * 2,
        ONE_EXERCISE * 3,
    )
    for place, start in enumerate(range(0, len(cells), 3), 1):
        task, _, solution = (cell.source for cell in cells[start : start + 3])
        number = f"{int(Path(page).name[:2])}.{place}"
        variable = exercises.variable(number)
        assert f"**{number}. " in task and f"`{variable}`" in task
        assert variable in shell.names_in(ast.parse(solution))[1]


@pytest.mark.parametrize("lesson", labs.LESSONS.values())
def test_no_cell_of_a_lab_rebinds_what_a_solution_reads(lesson):
    def set_by(chapter, tag):
        cells = sources.read_notebook(f"notebooks/{chapter}").cells
        code = [cell.source for cell in cells if cell.cell_type == "code" and tag in tags(cell)]
        return {name for source in code for name in shell.names_in(ast.parse(source))[1]}

    for chapter in lesson.chapters:
        others = [set_by(other, sources.LAB) for other in lesson.chapters if other != chapter]
        solved = [set_by(each, exercises.SOLUTION) for each in lesson.chapters]
        assert set_by(chapter, sources.LAB).isdisjoint(set().union(*others, *solved))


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
    for _ in range(2):
        assert main(["notebooks", str(tmp_path), "--lesson", "7", "--solutions"]) == 0
    assert "answer_16_1 = " in (tmp_path / "lesson_7_solutions.ipynb").read_text()
    assert (tmp_path / "lesson_7.ipynb").read_text() == "my work" and len(list(tmp_path.iterdir())) == 2
    assert main(["notebooks", str(tmp_path), "--lesson", "8"]) == 1
    assert "no lesson 8. Choose from 1 to 7" in capsys.readouterr().err


def test_the_instructors_page_plans_ninety_minutes_for_each_lab():
    page = (sources.root() / "book/instructors.md").read_text(encoding="utf-8")
    for number, lesson in labs.LESSONS.items():
        plan = page.partition(f"### Lesson {number}. {lesson.title}\n")[2].partition("\n##")[0]
        spans = re.findall(r"^\| (\d+)–(\d+) \|", plan, re.MULTILINE)
        assert [start for start, _ in spans] + ["90"] == ["0"] + [end for _, end in spans]
        assert set(exercises.solutions(labs.lab(number))) <= set(re.findall(r"\d+\.\d", plan))
        assert f"LESSONS[{number}].chapters" in plan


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


def responses(notebook):
    """What each check said, in the order that they ran."""
    executed = papermill.execute_notebook(notebook, None, progress_bar=False)
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    checks = [cell for cell in executed.cells if exercises.CHECK in tags(cell)]
    assert all(cell.outputs for cell in checks)
    return [output.data["text/markdown"] for cell in checks for output in cell.outputs]


MISTAKES = """
import xdrift.publish.marking
for wrong in [*xdrift.publish.marking.key_of("{number}").mistakes.values(), None, "nonsense", 1e9]:
    xdrift.publish.marking.check("{number}", {{"{variable}": wrong}})
"""


@pytest.mark.book
@pytest.mark.parametrize("number", labs.LESSONS)
def test_a_lab_runs_to_its_end_then_backwards_and_refuses_the_usual_mistakes(number, tmp_path):
    notebook = nbformat.read(labs.write_lab(tmp_path, number, solutions=True), 4)
    numbers = list(exercises.solutions(notebook))
    solved = [cell for cell in notebook.cells if tags(cell) & {exercises.SOLUTION, exercises.CHECK}]
    checks = solved[1::2]
    again = [cell for pair in reversed(list(zip(solved[::2], checks))) for cell in pair]
    spoil = "globals().update({name: None for name in dir() if name[0] != '_' and 'answer' not in name})"
    more = [*again, nbformat.v4.new_code_cell(spoil), *checks]
    for each in numbers:
        code = MISTAKES.format(number=each, variable=exercises.variable(each))
        more.append(nbformat.v4.new_code_cell(code, metadata={"tags": [exercises.CHECK]}))
    for place, cell in enumerate(more):
        notebook.cells.append(nbformat.NotebookNode(copy.deepcopy(cell), id=f"more-{place}"))

    said = responses(notebook)
    right, wrong = said[: 3 * len(numbers)], said[3 * len(numbers) :]
    assert set(right) == {"**Right.**"} and all(each.startswith("**Not yet.**") for each in wrong)
    assert (
        sum("usually comes from" in each for each in wrong) == len(wrong) - 3 * len(numbers) >= len(numbers)
    )


@pytest.mark.book
def test_no_exercise_for_home_accepts_a_usual_mistake():
    in_labs = {chapter for lesson in labs.LESSONS.values() for chapter in lesson.chapters}
    for page in sources.chapters():
        if Path(page).name not in in_labs:
            for key in map(marking.key_of, exercises.solutions(sources.read_notebook(page))):
                assert key.mistakes and not any(
                    marking.agrees(each, key.answer) for each in key.mistakes.values()
                )
