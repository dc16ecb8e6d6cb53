"""Campaigns on a Markov chain."""

import numpy as np
import pytest
from scipy.linalg import expm

from engine.lab.simulated import SimulatedLab
from engine.problem.campaign import load_campaign

CHAIN = "from,to,rate\nshut,open 1,up\nopen 1,shut,down\nopen 1,dead,0.1\n"
N = 20_000
CAMPAIGN = f"""
    model = "chain.csv"
    budget = 1
    start_state = {{ shut = 0.75, "open 1" = 0.25 }}
    known = {{ down = 0.3 }}
    parameters.up = {{ bounds = [0.1, 10] }}
    observables.silent = {{ formula = "shut + dead" }}
    simulated_lab.truth.up = 2
    [perturbations]
    usual = {{ price = 0 }}
    opened = {{ price = 0, start_state = "open 1", scale = {{ down = 10 }} }}
    blocked = {{ price = 0, steps = [{{ at = 1, set = {{ up = 0 }} }}] }}
    [assays]
    census = {{ price = 1, count = {N}, times = [3] }}
    patch = {{ price = 1, count = {N}, times = [3], observe = ["open 1", "silent"] }}
    share = {{ price = 1, observe = ["shut", "open 1", "dead"], times = [3], noise = {{ absolute = 1e-12 }} }}
"""


def flow(time, up=2, down=0.3):
    return expm(time * np.array([[-up, up, 0], [down, -down - 0.1, 0.1], [0, 0, 0]]))


@pytest.mark.parametrize(
    ("perturbation", "expected"),
    [
        ("usual", [0.75, 0.25, 0] @ flow(3)),
        ("opened", [0, 1, 0] @ flow(3, down=3)),
        ("blocked", [0.75, 0.25, 0] @ flow(1) @ flow(2, up=0)),
    ],
)
def test_probabilities_and_counts_follow_the_forward_equation(write, perturbation, expected):
    campaign = load_campaign(write(CAMPAIGN, chain=CHAIN))
    share, census, patch = (
        SimulatedLab(campaign, 0).run(campaign.problem.experiments[f"{perturbation}/{assay}"], 0).value
        for assay in ("share", "census", "patch")
    )
    assert share == pytest.approx(expected, rel=1e-6)
    assert census.sum() == patch.sum() == N
    four_sigmas = 4 * 0.5 / np.sqrt(N)
    assert census / N == pytest.approx(expected, abs=four_sigmas)
    assert patch[0] / N == pytest.approx(expected[1], abs=four_sigmas)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("start_state = {", "# {", "'start_state' is missing"),
        ("shut = 0.75", "shut = 0.5", "start_state: the probabilities sum to 0.75"),
        ("shut = 0.75", "shot = 0.75", "Did you mean 'shut'?"),
        ("known = {", "# {", "no value is given for 'down'"),
        ("down = 0.3", "down = -0.3", "known.down: 'down' is a rate of the chain"),
        ("down = 0.3", "down = 0.3, shut = 1", "known.shut: a chain's probabilities must sum to 1"),
        ("[0.1, 10]", "[-1, 10]", "parameters.up: 'up' is a rate of the chain"),
        ("up = 0 }", "up = -1 }", "steps[1].set.up: 'up' is a rate of the chain"),
        ("scale = { down = 10 }", "set = { shut = 1 }", "use 'start_state' instead"),
        (
            "budget = 1",
            "budget = 1\npreequilibrate = true",
            "perturbations.opened: 'start_state' would be lost",
        ),
        ("shut + dead", "shut", "must cover each state once"),
        ("shut + dead", "shut + dead + shut", "must cover each state once"),
        ("shut + dead", "shut + 2 * dead", "must cover each state once"),
        ("times = [3] }", "times = [3], noise = { absolute = 1 } }", "'noise' cannot go with 'count'"),
        ("times = [3] }", "times = [3], replicates = 2 }", "'replicates' cannot go with 'count'"),
        ("times = [3] }", "times = [3, 3] }", "'times' cannot repeat with 'count'"),
    ],
)
def test_a_fault_is_named(write, refusal, old, new, expected):
    assert expected in refusal(load_campaign, write(CAMPAIGN.replace(old, new), chain=CHAIN))


def test_a_chain_in_discrete_time_is_refused(write, refusal):
    path = write(CAMPAIGN, chain="from,to,probability\nshut,open 1,1\nopen 1,shut,1")
    assert "continuous time" in refusal(load_campaign, path)
