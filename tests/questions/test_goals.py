"""Campaigns with goals, and amendments that leave the estimates alone."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from pytest import approx

import edentui
from edentui.cli.main import eden
from engine.desk.handlers import handle
from engine.desk.held import hold
from engine.fit.sampler import second_try
from engine.link.protocol import Amend
from engine.problem.campaign import load_campaign
from engine.record.money import show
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
    assert "to bring the errors of a within their goals" in edentui.open_run(tmp_path / "run").methods()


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


def test_a_goal_is_not_met_until_the_fit_has_converged(line, tmp_path, monkeypatch):
    usual, folder = second_try.sample, tmp_path / "run"

    def unmixed(*given):
        found = usual(*given)
        return replace(found, diagnostics={**found.diagnostics, "converged": False})

    with line.campaign("goals.a = 0.3").start(folder, workers=1, version_space=500) as study:
        with monkeypatch.context() as doubtful:
            doubtful.setattr(second_try, "sample", unmixed)
            study.tell("plain/early", {"time": [0] * 4, "y": [10.1, 10.4, 9.9, 10.0]})
            goal = study.result()["goals"]["a"]
        assert goal["error"] < 0.3 and goal["provisional"] and not goal["met"]
        assert study.proposals()
        assert "not met until the fit converges" in command("status", folder)
        planned = study.plan()
        assert not planned.goals_met and "`eden refine`" in " ".join(planned.verdict)

        assert study.refine()["goals"]["a"]["met"]
        assert study.ask() is None


def test_a_goal_that_is_met_still_gains_from_a_plan(line):
    planned = line.campaign().plan(goal={"a": 0.3, "b": 0.6, "far": 0.5})
    bought = [each["id"] for each in planned.experiments]
    assert planned.goals["b"]["met"] and planned.goals["b"]["error_after"] == planned.error_after["b"]
    assert planned.goals["far"]["met"]
    expected = line.variance_at(6, bought) ** 0.5 / 22
    assert planned.goals["far"]["error_after"] == approx(expected, rel=0.05)


def test_the_members_have_a_results_own_value(write, tmp_path):
    text = """
    model = "model.ant"
    budget = 1
    parameters.gain = { value = 1, between = "result", sd = 0.2 }
    parameters.a = { median = 1, log10_sd = 0.001 }
    observables.seen = "gain * y"
    perturbations.plain = {}
    assays.read = { price = 1, observe = ["seen"], times = [0], noise = { absolute = 0.01 } }
    """
    campaign = edentui.load_campaign(write(text, "y' = 0; y = a; a = 1"))
    with campaign.start(tmp_path / "run", workers=1, version_space=500) as study:
        study.tell("plain/read", {"time": [0], "seen": [1.3]})
        members = study.members
        assert set(members) == set(study.result()["estimate"]) == {"a", "gain[plain/read]"}
    assert members["gain[plain/read]"].mean() == approx(1.3, abs=0.01)
    stored = np.loadtxt(tmp_path / "run" / "version_space.csv", delimiter=",", skiprows=1)
    assert stored == approx(members.to_numpy())


@pytest.mark.parametrize(
    ("gain", "table", "prior_of"),
    [
        ("value = 1", "a,gain[first]\n1,2\n2,3\n", ("a",)),
        ("bounds = [0.1, 9]", "a,gain,gain[first]\n1,2,3\n2,3,4\n", ("a", "gain")),
        ("bounds = [0.1, 9]", "a,gain (mV)\n1,2\n2,3\n", ("a", "gain")),
    ],
)
def test_such_members_serve_as_the_next_campaigns_prior(write, gain, table, prior_of):
    text = f"""
    model = "model.ant"
    budget = 1
    population = "members.csv"
    parameters.gain = {{ {gain}, between = "result", sd = 0.2 }}
    observables.seen = "gain * y"
    """
    campaign = load_campaign(write(text, "y' = 0; y = a; a = 1", members=table))
    assert campaign.problem.population.names == prior_of


def test_a_plan_that_is_for_telling_models_apart_does_not_price_the_goals(line):
    file = line.file("goals.b = 0.01")
    rivals = 'models = { one = "model.ant", other = "model.ant" }'
    file.write_text(file.read_text().replace('model = "model.ant"', rivals).split("[simulated_lab]")[0])
    verdict = " ".join(edentui.load_campaign(file).plan(budget=20).verdict)
    assert "not aimed at the goals alone" in verdict and "No sum" not in verdict


def test_a_price_from_a_formula_is_shown_short():
    amounts = 381.666666667, 1 / 3, 1104.125, 1e-7
    assert list(map(show, amounts)) == ["381.67", "0.333", "1,104.125", "1e-07"]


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
