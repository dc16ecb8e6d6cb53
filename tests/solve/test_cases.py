"""Hard models through every interface, with no option set."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import edentui as eden
from edentui.cli.main import eden as command
from engine.exchange.evaluate import evaluate_nominal
from engine.fit import accuracy
from engine.fit.accuracy import LADDER, sufficient_accuracy, vouched_accuracy
from engine.fit.posterior import Posterior
from engine.lab.truth import true_values
from engine.problem.petab.load import load_petab

CASES = Path(__file__).parent / "cases"
ROWS = [
    ("regrowth", "x", 20, 1),
    ("regrowth-after-drug", "x", 150, 7.734e6),
    ("small-state", "1e15*x", 5, 0.94933),
    ("clock-pulse", "x", 100, 177.25),
    ("used-up", "S", 100, 0),
    ("weibull", "G", 1, 54.03),
]


def run(*arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


def simulated(path, formula, time):
    """By Python, and by the command."""
    printed = run("simulate", path, "--times", time, "--observe", formula)
    return [eden.load_model(path).simulate([time], formula)[0, 0], float(printed.split(",")[-1])]


@pytest.mark.parametrize(("case", "formula", "time", "expected"), ROWS)
def test_simulate(case, formula, time, expected):
    assert simulated(CASES / f"{case}.ant", formula, time) == pytest.approx([expected] * 2, rel=1e-4)


@pytest.mark.parametrize(("case", "formula", "time", "expected"), ROWS)
def test_the_simulated_lab_and_the_accuracy_of_a_fit(campaign_from, case, formula, time, expected):
    campaign = f"""budget = 1
        data = [{{ file = "d.csv", perturbation = "wild_type" }}]
        parameters.gain = {{ bounds = [0.5, 2] }}
        observables.y = "gain * {formula}"
        noise = {{ absolute = {0.01 * expected or 0.01} }}
        assays.a = {{ price = 1, observe = ["y"], times = [{time}] }}"""
    model = (CASES / f"{case}.ant").read_text() + "gain = 1"
    problem = campaign_from(model, campaign, d=f"time,y\n{time},{expected}\n").problem
    series = problem.data[0].measured[0].series
    assert true_values(problem, {"gain": 1}, [(series, series.formula)])[0] == pytest.approx(
        expected, rel=1e-4
    )
    posterior = Posterior(problem, problem.data)
    points = posterior.space.points(np.ones((1, 1)))
    fitted = posterior.tuned(sufficient_accuracy(posterior, points)).solve(points).values[0, 0]
    assert fitted == pytest.approx(expected, rel=2e-3, abs=1e-5)


def test_the_logarithm_of_a_tail(tmp_path):
    (path := tmp_path / "decay.ant").write_text("x' = -x; x = 1")
    for time in (10, 30, 50):
        assert simulated(path, "ln(x)", time) == pytest.approx([-time] * 2, rel=1e-6)
    assert evaluate_nominal(load_petab(CASES / "log-tail" / "problem.yaml")).chi2 < 1e-9


def test_a_difference_is_right_or_refused(tmp_path):
    (path := tmp_path / "rise.ant").write_text("y' = 1 - y; y = 0")
    assert simulated(path, "ln(1 - y)", 18) == pytest.approx([-18] * 2, rel=1e-5)
    assert simulated(path, "1e8 * (1 - y)", 18) == pytest.approx([1e8 * math.exp(-18)] * 2, rel=1e-4)
    with pytest.raises(eden.SolveError, match=r"at time 33:.*lost in rounding error"):
        eden.load_model(path).simulate([0, 1, 33], "ln(1 - y)")


def test_python_goes_as_far_as_the_command(tmp_path):
    (path := tmp_path / "wave.ant").write_text("x' = y; y' = -x; x = 1; y = 0")
    by_python = eden.load_model(path).simulate([10_000], "x", rtol=1e-8)[0, 0]
    assert [by_python, simulated(path, "x", 10_000)[1]] == pytest.approx([math.cos(10_000)] * 2, abs=1e-4)


def fit(path):
    return json.loads(run("fit", path, "--workers", 1, "--json"))["estimate"]


def test_a_fit_of_weibull_absorption():
    assert fit(CASES / "weibull" / "campaign.toml") == pytest.approx({"a": 2, "b": 0.7}, rel=0.01)


def test_a_fit_of_a_tail():
    assert fit(CASES / "log-tail" / "problem.yaml") == pytest.approx({"k": 1}, rel=1e-3)


def test_a_fit_of_regrowth(write):
    assert fit(write(ONE_READING, REGROWING, d="time,x\n20,1\n")) == pytest.approx({"kill": 6}, rel=1e-3)


@pytest.mark.parametrize("most", [2.5, 3, 4])
def test_a_fit_of_regrowth_in_a_corner_of_the_prior(write, most):
    """Under one draw in twenty both falls under a fixed floor and grows back into view."""
    campaign = f"""
        model = "model.ant"
        budget = 1
        data = [{{ file = "d.csv", perturbation = "wild_type" }}]
        parameters.kill = {{ bounds = [0.001, {most}] }}
        parameters.growth = {{ bounds = [0.001, {most}] }}
        noise = {{ absolute = 0.01 }}
        assays.a = {{ price = 1, observe = ["x"], times = [20] }}
    """
    model = "x' = piecewise(-kill, time < 10, growth) * x; x = 1; kill = 0.01; growth = 0.01"
    data = f"time,x\n0.5,{math.exp(-1.2)}\n20,1\n"
    problem = eden.load_campaign(write(campaign, model, d=data))._loaded.problem
    posterior = Posterior(problem, problem.data)
    assert sufficient_accuracy(posterior, posterior.space.prior.centre[None]).relative


REGROWING = "x' = piecewise(-kill, time < 10, 6) * x; x = 1; kill = 1"
ONE_READING = """
    model = "model.ant"
    budget = 1
    data = [{ file = "d.csv", perturbation = "wild_type" }]
    parameters.kill = { bounds = [0.5, 20] }
    noise = { absolute = 0.05 }
    assays.a = { price = 1, observe = ["x"], times = [20] }
"""


def test_a_fit_whose_accuracy_fails_at_its_members_samples_again(write, monkeypatch):
    monkeypatch.setattr(accuracy, "_climb", lambda *_: LADDER[0])
    path = write(ONE_READING, REGROWING, d=f"time,x\n0.1,{math.exp(-0.6)}\n20,1\n")
    assert fit(path) == pytest.approx({"kill": 6}, rel=1e-3)


def test_a_likelihood_follows_small_states_with_no_option_set(write):
    likelihood = eden.load_likelihood(write(ONE_READING, REGROWING, d="time,x\n20,1\n"))
    assert likelihood.nllh([6]) == pytest.approx(math.log(0.05 * math.sqrt(2 * math.pi)), abs=1e-4)


def test_members_that_cannot_be_vouched_for_fail_the_fit(write):
    path = write(ONE_READING, REGROWING.replace("6)", "90)"), d="time,x\n20,1\n")
    problem = eden.load_campaign(path)._loaded.problem
    with pytest.raises(eden.SolveError, match=r"Where the model fits the data.*fallen under"):
        vouched_accuracy(Posterior(problem, problem.data).observer, np.array([[90.0]]), LADDER[0])
