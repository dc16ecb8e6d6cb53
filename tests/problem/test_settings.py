"""Settings, series, infusions and lags, against closed forms."""

import numpy as np
import pytest

from engine.errors import InputError
from engine.fit.forward import forward_of
from engine.lab.simulated import SimulatedLab
from engine.lab.truth import true_values
from engine.problem.binding import to_data_set
from engine.problem.campaign import load_campaign
from engine.problem.families import objections
from engine.problem.menu import find_experiment
from engine.problem.readings import Readings
from engine.problem.scores import summarise_curve, summary_weights
from engine.solve.runs import Accuracy
from engine.solve.simulator import Request

DRUG = "x = 0; k = 0.5; lag = 1; L = 1; x' = -k * x; y = 0; y' = L / (k + L) - y"
COMMON = """
budget = 1000
[parameters]
k = { bounds = [0.01, 10] }
lag = { bounds = [0.1, 5] }
[noise]
absolute = 0.1
[simulated_lab]
truth = { k = 0.5, lag = 1.25 }
"""
TRUTH = {"k": 0.5, "lag": 1.25}
TIMES = np.array([0.5, 1, 2, 3, 6.0])
BLOOD = "[assays.blood]\nprice = 10\nobserve = 'x'\ntimes = [0.5, 1, 2, 3, 6]\n"
RUN = """
[perturbations.run]
price = "100 + 0.5 * dose"
steps = [{ at = "start", add = { x = "dose" }, over = 0.5 }]
vary.dose = { bounds = [1, 500], step = 0.5 }
vary.start = { values = [0, 2, 6] }
"""


@pytest.fixture
def load(campaign_from):
    return lambda text, **files: campaign_from(DRUG, COMMON + text, **files)


def truth_of(problem, curves):
    return np.array(true_values(problem, TRUTH, [(series, series.formula) for series in curves]))


def infused(amount, start, over, k=0.5):
    running = np.clip(TIMES - start, 0, over)
    return amount / over / k * (1 - np.exp(-k * running)) * np.exp(-k * np.maximum(TIMES - start - over, 0))


def bolus(amount, start, k=0.5):
    return np.where(start < TIMES, amount * np.exp(-k * (TIMES - start)), 0)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("{ at = 0, add = { x = 8 }, over = 2 }", infused(8, 0, 2)),
        ("{ at = [0, 1, 2], add = { x = 8 }, over = 1 }", infused(24, 0, 3)),
        ("{ at = [0, 1], add = { x = 8 }, over = 1.5 }", infused(8, 0, 1.5) + infused(8, 1, 1.5)),
        ("{ at = 'lag', add = { x = 8 } }", bolus(8, 1.25)),
        ("{ at = [1, 'lag', '1 + lag'], add = { x = 8 } }", bolus(8, 1) + bolus(8, 1.25) + bolus(8, 2.25)),
        ("{ at = 'lag', add = { x = 8 } }, { at = 'lag', add = { x = 3 } }", bolus(11, 1.25)),
        ("{ at = 'lag', add = { x = 8 }, over = 1 }", infused(8, 1.25, 1)),
        ("{ at = 0, add = { x = 8 }, over = 'lag' }", infused(8, 0, 1.25)),
    ],
)
@pytest.mark.parametrize("preequilibrate", ["false", "true"])
def test_infusions_and_lags(load, steps, expected, preequilibrate):
    dosed = f"[perturbations.dosed]\nprice = 0\npreequilibrate = {preequilibrate}\nsteps = [{steps}]\n"
    problem = load(f"[perturbations.control]\n{dosed}{BLOOD}").problem
    control, given = truth_of(problem, [each.series[0] for each in problem.experiments.values()])
    assert given == pytest.approx(expected, rel=1e-7, abs=1e-9)
    assert not control.any()


def test_a_lag_is_a_target_and_has_its_gradient(load):
    problem = load("[perturbations.a]\nprice = 0\nsteps = { at = 'lag', add = { x = 8 } }\n" + BLOOD).problem
    (series,) = problem.experiments["a/blood"].series
    plan = forward_of(problem).simulator.plan([Request(series.protocol, series.formula, TIMES)], 2)
    solution = plan.solve(np.array([[0.5, 1.25]]), Accuracy(1e-9, 1e-12), gradients=True)
    assert solution.gradients[0, :, 1] == pytest.approx(0.5 * bolus(8, 1.25), abs=1e-6)
    assert problem.targets == ("k", "lag")


def test_settings_give_the_protocol_the_price_and_the_id_and_share_one_kernel(load):
    problem = load(RUN + BLOOD).problem
    assert problem.experiments["run/blood"].price == 110.5
    ids = set()
    for dose, start in [(37.5, 2), (1, 0), (500, 2)]:
        experiment = find_experiment(problem, "run/blood", {"dose": dose, "start": start})
        assert experiment.price == 110 + dose / 2
        assert truth_of(problem, experiment.series)[0] == pytest.approx(infused(dose, start, 0.5), rel=1e-7)
        assert forward_of(problem, experiment.series).simulator.system == forward_of(problem).simulator.system
        assert find_experiment(problem, f"run/blood@start={start};dose={dose}").id == experiment.id
        ids.add(experiment.id)
    assert len(ids) == 3
    assert max(map(len, ids)) < 20


def test_a_profile_and_an_initial_value(load):
    varied = "vary.y = { bounds = [0, 1] }\nvary.L = { bounds = [0, 9], at = [0, 1] }\nprice = '10 * L'\n"
    assay = "[assays.a]\nprice = 0\nobserve = 'y'\ntimes = { stop = 3 }\nchoose_times = 2\nmin_spacing = 1\n"
    problem = load(f"[perturbations.p]\n{varied}{assay}").problem
    experiment = find_experiment(problem, "p/a", {"y": 1, "L": [0, 0.5], "times": [2.5, 1]})
    expected = [np.exp(-1), 0.5 + (np.exp(-1) - 0.5) * np.exp(-1.5)]
    assert truth_of(problem, experiment.series)[0] == pytest.approx(expected)
    assert experiment.price == 2.5
    family = problem.experiments["p/a"]
    assert not objections(family, experiment.settings)
    assert len(objections(family, {"y": 2, "L": [0, 10], "times": [1, 1.5]})) == 3


def test_a_series_of_steady_states_goes_through_the_lab(load):
    campaign = load("[assays.t]\nprice = 5\nobserve = 'y'\ntimes = [inf]\nseries = { L = [0.1, 1, 10] }\n")
    problem, doses = campaign.problem, np.array([0.1, 1, 10])
    experiment = problem.experiments["wild_type/t"]
    readings = SimulatedLab(campaign, 0).run(experiment, 0)
    assert readings.conditions["L"] == pytest.approx(doses)
    curves = [each.series for each in to_data_set(problem, experiment, readings, "t").measured]
    assert truth_of(problem, curves)[:, 0] == pytest.approx(doses / (0.5 + doses))
    with pytest.raises(InputError, match="column L"):
        to_data_set(problem, experiment, Readings(["wild_type"], ["y"], [np.inf], [0.5], [0]), "t")


def test_a_column_reaches_the_formulas_that_use_its_quantity(load):
    problem = load("[perturbations.p]\nprice = 0\nset = { L = 2, x = '3 * L' }\n" + BLOOD).problem
    readings = Readings("p", "x", 2.0, [1.0, 1.0], 0, conditions={"L": [np.nan, 5]})
    curves = [
        each.series for each in to_data_set(problem, problem.experiments["p/blood"], readings, "r").measured
    ]
    assert truth_of(problem, curves)[:, 0] == pytest.approx(np.array([6, 15]) * np.exp(-1))


def test_a_placeholder_never_passes_for_a_value(load):
    problem = load(RUN + BLOOD).problem
    readings = Readings("run", "x", 2.0, [1.0], 0, conditions={"dose": [5]})
    with pytest.raises(InputError, match="varies 'start', which has no value"):
        to_data_set(problem, problem.experiments["run/blood"], readings, "r")
    with pytest.raises(InputError, match="varies 'start', which has no value"):
        load(RUN + "[predictions.p]\nperturbation = 'run'\nset = { dose = 3 }\nobserve = 'x'\ntimes = [1]\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("vary.dse = { bounds = [1, 2] }", "'dse' is not in the model, and no step or formula uses it"),
        ("vary.L = { bounds = [2, 1] }", "lower and then a higher"),
        ("vary.L = { bounds = [1, 2], values = [1] }", "cannot go with 'values'"),
        ("vary.L = { bounds = [1, 2], at = [2, 1] }", "ascending"),
        ("vary.feed = { bounds = [1, 2], at = [0, 1] }", "which a profile must be"),
        ("vary.L = { bounds = [1, 2] }\nset = { L = 3 }", "set to both"),
        ("vary.s = { bounds = [0, 2] }\nsteps = { at = 's - 1', add = { x = 1 } }", "at least 0, for all"),
        ("steps = { at = 'x', add = { x = 1 } }", "'x' changes in time"),
        ("steps = { at = inf, add = { x = 1 } }", r"steps\[1\].at: nothing can be done at the time inf"),
        ("steps = { at = 1, set = { x = 1 }, over = 2 }", "only an 'add'"),
    ],
)
def test_refusals(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(f"[perturbations.p]\nprice = 1\n{text}\n{BLOOD}")


@pytest.mark.parametrize(("price", "cause"), [("k", "only on what is in 'vary'"), ("L - 1", "at least 0")])
def test_a_price_is_a_formula_of_settings_that_is_never_negative(load, price, cause):
    with pytest.raises(InputError, match=cause):
        load(f"[perturbations.p]\nprice = '{price}'\nvary.L = {{ bounds = [0, 2] }}\n{BLOOD}")


def test_the_time_of_the_peak_lies_between_the_grid_points():
    times = np.linspace(0, 6, 61)
    curve = np.exp(-0.05884 * times) - np.exp(-4.298 * times)
    exact = np.log(4.298 / 0.05884) / (4.298 - 0.05884)
    assert summarise_curve("time_of_max", times, curve) == pytest.approx(exact, abs=0.01)
    assert summarise_curve("time_of_max", times, np.array([times, -times])).tolist() == [6, 0]


@pytest.mark.parametrize("kind", ["auc", "max", "min", "time_of_max"])
def test_summary_weights_are_derivatives(kind):
    rng = np.random.default_rng(1)
    times, curves, change = np.sort(rng.uniform(0, 5, 7)), rng.normal(size=(20, 7)), rng.normal(size=(20, 7))
    above, below = (summarise_curve(kind, times, curves + side * change) for side in (1e-7, -1e-7))
    slopes = (summary_weights(kind, times, curves) * change).sum(axis=-1)
    assert slopes == pytest.approx((above - below) / 2e-7, abs=1e-5)


def test_a_system_at_rest_is_not_steady_while_a_lagged_dose_is_to_come(campaign_from):
    dosed = "[perturbations.a]\nprice = 0\nsteps = { at = '1000 * lag', add = { x = 8 } }\n"
    assay = "[assays.end]\nprice = 1\nobserve = 'z'\ntimes = [inf]\n"
    problem = campaign_from(DRUG + "; z = 0; z' = x", COMMON + dosed + assay).problem
    assert truth_of(problem, problem.experiments["a/end"].series)[0] == pytest.approx([16], rel=1e-6)


def test_a_chain_is_counted_at_each_value_of_a_series(write):
    text = """
    model = "chain.csv"
    budget = 1
    start_state = "A"
    known = { L = 1 }
    parameters = { k = { bounds = [0.1, 10] } }
    simulated_lab = { truth = { k = 2 } }
    assays.census = { price = 1, count = 20000, times = [1], series = { L = [0.1, 1] } }
    """
    campaign = load_campaign(write(text, chain="from,to,rate\nA,B,k * L\n"))
    readings = SimulatedLab(campaign, 0).run(campaign.problem.experiments["wild_type/census"], 0)
    left = readings.observable == "A"
    assert readings.value[left] / 20000 == pytest.approx(
        np.exp(-2 * readings.conditions["L"][left]), abs=0.015
    )


def test_a_profile_that_the_model_would_not_follow_is_refused(campaign_from):
    profile = COMMON + "[perturbations.p]\nprice = 1\nvary.T = { bounds = [1, 2], at = [0, 1] }\n" + BLOOD
    with pytest.raises(InputError, match="computes 'rate' from 'T' only once"):
        campaign_from("x = 1; T = 1; k = 1; lag = 1; rate = k * T; x' = -rate * x", profile)
    campaign_from("x = 1; T = 1; k = 1; lag = 1; rate := k * T; x' = -rate * x", profile)
