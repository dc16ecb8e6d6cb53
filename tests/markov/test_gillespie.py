"""Seeded statistical tests: each would fail by chance about once in a thousand seeds."""

import numpy as np
import pytest
from scipy import linalg, stats

from edentui.api.markov import load_chain
from engine.markov import counts
from engine.markov.chain import read_chain
from engine.model.expr import number
from engine.model.protocol import Change, Protocol, Step

RATES = np.array(
    [[0, 2, 0.1, 0.5, 1], [0.3, 0, 1, 0, 0], [0, 0, 0, 4, 0], [1, 0.2, 0.7, 0, 0], [3, 0, 0, 0, 0]]
)
GENERATOR = RATES - np.diag(RATES.sum(1))


def chain_of(weights, kind):
    return load_chain([("from", "to", kind), *((i, j, w) for (i, j), w in np.ndenumerate(weights) if w)])


def assert_drawn_from(observed, probabilities):
    observed, possible = np.round(observed), probabilities > 0
    assert not observed[~possible].any()
    assert stats.chisquare(observed[possible], observed.sum() * probabilities[possible]).pvalue > 1e-3


def test_an_ensemble_follows_the_forward_equation():
    times, individuals = [3, 0.1, 0.8], 100_000
    shares = np.array(list(chain_of(RATES, "rate").ensemble(times, "0", individuals, seed=1).values()))
    for time, column in zip(times, shares.T, strict=True):
        assert_drawn_from(column * individuals, linalg.expm(GENERATOR * time)[0])


def test_an_ensemble_in_discrete_time_follows_matrix_powers():
    weights = np.array([[0.5, 0.3, 0.2], [0.1, 0, 0.9], [0, 0, 1]])
    shares = np.array(list(chain_of(weights, "probability").ensemble([1, 4], "0", 50_000, seed=2).values()))
    for count, column in zip([1, 4], shares.T, strict=True):
        assert_drawn_from(column * 50_000, np.linalg.matrix_power(weights, count)[0])


def test_a_trajectory_has_the_right_jumps_and_stays():
    times, states = chain_of(RATES, "rate").trajectory(70_000, "0", seed=3)
    assert len(times) == len(states) == 70_001
    for state, row in enumerate(RATES):
        here = states[:-1] == state
        if np.count_nonzero(row) > 1:
            assert_drawn_from(np.bincount(states[1:][here], minlength=5), row / row.sum())
        assert stats.kstest(np.diff(times)[here] * row.sum(), "expon").pvalue > 1e-3


def test_occupancy_weighs_by_time_and_repeats_with_its_seed():
    chain, balance = chain_of(RATES, "rate"), linalg.null_space(GENERATOR.T)[:, 0]
    run = chain.gillespie(1_000_000, "0", seed=4)
    assert list(run.occupancy.values()) == pytest.approx(balance / balance.sum(), abs=0.003)
    assert run.duration == pytest.approx(1e6 * balance.sum() / (balance @ RATES.sum(1)), rel=0.01)
    assert run == chain.gillespie(1_000_000, "0", seed=4) != chain.gillespie(1_000_000, "0", seed=5)


def test_occupancy_in_discrete_time_counts_steps_in_place():
    run = chain_of(np.array([[0.9, 0.1], [0.4, 0.6]]), "probability").gillespie(200_000, "0", seed=1)
    assert run.occupancy == pytest.approx({"0": 0.8, "1": 0.2}, abs=0.006)


@pytest.mark.parametrize(("start", "jumps"), [("0", 2), ("2", 0)])
def test_an_absorbed_run_ends(start, jumps):
    run = chain_of(np.diag([1, 2], 1), "rate").gillespie(10**9, start, seed=1)
    assert (run.absorbed, run.jumps, run.occupancy) == (True, jumps, {"0": 0, "1": 0, "2": 1})


@pytest.mark.parametrize("most_jumps", [0, counts.MOST_JUMPS])
def test_counts_follow_the_protocol(monkeypatch, most_jumps):
    monkeypatch.setattr(counts, "MOST_JUMPS", most_jumps)
    chain = read_chain([("from", "to", "rate"), ("shut", "open", "a"), ("open", "shut", "b")])
    steps = (Step(1, (Change("a", "set", number(0)),)),)
    protocol = Protocol((Change("a", "scale", number(3)),), steps, preequilibrate=True)
    times, rng = np.array([0, 1, 1.5]), np.random.default_rng(1)
    drawn = counts.draw_counts(chain, {"a": 2, "b": 2, "shut": 1}, protocol, times, 40_000, rng)
    for row, is_open in zip(drawn, [0.75, 0.75, 0.75 * np.exp(-1)], strict=True):
        assert row.sum() == 40_000
        assert_drawn_from(row, np.array([1 - is_open, is_open]))


def test_a_count_at_the_steady_state_is_of_the_stationary_distribution():
    chain = read_chain([("from", "to", "rate"), ("shut", "open", "a"), ("open", "shut", "b")])
    values, rng = {"a": 3, "b": 1, "shut": 1}, np.random.default_rng(1)
    (drawn,) = counts.draw_counts(chain, values, Protocol(), np.array([np.inf]), 40_000, rng)
    assert_drawn_from(drawn, np.array([0.25, 0.75]))
