"""The quick values of settings, against each purchase's readings written out one by one.

Every reading is linear in log a and log b, so both judges have a closed form.
"""

import numpy as np
import pytest

from engine.design.tuning.attempt import TuningGoal, landscape
from engine.design.tuning.search import sample

CLOSE = 0.005  # a prior's width is taken from its quantiles, which makes its variance 0.3% too small
PRIOR = np.diag([1, 0.25])
Y = 'observables.y = "dose * log10(a) + time * log10(b)"\n'
DOSE = "perturbations.p = { price = 1, vary.dose = { bounds = [0, 2] } }\n"
WINDOW = f"""{Y}{DOSE}[assays.read]
price = 1
observe = ["y"]
times = {{ start = 0, stop = 3 }}
choose_times = 2
replicates = 3
"""
SERIES = f"""{Y}observables.z = "2 * dose * log10(a) - time * log10(b)"
[assays.read]
price = 1
observe = ["y", "z"]
times = [0.5, 1, 2, 3]
choose_times = 2
series.dose = {{ bounds = [0.1, 2], choose = 3 }}
"""


def rows_of(layout, design):
    """In noise widths."""
    rows = []
    for settings in map(layout.chosen, layout.purchases(design)):
        for dose in np.ravel(settings["dose"]):
            for time in settings["times"]:
                is_series = isinstance(settings["dose"], list)
                rows += [[dose, time], [2 * dose, -time]] if is_series else [[dose, time]] * 3
    return np.array(rows) / 0.5


def information(rows, prior=PRIOR):
    return np.linalg.slogdet(np.eye(len(rows)) + rows @ prior @ rows.T)[1] / 2


@pytest.mark.parametrize("menu", [WINDOW, SERIES], ids=["window", "series"])
@pytest.mark.parametrize(("copies", "weight"), [(1, 1), (2, 4)])
def test_the_linear_judge_gives_the_information_of_all_the_readings(bench_of, menu, copies, weight):
    """When wary, it takes the mean with that under a prior five times as wide."""
    land, _ = landscape(*bench_of(menu), TuningGoal(100, copies, weight))
    designs = sample(land.layout, 12, np.random.default_rng(0))
    rows = [np.tile(rows_of(land.layout, design), (weight, 1)) for design in designs]
    plain, wide = (np.array([information(each, prior) for each in rows]) for prior in (PRIOR, 25 * PRIOR))
    assert land.judge.plain().gains(designs) == pytest.approx(plain, rel=CLOSE)
    assert land.judge.gains(designs) == pytest.approx((plain + wide) / 2, rel=CLOSE)
    assert land.judge.plain().gains(designs[::-1]) == pytest.approx(plain[::-1], rel=CLOSE)  # as remembered


def test_between_the_times_that_are_solved_a_fast_decay_is_still_judged_closely(bench_of):
    land, _ = landscape(*bench_of(WINDOW.replace("time * log10(b)", "9 * x^5 * log10(b)")), TuningGoal(100))
    designs = sample(land.layout, 24, np.random.default_rng(0))
    rows = [rows_of(land.layout, design) for design in designs]
    exact = [information(np.c_[each[:, 0], 18 * np.exp(-5 * each[:, 1] / 2)]) for each in rows]
    assert land.judge.plain().gains(designs) == pytest.approx(exact, abs=0.01)


def kalman(bench, rows):
    """The variances that these readings leave of the particles' own covariance."""
    prior = np.cov(np.log10(bench.particles.members[0]).T, bias=True)
    return np.diag(np.linalg.inv(np.linalg.inv(prior) + rows.T @ rows))


@pytest.mark.parametrize("menu", [WINDOW, SERIES], ids=["window", "series"])
@pytest.mark.parametrize("copies", [1, 2])
def test_the_regression_judge_leaves_what_a_kalman_update_does(bench_of, menu, copies):
    """It allows about 1% more for what its two useful readings explain of 192 particles by chance."""
    bench, family = bench_of(menu, "param")
    land, judge = landscape(bench, family, TuningGoal(100, copies))
    designs = sample(land.layout, 8, np.random.default_rng(0))
    left = np.array([kalman(bench, rows_of(land.layout, design)).sum() for design in designs])
    excess = np.exp(-judge.gains(designs)) / (left / kalman(bench, np.zeros((0, 2))).sum())
    assert ((excess > 1) & (excess < 1.012)).all()


def test_a_hundred_readings_count_in_full_though_thinned_and_come_on_top_of_those_pending(bench_of):
    bench, family = bench_of(
        f"""{Y}{DOSE}perturbations.fixed = {{ price = 1, set.dose = 3 }}
        assays.many = {{ price = 1, observe = ["y"], times = [1], replicates = 120 }}
        assays.one = {{ price = 1, observe = ["y"], times = [1], only = ["fixed"] }}""",
        pending=("fixed/one",),
    )
    _, judge = landscape(bench, family, TuningGoal(100))
    before = kalman(bench, np.array([[6, 2]]))
    after = kalman(bench, np.array([[6, 2], *[[1, 2]] * 120]))
    assert judge.gains(np.array([[0.5]])) == pytest.approx(np.log(before / after).sum() / 2, abs=0.01)


def test_thinning_leaves_out_neither_of_two_times_that_every_replicate_repeats(bench_of):
    bench, family = bench_of(SERIES.replace("choose = 3", "choose = 15"), "param")
    land, judge = landscape(bench, family, TuningGoal(100))
    designs = sample(land.layout, 16, np.random.default_rng(0))
    left = np.array([kalman(bench, rows_of(land.layout, design)).sum() for design in designs])
    assert len(rows_of(land.layout, designs[0])) == 60
    assert np.exp(-judge.gains(designs)) == pytest.approx(
        left / kalman(bench, np.zeros((0, 2))).sum(), rel=0.1
    )
