"""The three files, and the command that writes them."""

import csv
import hashlib
import json
import pickle
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from lightgbm import LGBMClassifier

import xdrift as xd
from tests.checks.audit.loans import FEATURES, audited, later, loans, risk
from xdrift.checks.audit import store
from xdrift.publish.cli import main

NAME, LEVEL, WHO = '=HYPERLINK("x")<script>{{7*7}}</script>', "<img src=x onerror=alert(1)>", "@customer 東京"
SAMPLE = Path(__file__).with_name("format_1.json")


@pytest.fixture(scope="module")
def marked_up():
    reference, current = (rows.rename(columns={"debt": NAME}) for rows in (loans(600), later(400)))
    current = current.assign(branch=LEVEL, who=WHO, **{NAME: current[NAME] + 3})

    def score(rows):
        return rows[NAME] + (rows["branch"] == "north")

    return audited(
        current, score, reference, label="bad", identifier="who", new_model=lambda rows: rows["noise"]
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_users_words_stay_text(marked_up, tmp_path):
    html = marked_up.save(tmp_path).read_text(encoding="utf-8")
    for source in (html, marked_up._repr_html_()):
        page = BeautifulSoup(source, "html.parser")
        assert (
            NAME in page.text and LEVEL in page.text and not page.select("script, img, [src], a[href^=http]")
        )
    assert WHO not in html and WHO in marked_up.save(tmp_path, show_rows=2).read_text(encoding="utf-8")
    assert NAME in json.loads((tmp_path / "audit.json").read_text())["columns"]
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 400 and (rows[0]["who"], rows[0]["reason_1"]) == (f"'{WHO}", f"'{NAME}")
    assert not any(cell.startswith(("=", "@", "+")) for row in rows for cell in row.values())


def test_the_rows_read_back_as_they_were_whatever_their_cells_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "CHUNK_ROWS", 7)
    current = later(60).assign(who=["a,b", 'said "no"', "two\r\nlines", None, "東京"] * 12)
    current.loc[:20, "date"] = current["date"].dt.floor("D")
    current.loc[30, "date"] = pd.NaT
    audit = audited(current, reference=loans(100), identifier="who", windows=1)
    rows = pd.read_csv(audit.save(tmp_path).with_name("rows.csv"), parse_dates=["date"], index_col="row")
    assert rows["who"].fillna("").tolist() == current["who"].fillna("").tolist()
    assert rows["date"].astype(current["date"].dtype).equals(current["date"])
    assert rows["score"].tolist() == pytest.approx(audit.rows["score"].tolist(), nan_ok=True)


def test_everything_in_format_1_is_still_written(marked_up):
    def keys(value, path=()):
        if isinstance(value, list):
            return {key for each in value for key in keys(each, path)}
        if isinstance(value, dict):
            return {key for name, each in value.items() for key in keys(each, (*path, name))}
        return {(*path, "number" if type(value) in (int, float) else type(value).__name__)}

    stored, written = json.loads(SAMPLE.read_text()), store.record(marked_up)
    assert (
        stored["format_version"] == written["format_version"] == 1 and stored["action"] == written["action"]
    )
    assert keys(stored) <= keys(written)


def test_each_earlier_page_and_record_is_kept_in_a_dated_folder(marked_up, tmp_path):
    saved = []
    for title in ("January", "February", "March", "March"):
        marked_up.save(tmp_path, title=title)
        saved.append({name: (tmp_path / name).read_bytes() for name in ("audit.html", "audit.json")})
    day = marked_up.about["created"][:10]
    kept = {path.name: contents(path) for path in tmp_path.iterdir() if path.is_dir()}
    assert kept == {day: saved[0], f"{day}-2": saved[1]}


def test_the_page_opens_on_the_decisions_explains_its_terms_and_pictures_each_incident(marked_up, tmp_path):
    page = BeautifulSoup(marked_up.save(tmp_path).read_text(encoding="utf-8"), "html.parser")
    first, second = (each.text for each in page.select("h2")[:2])
    assert (
        first == "Ship the new model: no" and second.startswith("Action: act") and "W2" not in page.title.text
    )
    cards = page.select(".card")
    assert len(cards) == len(marked_up.incidents) and all(len(each.select("svg")) == 2 for each in cards[:6])
    for term in {*marked_up.incidents["status"], *marked_up.incidents["remedy"]}:
        assert page.text.count(f"{term} (") >= 1
    assert "Signature" in page.select_one(".sign").text


@pytest.mark.parametrize("step", ["write_text", "replace"])
def test_a_failure_leaves_the_earlier_audit_whole(marked_up, tmp_path, monkeypatch, step):
    marked_up.save(tmp_path, title="Earlier")
    before = contents(tmp_path)
    real = getattr(Path, step)

    def fail(path, *arguments, **options):
        if path.name == "audit.json" and path.parent.name in ("new", "ready"):
            raise OSError("no space left")
        return real(path, *arguments, **options)

    monkeypatch.setattr(Path, step, fail)
    with pytest.raises(OSError, match="no space"):
        marked_up.save(tmp_path)
    assert contents(tmp_path) == before and b"<h1>Earlier" in before["audit.html"]


@pytest.mark.parametrize("name", ["rows.csv", "audit.json"])
def test_another_programs_file_is_not_replaced(marked_up, tmp_path, name):
    (tmp_path / name).write_text("[]")
    with pytest.raises(xd.InputError, match="not known to be part of an earlier audit"):
        marked_up.save(tmp_path)
    assert contents(tmp_path) == {name: b"[]"}


@pytest.mark.parametrize("name", store.FILES)
def test_an_edited_file_is_not_replaced(marked_up, tmp_path, name):
    marked_up.save(tmp_path)
    marked_up.save(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"W2", b"W2, signed", 1))
    with pytest.raises(xd.InputError, match=f"{name} was changed"):
        marked_up.save(tmp_path)


def test_an_audit_without_checksums_of_its_files_is_never_replaced(marked_up, tmp_path):
    (tmp_path / "audit.json").write_text(SAMPLE.read_text())
    same_model = replace(marked_up, checksums=json.loads(SAMPLE.read_text())["checksums"])
    with pytest.raises(xd.InputError, match="not known to be part of"):
        same_model.save(tmp_path)


def test_the_audit_of_another_model_is_kept_though_it_was_saved_a_moment_ago(
    marked_up, tmp_path, monkeypatch
):
    def after_the_other(**options):
        monkeypatch.undo()
        replace(marked_up, checksums={"model": "another"}).save(tmp_path, title="Other")
        return tempfile.mkdtemp(**options)

    monkeypatch.setattr(tempfile, "mkdtemp", after_the_other)
    with pytest.raises(xd.InputError, match="another model"):
        marked_up.save(tmp_path)
    assert b"<h1>Other" in contents(tmp_path)["audit.html"]


def test_a_log_replaces_its_own_audit_however_its_tables_have_moved_on_and_no_other_logs(tmp_path):
    log = loans(1200).assign(score=risk, date=lambda rows: rows["date"].dt.floor("D"))[["date", "score"]]

    def save(reference, current):
        return xd.audit(None, reference, current, score="score", time="date", rng=0).save(tmp_path)

    save(log[:300], log[300:420])
    save(log[:300], log[300:600])  # the current table has grown
    save(log[:300].astype({"score": "float32"})[::-1], log[600:720])  # the reference was exported again
    save(log[420:720], log[720:840])  # it trails the current table
    before = contents(tmp_path)
    other = log.assign(score=risk(loans(1200, seed=5)))
    with pytest.raises(xd.InputError, match="another log"):
        save(other[420:720], other[720:840])
    assert contents(tmp_path) == before


@pytest.fixture
def command(tmp_path, monkeypatch):
    """The model's features have a space, which LightGBM drops, and its branches are codes with a leading zero."""
    monkeypatch.chdir(tmp_path)
    codes, names = {"north": "007", "south": "7", "west": "A1"}, {"income": "net income"}
    reference, current = (
        rows.assign(branch=rows["branch"].map(codes), bad=rows["bad"].map({0: "no", 1: "yes"})).rename(
            columns=names
        )
        for rows in (loans(800), later(400))
    )
    features = [names.get(name, name) for name in FEATURES]
    X = reference[features].astype({"branch": "category"})
    model = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(X, reference["bad"] == "yes")
    model.booster_.save_model("model.txt")
    Path("model.pkl").write_bytes(pickle.dumps(model))
    reference.to_csv("reference.csv", index=False)
    current.drop(columns="bad").to_csv("calm.csv", index=False, sep=";", decimal=",")
    current.assign(debt=current["debt"] + 2).to_parquet("moved.parquet")
    current.drop(columns="debt").to_csv("lacking.csv", index=False)
    current[:30].to_csv("short.csv", index=False)

    def run(current, *more, model="model.txt"):
        files = ["--model", model, "--reference", "reference.csv", "--current", current]
        return main(["audit", *files, "--time", "date", "--label", "bad", "--reference-is-training", *more])

    run.scores = model.predict_proba(current[features].astype({"branch": "category"}))[:, 1]
    return run


def test_the_command_scores_as_the_model_does_and_exits_3_to_act(command, capsys):
    assert command("calm.csv") == 0
    rows = pd.read_csv("audit/rows.csv")
    assert rows["score"].to_numpy() == pytest.approx(command.scores) and rows["row"][0] == 2
    assert command("moved.parquet") == 3 and "Action: act" in capsys.readouterr().out
    record = json.loads(Path("audit/audit.json").read_text())
    assert (
        record["action"] == "act"
        and record["columns"]["debt"]["drifted"]
        and "net income" in record["columns"]
    )
    assert record["checksums"]["current"] == hashlib.sha256(Path("moved.parquet").read_bytes()).hexdigest()
    assert (
        command("moved.parquet", "--shift", "9", "--score-shift", "9", "--auc-loss", "1", "--unfamiliar", "1")
        == 0
    )


def test_a_refusal_is_one_line_and_leaves_the_last_audit(command, capsys):
    command("calm.csv")
    earlier = contents(Path("audit"))
    for current, model, words in [
        ("calm.csv", "reference.csv", "not a model file"),
        ("calm.csv", "model.pkl", "--allow-pickle"),
        ("lacking.csv", "model.txt", "lacks the column 'debt'"),
        ("short.csv", "model.txt", "too few rows"),
        ("audit/rows.csv", "model.txt", "which it reads"),
    ]:
        assert command(current, model=model) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert words in line and contents(Path("audit")) == earlier


def test_a_job_reads_its_settings_from_a_file_and_a_flag_overrides_them(command, capsys):
    Path("job").mkdir()
    job = Path("job/monthly.toml")
    settings = """
        model = "../model.txt"
        reference = "../reference.csv"
        current = ["../moved.parquet"]
        time = "date"
        segments = ["branch"]
        cutoff = 0.5
        title = "Loans <2024>"
        out = "review"
        quiet = true
        baseline = 0.6
        accepted = "known.csv"
        [thresholds]
        score_shift = 9
        shift = 9
    """
    job.write_text(settings)
    Path("job/known.csv").write_text("finding,column,until,why\nbreaks,noise,2030-01-01,a trial\n")
    assert main(["audit", "--config", str(job), "--shift", "0.2"]) == 3
    record = json.loads(Path("job/review/audit.json").read_text())
    assert (record["thresholds"]["shift"], record["thresholds"]["score_shift"]) == (0.2, 9)
    assert record["about"]["approved"] == 0.6 and "breaks/noise matches no incident" in record["warnings"][-1]
    assert {level["level"] for level in record["segments"]} == {"007", "7", "A1"}
    assert "Loans &lt;2024&gt;" in Path("job/review/audit.html").read_text(encoding="utf-8")
    earlier = contents(Path("job/review"))
    for right, wrong, words in [
        ("cutoff", "cutof", "Did you mean 'cutoff'"),
        ("0.5", '"high"', "--cutoff: invalid float"),
        ("true", '"yes"', "true or false"),
        ('"date"', "date", "not valid TOML"),
        ('"date"', '["a", "b"]', "one value"),
    ]:
        job.write_text(settings.replace(right, wrong))
        assert main(["audit", "--config", str(job)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert words in line and contents(Path("job/review")) == earlier


def test_a_missing_option_exits_with_2():
    with pytest.raises(SystemExit, match="2"):
        main(["audit", "--reference", "a.csv", "--current", "b.csv"])


@pytest.mark.parametrize("dtype", [float, "Float64", "int64[pyarrow]", "double[pyarrow]"])
def test_a_long_identifier_keeps_its_digits_beside_a_gap(tmp_path, dtype):
    current = later()
    current["account"] = np.r_[np.nan, 4000123456789 + np.arange(len(current) - 1)]
    current = current.astype({"account": dtype})
    current = pd.concat([current[:7], current[7:]])  # Arrow keeps such a column in two pieces
    audited(current, identifier="account").save(tmp_path)
    assert ",4000123456789," in (tmp_path / "rows.csv").read_text(encoding="utf-8-sig")
