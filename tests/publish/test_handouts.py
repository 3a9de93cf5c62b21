"""``xdrift assignment``: the students' tables and their key."""

import json

import pytest

from xdrift.publish.cli import main
from xdrift.studies.assignment import assignment

pytestmark = pytest.mark.usefixtures("one_core")


def test_assignments_are_written_once_and_one_that_is_there_stops_no_other(tmp_path, capsys):
    def assign(*arguments):
        return main(["assignment", *arguments, "--out", str(tmp_path)])

    assert assign("1", "2", "--key") == 0 and not list(tmp_path.iterdir())
    printed = capsys.readouterr()
    assert [json.loads(line)["seed"] for line in printed.out.splitlines()] == [1, 2]
    assert "could not be checked" in printed.err

    assert assign("1") == 0 and assign("4", "1", "5") == 0
    (tmp_path / "simulated-1.csv").write_text("mine")
    assert assign("1", "6") == 1 and (tmp_path / "simulated-1.csv").read_text() == "mine"
    assert sorted(path.stem[-1] for path in tmp_path.iterdir()) == ["1", "4", "5", "6"]


def test_a_mistyped_secret_gets_no_key(tmp_path, capsys):
    start = ["assignment", "1", "--out", str(tmp_path), "--secret"]
    assert main([*start, "phrase"]) == 0
    capsys.readouterr()
    assert main([*start, "phrsae", "--key"]) == 1 and not capsys.readouterr().out
    assert main([*start, "phrase", "--key"]) == 0 and json.loads(capsys.readouterr().out)["checked"]


def test_a_table_of_another_phrase_holds_up_no_other_key(tmp_path, capsys):
    for seed, phrase in (("5", "phrase"), ("2", "typo")):
        assert main(["assignment", seed, "--out", str(tmp_path), "--secret", phrase]) == 0
    capsys.readouterr()
    assert main(["assignment", "2", "5", "--out", str(tmp_path), "--secret", "phrase", "--key"]) == 1
    printed = capsys.readouterr()
    assert json.loads(printed.out)["seed"] == 5 and "simulated-2.csv" in printed.err


def test_the_key_asks_for_no_change_that_a_test_cannot_see_and_answers_every_question(capsys):
    assert main(["assignment", "5", "1", "--key"]) == 0
    label, gradual = map(json.loads, capsys.readouterr().out.splitlines())
    assert (label["scenario"], label["too_faint"]) == ("label", ["P(X)"]) and "P(X)" not in label["changes"]
    assert label["misleading"]["calibrated alarm"] == "miss"
    assert gradual["regenerate"]["window only"] == "changed" != label["regenerate"]["window only"]


def test_the_key_gives_the_onset():
    drawn = {key["scenario"]: (table, key) for table, key in map(assignment, range(25))}
    assert drawn["none"][1]["onset"] is None and drawn["gradual"][1]["onset_row"] == 7201
    table, key = drawn["sudden"]
    readings = table[key["columns"]]
    best_split = (readings - readings.mean()).div(readings.std()).sum(axis="columns").cumsum().idxmin() + 1
    assert (
        abs(best_split - key["onset_row"]) < 30 and str(table["time"][key["onset_row"] - 1]) == key["onset"]
    )
