"""The criteria against closed forms and quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from engine.design.criteria.aim import ENTROPY, MODEL, PARAM, PRED, REWARDS, Aim
from engine.design.criteria.cholesky import GROUP, ROWS, in_lanes, pack, variances
from engine.design.criteria.gains import expected_gains, gain_errors, simplest
from engine.design.criteria.scales import NoiseScale
from engine.design.criteria.valuation import Valuation
from engine.fit.belief import Lineage
from engine.workers.executor import InProcess


@given(st.integers(1, 30), st.integers(0, 2), st.integers(0, 1000))
def test_the_kernel_gives_the_inverse_and_the_determinant(size, aim_blocks, seed):
    rng = np.random.default_rng(seed)
    first, second = (rows.transpose(0, 2, 1) @ rows for rows in rng.standard_normal((2, GROUP, 3, size)))
    base, aims = np.eye(size) + second, rng.standard_normal((GROUP, ROWS * aim_blocks, size))
    table = np.array([pack(first), pack(second)])
    found = variances(pack(base), table, in_lanes(aims.reshape(GROUP, -1)), size, [(), (0, 0, ~1)])
    for answer, precision in zip(found[:, 0], [base, np.eye(size) + 2 * first], strict=True):
        covariance = np.linalg.inv(precision)
        assert pytest.approx(np.einsum("nii->ni", covariance), rel=1e-8) == answer[:-2].T
        assert answer[-2] == pytest.approx(np.einsum("nri,nij,nrj->n", aims, covariance, aims), rel=1e-8)
        assert answer[-1] == pytest.approx(np.linalg.slogdet(precision)[1] / 2, abs=1e-8)


def test_the_papers_reward_is_never_positive_when_both_scores_get_worse():
    assert REWARDS["product"](np.array([0.5, 2.0]), np.array([0.2, 3.0]), 0) == pytest.approx([0.4, 0])


def test_the_noise_is_one_wide_on_its_own_scale():
    scale, values = (
        NoiseScale.through(np.array(0.1), np.hypot(0.1, 0.2 * 7), np.array(7)),
        np.array([0, 1, 50]),
    )
    widths = np.hypot(0.1, 0.2 * values)
    assert (scale(values + 1e-4 * widths) - scale(values)) / 1e-4 == pytest.approx(1, rel=1e-3)
    assert scale.slope(values) == pytest.approx(1 / widths)


LINE = """noise = { absolute = 0.5 }
parameters = { "[ab]" = { median = 1, log10_sd = 1 } }
observables = { y = "log10(a) + time * log10(b)" }
predictions.far = { observe = ["y"], times = [3] }
[assays]
one = { price = 1, observe = ["y"], times = [1], repeat = 9 }
many = { price = 1, observe = ["y"], times = { start = 0, stop = 2, step = 0.01 } }""".replace(
    '"[ab]" = { median = 1, log10_sd = 1 }',
    "a = { median = 1, log10_sd = 1 }, b = { median = 1, log10_sd = 1 }",
)
TIMES = [np.ones(1), np.linspace(0, 2, 201)]


def posterior_covariance(moves):
    rows = np.vander(np.concatenate([TIMES[move] for move in moves]), 2, increasing=True) / 0.5
    return np.linalg.inv(np.eye(2) + rows.T @ rows)


@pytest.mark.parametrize("moves", [(0,), (0, 0, 0), (0,) * 9, (1,), (0, 1)])
def test_simulated_results_give_a_linear_models_errors_from_one_noisy_reading_to_hundreds(
    criterion_of, moves
):
    criterion, exact = criterion_of(LINE, repeats=[9, 1]), posterior_covariance(moves)
    left = criterion.losses([moves]).mean(axis=2)[:, 0] / criterion.losses_now.mean(axis=2)[:, 0].clip(1e-9)
    assert left[PARAM] == pytest.approx(np.trace(exact) / 2, rel=0.12)
    assert left[PRED] == pytest.approx([1, 3] @ exact @ [1, 3] / 10, rel=0.12)
    assert expected_gains(criterion, [moves]).after[0] == pytest.approx(np.diag(exact), rel=0.04)
    assert simplest(criterion, [moves]) is criterion.matched


def test_giving_a_move_back_is_the_same_as_never_buying_it(criterion_of):
    criterion, some = criterion_of(LINE, repeats=[9, 1]), np.array([3, 40, 200])
    direct = criterion.errors([(0,), (0, 0), (1, 0, 0, 0)])[..., some]
    assert criterion.errors([(~1, ~0), (~1,), (0,)], [0, 1, 0], some) == pytest.approx(
        direct, rel=1e-3, abs=1e-6
    )


@pytest.mark.parametrize(("targets", "kept"), [('["a", "b"]', slice(2)), ('["b"]', slice(1, 2))])
def test_the_information_is_d_optimality_on_the_targets(criterion_of, targets, kept):
    gains = expected_gains(criterion_of(f"targets = {targets}\n{LINE}", "information"), [(0,), (1,)])
    exact = [-np.linalg.slogdet(posterior_covariance([move])[kept, kept])[1] / 2 for move in (0, 1)]
    assert gains.removed[ENTROPY] == pytest.approx(exact, rel=0.01)


def test_a_threshold_has_no_slope_but_its_middle_gains_three_quarters_and_one_bit(criterion_of):
    criterion = criterion_of(
        """noise = { absolute = 0.05 }
        parameters.K.bounds = [0.01, 100]
        observables.y = "piecewise(1, time > K, 0)"
        assays.middle = { price = 1, observe = ["y"], times = [1] }""",
        "information",
    )
    gains = expected_gains(criterion, [(0,)])
    assert gains.removed[[PARAM, ENTROPY], 0] == pytest.approx([0.75, np.log(2)], abs=0.02)


def test_a_threshold_is_seen_beside_readings_too_sharp_to_reweight(criterion_of):
    criterion = criterion_of(
        """targets = ["K"]
        noise = { absolute = 0.001 }
        parameters = { K.bounds = [0.01, 100], a.bounds = [1, 2], b.bounds = [1, 2], c.bounds = [1, 2] }
        observables = { y = "piecewise(1, time > K, 0)", z = "a + b * time + c * time^2" }
        assays.middle = { price = 1, observe = ["y"], times = [1] }
        assays.sharp = { price = 1, observe = ["z"], times = [0, 1, 2] }"""
    )
    assert expected_gains(criterion, [(1,), (0, 1)]).removed[PARAM] == pytest.approx([0, 0.75], abs=0.04)


def test_hundreds_of_sharp_readings_that_alias_are_worth_little(criterion_of):
    """Every 10 time units, w and 2π/5 - w read the same. The range is symmetric about π/5."""
    criterion = criterion_of(
        f"""noise = {{ absolute = 0.001 }}
        parameters.w = {{ bounds = [{np.pi / 5 - 0.2}, {np.pi / 5 + 0.2}] }}
        observables.y = "cos(w * time) * exp(-time / 30)"
        assays.aliased = {{ price = 1, observe = ["y"], times = {{ start = 10, stop = 2000, step = 10 }} }}
        assays.dense = {{ price = 1, observe = ["y"], times = {{ start = 1, stop = 200, step = 1 }} }}"""
    )
    aliased, dense = expected_gains(criterion, [(0,), (1,)]).removed[PARAM]
    assert aliased < 0.25
    assert dense > 0.999


def test_a_sign_that_many_sharp_readings_cannot_see_stays_unknown(campaign_from, rival_of):
    """Six unknowns are read sharply, but s only as its square, and the members have both signs."""
    campaign = campaign_from(
        "x' = -x; x = 1",
        """budget = 1
        data = [{ file = "first.csv", perturbation = "wild_type" }]
        noise = { absolute = 0.01 }
        [parameters]
        s.bounds = [-2, 2]
        a.bounds = [1, 2]
        b.bounds = [1, 2]
        c.bounds = [1, 2]
        d.bounds = [1, 2]
        [observables]
        square = "s^2"
        y = "s^2 * exp(-time) + a + b * time + c * sin(time) + d * cos(time)"
        signed = "y + s * sin(3 * time)"
        [assays]
        blind = { price = 1, observe = ["y"], times = { start = 0, stop = 9, step = 0.1 } }
        telling = { price = 1, observe = ["signed"], times = { start = 0, stop = 9, step = 0.1 } }""".replace(
            '"y + s', '"s^2 * exp(-time) + a + b * time + c * sin(time) + d * cos(time) + s'
        ),
        first="time,square\n0,1\n",
    )
    rival, rng = rival_of(campaign), np.random.default_rng(0)
    rival.belief.members[:, 0] = rng.choice([-1, 1], 4000) * rng.normal(1, 0.005, 4000)
    rival = type(rival)("", 1.0, type(rival.posterior)(campaign.problem, campaign.problem.data), rival.belief)
    criterion = Valuation([rival], Aim(), (0,), InProcess()).simulated(
        list(campaign.problem.experiments.values())
    )
    gains = expected_gains(criterion, [(0,), (1,)])
    assert gains.after[:, 0] == pytest.approx([1, 0], abs=0.05)


@pytest.mark.parametrize(
    ("noise", "density", "results"),
    [
        ('distribution = "poisson"', lambda y, x: stats.poisson.pmf(y, x), np.arange(12)),
        ('distribution = "binomial", trials = 1', lambda y, x: stats.bernoulli.pmf(y, x), np.arange(2)),
        ("absolute = 0.2", lambda y, x: stats.norm.pdf(y, x, 0.2), np.arange(-2, 3, 0.01)),
    ],
)  # fmt: skip
def test_one_reading_of_any_noise_gains_what_quadrature_says(criterion_of, noise, density, results):
    criterion = criterion_of(
        f"""noise = {{ {noise} }}
        parameters.K.bounds = [0.01, 100]
        observables.y = "0.001 + 0.99 / (1 + K^2)"
        assays.once = {{ price = 1, observe = ["y"], times = [1] }}"""
    )
    grid = np.linspace(-2, 2, 801)
    joint = density(results[:, None], 0.001 + 0.99 / (1 + 100**grid))
    joint /= joint.sum()
    exact = np.sum((joint @ grid) ** 2 / joint.sum(axis=1)) / grid.var()
    error = gain_errors(criterion, [(0,)]).total[PARAM, 0]
    assert expected_gains(criterion, [(0,)]).removed[PARAM, 0] == pytest.approx(exact, abs=3 * error)
    assert error < 0.03


def test_the_doubt_between_models_falls_as_quadrature_says(campaign_from, rival_of):
    """Under one model y is N(0, 2), and under the other N(2, 2)."""
    text = """budget = 1
    noise = { absolute = 1 }
    parameters.a = { median = 1, log10_sd = 1 }
    observables.y = "log10(a) + shift * time"
    assays.same = { price = 1, observe = ["y"], times = [0] }
    assays.apart = { price = 1, observe = ["y"], times = [1] }"""
    campaigns = [campaign_from(f"x' = -x; x = 1; shift = {shift}", text) for shift in (0, 2)]
    rivals = [rival_of(campaign, name, 0.5) for campaign, name in zip(campaigns, "AB", strict=True)]
    menu = list(campaigns[0].problem.experiments.values())
    criterion = Valuation(rivals, Aim(), (0,), InProcess()).simulated(menu)
    one, other = (stats.norm.pdf(np.arange(-9, 11, 0.01), mean, 2**0.5) / 2 for mean in (0, 2))
    doubt = np.sum(2 * one * other / (one + other)) * 0.01
    gains = expected_gains(criterion, [(0,), (1,)])
    assert gains.removed[MODEL] == pytest.approx([0, 1 - doubt / 0.5], abs=0.06)
    assert gains.after[0] == pytest.approx([0.5, 0.5], rel=0.06)
    assert criterion.quantities.names == ["A: a", "B: a"]
    assert np.diff(criterion.rewards([(0,), (1,)])) > 0.2


@pytest.mark.parametrize("chains_are_known", [True, False])
def test_members_from_one_chain_do_not_inflate_a_gain(campaign_from, rival_of, chains_are_known):
    names = [f"k{k}" for k in range(10)]
    campaign = campaign_from(
        "x' = -x; x = 1; " + "; ".join(f"{name} = 1" for name in names),
        f"""budget = 1
        noise = {{ absolute = 1e-4 }}
        parameters = {{ {", ".join(f"{name} = {{ median = 1, log10_sd = 1 }}" for name in names)} }}
        observables.y = "log10(k0) + time * log10(k1)"
        assays.sharp = {{ price = 1, observe = ["y"], times = [0, 1] }}""",
    )
    rival, chains = rival_of(campaign, count=1024), np.arange(1024) % 256
    # Each chain is stuck in the two unknowns that are read. It moves in the others, far or just a little.
    moved = np.where(np.arange(10) > 1, 0.6 if chains_are_known else 0.05, 0)
    members = rival.belief.members[chains] ** np.sqrt(1 - moved**2) * rival.belief.members[::-1] ** moved
    lineage = Lineage(chains.tolist(), [], [], 0.0) if chains_are_known else None
    rival = replace(rival, belief=replace(rival.belief, members=members, lineage=lineage))
    valuation = Valuation([rival], Aim(), (0,), InProcess())
    criterion = valuation.simulated(list(campaign.problem.experiments.values()))
    left = criterion.losses([(0,)])[PARAM].mean() / criterion.losses_now[PARAM].mean()
    assert left == pytest.approx(0.8, abs=0.03)  # two of ten independent unknowns are told
