"""Each protocol, from the campaign file to the numbers, against a closed form or SciPy."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from campaigns.catalogue import locate
from engine.lab.simulated import SimulatedLab
from engine.problem.campaign import load_campaign
from engine.solve.runs import Accuracy
from engine.solve.simulator import Request, Simulator

# x' = input - k x, with the input inside a rule and the start computed from a parameter.
MODEL = "x' = input - k * x; input := supply * copies; x = 2 * x0; x0 = 1; supply = 3; copies = 1; k = 1"
K = 0.5
CAMPAIGN = """
    model = "model.ant"
    budget = 1
    {top}
    parameters = {{ k = {{ bounds = [0.1, 1] }}, IC50 = {{ bounds = [1, 9] }} }}
    assays.x = {{ price = 1, observe = ["x"], times = [0, 1, 2, 3, 4], noise = {{ absolute = 1e-12 }} }}
    simulated_lab.truth = {{ k = 0.5, IC50 = 4 }}
    [perturbations]
    drug = {{ price = 0, scale = {{ supply = "1 / (1 + 4 / IC50)" }} }}
    knockdown = {{ price = 0, set = {{ copies = 0.25 }} }}
    start = {{ price = 0, set = {{ x0 = 5 }} }}
    halved = {{ price = 0, scale = {{ x = 0.5 }} }}
    dosed = {{ price = 0, scale = {{ input = 3 }} }}
    doses = {{ price = 0, set = {{ copies = 0, x = 0 }}, steps = [{{ at = [0, 2], add = {{ x = 10 }} }}] }}
    pulse = {{ price = 0, steps = [{{ at = 0, set.supply = 9 }}, {{ at = 2, set.supply = 3 }}] }}
    settled = {{ price = 0, preequilibrate = true }}
    fresh = {{ price = 0, preequilibrate = false }}
"""
T = np.arange(5.0)


def relax(start, supply, since=0):
    return supply / K + (start - supply / K) * np.exp(-K * (T - since))


def pulsed(start, copies):
    during = relax(start, 9 * copies)
    return np.where(T <= 2, during, relax(during[2], 3 * copies, since=2))


def solve_truth(campaign, curves):
    """On the solver that fits use."""
    truth = campaign.simulated.truth
    requests = [Request(series.protocol, series.formula, series.times) for series in curves]
    protocols, formulas = [series.protocol for series in curves], [series.formula for series in curves]
    plan = Simulator(campaign.problem.model, list(truth), protocols, formulas).plan(requests, len(truth))
    return plan.solve(np.array([list(truth.values())]), Accuracy(1e-9, 1e-11)).values[0]


FROM_THE_START = {
    "drug": relax(2, 1.5),
    "start": relax(10, 3),
    "halved": relax(1, 3),
    "dosed": relax(2, 9),
    "doses": relax(10, 0) + (T > 2) * relax(10, 0, since=2),
    "pulse": pulsed(2, 1),
    "settled": relax(6, 3),
    "knockdown+drug": relax(2, 0.375),
    "knockdown+settled": relax(1.5, 0.75),
    "dosed+drug": relax(2, 4.5),
}
FROM_STEADY_STATE = {
    "knockdown": np.full(5, 1.5),
    "pulse": pulsed(6, 1),
    "knockdown+pulse": pulsed(1.5, 0.25),
    "fresh": relax(2, 3),
}


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ('combine = [["knockdown", "dosed"], ["drug", "settled"]]', FROM_THE_START),
        ('combine = [["knockdown"], ["pulse"]]\npreequilibrate = true', FROM_STEADY_STATE),
    ],
)
def test_protocols_agree_with_closed_forms(write, top, expected):
    campaign = load_campaign(write(CAMPAIGN.format(top=top), MODEL))
    experiments = [campaign.problem.experiments[f"{name}/x"] for name in expected]
    lab = SimulatedLab(campaign, seed=0)
    for experiment, values in zip(experiments, expected.values(), strict=True):
        assert lab.run(experiment, 0).value == pytest.approx(values, rel=1e-6), experiment.id
    solved = solve_truth(campaign, [experiment.series[0] for experiment in experiments])
    assert solved == pytest.approx(np.concatenate(list(expected.values())), rel=1e-5)


def test_dream7_matches_the_organisers_prediction():
    campaign = load_campaign(locate("dream7"))
    curves = campaign.problem.predictions[0].series
    assert [(series.observable, len(series.times)) for series in curves] == [
        ("p3", 30),
        ("p5", 30),
        ("p8", 30),
    ]
    organisers = [
        [13.2487286, 34.5213932, 25.7843196],
        [8.46108073, 61.8118115, 16.3391329],
        [3.40468418, 87.6833218, 6.33233683],
    ]
    solved = solve_truth(campaign, curves).reshape(3, 30)[:, np.isin(curves[0].times, [5, 10, 19.5])]
    np.testing.assert_allclose(solved.T, organisers, rtol=3e-6)


def test_repeated_oral_doses_add_up():
    campaign = load_campaign(locate("pharmacokinetics"))
    ka, CL, Q, V1, V2 = campaign.simulated.truth.values()
    rates = np.array([[-ka, 0, 0], [ka, -(CL + Q) / V1, Q / V2], [0, Q / V1, -Q / V2]])
    (series,) = campaign.problem.experiments["twice_daily/blood"].series
    expected = [
        sum(100 * expm(rates * (t - at))[1, 0] / V1 for at in (0, 12, 24, 36) if at < t) for t in series.times
    ]
    assert solve_truth(campaign, [series]) == pytest.approx(expected, rel=1e-5)


def test_a_knockout_starts_at_its_own_steady_state_and_then_takes_a_pulse():
    campaign = load_campaign(locate("promoter"))
    p = campaign.simulated.truth

    def rates(_, state, inducer):
        released, mrna, gfp = state
        return [
            p["k_on"] * inducer * (1 - released) - p["k_off"] * released,
            p["v_max"] / (1 + p["r_gal80"] * (1 - released)) - p["d_mRNA"] * mrna,
            p["k_translate"] * mrna - p["d_GFP"] * gfp,
        ]

    def follow(span, state, inducer):
        return solve_ivp(
            rates, span, state, "LSODA", dense_output=True, args=(inducer,), rtol=1e-10, atol=1e-12
        ).sol

    during = follow((0, 30), follow((0, 5000), [0, 0, 0], 0)(5000), 1)
    after = follow((30, 240), during(30), 0)
    (series,) = campaign.problem.experiments["mig1_ko+pulse/cytometry"].series
    assert len(series.times) == 3 * 6
    expected = [(during if t <= 30 else after)(t)[2] for t in series.times]
    assert solve_truth(campaign, [series]) == pytest.approx(expected, rel=1e-5)


def test_a_formula_sees_the_dose_that_is_set_beside_it(campaign_from):
    campaign = campaign_from(
        "x' = -k * x; x = 1; k = 1; dose = 0; level = dose / 2",
        """
        budget = 1
        combine = [["low", "high"], ["drug"]]
        parameters = { k.bounds = [0.1, 1], IC50.bounds = [1, 9] }
        assays.x = { price = 1, observe = ["x"], times = [1], noise = { absolute = 1e-12 } }
        simulated_lab.truth = { k = 0.5, IC50 = 4 }
        [perturbations]
        low = { price = 0, set.dose = 8 }
        high = { price = 0, set.dose = 24 }
        drug = { price = 0, scale.k = "1 / (1 + level / IC50)" }
        """,
    )
    lab, menu = SimulatedLab(campaign, 1), campaign.problem.experiments
    values = [lab.run(menu[f"{name}/x"], 0).value[0] for name in ("drug", "low+drug", "high+drug")]
    assert values == pytest.approx(np.exp(-0.5 / np.array([1, 2, 4])))
    assert campaign.problem.targets == ("k", "IC50")


def test_a_prediction_may_set_a_scale_that_is_new_for_each_result(campaign_from):
    problem = campaign_from(
        "x' = -k * x; x = 1; k = 1",
        """
        parameters = { k.bounds = [0.1, 1], gel = { bounds = [1, 9], per = "result" } }
        observables.band = "gel * x"
        predictions.p = { observe = ["band"], times = [2], set.gel = 3 }
        """,
    ).problem
    (series,) = problem.predictions[0].series
    simulator = Simulator(problem.model, ["k", "gel"], [series.protocol], [series.formula])
    plan = simulator.plan([Request(series.protocol, series.formula, series.times)], 2)
    assert plan.solve(np.array([[0.5, 7.0]])).values.item() == pytest.approx(3 / np.e, rel=1e-4)
