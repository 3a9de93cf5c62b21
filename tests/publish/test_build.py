"""The builder, on a book of two small pages and on a real report."""

import contextlib
import csv
import hashlib
import html
import json
import multiprocessing
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import xdrift as xd
from tests.publish import latex
from xdrift import parallel
from xdrift.publish import deliver, execute, processes, render, sources
from xdrift.publish.cli import main

PAGE = """# ---
# jupyter:
#   kernelspec: {{display_name: Python 3, language: python, name: python3}}
# ---

# %% [markdown]
# # {title}

# %% tags=["parameters"]
# Parameters
{parameters}

# %%
{code}

# %% tags=["solution"]
answer_1_1 = "the secret " + "answer"
print(answer_1_1)
"""


@pytest.fixture
def small_book(tmp_path, monkeypatch):
    root = tmp_path / "sources"
    for folder in ("book", "notebooks"):
        (root / folder).mkdir(parents=True)
    (root / "_config.yml").write_text("{title: Small, sphinx: {config: {html_theme_options: {}}}}")
    (root / "_toc.yml").write_text(
        "{format: jb-book, root: book/index, parts: [{chapters: [file: notebooks/01_one]}]}"
    )
    front = PAGE.format(
        title="Front", parameters='dataset = "bipolar"\nstrict = False', code="print(dataset)"
    )
    (root / "book/index.py").write_text(front)
    monkeypatch.setattr(sources, "root", lambda: root)
    monkeypatch.delenv("XDRIFT_CACHE")

    def write(code):
        (root / "notebooks/01_one.py").write_text(
            PAGE.format(title="One", parameters="n_trees = 3", code=code)
        )

    write("print('trees', n_trees)")
    return write


def contents(folder):
    return {
        path: path.read_bytes()
        for name in ("html", "results")
        for path in (folder / name).rglob("*")
        if path.is_file()
    }


def test_rebuilding_reruns_what_changed_and_a_failure_keeps_the_last_book(small_book, tmp_path, capsys):
    out = tmp_path / "o{v1} [é] %s"
    page = out / "html/notebooks/01_one.html"

    def build(*options):
        status, printed = main(["build", "--out", str(out), *options]), capsys.readouterr()
        return status, sorted(re.findall(r"\] (\w+) \d+ s", printed.out)), printed.err

    assert build()[:2] == (0, ["01_one", "index"]) and "the secret answer" in page.read_text()
    (out / "html/CNAME").write_text("mine")
    assert build("-p", "n_trees", "7")[:2] == (0, ["01_one"]) and "trees 7" in page.read_text()
    good = contents(out)

    small_book("1 / 0")
    status, _, message = build()
    assert status == 1 and "01_one failed with ZeroDivisionError" in message and contents(out) == good

    small_book("print('edited')")
    assert build()[:2] == (0, ["01_one"]) and "edited" in page.read_text()
    for path in (out / ".xdrift").rglob("*"):
        if path.is_file():
            os.truncate(path, path.stat().st_size // 2)
    assert build()[:2] == (0, ["01_one", "index"]) and "edited" in page.read_text()
    assert build("--student")[0] == 0 and not any(b"the secret" in text for text in contents(out).values())
    assert "answer_1_1 = ..." in (out / "html/_sources/notebooks/01_one.ipynb").read_text()
    assert "Your answer" in page.read_text()
    assert (out / "html/CNAME").read_text() == "mine"
    assert os.name == "nt" or (out / ".xdrift").stat().st_mode & 0o077 == 0


def test_one_chapter_is_built_alone_and_a_run_is_reused_only_while_all_its_inputs_stand(
    small_book, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    script = sources.root() / "notebooks/01_one.py"
    script.write_text(
        PAGE.format(title="One", parameters='model = "xgboost"', code="print(open('mine.py').read())")
    )
    page = tmp_path / "_build/html/notebooks/01_one.html"

    def build():
        assert main(["build", "--only", "1", "-p", "model", "mine.py:make"]) == 0
        return re.findall(r"\] (\w+) \d+ s", capsys.readouterr().out)

    Path("mine.py").write_text("def make(seed): return 'first'")
    assert build() == ["01_one"] and "first" in page.read_text()
    assert "only these chapters" in (tmp_path / "_build/html/index.html").read_text()

    monkeypatch.setattr(render, "_run_jupyter_book", pages_without_sphinx)
    assert build() == []
    Path("mine.py").write_text("def make(seed): return 'second'")
    assert build() == ["01_one"]
    monkeypatch.setattr(execute, "library_digest", lambda whole: "another release")
    assert build() == ["01_one"]


def test_a_chapter_runs_again_when_a_file_in_datasets_changes(
    small_book, inputs, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(render, "_run_jupyter_book", pages_without_sphinx)
    code = "from xdrift.publish.page import Page\nPage('01_one', globals()).tables()"
    script = PAGE.format(title="One", parameters="datasets = []", code=code)
    (sources.root() / "notebooks/01_one.py").write_text(script)
    data = shutil.copy(inputs / "clean.csv", tmp_path / "table.csv")
    entry = {"source": str(data), "label": "fraud"}

    def build():
        assert (
            main(["build", "--only", "1", "--out", str(tmp_path), "-p", "datasets", json.dumps([entry])]) == 0
        )
        return re.findall(r"\] (\w+) \d+ s", capsys.readouterr().out)

    assert build() == ["01_one"] and build() == []
    shutil.copy(inputs / "late-labels.csv", data)
    assert build() == ["01_one"]
    manifest = json.loads((tmp_path / "results/manifest.json").read_text())
    assert manifest["parameters"]["datasets"] == [entry]
    assert manifest["data"][str(data)] == {"table.csv": hashlib.sha256(data.read_bytes()).hexdigest()}


def test_a_build_runs_in_its_own_python_whatever_kernel_is_installed(small_book, tmp_path, monkeypatch):
    spec = tmp_path / "kernels/python3/kernel.json"
    spec.parent.mkdir(parents=True)
    spec.write_text(json.dumps({"argv": ["no-such-python"], "display_name": "Other", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setattr(render, "_run_jupyter_book", pages_without_sphinx)
    small_book(f"import sys\nassert sys.executable == {sys.executable!r}")
    assert main(["build", "--only", "1", "--out", str(tmp_path / "out")]) == 0


@pytest.mark.parametrize("method", ["forkserver", "spawn"] if sys.platform == "linux" else ["spawn"])
def test_a_page_shows_what_a_kernel_of_its_own_would(small_book, tmp_path, monkeypatch, method):
    monkeypatch.setattr(processes, "_CONTEXT", multiprocessing.get_context(method))
    monkeypatch.setattr(render, "_run_jupyter_book", pages_without_sphinx)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "journal.py").write_text("log = open('mine.txt', 'w')")
    lines = [
        "import journal, pandas as pd, threadpoolctl",
        "assert pd.get_option('display.max_columns') == 20",
        "threads = {pool['num_threads'] for pool in threadpoolctl.threadpool_info()}",
        f"assert threads == {{1}} or {method != 'spawn'}, threads",  # the tests' fork server started earlier
        "journal.log.write('kept')",
    ]
    small_book("\n".join(lines))
    assert main(["build", "--only", "1", "--jobs", "1", "--out", str(tmp_path / "out")]) == 0
    assert (tmp_path / "mine.txt").read_text() == "kept"


def test_a_pages_tasks_go_to_the_scheduler(small_book, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(render, "_run_jupyter_book", pages_without_sphinx)
    small_book(
        f"import os\nfrom xdrift import parallel\nassert parallel.run(os.getpid, [(), ()]) == [{os.getpid()}] * 2"
    )
    in_this_process = {
        "processes": False,
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(n_workers=1, **in_this_process) as cluster:
        address = cluster.scheduler_address
        assert main(["build", "--only", "1", "--out", str(tmp_path / "out"), "--scheduler", address]) == 0
        parallel.connect(address).close()


def test_a_kernel_that_dies_is_one_message(small_book, tmp_path, capsys):
    small_book("import os\nos._exit(1)")
    assert main(["build", "--only", "1", "--out", str(tmp_path / "out")]) == 1
    assert "01_one was killed" in capsys.readouterr().err


def test_a_warning_of_sphinx_fails_the_build_and_is_shown(small_book, tmp_path, capsys):
    small_book("# %% [markdown]\n# {term}`no such term`")
    assert main(["build", "--only", "1", "--out", str(tmp_path / "out")]) == 1
    assert "no such term" in capsys.readouterr().err and not (tmp_path / "out/html").exists()


def pages_without_sphinx(stage, processes):
    (stage / "html/_sources/notebooks").mkdir(parents=True)
    return stage / "html"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-p", "n_tress", "50"], "no parameter 'n_tress'. Did you mean 'n_trees'"),
        (["-p", "n_trees", "many"], "n_trees is 'many'. Give a whole number"),
        (["--data", "flihgts"], "Did you mean 'flights'"),
        (["--data", "absent.csv"], "no file 'absent.csv'"),
        (["--profile", "quik"], "Did you mean 'quick'"),
        (["--only", "05_fidelty"], "Did you mean '05_fidelity'"),
        (["--only", "glossary"], "no code to run"),
        (["-p", "detector", "absent.py:make"], "The function make in absent.py cannot be read"),
        (["--time", "date"], "flights is built in"),
        (["--data", "CLEAN", "--label", "fruad"], "Did you mean 'fraud'"),
        (["--data", "CLEAN", "--windows", "50"], "too few rows"),
        (["-p", "n_seeds", "5000"], "at most 1,000"),
        (["-p", "datasets", "flihgts"], "Did you mean 'flights'"),
        (["-p", "datasets", "[{source: CLEAN, label: fruad}]"], "In datasets, clean.csv: There is no"),
        (["--data", "CLEAN", "-p", "datasets", "bank"], "A report is about the one table"),
        (["--only", "5", "-p", "datasets", "CLEAN"], "05_fidelity would not use datasets"),
        (["--only", "14", "--data", "bipolar"], "14_when would not use dataset"),
        (["--only", "11", "-p", "detector", "eif"], "11_replication would not use detector"),
        (["--strict"], "machine-1-7_train.pkl is missing. Get it from https://"),
        (["--out", str(sources.root() / "book/built")], "among the book's sources"),
    ],
)
def test_a_mistake_gets_one_message_before_any_notebook_starts(
    options, message, inputs, tmp_path, capsys, monkeypatch
):
    monkeypatch.setenv("XDRIFT_DATA", str(tmp_path))
    options = [each.replace("CLEAN", str(inputs / "clean.csv")) for each in options]
    assert main(["build", "--out", str(tmp_path), *options]) == 1
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1 and "[1/" not in printed.out


def test_without_its_data_a_build_says_so_and_goes_on(small_book, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("XDRIFT_DATA", str(tmp_path / "data"))
    small_book(
        "from xdrift.publish.page import Page\n"
        'shots = Page("01_one", globals()).dataset("rocket-league")\n# %%\nshots.X'
    )
    assert main(["build", "--out", str(tmp_path)]) == 0
    for text in (capsys.readouterr().out, (tmp_path / "html/notebooks/01_one.html").read_text()):
        assert (
            "rocket_league_skillshots.data is missing. Get it from https://" in text
            and str(tmp_path / "data") in text
        )


def test_a_file_that_is_replaced_during_a_build_is_not_mixed_in(small_book, inputs, tmp_path):
    data = shutil.copy(inputs / "clean.csv", tmp_path / "table.csv")
    (sources.root() / "notebooks/01_one.py").write_text(
        PAGE.format(
            title="One",
            parameters='dataset = "bipolar"',
            code="from xdrift.publish.page import Page\nopen(dataset, 'w').write('a,b')\n"
            "periods = Page('01_one', globals()).periods()",
        )
    )
    assert main(["build", "--data", str(data), "--out", str(tmp_path)]) == 0 and data.read_text() == "a,b"
    assert "400 rows" in (tmp_path / "html/notebooks/01_one.html").read_text()
    manifest = json.loads((tmp_path / "results/manifest.json").read_text())
    assert (
        manifest["data"][str(data)]["table.csv"]
        == hashlib.sha256((inputs / "clean.csv").read_bytes()).hexdigest()
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("blow", ["SIGINT", "SIGKILL"])
def test_a_stopped_build_says_one_line_and_leaves_nothing_running(small_book, tmp_path, blow):
    started = tmp_path / "started"
    os.mkfifo(started)
    small_book(
        "import os, time\nfrom xdrift import parallel\nworkers = parallel.run(os.getpid, [(), ()])\n"
        f"with open({str(started)!r}, 'w') as file: file.write(str(os.getpid() in workers))\n"
        "parallel.run(time.sleep, [(600,), (600,)])"
    )
    code = (
        "import pathlib, signal, sys; from xdrift.publish import cli, sources; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"sources.root = lambda: pathlib.Path({str(sources.root())!r}); sys.exit(cli.main())"
    )
    command = [sys.executable, "-c", code, "build", "--jobs", "4", "--out", str(tmp_path)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as build:
        works_alone = started.read_text()
        family = build.children(recursive=True)
        build.send_signal(getattr(signal, blow))
        said = build.communicate(timeout=120)[1]
    assert works_alone == "False" and said == ("xdrift: interrupted.\n" if blow == "SIGINT" else "")
    deadline = time.monotonic() + 60
    while any(map(is_running, family)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def built(folder, text):
    for name in ("html", "results"):
        (folder / name).mkdir(parents=True)
        (folder / name / "index").write_text(text)
    return [folder / "html", folder / "results"]


def test_an_edited_file_is_set_aside_and_an_added_one_stays(tmp_path, capsys):
    deliver.deliver(built(tmp_path / "first", "old"), tmp_path)
    (tmp_path / "results/index").write_text("edited")
    (tmp_path / "results/notes").write_text("added")
    deliver.deliver(built(tmp_path / "second", "new"), tmp_path)
    (note,) = capsys.readouterr().out.splitlines()
    (beside,) = tmp_path.glob("*-before-*")
    assert str(beside) in note and [path.read_text() for path in beside.iterdir()] == ["edited"]
    assert [(tmp_path / "results" / name).read_text() for name in ("index", "notes")] == ["new", "added"]


def test_an_empty_folder_of_the_users_stays(tmp_path, capsys):
    deliver.deliver(built(tmp_path / "first", "old"), tmp_path)
    (tmp_path / "html/drafts").mkdir()
    deliver.deliver(built(tmp_path / "second", "new"), tmp_path)
    assert (tmp_path / "html/drafts").is_dir() and not capsys.readouterr().out


def test_a_build_exports_only_a_page_that_ran_to_its_close_and_deletes_nothing_by_its_name(
    small_book, tmp_path, monkeypatch
):
    monkeypatch.setattr(render, "_run_jupyter_book", pages_without_sphinx)
    code = (
        "import pandas as pd\nfrom xdrift.publish.page import Page\npage = Page('01_one', globals())\n"
        "page.store('sizes', pd.DataFrame({'n': [n_trees]}))\n1 / (n_trees - 2)\npage.close()"
    )
    (sources.root() / "notebooks/01_one.py").write_text(
        PAGE.format(title="One", parameters="n_trees = 3\nexport_dir = None", code=code)
    )
    mine = [tmp_path / ".xdrift" / name / "mine.csv" for name in ("tables", "stage")]
    for path in mine:
        path.parent.mkdir(parents=True)
        path.touch()
    command = ["build", "--only", "1", "--out", str(tmp_path), "-p", "export_dir", str(tmp_path / "paper")]
    assert main(command) == 0 and main([*command, "-p", "n_trees", "2"]) == 1
    assert (tmp_path / "paper/01_one/sizes.csv").read_text() == "n\n3\n" and all(map(Path.exists, mine))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on the size of a file")
@pytest.mark.parametrize(
    "command",
    [
        "notebooks out",
        "notebooks out --lesson 3",
        "assignment 1 --out out",
        "audit --score age --reference rows.csv --current rows.csv --out out",
        "build --data rows.csv --out out",
    ],
)
def test_on_a_full_disk_a_command_names_the_place_and_leaves_no_file(command, inputs, tmp_path):
    shutil.copy(inputs / "clean.csv", tmp_path / "rows.csv")
    code = (
        "import resource, sys; from xdrift.publish.cli import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); sys.exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, *command.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1 and re.fullmatch(r"xdrift: .*too large: .*\bout\b.*\n", done.stderr)
    assert not [path for path in (tmp_path / "out").rglob("*") if path.is_file()]


def test_another_programs_files_are_kept(tmp_path, capsys):
    built(tmp_path, "theirs")
    deliver.deliver(built(tmp_path / "stage", "ours"), tmp_path)
    notes = capsys.readouterr().out.splitlines()
    assert (tmp_path / "html/index").read_text() == "ours" and len(notes) == 2
    assert [path.read_text() for path in tmp_path.glob("*-before-*/index")] == ["theirs"] * 2


@pytest.fixture(scope="module")
def report(inputs, tmp_path_factory):
    """The folder of a report on a table whose names look like markup, with its exports in ``paper``."""
    folder = tmp_path_factory.mktemp("report")
    data = shutil.copy(inputs / "markup-in-names.csv", folder / "my orders.csv")
    options = ["--data", str(data), "--time", "date", "--label", "fraud", "--profile", "quick", "--jobs", "1"]
    options += ["-p", "n_trees", "10", "-p", "ks", "1,3", "-p", "export_dir", str(folder / "paper")]
    assert main(["build", *options, "--out", str(folder)]) == 0
    return folder


@latex.needed
def test_every_export_of_a_report_fits_a_page(report):
    assert "cost $ in $" in latex.compiled(report / "paper")


def test_a_report_is_about_the_users_table_and_its_text_stays_text(report):
    data = report / "my orders.csv"
    pages = {
        path.stem: path.read_text()
        for path in (report / "html").rglob("*.html")
        if "_static" not in path.parts
    }
    assert sorted(int(name[:2]) for name in pages if name[0].isdigit()) == [1, 2, 3, 4, 5, 6, 7, 9, 14]
    assert "Simulated" not in pages["14_when"] and "Exercises" not in pages["14_when"]
    for name, page in pages.items():
        assert not re.search("flight|patient|bipolar|rocket|<b>amount|object&gt;", page, re.IGNORECASE), name
    for name in ("<b>amount</b>", "cost $ in $_k", "=1+1", "{ref}`age` | years"):
        assert html.escape(name) in pages["01_data"]
    assert "Drift report: my orders.csv" in pages["index"]

    for path in (report / "results").rglob("*.csv"):
        cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
        assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]
    assert "=1+1" in set(xd.load_results(report, "features")["feature"])
    findings = xd.load_results(report)
    assert len(findings) == 9 and set(findings["verdict"]) <= {"yes", "no", "unclear"}
    manifest = json.loads((report / "results/manifest.json").read_text())
    assert manifest["parameters"]["ks"] == [1, 3] and len(manifest["data"][str(data)]["my orders.csv"]) == 64
    assert manifest["chapters"]["14_when"]["datasets"] == [
        {"source": str(data), "time": "date", "label": "fraud"}
    ]
    assert "too few labelled rows" in manifest["ended"]["16_steady_retraining"]


def test_one_chapter_of_a_report_is_built_alone_and_says_why_it_does_not_apply(
    inputs, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(render, "_run_jupyter_book", pages_without_sphinx)
    assert (
        main(
            [
                "build",
                "--data",
                str(inputs / "clean.csv"),
                "--time",
                "date",
                "--only",
                "16",
                "--out",
                str(tmp_path),
            ]
        )
        == 0
    )
    assert "It needs a label, and none was named" in capsys.readouterr().out


def test_inspect(inputs, capsys):
    assert (
        main(["inspect", str(inputs / "late-labels.csv"), "--time", "date", "--label", "fraud", "--json"])
        == 0
    )
    found = json.loads(capsys.readouterr().out)
    assert (found["rows"], len(found["features"]), found["dropped"]) == (400, 6, {})
    assert [period["positives"] is None for period in found["periods"]] == [False] * 4 + [True]
    assert found["periods"][0]["means"]["age"] == pytest.approx(
        xd.load(inputs / "clean.csv").X["age"][:240].mean()
    )
