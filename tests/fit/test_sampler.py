"""Each part of the sampler against its own mathematics."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from engine.fit.effort import Cost, Effort, sampling_goal
from engine.fit.prior import Prior
from engine.fit.sampler import diagnostics, islands, second_try
from engine.fit.sampler.blocks import Block
from engine.fit.sampler.evidence import bridge
from engine.fit.sampler.islands import explore
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.moves import ARM_EDGES, MOVES
from engine.fit.sampler.optima import Optima
from engine.fit.sampler.resampling import effective_count, systematic
from engine.fit.sampler.sample import sample
from engine.fit.sampler.starts import Earlier
from engine.fit.sampler.state import Target
from engine.fit.sampler.step import Sweep, run_sweep
from engine.fit.sampler.tasks import chains_by_task
from engine.fit.sampler.tempering import Start, from_prior, next_rise, temper
from engine.fit.transport.approximation import Approximation
from engine.fit.transport.training import Scope, fit_map, fit_maps
from engine.model.expr import apply, number, where
from engine.problem.observation import Noise
from engine.problem.problem import Density, Population, Unknown
from engine.solve.runs import Accuracy
from engine.workers.executor import InProcess


def mover_for(posterior):
    return Mover(posterior, Cost(1e-6, 1e-5, len(posterior.space.free)), 256, (0,), InProcess())


@given(st.integers(0, 1_000), st.integers(1, 300))
def test_resampling_takes_each_row_as_often_as_its_weight_says(seed, count):
    rng = np.random.default_rng(seed)
    log_weights = np.append(3 * rng.normal(size=20), [-np.inf])[rng.permutation(21)]
    expected = count * np.exp(log_weights) / np.exp(log_weights).sum()
    taken = np.bincount(systematic(log_weights, count, rng), minlength=21)
    assert (np.abs(taken - expected) < 1).all()


@pytest.mark.parametrize("scale", [10.0, 1e9, 1e200])
def test_a_stage_keeps_the_effective_draws_wanted(scale):
    excess = np.append(scale * np.random.default_rng(0).exponential(size=2_000), np.inf)
    assert effective_count(-next_rise(excess, 1.0, 500) * excess) == pytest.approx(500, rel=0.03)


@pytest.mark.parametrize("move", range(len(MOVES)))
def test_each_move_alone_leaves_the_posterior_as_it_is_though_it_is_tuned_to_another(curve_fit, move):
    unknowns = [Unknown("a", 0.05, 5, True), Unknown("b", 0.05, 5, True), Unknown("c", -0.5, 1, False)]
    posterior = curve_fit(lambda t, a, b, c: a + b + c, unknowns, Noise(absolute=number(0.2)), ([1], [2.0]))
    rng, prior, target = np.random.default_rng(move), posterior.space.prior, Target(posterior)
    points = rng.uniform(prior.lower, prior.upper, (200_000, 3))
    misses = (10 ** points[:, :2]).sum(axis=1) + points[:, 2] - 2
    exact = points[rng.random(len(points)) < np.exp(-0.5 * (misses / 0.2) ** 2)]

    mover, scope = mover_for(posterior), Scope.of(prior)
    mover.tune(target, exact[exact[:, 2] < 0.7])
    maps = [fit_map(exact[rows], scope, InProcess()) for rows in (exact[:, 0] > -0.3, exact[:, 0] < 0.1)]
    halves = [np.flatnonzero(exact[:, 0] > -0.3), np.flatnonzero(exact[:, 0] < 0.1)]
    given_a = Approximation(
        fit_maps(exact, halves, replace(scope, given=1), InProcess()), np.array([0.3, 0.7])
    )
    # The first unknown moves only in the second block.
    alone = fit_map(exact[:, :1], Scope(prior.lower[:1], prior.upper[:1], prior.sd[:1]), InProcess())
    blocks = [Block(np.arange(3), 1, given_a), Block(np.arange(1), 0, Approximation([alone], np.ones(1)))]
    approximation = Approximation(maps, np.array([0.2, 0.8]))
    mover.geometry = replace(mover.geometry, approximation=approximation, blocks=blocks)
    shares = np.zeros(ARM_EDGES[-1])
    shares[ARM_EDGES[move] : ARM_EDGES[move + 1]] = 1 / len(MOVES[move].arms)
    starts = target.evaluate(exact[:6_000])[0]
    ends = run_sweep(posterior, Sweep(1.0, (), mover.geometry, shares, 1, 40), (starts, (1,)))[0].points[:, 0]
    assert (ends != starts.points).any(axis=1).mean() > 0.8
    assert stats.ks_2samp(ends, exact[6_000:]).statistic.max() < 0.025


def test_tempering_gives_a_gaussian_posterior_and_its_evidence(curve_fit):
    unknowns = [Unknown(name, -99, 99, False, Density("norm", (), 0, 1)) for name in "ab"]
    readings = [0, 1], [0.5, 1.5]
    posterior = curve_fit(lambda t, a, b: a + b * t, unknowns, Noise(absolute=number(0.01)), readings)
    mover = mover_for(posterior)
    tempered = temper(mover, from_prior(mover), 10.0, lambda beta: None)
    exact = stats.multivariate_normal([0, 0], [[1, 1], [1, 2]] + 1e-4 * np.eye(2)).logpdf(readings[1])
    assert tempered.log_evidence == pytest.approx([exact] * 2, abs=0.35)
    assert tempered.draws.pooled.points.std(axis=0) == pytest.approx([0.01, 0.01414], rel=0.1)


def test_tempering_from_the_posterior_of_some_data_sets_takes_in_the_rest(curve_fit):
    unknown, noise = Unknown("a", -99, 99, False, Density("norm", (), 0, 1)), Noise(absolute=number(0.1))
    posterior = curve_fit(lambda t, a: a * t, [unknown], noise, ([20], [11.0]), ([1], [0.5]))
    members = np.random.default_rng(0).normal(0.5 / 1.01, 0.1 / 1.01**0.5, (2_000, 1))
    start = Start((1,), members, stats.norm.logpdf(0.5, 0, 1.01**0.5))
    tempered = temper(mover_for(posterior), start, 10.0, lambda beta: None)
    exact = stats.multivariate_normal([0, 0], np.outer([20, 1], [20, 1]) + 0.01 * np.eye(2)).logpdf([11, 0.5])
    assert tempered.log_evidence == pytest.approx([exact] * 2, abs=0.3)
    precision = 1 + 401 / 0.01
    marginal = stats.norm(220.5 / 0.01 / precision, precision**-0.5)
    assert stats.kstest(tempered.draws.points.ravel(), marginal.cdf).statistic < 0.05


def test_draws_around_an_optimum_stay_near_its_ridge_however_thin_and_bent(curve_fit):
    unknowns, noise = [Unknown(name, -3, 3, False) for name in "ab"], Noise(absolute=number(1e-4))
    posterior = curve_fit(lambda t, a, b: a * a + b * b, unknowns, noise, ([1], [1.0]))
    mover = mover_for(posterior)
    points = Optima(mover, np.array([[0.6, 0.8]])).missed([]).sample(mover.rng, 200, 2)
    assert np.median(abs((points**2).sum(axis=1) - 1)) < 0.02  # Laplace's own draws are off by about 1
    assert points[:, 0].std() > 0.01


def autoregression(rng, memory, length):
    values = rng.normal(size=(length, 2_000, 1))
    for k in range(1, length):
        values[k] = memory * values[k - 1] + (1 - memory**2) ** 0.5 * values[k]
    return values.transpose(1, 0, 2)


@pytest.mark.parametrize("memory", [0.0, 0.8])
def test_effective_draws_are_those_of_an_autoregression(memory):
    values = autoregression(np.random.default_rng(0), memory, 200)
    assert diagnostics.effective_draws(values) == pytest.approx(4e5 * (1 - memory) / (1 + memory), rel=0.1)


def test_r_hat_sees_halves_that_differ_in_centre_or_in_width_and_chains_that_drift():
    values = np.random.default_rng(0).normal(size=(128, 32, 5))
    values[64:, :, 1] += 0.4
    values[64:, :, 2] *= 1.5
    values[:, :, 3] += np.linspace(0, 0.8, 32)
    values[:, :, 4] = values[:, :1, 4]
    effective, r_hat = diagnostics.judge_columns(values)
    assert r_hat[0] < 1.005 < 1.015 < r_hat[1:4].min()
    assert effective[4] == pytest.approx(128, rel=0.02)


def test_the_bridge_finds_a_normaliser_and_knows_its_error():
    rng, true, rough = np.random.default_rng(0), stats.norm(1.5, 0.5), stats.norm(0, 1)

    def ratio(x):
        return 7.0 + true.logpdf(x) - rough.logpdf(x)

    found = [
        bridge(ratio(true.rvs((50, 4), rng).repeat(3, 1)), ratio(rough.rvs(600, rng))) for _ in range(60)
    ]
    estimates, errors = np.transpose(found)
    assert estimates.mean() == pytest.approx(7, abs=0.03)
    assert estimates.std() == pytest.approx(errors.mean(), rel=0.3)


def test_the_bridge_says_when_its_samples_do_not_overlap():
    rng, true, rough = np.random.default_rng(0), stats.norm(12, 0.3), stats.norm(0, 1)
    samples = true.rvs((50, 4), rng), rough.rvs(200, rng)
    estimate, error = bridge(*(true.logpdf(x) - rough.logpdf(x) for x in samples))
    assert abs(estimate) < error


@pytest.mark.parametrize("at_fresh", [-np.inf, -1e200, -300.0])
def test_a_bridge_to_draws_that_all_fail_alike_has_no_small_error(at_fresh):
    estimate, error = bridge(np.random.default_rng(0).normal(0, 0.1, (50, 4)), np.full(200, at_fresh))
    assert abs(estimate) < 1.1 * error


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize(
    "density",
    [
        None,
        Density("norm", (), 3, 2),
        Density("norm", (), 0, 0.4, of_log10=True),
        Density("laplace", (), 1, 2),
    ],
)
def test_a_prior_integrates_to_one(density, log):
    prior = Prior([Unknown("a", 0.5, 6, log, density)])
    grid = np.linspace(prior.lower, prior.upper, 2_001)
    assert integrate.trapezoid(np.exp(-prior.cost(grid) - prior.log_normaliser), grid[:, 0]) == pytest.approx(
        1, 1e-3
    )


def test_a_joint_prior_integrates_to_one():
    rng, gel = np.random.default_rng(0), Density("norm", (), 0, 0.5, of_log10=True)
    copies = [Unknown(f"gel[{k}]", 0.2, 10, True, gel, per_result=True) for k in range(2)]
    population = Population(("a", "b"), 10 ** rng.normal(0, 0.4, (200, 2)))
    for prior in (Prior(copies), Prior([Unknown(name, 0.3, 10, True) for name in "ab"], population)):
        points = rng.uniform(prior.lower, prior.upper, (100_000, 2))
        mean = np.exp(-prior.cost(points) - prior.log_normaliser).mean()
        assert mean * np.prod(prior.upper - prior.lower) == pytest.approx(1, abs=0.02)


@given(st.sampled_from([64, 128, 256, 1_024]), st.floats(1e-6, 1.0), st.integers(0, 100))
def test_each_chain_is_in_one_task(chains, seconds, solves):
    tasks = chains_by_task(chains, seconds, solves)
    assert np.concatenate(tasks).tolist() == list(range(chains))
    assert all(len(task) for task in tasks)


@pytest.mark.parametrize(
    ("seconds", "solves", "cores", "speed_up"), [(1e-5, 1, 2, 2), (2e-4, 6, 12, 10), (3e-3, 36, 100, 60)]
)
def test_tasks_fill_the_cores_that_the_work_can_use(seconds, solves, cores, speed_up):
    loads = np.zeros(cores)
    for task in chains_by_task(128, seconds, solves):
        loads[loads.argmin()] += len(task)
    assert 128 / loads.max() >= speed_up


@pytest.fixture
def either_sign(curve_fit):
    """Twenty unknowns, of which the first three may each be 1 or -1."""

    def curve(t, *unknowns):
        read = [c * c if k < 3 else c for k, c in enumerate(unknowns)]
        return sum(each * apply("exp", -50 * (t - k) ** 2) for k, each in enumerate(read))

    unknowns = [Unknown(f"c{k}", -3, 3, False) for k in range(20)]
    return curve_fit(curve, unknowns, Noise(absolute=number(0.05)), (range(20), np.ones(20)))


def tuned_to_modes(posterior, signs):
    """A mover, and its chains' exact draws from the modes with these signs alone."""
    points = 1 + 0.05 * np.random.default_rng(0).normal(size=(2_048, 20))
    points[:, :3] = np.sqrt(points[:, :3]) * np.repeat(signs, 2_048 // len(signs), axis=0)
    mover = mover_for(posterior)
    mover.tune(Target(posterior), points)
    return mover, mover.evaluate(Target(posterior), points).in_chains(mover.chains)


def test_chains_reach_every_combination_of_the_alternatives_that_they_hold(either_sign):
    mover, draws = tuned_to_modes(either_sign, [[1, 1, 1], [-1, -1, -1]])
    later = mover.sweep(Target(either_sign), draws[:, -1], 10, 60)[:, 5:].pooled.points
    shares = np.bincount((later[:, :3] > 0) @ [1, 2, 4], minlength=8) / len(later)
    assert shares == pytest.approx([1 / 8] * 8, abs=0.06)


def test_the_mass_of_modes_that_no_chain_has_is_found_from_their_optima(either_sign):
    mover, draws = tuned_to_modes(either_sign, [[1, 1, 1]])
    optima = np.ones((3, 20))
    optima[[1, 2], [0, 1]] = -1
    of_one_mode = -20 * np.log(6) - 3 * np.log(2)
    assert Optima(mover, optima).unsampled_mass(draws, of_one_mode) == pytest.approx(2, rel=0.1)
    assert Optima(mover, optima[:1]).unsampled_mass(draws, of_one_mode) == 0


def test_islands_weigh_a_plateau_that_laplace_s_approximation_cannot_see(curve_fit):
    """Both a = -1 and every a over 1 fit. The optimum at 1 has the same slopes as that at -1."""

    def curve(t, a, *others):
        read = [where(apply("lt", a, 1.0), a * a, 1.0), *others]
        return sum(each * apply("exp", -50 * (t - k) ** 2) for k, each in enumerate(read))

    unknowns = [Unknown(name, -3, 3, False) for name in "abcd"]
    mover = mover_for(curve_fit(curve, unknowns, Noise(absolute=number(0.01)), (range(4), np.ones(4))))
    optima = np.array([[-1.0, 1, 1, 1], [-1.001, 1, 1, 1], [0.9999, 1, 1, 1]])
    runs = explore(mover, Optima(mover, optima), [], 12.0)
    assert len(runs) == 2
    exact = np.log((2 * stats.norm.pdf(0, 0, 0.01) + 0.5) / 6**4)  # Laplace's is 5 less
    assert max(run.log_evidence[0] for run in runs) == pytest.approx(exact, abs=0.15)


@pytest.fixture
def sixteen_modes(curve_fit):
    """A posterior, and its optima."""

    def curve(t, *unknowns):
        return sum(each * each * apply("exp", -50 * (t - k) ** 2) for k, each in enumerate(unknowns))

    unknowns = [Unknown(name, -3, 3, False) for name in "abcd"]
    posterior = curve_fit(curve, unknowns, Noise(absolute=number(0.01)), (range(4), np.ones(4)))
    return posterior, np.array(list(product((-1.0, 1.0), repeat=4)))


def test_no_further_islands_start_once_their_work_is_overspent(sixteen_modes):
    posterior, optima = sixteen_modes
    mover = mover_for(posterior)
    assert len(explore(mover, Optima(mover, optima), [], 0.01)) == 4


def test_a_model_whose_islands_alone_would_pass_the_bound_gets_none():
    assert sampling_goal(Cost(1e-3, 1e-2, 10), 3_000, Effort()).with_islands
    assert not sampling_goal(Cost(1e-2, 1e-1, 10), 500, Effort()).with_islands
    assert not sampling_goal(Cost(1e-3, 1e-2, 10), 3_000, Effort(most_seconds=5)).with_islands


def test_progress_is_heard_while_the_chains_take_their_fewest_steps(sixteen_modes):
    (posterior, optima), cost, heard = sixteen_modes, Cost(1e-6, 1e-5, 4), []
    goal = sampling_goal(cost, 400, Effort())
    goal = replace(goal, with_islands=False, fewest_steps=1_000, fewest_steps_from_inside=1_000)

    def watch(fraction, mover, diagnostics):
        heard.append(mover.evaluations)

    sample(posterior, cost, goal, optima, None, (0,), InProcess(), watch)
    assert np.diff(heard).max() < 0.4 * heard[-1]


def test_many_unknowns_get_islands_on_a_fresh_start():
    cost = Cost(1e-5, 1e-4, 40)
    assert sampling_goal(cost, 5_000, Effort()).with_islands
    assert not sampling_goal(cost, 5_000, Effort(), warm=True).with_islands


def test_an_island_whose_bridge_fails_gets_no_more_evidence_than_its_draws_allow(sixteen_modes, monkeypatch):
    posterior, optima = sixteen_modes
    monkeypatch.setattr(islands, "log_evidence", lambda *_: (1e8, 1e8))
    mover = mover_for(posterior)
    [run] = explore(mover, Optima(mover, optima[:1]), [], 4.0)
    assert run.log_evidence == pytest.approx(4 * np.log(0.5 / 6), abs=1)


def test_a_large_sample_that_needs_a_finer_solver_goes_on_from_its_chains(curve_fit, monkeypatch):
    def curve(t, *unknowns):
        return sum(each * apply("exp", -50 * (t - k) ** 2) for k, each in enumerate(unknowns))

    unknowns = [Unknown(f"c{k}", -3, 3, False) for k in range(26)]
    posterior = curve_fit(curve, unknowns, Noise(absolute=number(0.05)), (range(26), np.ones(26)))
    cost, finer, stages, spent = Cost(1e-6, 1e-5, 26), Accuracy(1e-7, 1e-12), [], {}
    goal = replace(sampling_goal(cost, 400, Effort()), fewest_steps=0, with_islands=False)
    members = Earlier(np.random.default_rng(0).normal(1, 0.05, (1_000, 26)), same=True, narrowed=True)
    monkeypatch.setattr(second_try, "vouched_accuracy", lambda *_: finer)

    def watch(fraction, mover, diagnostics):
        stages.append((mover.posterior.accuracy, fraction))
        spent[mover.posterior.accuracy] = mover.seconds

    found, tuned = second_try.checked_sample(
        posterior, cost, goal, np.ones((1, 26)), members, (0,), InProcess(), watch
    )
    assert tuned.accuracy == finer and found.diagnostics["converged"]
    assert min(fraction for accuracy, fraction in stages if accuracy == finer) >= 0.3  # past all tempering
    assert found.seconds >= sum(spent.values())  # a refit may take twice as long as both together
    assert found.draws.pooled.points.std(axis=0) == pytest.approx(0.05, rel=0.15)
    assert found.log_evidence == pytest.approx(-26 * np.log(6), abs=0.15)


def test_a_fit_that_is_nearly_there_at_its_bound_gets_overtime(sixteen_modes, monkeypatch):
    (posterior, optima), cost = sixteen_modes, Cost(1e-5, 1e-4, 4)
    goal = replace(sampling_goal(cost, 400, Effort(), warm=True), seconds=1e-3, overtime=1e4, spare_seconds=0)

    def converges(*effective_by_look, **changes):
        looks = iter(effective_by_look)
        monkeypatch.setattr("engine.fit.sampler.sample._judge", lambda draws: (next(looks), 1.0))
        earlier = Earlier(np.random.default_rng(0).normal(1, 0.005, (400, 4)), same=True, narrowed=True)
        found = sample(posterior, cost, replace(goal, **changes), optima[-1:], earlier, (0,), InProcess())
        return found.diagnostics["converged"]

    assert converges(300, 350, 410)
    assert not converges(200, 350, 410)
    assert not converges(300, 350, 410, overtime=1)


def test_blocks_weigh_the_alternatives_of_each_part_of_a_large_model(curve_fit):
    """Thirteen pairs, in each of which either unknown may be the one that is 1, while the other is free."""

    def curve(t, *unknowns):
        pairs = zip(unknowns[::2], unknowns[1::2], strict=True)
        return sum((a - 1) * (b - 1) * apply("exp", -50 * (t - k) ** 2) for k, (a, b) in enumerate(pairs))

    unknowns = [Unknown(f"c{k}", 0, 2, False) for k in range(26)]
    posterior = curve_fit(curve, unknowns, Noise(absolute=number(1e-3)), (range(13), np.zeros(13)))
    rng, target = np.random.default_rng(0), Target(posterior)
    free = 1 + rng.choice([-1, 1], (6_000, 13)) * 10 ** rng.uniform(-1.5, 0, (6_000, 13))
    tied = np.clip(1 + 1e-3 * rng.normal(size=free.shape) / (free - 1), 0.01, 1.99)
    swapped = rng.random(free.shape) < np.append(0.05, np.full(12, 0.5))  # the first pair's start is lopsided
    points = np.stack([np.where(swapped, free, tied), np.where(swapped, tied, free)], axis=2).reshape(-1, 26)
    mover = mover_for(posterior)
    mover.tune(target, points[:500])
    mover.stress_slow_unknowns(
        np.where(np.arange(26) < 2, points[:256, None], points[:5_120].reshape(256, 20, 26))
    )
    mover.tune(target, points, detail=3)
    assert set(mover.geometry.blocks[0].members) == {0, 1}
    ends = mover.sweep(target, mover.evaluate(target, points[:256]), 4, 100)[:, 2:].pooled.points
    assert np.mean(abs(ends[:, 0] - 1) > abs(ends[:, 1] - 1)) == pytest.approx(0.5, abs=0.1)


def test_chains_weigh_two_modes_of_a_large_model_that_no_one_unknown_tells_apart(curve_fit):
    """Their mean is 0.2 or −0.2, and its sign says how six pairs of unknowns are tied. Both weigh alike."""

    def curve(t, *x):
        mean = sum(x) / 26
        side, rest = apply("tanh", 50 * mean), [each - mean for each in x]
        ties = [15 * (rest[k] + side * rest[k + 1]) for k in range(0, 12, 2)]
        readings = [250 * (mean * mean - 0.04), *ties, *rest]
        return sum(each * apply("exp", -50 * (t - k) ** 2) for k, each in enumerate(readings))

    unknowns = [Unknown(f"c{k}", -9, 9, False) for k in range(26)]
    posterior = curve_fit(curve, unknowns, Noise(absolute=number(1.0)), (range(33), np.zeros(33)))
    rng, target = np.random.default_rng(0), Target(posterior)
    sides, rest = np.where(np.arange(4_096) // 16 % 5 == 0, -1, 1)[:, None], rng.normal(size=(4_096, 26))
    rest[:, :12:2] = -sides * rest[:, 1:12:2] + rest[:, :12:2] / 15
    rest[:, 12:] -= rest.sum(axis=1, keepdims=True) / 14
    points, mover = rest + 0.2 * sides + 0.01 * rng.normal(size=sides.shape), mover_for(posterior)
    mover.tune(target, points)
    ends = mover.sweep(target, mover.evaluate(target, points[::16]), 4, 400)[:, 2:].pooled.points
    assert np.mean(ends.mean(axis=1) < 0) == pytest.approx(0.5, abs=0.08)


def test_one_chain_that_has_lately_left_the_others_is_a_straggler():
    draws = np.random.default_rng(0).normal(size=(128, 200, 5))
    assert not diagnostics.has_stragglers(draws)
    draws[7, -25:, 3] -= 8
    assert diagnostics.has_stragglers(draws)
    effective, r_hat = diagnostics.judge_columns(draws)
    assert effective.min() > 800 and r_hat.max() < 1.01
