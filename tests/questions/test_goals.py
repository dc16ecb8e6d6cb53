"""Campaigns with goals, and amendments that leave the estimates alone."""

import json

import pytest
from click.testing import CliRunner
from pytest import approx

import edentui
from edentui.cli.main import eden
from engine.desk.handlers import handle
from engine.desk.held import hold
from engine.link.protocol import Amend
from engine.record.run import RunDirectory


def command(*words):
    done = CliRunner().invoke(eden, list(map(str, words)))
    assert done.exit_code == 0, done.output
    return done.stdout


def amend(folder, file):
    with hold(RunDirectory(folder)) as held:
        handle(held, Amend(str(file)))


def played(file, folder, *options):
    words = ["--no-ui", "--json", "--workers", 1, "--seed", 1, *options]
    return json.loads(command("run", file, "--dir", folder, *words))


@pytest.mark.parametrize("batch", [1, 5])
def test_a_campaign_buys_only_what_its_goal_needs(line, tmp_path, batch):
    result = played(line.file("goals.a = 0.3"), tmp_path / "run", "--batch", batch)
    assert [each["id"] for each in result["experiments"]] == ["plain/early"] * 3
    assert result["goals"] == {"a": {"goal": 0.3, "error": approx(13**-0.5, rel=0.05), "met": True}}
    assert "All goals are met, so the 70 left is not spent." in result["notes"]
    status = command("status", tmp_path / "run")
    assert "finished" in status and "goal 0.3, met" in status


def test_goals_may_be_for_predictions_and_for_unknowns_that_are_no_targets(line, tmp_path):
    result = played(line.file('targets = ["a"]\ngoals = { b = 0.3, far = 0.06 }'), tmp_path / "run")
    assert [each["id"] for each in result["experiments"]] == ["plain/late"]
    expected = line.variance_at(6, ["plain/late"]) ** 0.5 / result["predictions"]["far"]["y"][0]
    assert result["goals"]["far"] == {"goal": 0.06, "error": approx(expected, rel=0.05), "met": True}


def test_a_goal_out_of_reach_gets_all_the_money_and_is_not_called_met(line, tmp_path):
    result = played(line.file("goals.b = 0.01"), tmp_path / "run", "--batch", 4)
    assert result["spent"] == 100 and not result["goals"]["b"]["met"]
    assert "The goals are not met for b." in result["notes"]


def test_a_proposal_for_a_goal_has_the_usual_gain_and_lapses_once_the_goal_is_met(line, tmp_path):
    with line.campaign("goals.a = 0.3").start(tmp_path / "run", workers=1, batch=3) as study:
        first, *_ = study.proposals()
        assert first.gain == approx(1 - line.d_param([first.experiment]) / line.d_param([]), rel=0.05)
        study.tell(study.approve(first), {"time": [0, 0, 0], "y": [10.1, 10.4, 9.9]})
        assert study.ask() is None


@pytest.mark.parametrize(
    ("goals", "cause"),
    [
        ("goals.aa = 0.1", "goals: 'aa' is not an unknown or a prediction. Did you mean 'a'"),
        ("goals.a = 0", "goals.a: should be more than 0"),
        ('goals.a = "20%"', "goals.a: should be a number"),
    ],
)
def test_a_faulty_goal_is_refused(line, goals, cause):
    with pytest.raises(edentui.InputError, match=cause):
        line.campaign(goals)


def test_a_prediction_a_price_or_a_goal_by_amend_moves_no_estimate(line, tmp_path):
    folder, file = tmp_path / "run", line.file()
    with edentui.load_campaign(file).start(folder, workers=1) as study:
        study.tell("plain/late", {"time": [4], "y": [17.0]})
        before, [*fits] = study.result(), RunDirectory(folder).state().fits
        more = '[predictions.near]\nobserve = ["y"]\ntimes = [4]\n[goals]\nnear = 0.5'
        file.write_text(line.file(bottom=more).read_text().replace("price = 10", "price = 12"))
        amend(folder, file)
        after, state = study.result(), RunDirectory(folder).state()
        assert [fit.beliefs for fit in state.fits] == [fit.beliefs for fit in fits]
        assert all(after[key] == before[key] for key in ("estimate", "interval90", "best_fit"))
        assert after["predictions"]["near"]["y"] == approx([17.05], abs=0.1) and after["goals"]["near"]["met"]
        assert study.assess("plain/early").price == 12

        file.write_text(file.read_text().replace("log10_sd = 0.21715", "log10_sd = 0.04"))
        amend(folder, file)
        assert study.result()["estimate"]["b"] != approx(before["estimate"]["b"], rel=0.05)


def test_the_commands_change_nothing_even_where_a_fit_is_due(line, tmp_path):
    def files():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    folder, options = tmp_path / "run", ["--json", "--workers", 1]
    with line.campaign().start(folder, workers=1) as study:
        study.tell("plain/late", {"time": [4], "y": [17.0]})
        before = files()
        assessed = json.loads(command("assess", folder, "plain/early", *options))
        planned = json.loads(command("plan", folder, "--goal", "a=0.3", *options))
        predicted = json.loads(command("predict", folder, "--observe", "y", "--times", "0:4:2", *options))
        assert files() == before
        study.result()
        assert study.assess("plain/early") == assessed
    assert assessed["error_now"] == approx(line.errors(["plain/late"]), rel=0.05)
    assert planned["experiments"] == [{"id": "plain/early", "price": 10}] * 3
    assert predicted["time"] == [0, 2, 4]
    assert "Likely purchases" in command("plan", line.file(), "--workers", 1)


def test_names_stay_text_in_a_notebook(write):
    text = """
    model = "model.ant"
    budget = 1
    parameters.a = { median = 1, log10_sd = 0.43429 }
    perturbations."<b>" = {}
    assays.read = { price = 1, observe = ["y"], times = [0], noise = { absolute = 1 } }
    """
    shown = edentui.load_campaign(write(text, "y' = 0; y = ln(a); a = 1")).plan()._repr_html_()
    assert "&lt;b&gt;/read" in shown and "<b>" not in shown


def test_a_run_that_knows_everything_still_answers(write, tmp_path):
    text = """
    model = "model.ant"
    budget = 100
    goals.Km = 0.1
    parameters.Km = { bounds = [0.01, 100] }
    assays.binding = { price = 60, reveal = ["Km"] }
    perturbations.plain = {}
    assays.read = { price = 30, observe = ["P"], times = [1], noise = { absolute = 9 } }
    simulated_lab.truth.Km = 3
    """
    assert played(write(text), tmp_path / "run")["goals"] == {"Km": {"goal": 0.1, "error": 0, "met": True}}
    run = edentui.open_run(tmp_path / "run")
    assert (run.assess("plain/read").gain, run.plan().price) == (0, 0)
