"""Evidence, probabilities and verdicts, against quadrature on closed forms."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import special

from edentui.cli.fit import fit
from edentui.terminal.wording import misfit_caution
from engine.record.run import RunDirectory

NAMES = ["first", "plateau", "second"]
NO_SECOND = ("second = {", "# second = {"), ("q = {", "# q = {")


def test_nested_and_unrelated_models_get_the_exact_probabilities(bench, curves):
    with bench.start(('"first.ant" }', '"first.ant", weight = 2 }')) as study:
        result = study.result()
    evidences = np.array([bench.log_evidence(name) for name in NAMES])
    exact = special.softmax(evidences + np.log([1, 2, 1]))
    assert exact.min() > 0.05, "the case must leave all three in doubt"
    late = np.zeros(2)
    for name, evidence, probability in zip(NAMES, evidences, exact, strict=True):
        report, (points, llh) = result["models"][name], bench.grid(name)
        assert report["probability"] == pytest.approx(probability, abs=0.02)
        assert 0 < report["probability_error"] < 0.01
        assert report["log_evidence"] == pytest.approx(evidence, abs=0.06)
        assert report["aic"] == pytest.approx(2 * len(points) - 2 * llh.max(), abs=0.02)
        assert report["bic"] == pytest.approx(len(points) * np.log(4) - 2 * llh.max(), abs=0.02)
        late += probability * special.softmax(llh) @ curves[name](np.array([5, 20]), *points)
    assert result["predictions"]["late"]["A"] == pytest.approx(late, abs=0.015)
    assert result["estimate"] == result["models"][NAMES[exact.argmax()]]["estimate"]
    assert result["decision"]["state"] == "open"


def test_a_rival_may_have_nothing_to_learn(bench):
    edits = *NO_SECOND, ("k = { bounds = [0.1, 10] }\n", ""), ("[noise]", "[known]\nk = 1.1\n[noise]")
    with bench.start(*edits) as study:
        models, proposal = study.result()["models"], study.ask()
    fixed = [(1.1, 1.1)]
    odds = bench.log_evidence("first", fixed) - bench.log_evidence("plateau", [*fixed, (0.01, 1)])
    assert models["first"]["probability"] == pytest.approx(special.expit(odds), abs=0.02)
    assert models["first"]["unknowns"] == 0
    assert "course" in proposal.experiment


def test_a_revealed_value_favours_the_prior_that_foresaw_it(bench):
    text = """budget = 10
    [models]
    narrow = { file = "first.ant", parameters.k = { bounds = [0.5, 5] } }
    wide = { file = "first.ant", parameters.k = { bounds = [0.01, 100] } }
    [assays]
    rate = { price = 1, reveal = ["k"] }"""
    with bench.start(text=text) as study:
        study.tell("rate", {"k": [2]})
        assert study.result()["models"]["narrow"]["probability"] == pytest.approx(4 / 5, abs=1e-6)


def test_it_is_said_when_a_tenfold_wider_prior_changes_the_winner(bench):
    bench.measure([0.5, 1, 2, 6, 9], [1.25, 0.8, 0.4, 0.16, 0.13])
    own = ("rest = { bounds = [0.01, 1] }", "rest = { bounds = [-0.3, 0.5] }")
    with bench.start(*NO_SECOND, own) as study:
        result = study.result()
    assert 0.5 < result["models"]["plateau"]["probability"] < 10 / 11
    assert result["decision"]["wider_priors"] == {"first": ["rest"]}
    assert any("tenfold wider prior for rest" in note for note in result["notes"])


def test_a_wrong_model_is_not_rescued_by_slips_drift_or_wider_noise(bench, curves):
    times = np.linspace(0.2, 6, 30)
    bench.measure(times, curves["plateau"](times, 2, 0.45) + np.random.default_rng(1).normal(0, 0.1, 30))
    with bench.start() as study:
        result = study.result()
    for name in NAMES:
        assert result["models"][name]["log_evidence"] == pytest.approx(bench.log_evidence(name), abs=0.2)
    assert result["models"]["first"]["misfits"][0]["observable"] == "A"


def test_a_slip_that_no_model_explains_counts_against_none(bench):
    times, values = np.repeat(bench.times, 3), np.repeat(bench.values, 3) + np.tile([-0.1, 0, 0.1], 4)
    bench.measure([*times, 0.75], [*values, 9.3])
    with bench.start() as study:
        result = study.result()
    bench.measure(times, values)
    exact = special.softmax([bench.log_evidence(name) for name in NAMES])
    assert [result["models"][name]["probability"] for name in NAMES] == pytest.approx(exact, abs=0.02)
    assert [each["value"] for each in result["outliers"]] == [9.3]


def test_with_no_data_no_lead_is_said_to_rest_on_the_priors(bench):
    with bench.start(("data = [", "# data = ["), version_space=100) as study:
        assert study.result()["decision"]["wider_priors"] == {}


def test_a_winner_that_does_not_fit_is_not_settled(bench, curves):
    times = np.linspace(0.25, 6, 16)
    bench.measure(times, curves["plateau"](times, 3, 0.8) + 0.45 * np.sin(2 * times))
    with bench.start(("budget", 'aim = "model"\ndecide_at = 0.6\nbudget')) as study:
        assert study.ask() is None
        result = study.result()
    assert result["decision"]["state"] == "none"
    assert result["notes"][0].startswith("None of these models explains the data")
    for report in result["models"].values():
        assert not report["fits"] and report["misfits"][0]["time"] in times


@pytest.mark.parametrize("dropped", [(), (("plateau = {", "# plateau = {"), ("rest = { b", "# rest = { b"))])
def test_a_lack_of_fit_that_no_single_series_shows_is_still_said(bench, curves, dropped):
    """χ² is 32 on about 10 degrees of freedom, which chance gives less than once in a thousand."""
    times = np.linspace(0.25, 3, 12)
    bench.measure(times, curves["first"](times, 1) + np.tile([-0.1, 0.1], 6) * np.sqrt(32 / 12))
    with bench.start(*NO_SECOND, *dropped) as study:
        result = study.result()
    assert result["decision"]["state"] == "none"
    assert [each["widened"] for each in result["misfits"]] == [1]
    assert "intervals do not allow for this" in misfit_caution(result["misfits"])


def test_the_question_stays_open_while_a_model_in_the_running_fits(bench, curves):
    times = np.linspace(0.25, 6, 12)
    bench.measure(times, curves["plateau"](times, 1, 0.33))
    with bench.start(*NO_SECOND, ("{ rest = 0 }", "{ rest = 0 }, weight = 2e7")) as study:
        result = study.result()
    first, plateau = (result["models"][name] for name in ("first", "plateau"))
    assert first["probability"] > plateau["probability"] > 0.01
    assert plateau["fits"] and not first["fits"]
    assert result["decision"]["state"] == "open" and "explains the data" in result["notes"][0]


def test_a_model_does_not_win_by_being_the_only_one_with_drift(bench, curves):
    """The replicates' means lie on the simpler curve. The other's tiny, smooth residuals look like drift."""
    times = np.repeat([0.25, 0.5, 1, 1.5, 2, 3], 2)
    bench.measure(times, curves["first"](times, 1) + np.tile([-0.1, 0.1], 6) * np.sqrt(32 / 12))
    with bench.start(*NO_SECOND) as study:
        assert study.result()["decision"]["model"] == "first"


def test_a_beaten_model_is_spared_and_comes_back(bench, curves):
    times = np.linspace(0.25, 3, 24)
    bench.measure(times, curves["first"](times, 1))
    with bench.start(("plateau = {", "# plateau = {"), ("rest = { b", "# rest = { b")) as study:
        run = RunDirectory(study.directory)

        def standing():
            probability = study.result()["models"]["second"]["probability"]
            return probability, len(run.version_space(run.state().fits[-1], "second")[1])

        assert standing()[0] < 1e-3
        study.tell("wild_type/start", {"time": [0], "A": [2.05]})
        probability, members = standing()
        assert probability < 1e-3 and members == 200
        course = np.repeat([0.2, 1, 3, 9], 3)
        study.tell("high/course", {"time": course, "A": 8 / (1 + 8 * 0.95 * course)}, new=True)
        probability, members = standing()
        assert probability > 0.99 and members == 400


def test_eden_fit_compares_the_models(bench):
    printed = CliRunner().invoke(fit, [str(bench.write(*NO_SECOND)), "--workers", "1", "--json"]).stdout
    found, odds = json.loads(printed), bench.log_evidence("first") - bench.log_evidence("plateau")
    assert found["models"]["first"]["probability"] == pytest.approx(special.expit(odds), abs=0.02)
    assert found["estimate"] == found["best_fit"]
