"""Whole fits against quadrature, which shares nothing with them but the readings."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

from benchmarks.posteriors import lotka_volterra, sir
from engine.fit.belief import Belief
from engine.fit.effort import Effort
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.fit.summary import summarise
from engine.model.expr import apply, number
from engine.problem.campaign import load_campaign
from engine.problem.observation import Noise
from engine.problem.problem import Unknown
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work


def learned(posterior, previous=None, members=None, **effort):
    return learn(
        posterior, previous, Settings(version_space=members), (0,), Work(InProcess()), Effort(**effort)
    )


def assert_exact(belief, unknowns, curve, times, values, sd):
    """By the midpoint rule, under priors that are flat on the scale of each unknown."""
    cells = 200_000 if len(unknowns) == 1 else 1_200
    scaled = [np.log10 if unknown.log else np.asarray for unknown in unknowns]
    edges = [np.linspace(f(u.lower), f(u.upper), cells + 1) for f, u in zip(scaled, unknowns, strict=True)]
    middles = [(each[1:] + each[:-1]) / 2 for each in edges]
    grid = np.ix_(*(10**each if u.log else each for u, each in zip(unknowns, middles, strict=True)))
    squares = sum(((curve(t, *grid) - value) / sd) ** 2 for t, value in zip(times, values, strict=True))
    log_likelihood = -squares / 2 - len(values) * math.log(sd * math.sqrt(2 * math.pi))
    assert belief.diagnostics["converged"]
    exact = special.logsumexp(log_likelihood) - math.log(log_likelihood.size)
    assert belief.log_evidence == pytest.approx(exact, abs=0.1)
    masses = special.softmax(log_likelihood)
    for k, unknown in enumerate(unknowns):
        below = np.append(0, np.cumsum(np.moveaxis(masses, k, 0).reshape(cells, -1).sum(axis=1)))
        shares = np.interp(scaled[k](belief.members[:, belief.names.index(unknown.name)]), edges[k], below)
        assert stats.kstest(shares, "uniform").statistic < 0.05


FROM_THE_FIELD = {
    "bound": (lambda t, a: a**2, 0.1),
    "many-modes": (lambda t, w: np.cos(w * t), 0.1),
    "plateau": (lambda t, peak, height: height * np.exp(-((t - peak) ** 2)), 0.1),
    "ridge": (lambda t, k1, k2: np.exp(-(k1 + k2) * t), 0.02),
}


@pytest.mark.parametrize("name", FROM_THE_FIELD)
def test_cases_from_the_field(name):
    folder, (curve, sd) = Path(__file__).with_name("cases") / name, FROM_THE_FIELD[name]
    problem = load_campaign(folder / "campaign.toml").problem
    times, values = np.loadtxt(folder / "d.csv", delimiter=",", skiprows=1, ndmin=2).T
    belief = learned(Posterior(problem, problem.data))
    assert_exact(belief, problem.unknowns, curve, times, values, sd)
    squares = (((curve(times, *belief.estimate) - values) / sd) ** 2).sum()
    assert squares < stats.chi2(len(values)).isf(1e-4)
    if name == "many-modes":
        assert len(np.unique(belief.members // np.pi)) == 32


def linear(*names):
    return [Unknown(name, -3, 3, False) for name in names]


def logarithmic(*names):
    return [Unknown(name, 0.01, 100, True) for name in names]


TIMES = [0.3, 1.0, 2.0, 4.0]
# Each curve takes the function `exp` first, so that it serves for arrays and for formulas.
OUR_OWN = {
    "a ring": (lambda exp, t, a, b: a * a + b * b + 0 * t, linear("a", "b"), (1, 1.5), 0.2),
    "a cross": (lambda exp, t, a, b: a * b * t, linear("a", "b"), (0, 1), 0.3),
    "swapped rates": (
        lambda exp, t, a, b: exp(-a * t) + 1.1 * exp(-b * t),
        logarithmic("a", "b"),
        (3, 0.2),
        0.04,
    ),
    "a funnel": (lambda exp, t, a, k: a * exp(-k * t), logarithmic("a", "k"), (0.5, 3), 0.1),
    "a narrow and a wide mode": (
        lambda exp, t, a: exp(3 * a) + exp(-a / 2) + 0 * t,
        linear("a"),
        (0.4,),
        0.2,
    ),
}


@pytest.mark.parametrize("in_two_rounds", [False, True])
@pytest.mark.parametrize("name", OUR_OWN)
def test_hard_shapes(curve_fit, name, in_two_rounds):
    curve, unknowns, truth, sd = OUR_OWN[name]
    values = curve(np.exp, np.array(TIMES), *truth) + sd * np.array([0.5, -1, 0.2, 0.8])
    sets = [(TIMES[:1], values[:1]), (TIMES[1:], values[1:])]

    def posterior(*readings):
        formula = lambda *given: curve(lambda x: apply("exp", x), *given)  # noqa: E731
        return curve_fit(formula, unknowns, Noise(absolute=number(sd)), *readings)

    belief = learned(posterior(*sets), learned(posterior(sets[0])) if in_two_rounds else None)
    assert_exact(belief, unknowns, lambda *given: curve(np.exp, *given), TIMES, values, sd)


def test_a_plateau_behind_a_neck_gets_its_share(curve_fit):
    """The data fit only in a thin, bent tube, which no draw from the prior hits. The search starts in it,
    at the best fit, a = 1. Beyond a neck on either side, the rest of the tube fits a little worse."""

    def misfit(exp, a):
        square = ((a - 1) / 0.03) ** 2
        return 0.15 * (1 - exp(-square)) + 0.3 * square * exp(1 - square)

    def curve(t, a, *others):
        exp, offsets = (lambda x: apply("exp", x)), [(each - (a * a + 1) / 2) / 0.01 for each in others]
        in_tube = exp(-sum(each * each for each in offsets) / 4)
        readings = [misfit(exp, a), *(1 + in_tube * (each - 1) for each in offsets)]
        return sum(each * exp(-50 * (t - k) ** 2) for k, each in enumerate(readings))

    unknowns = [Unknown("a", -2, 2, False), *linear("b", "c", "d")]
    data = Noise(absolute=number(0.1)), (range(4), np.zeros(4))
    belief = learned(curve_fit(curve, unknowns, *data))
    # The tube has the same cross-section everywhere, so the marginal of `a` is its own reading's likelihood.
    grid = np.linspace(-2, 2, 20_001)
    masses = special.softmax(-0.5 * (misfit(np.exp, grid) / 0.1) ** 2)
    on_plateau = np.mean(abs(belief.members[:, 0] - 1) > 0.03)
    assert on_plateau == pytest.approx(masses[abs(grid - 1) > 0.03].sum(), abs=0.05)
    shares = np.interp(belief.members[:, 0], grid, np.cumsum(masses))
    assert stats.kstest(shares, "uniform").statistic < 0.05
    assert belief.diagnostics["converged"]


@pytest.fixture
def hidden_sum(curve_fit):
    """Sixteen unknowns, of which the data see only the sum of the first two."""

    def curve(t, a, b, *others):
        bumps = (c * apply("exp", -((t - k) ** 2)) for k, c in enumerate(others))
        return sum(bumps, 10 * apply("exp", -(a + b) * t))

    times, unknowns = np.linspace(0, 13, 40), logarithmic("a", "b", *(f"c{k}" for k in range(14)))
    values = 10 * np.exp(-0.3 * times) + sum(np.exp(-((times - k) ** 2)) for k in range(14))
    return curve_fit(curve, unknowns, Noise(absolute=number(0.01)), (times, values))


def test_a_symmetry_hidden_among_many_unknowns_is_covered_and_named(hidden_sum):
    belief = learned(hidden_sum)
    summary, total = summarise(hidden_sum, belief).summary, belief.members[:, :2].sum(axis=1).mean()
    # Along the ridge the density is 1 / (a b), so log(a / b) is uniform.
    reach = math.log((total - 0.01) / 0.01)
    for name in "ab":
        low, high = (
            np.log(end / (total - end)) for end in np.clip(summary["interval90"][name], 0.01, total - 0.01)
        )
        assert 0.85 < (high - low) / (2 * reach) < 0.95
    assert belief.diagnostics["converged"]
    assert [set(each["powers"]) for each in summary["undetermined"]] == [{"a", "b"}]


def test_a_fit_that_is_cut_short_says_so_widens_its_intervals_and_can_work_on(hidden_sum):
    belief = learned(hidden_sum, members=1_000, most_seconds=0.2)
    summary = summarise(hidden_sum, belief).summary
    assert not summary["diagnostics"]["converged"]
    assert "has not converged" in summary["notes"][0]
    low, high = summary["interval90"]["a"]
    assert low < 0.0105 < 0.289 < high
    resumed = learned(hidden_sum, Belief.from_arrays(belief.to_arrays()), members=1_000)
    assert resumed.diagnostics["converged"]
    assert resumed.seen is None


def test_it_works_on_until_the_evidence_is_as_good_as_asked(curve_fit):
    posterior = curve_fit(lambda t, a, b: a * b, linear("a", "b"), Noise(absolute=number(0.05)), ([1], [0.0]))
    rough = learned(posterior, members=300, share=0.1)
    assert learned(
        posterior, members=300, evidence_error=rough.log_evidence_error * 0.8
    ).log_evidence_error <= (0.8 * rough.log_evidence_error)


def test_failed_solves_are_named_only_where_they_cut_the_posterior(curve_fit):
    def fitted(reading):
        curve, noise = (lambda t, a, b: a + b * t + 1e-9 * apply("log", a - 1)), Noise(absolute=number(0.1))
        return learned(curve_fit(curve, linear("a", "b"), noise, ([0, 1], [reading, 2])), members=500)

    assert "where a is below about 1." in fitted(1.05).notes[0]
    assert fitted(2.0).notes == []


def test_a_flat_direction_is_named_though_a_bound_makes_it_short(curve_fit):
    posterior = curve_fit(
        lambda t, a, b: a * b, logarithmic("a", "b"), Noise(absolute=number(10)), ([1], [4e3])
    )
    (found,) = summarise(posterior, learned(posterior, members=500)).summary["undetermined"]
    assert sorted(found["powers"].values()) == [-1, 1]
    assert found["shrinkage"] < 0.3


@pytest.mark.parametrize("fit", [lotka_volterra, sir])
def test_published_reference_draws(public_data, fit):
    """By chance, the first predator-prey data look like drift, which would halve the intervals."""
    folder = public_data / "reference-posteriors" / fit.__name__ / "1"
    readings = np.loadtxt(folder / "observation.csv", delimiter=",", skiprows=1)
    draws = np.loadtxt(folder / "reference_posterior_samples.csv.bz2", delimiter=",", skiprows=1)
    assert stats.ks_2samp(fit(readings).members, draws).statistic.max() < 0.05
